"""Reads a Hugging Face encoder or token classifier from the hub or a folder."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from debias_jax.config.architecture import Architecture
from debias_jax.config.manifest import check_version
from debias_jax.encoding.windows import feature_count
from debias_jax.errors import InputError
from debias_jax.models.network import PLACEHOLDERS, SUBWORDS, Network, Weights
from debias_jax.storage import checksums
from debias_jax.storage.families import FAMILIES, architecture_of, their_name, usual_name
from debias_jax.storage.hub import CONFIG, ModelFiles

logger = logging.getLogger(__name__)

# The section of config.json in which our own export keeps what Hugging Face has no place for.
OWN_SECTION = "debias_jax"
READING = ("max_length", "joiners", "decoding", "span_threshold")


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
    tokenizer, weights = _tokenizer(files, config, architecture), _weights(files, architecture)
    labels = sorted((int(index), tag) for index, tag in config.get("id2label", {}).items())
    kinds = config.get("architectures")
    classifier = "ForTokenClassification" in str(kinds) if kinds else "O" in dict(labels).values()
    tags = (tuple(tag for _, tag in labels) or ("LABEL_0", "LABEL_1")) if classifier else ()
    if not (own := config.get(OWN_SECTION)):
        return Pretrained(architecture, tokenizer, weights, tags)
    check_version(own["format_version"])
    types = tuple(own["placeholder_types"])
    if types:
        weights[PLACEHOLDERS] = weights[SUBWORDS][own["placeholder_row"] :][: feature_count(types)]
    reading = {key: own[key] for key in READING if key in own}
    return Pretrained(architecture, tokenizer, weights, tags, types, reading)


def _tokenizer(
    files: ModelFiles, config: Mapping[str, Any], architecture: Architecture
) -> Tokenizer:
    import transformers

    def load(**options: Any) -> Any:
        # Some models pair one family's body with another's tokenizer.
        named = {key: config[key] for key in ("tokenizer_class",) if config.get(key)}
        return transformers.AutoTokenizer.from_pretrained(
            files.name,
            config=transformers.AutoConfig.for_model(architecture.family, **named),
            local_files_only=files.offline,
            trust_remote_code=False,
            **options,
        )

    tokenizer = load()
    # Given a bare vocab.txt, as BioBERT has, transformers assumes lower case without a word.
    if getattr(tokenizer, "do_lower_case", False) and _is_cased(tokenizer.get_vocab()):
        if "do_lower_case" in (files.read_json("tokenizer_config.json") or {}):
            logger.warning(
                "%s: its vocabulary has capitals, yet tokenizer_config.json says do_lower_case.",
                files.name,
            )
        else:
            logger.info("%s: its vocabulary has capitals, so letter case is kept.", files.name)
            tokenizer = load(do_lower_case=False)
    if not len(tokenizer.all_special_ids) < len(tokenizer) <= architecture.vocabulary:
        raise InputError(
            f"the tokenizer has {len(tokenizer)} subwords and the model {architecture.vocabulary}. "
            "Put the model's own vocab.txt or tokenizer.json beside it.",
            files.name,
        )
    return tokenizer.backend_tokenizer


def _is_cased(vocabulary: Mapping[str, int]) -> bool:
    words = [subword for subword in vocabulary if subword.isalpha()]
    return sum(word != word.lower() for word in words) > len(words) / 100


def _weights(files: ModelFiles, architecture: Architecture) -> Weights:
    """Leaves out what a tagger has no use for, such as the pooler."""
    family = FAMILIES[architecture.family]
    ours = {their_name(name, family): name for name in Network(architecture, tags=1).shapes()}
    weights: Weights = {}
    for key, array in files.tensors():
        if name := ours.get(usual_name(key, family)):
            # PyTorch keeps a linear layer's kernel as (outputs, inputs).
            array = array.T if name.endswith(".kernel") else array
            weights[name] = np.ascontiguousarray(array, np.float32)
    return weights
