"""Writes the small models of tests/data/tensorrt."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from onnx_graph import Graph

FOLDER = Path(__file__).resolve().parent.parent / "tests/data/tensorrt"


def half() -> None:
    """fp16 in and out, 3x640x640 to 14x8400: the output is the end of the input."""
    graph = Graph("half")
    graph.inputs.append(
        helper.make_tensor_value_info("images", TensorProto.FLOAT16, ["batch", 3, 640, 640])
    )
    bounds = [graph.constant([bound], np.int64) for bound in (-14 * 8400, 3 * 640 * 640, 1)]
    tail = graph.node("Slice", graph.reshape("images", [0, 3 * 640 * 640]), *bounds)
    graph.nodes.append(helper.make_node("Identity", [graph.reshape(tail, [0, 14, 8400])], ["out"]))
    graph.outputs.append(
        helper.make_tensor_value_info("out", TensorProto.FLOAT16, ["batch", 14, 8400])
    )
    graph.save(FOLDER / "half.onnx")


def wide() -> None:
    """A 54264x518 output in which every value is the brightest input plus its own column."""
    graph = Graph("wide")
    pixels = graph.reshape(graph.input("picture", [3, 8, 8]), [0, 1, 192])
    row = graph.node(
        "Add", graph.node("ReduceMax", pixels, axes=[2]), graph.constant([[np.arange(518)]])
    )
    rows = graph.node("Expand", row, graph.constant([1, 54264, 518], np.int64))
    graph.output("out", rows, [54264, 518])
    graph.save(FOLDER / "wide.onnx")


def open_ended() -> None:
    """An output whose size depends on the picture."""
    graph = Graph("open-ended")
    bright = graph.node("Greater", graph.input("picture", [3, 8, 8]), graph.constant(128))
    places = graph.node("Cast", graph.node("NonZero", bright), to=TensorProto.FLOAT)
    graph.nodes.append(helper.make_node("Identity", [places], ["places"]))
    graph.outputs.append(helper.make_tensor_value_info("places", TensorProto.FLOAT, [4, "count"]))
    graph.save(FOLDER / "open-ended.onnx")


def blur() -> None:
    """One convolution, Conv_0, that averages: something for precision to act on."""
    graph = Graph("blur")
    weight = np.full((16, 3, 3, 3), 1 / 27, np.float32)
    mean = graph.convolution(graph.input("picture", [3, 8, 8]), weight, np.zeros(16, np.float32))
    graph.output("out", mean, [16, 8, 8])
    graph.save(FOLDER / "blur.onnx")


def fixed_batches() -> None:
    """Models for a batch of 1 that keep a grey level. Only the first works with a larger batch."""

    def save(name: str, make: Callable[[Graph, str], str], shape: list[int]) -> None:
        graph = Graph(name)
        graph.output("out", make(graph, graph.input("picture", [3, 8, 8])), shape)
        for port in (*graph.inputs, *graph.outputs):
            port.type.tensor_type.shape.dim[0].dim_value = 1
        graph.save(FOLDER / f"{name}.onnx")

    def brightest_of_batch(graph: Graph, picture: str) -> str:
        return graph.node("Max", picture, graph.node("ReduceMax", picture, axes=[0, 1, 2, 3]))

    save("fixed", lambda graph, picture: graph.node("Abs", picture), [3, 8, 8])
    save("fixed-reshape", lambda graph, picture: graph.reshape(picture, [1, -1]), [192])
    save("fixed-mixing", brightest_of_batch, [3, 8, 8])


if __name__ == "__main__":
    for write in (half, wide, open_ended, blur, fixed_batches):
        write()
