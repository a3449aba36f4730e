"""Reads a Hugging Face encoder or token classifier from the hub or a folder."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from debias_jax.config.architecture import Architecture
from debias_jax.config.manifest import check_version
from debias_jax.encoding.windows import feature_count
from debias_jax.errors import InputError
from debias_jax.models.encoder import PLACEHOLDERS, SUBWORDS
from debias_jax.models.encoders import FAMILIES
from debias_jax.models.network import Network, Weights
from debias_jax.storage import checksums
from debias_jax.storage.families import architecture_of, their_name, usual_name
from debias_jax.storage.hf_tokenizer import load_tokenizer
from debias_jax.storage.hub import CONFIG, ModelFiles

# The section of config.json in which our own export keeps what Hugging Face has no place for.
OWN_SECTION = "debias_jax"
READING = ("max_length", "joiners", "decoding", "span_threshold", "consistent", "ordinary_hint")


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A model under our names.

    Attributes:
        tags: A token classifier's labels. Empty for any other model.
        reading: How it cuts and decodes text, as fields of a `Manifest`, if it is ours.
    """

    architecture: Architecture
    tokenizer: Tokenizer
    weights: Weights
    tags: tuple[str, ...]
    placeholder_types: tuple[str, ...] = ()
    reading: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def load_pretrained(name: str) -> Pretrained:
    """Loads a model by its folder or its hub name."""
    # On import, transformers warns that PyTorch is missing, which we do not need.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    name = os.path.expanduser(name)  # noqa: PTH111 (a hub name must keep its spelling)
    try:
        return _load(ModelFiles(name))
    except InputError:
        raise
    except Exception as error:  # Four libraries, whose errors share no narrower base.
        cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
        raise InputError(
            f"this is no usable model ({cause}). It needs {CONFIG}, its tokenizer and weights.",
            name,
        ) from error


def _load(files: ModelFiles) -> Pretrained:
    config = files.read_json(CONFIG)
    if config is None:
        raise InputError(f"this is no run, and has no {CONFIG}. Give a model's folder.", files.name)
    if OWN_SECTION in config:
        checksums.verify_hf(files)
    architecture = architecture_of(config, files.name)
    tokenizer, weights = load_tokenizer(files, config, architecture), _weights(files, architecture)
    labels = sorted((int(index), tag) for index, tag in config.get("id2label", {}).items())
    kinds = config.get("architectures")
    classifier = "ForTokenClassification" in str(kinds) if kinds else "O" in dict(labels).values()
    tags = (tuple(tag for _, tag in labels) or ("LABEL_0", "LABEL_1")) if classifier else ()
    if not classifier:
        spare = FAMILIES[architecture.family].stand_ins(architecture)
        if spare.keys().isdisjoint(weights):
            weights |= spare
    if not (own := config.get(OWN_SECTION)):
        return Pretrained(architecture, tokenizer, weights, tags)
    check_version(own["format_version"])
    types = tuple(own["placeholder_types"])
    if types:
        rows = feature_count(types, own.get("ordinary_hint", False))
        weights[PLACEHOLDERS] = weights[SUBWORDS][own["placeholder_row"] :][:rows]
    reading = {key: own[key] for key in READING if key in own}
    return Pretrained(architecture, tokenizer, weights, tags, types, reading)


def _weights(files: ModelFiles, architecture: Architecture) -> Weights:
    """Leaves out what a tagger has no use for, such as the pooler."""
    ours = {their_name(name, architecture): name for name in Network(architecture, tags=1).shapes()}
    weights: Weights = {}
    for key, array in files.tensors():
        if name := ours.get(usual_name(key, architecture)):
            # PyTorch keeps a linear layer's kernel as (outputs, inputs), with any taps last.
            array = array.T if name.endswith(".kernel") else array
            weights[name] = np.ascontiguousarray(array, np.float32)
    return weights
