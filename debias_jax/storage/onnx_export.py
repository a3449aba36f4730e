"""Writes a tagger's network as an ONNX graph of standard operators.

The inputs are `input_ids` and `attention_mask`, [batch, length], and `placeholders`,
[batch, length, features], if the model has any. The outputs are `logits`, [batch, length, tags],
and a CRF's `transitions`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from debias_jax.config.manifest import Manifest
from debias_jax.errors import InputError
from debias_jax.models.encoders import encoder_graph
from debias_jax.models.graph import ROWS, Graph
from debias_jax.storage.onnx_file import save_graph


def write_onnx(path: Path, manifest: Manifest, weights: Mapping[str, Any], *, int8: bool) -> None:
    """Writes the graph with its weights."""
    if manifest.lstm_size:
        raise InputError(
            "The BiLSTM reads words, and an ONNX export sees only subwords. Use --format=orbax."
        )
    graph, tags = Graph(weights, int8=int8), len(manifest.tags)
    logits = graph.dense(encoder_graph(graph, manifest.architecture), "head", exact=True)
    graph.output("logits", graph.in_rows(logits, tags), [*ROWS, tags])
    if manifest.crf:
        graph.output("transitions", weights["transitions"], [tags, tags])
    save_graph(graph, path)
