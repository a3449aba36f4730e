"""Writes a tagger's network as an ONNX graph of standard operators.

The inputs are `input_ids` and `attention_mask`, [batch, length], and `placeholders` and `hints`,
[batch, length, size], if the model has any. The outputs are `logits`, [batch, length, outputs],
`intent_logits`, [batch, length, intents], if it has any, and the weights that the decoder reads.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from debias_jax.config.manifest import Manifest
from debias_jax.models import intents
from debias_jax.models.encoders import encoder_graph
from debias_jax.models.graph import ROWS, Graph
from debias_jax.models.network import Network
from debias_jax.storage.onnx_file import save_graph


def write_onnx(path: Path, manifest: Manifest, weights: Mapping[str, Any], *, int8: bool) -> None:
    """Writes the graph with its weights."""
    graph, head = Graph(weights, int8=int8), Network.of(manifest).head
    hidden = encoder_graph(graph, manifest.architecture)
    outputs = head.graph(graph, hidden)
    graph.output("logits", graph.in_rows(outputs, head.outputs), [*ROWS, head.outputs])
    if count := len(manifest.intents):
        logits = graph.dense(hidden, intents.LAYER, exact=True)
        graph.output("intent_logits", graph.in_rows(logits, count), [*ROWS, count])
    for name in head.decoder_weights:
        graph.output(name, weights[name], weights[name].shape)
    save_graph(graph, path)
