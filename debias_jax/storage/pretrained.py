"""Reads a Hugging Face BERT from the hub or a folder."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from tokenizers import Tokenizer

from debias_jax.config.architecture import Architecture
from debias_jax.errors import InputError
from debias_jax.models.encoder import ACTIVATIONS
from debias_jax.models.network import Weights

_WEIGHTS_FILE = "model.safetensors"

# Hugging Face's module names and ours. A layer's are under "encoder.layer.N".
_MODULES = {
    "embeddings.word_embeddings": "encoder.subwords",
    "embeddings.position_embeddings": "encoder.positions",
    "embeddings.token_type_embeddings": "encoder.token_types",
    "embeddings.LayerNorm": "encoder.norm",
    "classifier": "head",
}
_LAYER_MODULES = {
    "attention.self.query": "query",
    "attention.self.key": "key",
    "attention.self.value": "value",
    "attention.output.dense": "output",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "expand",
    "output.dense": "contract",
    "output.LayerNorm": "output_norm",
}
_KEY = re.compile(r"(?:bert\.)?(?:encoder\.layer\.(\d+)\.)?(.+)\.(weight|gamma|bias|beta)")


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A model under our names.

    Attributes:
        tags: A token classifier's labels. Empty for any other model.
    """

    architecture: Architecture
    tokenizer: Tokenizer
    weights: Weights
    tags: tuple[str, ...]


def load_pretrained(name: str) -> Pretrained:
    """Loads a model by its folder or its hub name."""
    # On import it warns that PyTorch is missing, which we do not need.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    import transformers

    name = os.path.expanduser(name)  # noqa: PTH111 (a hub name must keep its spelling)
    folder = Path(name).is_dir()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        architecture = _architecture(config, name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        weights = _weights(Path(name, _WEIGHTS_FILE) if folder else _download(name))
    except InputError:
        raise
    except Exception as error:  # Four libraries, whose errors share no narrower base.
        what = "this folder is no usable model" if folder else "no such folder or hub model loads"
        raise InputError(
            f"{what} ({str(error).strip().splitlines()[0].rstrip('.')}). Check the name and the "
            f"network. A model needs config.json, its tokenizer and {_WEIGHTS_FILE}.",
            name,
        ) from error
    if not len(tokenizer.all_special_ids) < len(tokenizer) <= architecture.vocabulary:
        raise InputError(
            f"the tokenizer has {len(tokenizer)} subwords and the model {architecture.vocabulary}. "
            "Put the model's own vocab.txt or tokenizer.json beside it.",
            name,
        )
    classifier = any(kind.endswith("ForTokenClassification") for kind in config.architectures or ())
    tags = tuple(label for _, label in sorted(config.id2label.items())) if classifier else ()
    return Pretrained(architecture, tokenizer.backend_tokenizer, weights, tags)


def _architecture(config: Any, name: str) -> Architecture:
    positions = getattr(config, "position_embedding_type", "absolute")
    if config.model_type != "bert":
        cause = f"the architecture {config.model_type!r} is not supported"
    elif positions != "absolute" or config.hidden_act not in ACTIVATIONS:
        cause = f"BERT with {positions} positions and {config.hidden_act} is not supported"
    else:
        return Architecture(
            vocabulary=config.vocab_size,
            hidden=config.hidden_size,
            layers=config.num_hidden_layers,
            heads=config.num_attention_heads,
            intermediate=config.intermediate_size,
            positions=config.max_position_embeddings,
            token_types=config.type_vocab_size,
            activation=config.hidden_act,
            norm_epsilon=config.layer_norm_eps,
            hidden_dropout=config.hidden_dropout_prob,
            attention_dropout=config.attention_probs_dropout_prob,
        )
    raise InputError(f"{cause}. Use a standard BERT, such as google-bert/bert-base-cased.", name)


def _download(name: str) -> Path:
    import huggingface_hub

    return Path(huggingface_hub.hf_hub_download(name, _WEIGHTS_FILE))


def _weights(path: Path) -> Weights:
    weights: Weights = {}
    with safetensors.safe_open(path, "numpy") as file:
        for key in file.keys():  # noqa: SIM118 (the file is no mapping)
            if name := _our_name(key):
                array = file.get_tensor(key)
                # PyTorch keeps a linear layer's kernel as (outputs, inputs).
                array = array.T if name.endswith(".kernel") else array
                weights[name] = np.ascontiguousarray(array, np.float32)
    return weights


def _our_name(key: str) -> str | None:
    """Returns None for a weight that a tagger has no use for, such as the pooler's."""
    match = _KEY.fullmatch(key)
    if not match:
        return None
    layer, module, part = match.groups()
    ours = (_LAYER_MODULES if layer else _MODULES).get(module)
    if not ours:
        return None
    if part in ("bias", "beta"):
        part = "bias"
    elif module.endswith("LayerNorm"):
        part = "scale"
    else:
        part = "embedding" if module.endswith("_embeddings") else "kernel"
    return f"encoder.layers.{layer}.{ours}.{part}" if layer else f"{ours}.{part}"
