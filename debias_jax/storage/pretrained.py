"""Opens whatever `--model` or `--encoder` names, as weights for JAX.

A Hugging Face model's config and the names of its weights are translated to ours, in any family.
"""

import copy
import dataclasses
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from tokenizers import Tokenizer

from debias_jax.config.manifest import Architecture, Manifest, check_version
from debias_jax.corpus.splitter import JOINERS
from debias_jax.errors import InputError
from debias_jax.models import runtime
from debias_jax.models.encoders import FAMILIES
from debias_jax.models.encoders.family import PLACEHOLDERS, SUBWORDS, Config
from debias_jax.models.heads import tags_for, types_of
from debias_jax.models.network import Network, Weights
from debias_jax.models.windows import feature_count
from debias_jax.storage import checksums
from debias_jax.storage.hub import CONFIG, OWN_SECTION, ModelFiles, load_tokenizer
from debias_jax.storage.run import RunFolder

T = TypeVar("T")

READING = ("max_length", "joiners", "decoding", "span_threshold", "consistent", "ordinary_hint")
_LONGEST_WINDOW = 512
_INDEX = re.compile(r"\d+")


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A model under our names.

    Attributes:
        manifest: It has no tags unless the model is a token classifier.
        ours: Whether the manifest says how the model was taught to cut text, and does not guess.
    """

    manifest: Manifest
    tokenizer: Tokenizer
    weights: Weights
    ours: bool = True


def load_model(model: str) -> tuple[Manifest, Tokenizer, Weights]:
    """Loads a run's best weights, an export, or a Hugging Face token classifier."""
    runtime.prepare()
    if run := RunFolder.find(model):
        manifest, tokenizer, weights = run.manifest(), run.tokenizer(), _own_weights(run)
        notes = run.notes(run.best)
        tuned = notes.keys() & {"span_threshold", "consistent", "intent_margin", "exit_threshold"}
        manifest = dataclasses.replace(manifest, **{name: notes[name] for name in tuned})
    else:
        found = load_pretrained(model)
        manifest, tokenizer, weights = found.manifest, found.tokenizer, found.weights
        _check_tags(manifest.tags, model)
    return manifest, tokenizer, Network.of(manifest).checked(weights, model)


def load_encoder(encoder: str) -> Pretrained:
    """Loads any model to train on from, with its head if it has one."""
    return Pretrained(*load_model(encoder)) if RunFolder.find(encoder) else load_pretrained(encoder)


def load_pretrained(name: str) -> Pretrained:
    """Loads a model by its folder or its hub name."""
    return _opened(name, _load)


def stored_tags(model: str) -> tuple[str, ...]:
    """Returns the tags that `load_encoder` would find, and reads no weights."""
    if run := RunFolder.find(model):
        return run.manifest().tags
    return _opened(model, lambda files: _tags(files.read_json(CONFIG) or {}))


def _opened(name: str, read: Callable[[ModelFiles], T]) -> T:
    # On import, transformers warns that PyTorch is missing, which we do not need.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    name = os.path.expanduser(name)  # noqa: PTH111 (a hub name must keep its spelling)
    try:
        return read(ModelFiles(name))
    except InputError:
        raise
    except Exception as error:  # Four libraries, whose errors share no narrower base.
        cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
        raise InputError(
            f"this is no usable model ({cause}). It needs {CONFIG}, its tokenizer and weights.",
            name,
        ) from error


def architecture_of(config: Mapping[str, Any], where: str) -> Architecture:
    """Reads the content of a `config.json`."""
    import transformers

    # BioBERT's and other early configs name no type.
    kind = config.get("model_type", "bert" if "type_vocab_size" in config else "unnamed")
    if kind not in FAMILIES:
        raise InputError(
            f"the architecture {kind!r} is not supported. Use a model whose type is one of "
            f"{', '.join(FAMILIES)}, such as google-bert/bert-base-cased.",
            where,
        )
    given = copy.deepcopy({**config, "model_type": kind})
    filled = Config(
        transformers.AutoConfig.for_model(**given).to_dict() | {"model_type": kind}, where
    )
    for switch in ("is_decoder", "is_causal", "add_cross_attention"):
        filled.choice(switch, False)
    filled.choice("pruned_heads", {})
    return FAMILIES[kind].read(filled)


def config_of(architecture: Architecture) -> dict[str, Any]:
    """The inverse of `architecture_of`, for a token classifier."""
    family = FAMILIES[architecture.family]
    config = {"architectures": [family.classifier], "model_type": architecture.family}
    return config | family.write(architecture)


