"""Builds an ONNX graph of standard operators as plain data. `storage/onnx_export.py` writes it."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

# Processors without VNNI add pairs of 8-bit products in 16 bits, which wider weights overflow.
_LARGEST_KERNEL_VALUE = 63
# The weights that share a scale in a `delicate` graph.
_BLOCK = 32

# The first axes of every input, and of an output that has a row for each subword.
ROWS = ("batch", "length")


class Node(NamedTuple):
    """One use of an operator. An attribute may be a NumPy dtype."""

    kind: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


class Port(NamedTuple):
    """An input or an output. An axis of any size has a name."""

    name: str
    dtype: np.dtype
    axes: Sequence[str | int]


class Graph:
    """A value is a name. Between layers it is [subwords, width], with the rows end to end.

    Attributes:
        rows, mask: The values [batch, length] and 1 for each real subword, as of the last `keep`.
        given_mask: The input, in which a real subword may have more than 1.
        weight: Returns the weight of a name as a value.
        delicate: Set by an encoder whose outliers 8-bit products would ruin. Then int8 only stores
            the weights, in small blocks, and computes in fp32.
    """

    def __init__(self, weights: Mapping[str, Any], *, int8: bool) -> None:
        self.weights, self._int8, self.delicate = weights, int8, False
        self.nodes: list[Node] = []
        self.constants: dict[str, np.ndarray] = {}
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []
        self._names = (f"v{number}" for number in itertools.count())
        # What several layers use is stored, or computed, once.
        self.weight = functools.cache(lambda name: self._value(weights[name]))
        self._operand = functools.cache(self._new_operand)
        self._kernel = functools.cache(self._new_kernel)
        self.ids = self.input("input_ids", ROWS, np.int64)
        self.given_mask = self.input("attention_mask", ROWS, np.int64)
        self.mask = self.op("Min", self.given_mask, 1)
        self.rows = self.op("Shape", self.ids)
        # Once subwords have left, values have no padding. These then add it, and take it away.
        self._padded = self._unpadded = ""

    def input(self, name: str, axes: Sequence[str | int], dtype: DTypeLike = np.float32) -> str:
        """Declares an input."""
        self.inputs.append(Port(name, np.dtype(dtype), axes))
        return name

    def output(self, name: str, value: Any, axes: Sequence[str | int]) -> None:
        """Declares a value, or an array, to be an output of floats."""
        self.nodes.append(Node("Identity", [self._value(value)], name, {}))
        self.outputs.append(Port(name, np.dtype(np.float32), axes))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node. An input that is not a name becomes a constant."""
        self.nodes.append(Node(kind, list(map(self._value, inputs)), next(self._names), attributes))
        return self.nodes[-1].output

    def cast(self, x: str, dtype: DTypeLike) -> str:
        """Changes a value's type."""
        return self.op("Cast", x, to=np.dtype(dtype))

    def in_rows(self, x: str, *sizes: int) -> str:
        """Reshapes [subwords, width] to [batch, length, *sizes]."""
        x = self.op("Gather", x, self._padded) if self._padded else x
        shape = self.op("Concat", self.rows, list(sizes), axis=0) if sizes else self.rows
        return self.op("Reshape", x, shape)

    def end_to_end(self, x: str, width: int) -> str:
        """Undoes `in_rows`."""
        x = self.op("Reshape", x, [-1, width])
        return self.op("Gather", x, self._unpadded) if self._unpadded else x

    def keep(self, stays: str) -> str:
        """Goes on with the subwords that have 1 in [batch, length], and returns their indices."""
        op, stays = self.op, self.cast(stays, np.int64)
        kept = self._indices(self.end_to_end(stays, 1))
        lengths = op("ReduceSum", stays, [1])
        lengths = op("Gather", lengths, self._indices(lengths))
        columns = op("Range", 0, op("ReduceMax", lengths, keepdims=0), 1)
        self.mask = self.cast(op("Less", columns, lengths), np.int64)
        self.rows, real = op("Shape", self.mask), op("Reshape", self.mask, [-1])
        self._padded, self._unpadded = op("Sub", op("CumSum", real, 0), 1), self._indices(real)
        return kept

    def _indices(self, x: str) -> str:
        """Returns where it is not 0, once flattened."""
        return self.op("Reshape", self.op("NonZero", self.op("Reshape", x, [-1])), [-1])

    def columns(self, x: str, start: int, stop: int) -> str:
        """Slices the last axis."""
        return self.op("Slice", x, [start], [stop], [-1])

    def positions(self) -> str:
        """Returns 0, 1, 2 and so on, as [length]."""
        return self.op("Range", 0, self.op("Gather", self.rows, 1), 1)

    def norm(self, x: str, name: str, epsilon: float) -> str:
        """Applies the layer norm of that name."""
        bias = [self.weights[f"{name}.bias"]] if f"{name}.bias" in self.weights else []
        scale = self.weights[f"{name}.scale"]
        return self.op("LayerNormalization", x, scale, *bias, epsilon=epsilon)

    def looked_up(self, table: np.ndarray, ids: str) -> str:
        """Returns a row of a table for each of [batch, length], which int8 stores in 8 bits."""
        if not self._int8:
            return self.op("Gather", table, ids)
        block = math.gcd(table.shape[1], _BLOCK) if self.delicate else table.shape[1]
        whole, scales = _quantized(table.reshape(len(table), -1, block), 2, 127)
        rows = self.cast(self.op("Gather", whole, ids), np.float32)
        return self.op("Reshape", self.op("Mul", rows, self.op("Gather", scales, ids)), [0, 0, -1])

    def dense(self, x: str, name: str, *, exact: bool = False) -> str:
        """Applies the linear layer of that name. Unless it is `exact`, int8 does so in 8 bits."""
        op = self.op
        if exact or not self._int8:
            x = op("MatMul", x, self.weight(f"{name}.kernel"))
        elif self.delicate:
            x = op("MatMul", x, self._stored_in_blocks(self.weights[f"{name}.kernel"]))
        else:
            (x, scale), (whole, scales) = self._operand(x), self._kernel(name)
            sums = self.cast(op("MatMulInteger", x, whole, np.uint8(128)), np.float32)
            x = op("Mul", op("Mul", sums, op("Mul", self._one, scales)), scale)
        return op("Add", x, self.weight(f"{name}.bias")) if f"{name}.bias" in self.weights else x

    @functools.cached_property
    def _one(self) -> str:
        """ONNX Runtime scales within a product's kernel only by a product that it cannot fold."""
        return self.cast(self.op("Min", self.op("Gather", self.rows, 1), 1), np.float32)

    def _stored_in_blocks(self, kernel: np.ndarray) -> str:
        """ONNX Runtime widens such a kernel once, as it loads the graph."""
        blocks = kernel.reshape(-1, math.gcd(len(kernel), _BLOCK), kernel.shape[1])
        whole, scales = _quantized(blocks, 1, 127)
        wide = self.op("Mul", self.cast(self._value(whole), np.float32), scales)
        return self.op("Reshape", wide, list(kernel.shape))

    def _new_kernel(self, name: str) -> tuple[str, str]:
        """Returns 8-bit values and each column's scale."""
        whole, scales = _quantized(self.weights[f"{name}.kernel"], 0, _LARGEST_KERNEL_VALUE)
        return self._value(whole), self._value(scales[0])

    def _new_operand(self, x: str) -> tuple[str, str]:
        """Returns 8-bit values and each subword's scale.

        One scale for a whole batch, as is usual, would make a text's tags depend on its neighbours.
        """
        op = self.op
        lowest, highest = (op(kind, x, [1], keepdims=0) for kind in ("ReduceMin", "ReduceMax"))
        peak = op("Max", highest, op("Neg", lowest), np.float32(1e-12))
        scale = op("Mul", peak, np.float32(1 / 127))
        middle = op("Expand", np.uint8(128), op("Shape", scale))
        return op("QuantizeLinear", x, scale, middle, axis=0), op("Unsqueeze", scale, [1])

    def _value(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        name = next(self._names)
        self.constants[name] = np.asarray(value)
        return name


def _quantized(array: np.ndarray, axis: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns int8 values, and the scale that each slice along `axis` shares."""
    scales = np.maximum(np.abs(array).max(axis, keepdims=True), np.float32(1e-12)) / largest
    return np.round(array / scales).astype(np.int8), scales
