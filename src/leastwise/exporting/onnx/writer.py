"""Build one ONNX graph, node by node. A node or a constant that is asked for twice is written once."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from leastwise.runtime.arrays import Array

ML = "ai.onnx.ml"


def tensor(array: ArrayLike, dtype: DTypeLike | None = None) -> TensorProto:
    return numpy_helper.from_array(np.asarray(array, dtype))


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def declared(name: str, dtype: DTypeLike, shape: list[int | str | None]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


class Writer:
    def __init__(self, names: Iterator[str]) -> None:
        self.names = names  # unused ones
        self.nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._written: dict[Hashable, list[str]] = {}

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        [output] = self.node_with_outputs(kind, inputs, 1, **attributes)
        return output

    def node_with_outputs(self, kind: str, inputs: tuple[str, ...], count: int, **attributes: Any) -> list[str]:
        node = helper.make_node(kind, inputs, [], **attributes)
        key = node.SerializeToString()
        if key not in self._written:
            self._written[key] = [next(self.names) for _ in range(count)]
            node.output.extend(self._written[key])
            self.nodes.append(node)
        return self._written[key]

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> str:
        array: Array = np.asarray(values, dtype)
        key = array.dtype.name, array.shape, array.tobytes()
        if key not in self._written:
            self._written[key] = [next(self.names)]
            self._constants.append(numpy_helper.from_array(array, self._written[key][0]))
        return self._written[key][0]

    def whole(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def cast(self, name: str, dtype: DTypeLike) -> str:
        return self.node("Cast", name, to=element_type(dtype))

    def reshape(self, name: str, *shape: int) -> str:
        return self.node("Reshape", name, self.whole(shape))

    def count_rows(self, name: str) -> str:
        """As a vector of one number."""
        return self.node("Shape", name, end=1)

    def graph(self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        return helper.make_graph(self.nodes, name, inputs, outputs, self._constants)
