"""Writes a tagger's network as an ONNX graph of standard operators.

The inputs are `input_ids` and `attention_mask`, [batch, length], and `placeholders`,
[batch, length, features], if the model has any. The outputs are `logits`, [batch, length, tags],
and a CRF's `transitions`.
"""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from debias_jax.config.manifest import Manifest
from debias_jax.encoding.windows import feature_count
from debias_jax.errors import InputError

_OPSET, _IR_VERSION = 20, 9
# Protocol buffers end at 2 GiB.
_LARGEST_FILE = 2**31 - 2**24
# Processors without VNNI add pairs of 8-bit products in 16 bits, which wider weights overflow.
_LARGEST_KERNEL_VALUE = 63


def write_onnx(path: Path, manifest: Manifest, weights: Mapping[str, Any], *, int8: bool) -> None:
    """Writes the graph with its weights."""
    if manifest.lstm_size:
        raise InputError(
            "The BiLSTM reads words, and an ONNX export sees only subwords. Use --format=orbax."
        )
    graph = _Graph(manifest, weights, int8)
    graph.op("Identity", graph.logits(), output="logits")
    free, tags = ["batch", "length"], len(manifest.tags)
    inputs = [(name, TensorProto.INT64, free) for name in ("input_ids", "attention_mask")]
    outputs = [("logits", TensorProto.FLOAT, [*free, tags])]
    if features := feature_count(manifest.placeholder_types):
        inputs.append(("placeholders", TensorProto.FLOAT, [*free, features]))  # type: ignore[list-item]
    if manifest.crf:
        graph.op("Identity", weights["transitions"], output="transitions")
        outputs.append(("transitions", TensorProto.FLOAT, [tags, tags]))
    ends = ([helper.make_tensor_value_info(*end) for end in side] for side in (inputs, outputs))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "tagger", *ends, initializer=graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="debias-jax",
    )
    large = sum(len(constant.raw_data) for constant in graph.constants) > _LARGEST_FILE
    onnx.save(model, path, save_as_external_data=large, location=f"{path.name}.data")


class _Graph:
    """Follows `models/encoder.py`. A value is a name; between layers it is [subwords, hidden]."""

    def __init__(self, manifest: Manifest, weights: Mapping[str, Any], int8: bool) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._manifest, self._shape = manifest, manifest.architecture
        self._weights, self._int8 = weights, int8
        self._names = (f"v{number}" for number in itertools.count())

    def op(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Adds a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or next(self._names)
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self.constants[-1].name

    def logits(self) -> str:
        op, shape = self.op, self._shape
        rows = op("Shape", "input_ids")
        x = op("Reshape", self._norm(self._embedded(rows), "encoder.norm"), [-1, shape.hidden])
        visible = op("Cast", op("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL)
        barred = op("Where", visible, np.float32(0), np.float32(-1e30))
        for index in range(shape.layers):
            layer = f"encoder.layers.{index}"
            update = self._dense(self._attend(x, layer, rows, barred), f"{layer}.output")
            x = self._norm(op("Add", update, x), f"{layer}.attention_norm")
            wide = self._dense(x, f"{layer}.expand")
            if shape.activation == "relu":
                wide = op("Relu", wide)
            else:
                wide = op(
                    "Gelu", wide, approximate="none" if shape.activation == "gelu" else "tanh"
                )
            x = self._norm(
                op("Add", self._dense(wide, f"{layer}.contract"), x), f"{layer}.output_norm"
            )
        x = op("Add", op("MatMul", x, self._weights["head.kernel"]), self._weights["head.bias"])
        return op("Reshape", x, op("Concat", rows, [len(self._manifest.tags)], axis=0))

    def _embedded(self, rows: str) -> str:
        op, weights = self.op, self._weights
        x = self._looked_up(weights["encoder.subwords.embedding"], "input_ids")
        if self._manifest.placeholder_types:
            mixed = op("MatMul", "placeholders", weights["encoder.placeholders.embedding"])
            masked = op("Greater", op("ReduceMax", "placeholders", [-1]), np.float32(0))
            x = op("Where", masked, mixed, x)
        places = weights["encoder.positions.embedding"][self._shape.first_position :]
        if self._shape.token_types:
            places = places + weights["encoder.token_types.embedding"][0]
        return op("Add", x, op("Slice", places, [0], op("Gather", rows, [1])))

    def _attend(self, x: str, layer: str, rows: str, barred: str) -> str:
        op, heads = self.op, self._shape.heads
        depth = self._shape.hidden // heads
        by_head = op("Concat", rows, [heads, depth], axis=0)
        operand = self._operand(x)
        query, key, value = (
            op(
                "Transpose",
                op("Reshape", self._product(operand, f"{layer}.{name}"), by_head),
                perm=perm,
            )
            for name, perm in (
                ("query", [0, 2, 1, 3]),
                ("key", [0, 2, 3, 1]),
                ("value", [0, 2, 1, 3]),
            )
        )
        scores = op("Mul", op("MatMul", query, key), np.float32(depth**-0.5))
        mixed = op("MatMul", op("Softmax", op("Add", scores, barred)), value)
        return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), [-1, self._shape.hidden])

    def _norm(self, x: str, name: str) -> str:
        scale, bias = self._weights[f"{name}.scale"], self._weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, scale, bias, epsilon=self._shape.norm_epsilon)

    def _looked_up(self, table: np.ndarray, ids: str) -> str:
        if not self._int8:
            return self.op("Gather", table, ids)
        whole, scales = _quantized(table, 1, 127)
        rows = self.op("Cast", self.op("Gather", whole, ids), to=TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales, ids))

    def _dense(self, x: str, name: str) -> str:
        return self._product(self._operand(x), name)

    def _operand(self, x: str) -> tuple[str, str]:
        """For int8, returns 8-bit values and each subword's scale.

        One scale for a whole batch, as is usual, would make a text's tags depend on its neighbours.
        """
        if not self._int8:
            return x, ""
        op = self.op
        peak = op(
            "Max", op("ReduceMax", x, [1]), op("Neg", op("ReduceMin", x, [1])), np.float32(1e-12)
        )
        scale = op("Mul", peak, np.float32(1 / 127))
        unit = op("Mul", x, op("Reciprocal", scale))
        return op("QuantizeLinear", unit, np.float32(1), np.uint8(128)), scale

    def _product(self, operand: tuple[str, str], name: str) -> str:
        (x, scale), op = operand, self.op
        kernel, bias = self._weights[f"{name}.kernel"], self._weights[f"{name}.bias"]
        if not self._int8:
            return op("Add", op("MatMul", x, kernel), bias)
        whole, scales = _quantized(kernel, 0, _LARGEST_KERNEL_VALUE)
        sums = op("Cast", op("MatMulInteger", x, whole, np.uint8(128)), to=TensorProto.FLOAT)
        return op("Add", op("Mul", op("Mul", sums, scales[0]), scale), bias)


def _quantized(array: np.ndarray, axis: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns int8 values, and the scale that each slice along `axis` shares."""
    scales = np.maximum(np.abs(array).max(axis, keepdims=True), np.float32(1e-12)) / largest
    return np.round(array / scales).astype(np.int8), scales
