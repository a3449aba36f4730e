"""Writes a tagger's network as an ONNX graph of standard operators.

The inputs are `input_ids` and `attention_mask`, [batch, length], and `placeholders` and `hints`,
[batch, length, size], if the model has any. The outputs are `logits`, [batch, length, outputs],
`intent_logits`, [batch, length, intents], if it has any, and the weights that the decoder reads.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from debias_jax.config.manifest import Manifest
from debias_jax.models.exits import outputs_graph
from debias_jax.models.graph import ROWS, Graph, Node, Port
from debias_jax.models.network import Network

_OPSET, _IR_VERSION = 20, 9
# Protocol buffers end at 2 GiB.
_LARGEST_FILE = 2**31 - 2**24


def write_onnx(path: Path, manifest: Manifest, weights: Mapping[str, Any], *, int8: bool) -> None:
    """Writes the graph with its weights."""
    graph, network = Graph(weights, int8=int8), Network.of(manifest)
    outputs, head = outputs_graph(graph, network, manifest.exit_threshold), network.head
    graph.output("logits", graph.columns(outputs, 0, head.outputs), [*ROWS, head.outputs])
    if network.intents:
        logits = graph.columns(outputs, head.outputs, network.width)
        graph.output("intent_logits", logits, [*ROWS, network.intents])
    for name in head.decoder_weights:
        graph.output(name, weights[name], weights[name].shape)
    save_graph(graph, path)


def save_graph(graph: Graph, path: Path) -> None:
    """Writes the graph with its weights. Those too large for one file go beside it."""
    body = helper.make_graph(
        list(map(_node, graph.nodes)),
        "tagger",
        list(map(_port, graph.inputs)),
        list(map(_port, graph.outputs)),
    )
    model = helper.make_model(
        body,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="debias-jax",
    )
    for name, array in graph.constants.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    large = sum(array.nbytes for array in graph.constants.values()) > _LARGEST_FILE
    onnx.save(model, path, save_as_external_data=large, location=f"{path.name}.data")


def _node(node: Node) -> onnx.NodeProto:
    attributes = {
        name: helper.np_dtype_to_tensor_dtype(value) if isinstance(value, np.dtype) else value
        for name, value in node.attributes.items()
    }
    return helper.make_node(node.kind, node.inputs, [node.output], **attributes)


def _port(port: Port) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(port.dtype)
    return helper.make_tensor_value_info(port.name, kind, port.axes)