def their_name(ours: str, architecture: Architecture) -> str:
    """Returns the key of one of our weights in their token classifier."""
    family = FAMILIES[architecture.family]
    module, _, part = ours.removeprefix("encoder.").rpartition(".")
    if module == "head":
        theirs = "classifier"
    elif module in family.outer_modules:
        theirs = family.outer_modules[module]
    else:
        pattern = family.modules[_INDEX.sub("{}", module)]
        theirs = f"{family.prefix}.{pattern.format(*_INDEX.findall(module))}"
    return f"{theirs}.{'bias' if part == 'bias' else 'weight'}"


def _usual_name(key: str, architecture: Architecture) -> str:
    """Respells a bare encoder's key, or an old one, as a token classifier has it today."""
    family = FAMILIES[architecture.family]
    key = re.sub(r"\.gamma$", ".weight", re.sub(r"\.beta$", ".bias", key))
    tops = (family.prefix, "classifier", *family.outer_modules.values())
    return key if any(key.startswith(f"{top}.") for top in tops) else f"{family.prefix}.{key}"


def _load(files: ModelFiles) -> Pretrained:
    config = files.read_json(CONFIG)
    if config is None:
        raise InputError(f"this is no run, and has no {CONFIG}. Give a model's folder.", files.name)
    if OWN_SECTION in config:
        checksums.verify_hf(files)
    architecture = architecture_of(config, files.name)
    tokenizer, weights = load_tokenizer(files, config, architecture), _weights(files, architecture)
    if not (tags := _tags(config)):
        spare = FAMILIES[architecture.family].stand_ins(architecture)
        if spare.keys().isdisjoint(weights):
            weights |= spare
    if not (own := config.get(OWN_SECTION)):
        longest = min(architecture.longest, _LONGEST_WINDOW)
        # Most published taggers learnt from CoNLL's words, which keep their inner punctuation.
        guess = Manifest(architecture=architecture, tags=tags, max_length=longest, joiners=JOINERS)
        return Pretrained(guess, tokenizer, weights, ours=False)
    check_version(own["format_version"])
    types = tuple(own["placeholder_types"])
    if types:
        rows = feature_count(types, own.get("ordinary_hint", False))
        weights[PLACEHOLDERS] = weights[SUBWORDS][own["placeholder_row"] :][:rows]
    manifest = Manifest(
        architecture=architecture,
        tags=tags,
        placeholder_types=types,
        # Our own export is known to have learnt IOB2, unless it is a copy of another tool's model.
        libraries={"debias-jax": "unknown"} if tags == tags_for(types_of(tags)) else {},
        **{key: own[key] for key in READING if key in own},
    )
    return Pretrained(manifest, tokenizer, weights)


def _tags(config: Mapping[str, Any]) -> tuple[str, ...]:
    labels = sorted((int(index), tag) for index, tag in config.get("id2label", {}).items())
    kinds = config.get("architectures")
    classifier = "ForTokenClassification" in str(kinds) if kinds else "O" in dict(labels).values()
    return (tuple(tag for _, tag in labels) or ("LABEL_0", "LABEL_1")) if classifier else ()


def _weights(files: ModelFiles, architecture: Architecture) -> Weights:
    """Leaves out what a tagger has no use for, such as the pooler."""
    ours = {their_name(name, architecture): name for name in Network(architecture, tags=1).shapes()}
    weights: Weights = {}
    for key, array in files.tensors():
        if name := ours.get(_usual_name(key, architecture)):
            # PyTorch keeps a linear layer's kernel as (outputs, inputs), with any taps last.
            array = array.T if name.endswith(".kernel") else array
            weights[name] = np.ascontiguousarray(array, np.float32)
    return weights


def _own_weights(run: RunFolder) -> Weights:
    from debias_jax.storage.checkpoints import read_arrays, restore

    if run.onnx.exists():
        raise InputError(
            "an ONNX export can only tag. Give the run that it was made from.", run.path
        )
    return read_arrays(run.weights) if run.weights.exists() else restore(run.best)


def _check_tags(tags: tuple[str, ...], name: str) -> None:
    if not tags:
        raise InputError(
            "this model is no token classifier. Fine-tune it first, with train --encoder.", name
        )
    if "O" not in tags:
        raise InputError(
            "none of the model's labels is O, so they are no entity tags. "
            "Name them under id2label in its config.json.",
            name,
        )
