"""Translates a config and the names of weights between Hugging Face and us, in any family."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from debias_jax.config.architecture import Architecture
from debias_jax.errors import InputError
from debias_jax.models.encoders import FAMILIES
from debias_jax.models.encoders.family import Config

_INDEX = re.compile(r"\d+")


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


def usual_name(key: str, architecture: Architecture) -> str:
    """Respells a bare encoder's key, or an old one, as a token classifier has it today."""
    family = FAMILIES[architecture.family]
    key = re.sub(r"\.gamma$", ".weight", re.sub(r"\.beta$", ".bias", key))
    tops = (family.prefix, "classifier", *family.outer_modules.values())
    return key if any(key.startswith(f"{top}.") for top in tops) else f"{family.prefix}.{key}"
