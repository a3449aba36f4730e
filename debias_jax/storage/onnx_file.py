"""Writes a graph as an ONNX file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from debias_jax.models.graph import Graph, Node, Port

_OPSET, _IR_VERSION = 20, 9
# Protocol buffers end at 2 GiB.
_LARGEST_FILE = 2**31 - 2**24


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
