"""A small builder for ONNX graphs with a dynamic batch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[np.floating[Any]]
Weights = Mapping[str, Array]

OPSET = 17
# The version that came with opset 17. TensorRT 8.5 reads nothing newer.
IR_VERSION = 8


class Graph:
    """Collects nodes. Inputs and outputs are fp32; `precision` is the type between them."""

    def __init__(self, name: str, precision: type[np.floating[Any]] = np.float32) -> None:
        self.name = name
        self.precision = precision
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Sequence[int]) -> str:
        """Declares an input. `shape` is that of one item."""
        self.inputs.append(_declare(name, shape))
        if self.precision is np.float32:
            return name
        return self.node("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(self.precision)))

    def output(self, name: str, value: str, shape: Sequence[int]) -> None:
        """Declares `value` as an output. `shape` is that of one item."""
        self.outputs.append(_declare(name, shape))
        if self.precision is np.float32:
            self.nodes.append(helper.make_node("Identity", [value], [name]))
        else:
            self.nodes.append(helper.make_node("Cast", [value], [name], to=TensorProto.FLOAT))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Adds a node and returns the name of its one result."""
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name=name, **attributes))
        return name

    def constant(self, values: ArrayLike, dtype: type[np.generic] | None = None) -> str:
        """Adds a constant, by default in the graph's precision."""
        name = f"constant_{len(self.constants)}"
        array = np.asarray(values, dtype or self.precision)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        """As ONNX has it, 0 keeps a dimension and -1 takes the rest."""
        return self.node("Reshape", value, self.constant(shape, np.int64))

    def convolution(self, value: str, weight: Array, bias: Array, stride: int = 1) -> str:
        """A square convolution, padded so that only the stride changes the size."""
        size = weight.shape[-1]
        return self.node(
            "Conv",
            value,
            self.constant(weight),
            self.constant(bias),
            kernel_shape=[size] * 2,
            strides=[stride] * 2,
            pads=[size // 2] * 4,
        )

    def linear(self, value: str, weight: Array, bias: Array) -> str:
        """A dense layer over the last axis. `weight` is [outputs, inputs]."""
        product = self.node("MatMul", value, self.constant(weight.T))
        return self.node("Add", product, self.constant(bias))

    def save(self, path: Path, metadata: Mapping[str, str] | None = None) -> None:
        """Checks the model and writes it. An interrupted run leaves no half file at `path`."""
        graph = helper.make_graph(self.nodes, self.name, self.inputs, self.outputs, self.constants)
        model = helper.make_model(
            graph,
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="rsinfer",
        )
        helper.set_model_props(model, dict(metadata or {}))
        onnx.checker.check_model(model, full_check=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        partial.write_bytes(model.SerializeToString())
        partial.replace(path)


def _declare(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])


def write_labels(path: Path, labels: Sequence[str], separator: str = "\n") -> None:
    """nvinfer's label files: a line per class, or for a classifier one line with `;` between."""
    path.write_text(separator.join(labels) + "\n", encoding="utf-8")
