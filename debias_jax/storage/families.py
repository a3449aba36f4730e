"""What Hugging Face calls each encoder family's settings and weights, read in both directions."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from debias_jax.config.architecture import Architecture
from debias_jax.errors import InputError
from debias_jax.models.layers import ACTIVATIONS


@dataclasses.dataclass(frozen=True)
class Family:
    """Each mapping goes from our name to theirs.

    Attributes:
        classifier: The class of their token classifier.
        prefix: What that class calls its encoder.
        stack: What the encoder calls its list of layers.
        fixed: The fields of `Architecture` that their config does not have.
        skips_padding: Positions start after the padding token's id.
    """

    classifier: str
    prefix: str
    stack: str
    settings: Mapping[str, str]
    layer: Mapping[str, str]
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    skips_padding: bool = False


_EMBEDDINGS = {
    "subwords": "word_embeddings",
    "positions": "position_embeddings",
    "token_types": "token_type_embeddings",
    "norm": "LayerNorm",
}
_BERT = Family(
    "BertForTokenClassification",
    "bert",
    "encoder.layer",
    settings={
        "vocabulary": "vocab_size",
        "hidden": "hidden_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "intermediate": "intermediate_size",
        "positions": "max_position_embeddings",
        "token_types": "type_vocab_size",
        "activation": "hidden_act",
        "norm_epsilon": "layer_norm_eps",
        "hidden_dropout": "hidden_dropout_prob",
        "attention_dropout": "attention_probs_dropout_prob",
    },
    layer={
        "query": "attention.self.query",
        "key": "attention.self.key",
        "value": "attention.self.value",
        "output": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "expand": "intermediate.dense",
        "contract": "output.dense",
        "output_norm": "output.LayerNorm",
    },
)
_ROBERTA = dataclasses.replace(
    _BERT, classifier="RobertaForTokenClassification", prefix="roberta", skips_padding=True
)
FAMILIES = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "xlm-roberta": dataclasses.replace(_ROBERTA, classifier="XLMRobertaForTokenClassification"),
    "distilbert": Family(
        "DistilBertForTokenClassification",
        "distilbert",
        "transformer.layer",
        settings={
            "vocabulary": "vocab_size",
            "hidden": "dim",
            "layers": "n_layers",
            "heads": "n_heads",
            "intermediate": "hidden_dim",
            "positions": "max_position_embeddings",
            "activation": "activation",
            "hidden_dropout": "dropout",
            "attention_dropout": "attention_dropout",
        },
        layer={
            "query": "attention.q_lin",
            "key": "attention.k_lin",
            "value": "attention.v_lin",
            "output": "attention.out_lin",
            "attention_norm": "sa_layer_norm",
            "expand": "ffn.lin1",
            "contract": "ffn.lin2",
            "output_norm": "output_layer_norm",
        },
        fixed={"token_types": 0},
    ),
}


def architecture_of(config: Mapping[str, Any], where: str) -> Architecture:
    """Reads the content of a `config.json`."""
    import transformers

    # BioBERT's and other early configs name no type.
    kind = config.get("model_type", "bert" if "type_vocab_size" in config else "unnamed")
    if kind not in FAMILIES:
        raise _unsupported(f"the architecture {kind!r}", where)
    family = FAMILIES[kind]
    filled = transformers.AutoConfig.for_model(**{**config, "model_type": kind})
    shape = Architecture(
        **{ours: getattr(filled, theirs) for ours, theirs in family.settings.items()},
        **family.fixed,
        family=kind,
        first_position=filled.pad_token_id + 1 if family.skips_padding else 0,
    )
    positions = config.get("position_embedding_type", "absolute")
    if positions != "absolute" or shape.activation not in ACTIVATIONS:
        raise _unsupported(f"{kind} with {positions} positions and {shape.activation}", where)
    if config.get("is_decoder"):
        raise _unsupported(f"{kind} as a decoder", where)
    return shape


def _unsupported(what: str, where: str) -> InputError:
    return InputError(
        f"{what} is not supported. Use a standard BERT, RoBERTa, XLM-RoBERTa or DistilBERT, such "
        "as google-bert/bert-base-cased.",
        where,
    )


def config_of(shape: Architecture) -> dict[str, Any]:
    """The inverse of `architecture_of`, for a token classifier."""
    family = FAMILIES[shape.family]
    config = {"architectures": [family.classifier], "model_type": shape.family}
    config |= {theirs: getattr(shape, ours) for ours, theirs in family.settings.items()}
    return config | ({"pad_token_id": shape.first_position - 1} if family.skips_padding else {})


def their_name(ours: str, family: Family) -> str:
    """Returns the key of one of our weights in their token classifier."""
    *path, module, part = ours.split(".")
    part = "bias" if part == "bias" else "weight"
    if module == "head":
        return f"classifier.{part}"
    if "layers" in path:
        return f"{family.prefix}.{family.stack}.{path[-1]}.{family.layer[module]}.{part}"
    return f"{family.prefix}.embeddings.{_EMBEDDINGS[module]}.{part}"


def usual_name(key: str, family: Family) -> str:
    """Respells a bare encoder's key, or an old one, as a token classifier has it today."""
    key = re.sub(r"\.gamma$", ".weight", re.sub(r"\.beta$", ".bias", key))
    return key if key.startswith((f"{family.prefix}.", "classifier.")) else f"{family.prefix}.{key}"
