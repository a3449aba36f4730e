"""The encoder families, by Hugging Face's `model_type`."""

from flax import nnx
from jax.typing import DTypeLike

from debias_jax.config.architecture import Architecture
from debias_jax.models.encoder import Encoder, Plan
from debias_jax.models.encoders import bert
from debias_jax.models.graph import Graph

FAMILIES = dict.fromkeys(("bert", "roberta", "xlm-roberta", "distilbert"), bert)


def build_encoder(
    architecture: Architecture,
    rngs: nnx.Rngs,
    *,
    features: int = 0,
    hints: int = 0,
    dtype: DTypeLike = "float32",
) -> Encoder:
    """Returns the family's network, with that many embeddings for placeholders and for hints."""
    return FAMILIES[architecture.family].Bert(Plan(architecture, features, hints, dtype), rngs)


def encoder_graph(graph: Graph, architecture: Architecture) -> str:
    """Adds the encoder to a graph. Returns its last hidden state, as [subwords, hidden]."""
    return FAMILIES[architecture.family].bert_graph(graph, architecture)
