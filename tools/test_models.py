"""Writes the small models of the element's tests, whose outputs say what they were shown.

Usage: test_models.py tests/data/models
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from onnx_graph import Graph, write_labels

PICTURE = [3, 8, 8]


def channel_means(graph: Graph, picture: str) -> str:
    """[batch, 3]"""
    return graph.node("ReduceMean", picture, axes=[2, 3], keepdims=0)


def spots(
    left: float, size: Sequence[int] = PICTURE, names: tuple[str, str] | None = None
) -> Graph:
    """Rows of a box for each colour, whose score is the mean of that colour's channel."""
    graph = Graph("spots")
    picture, rows = names or ("input", "output")
    means = graph.reshape(channel_means(graph, graph.input(picture, size)), [0, 3, 1])
    scores = graph.node("Mul", means, graph.constant([[[0, 0, 0, 0, 1, 0]]]))
    boxes = [[left, 2 * colour, left + 4, 2 * colour + 2, 0, colour] for colour in range(3)]
    graph.output(rows, graph.node("Add", scores, graph.constant([boxes])), [3, 6])
    return graph


def with_fixed_batch(graph: Graph, batch: int) -> Graph:
    for tensor in [*graph.inputs, *graph.outputs]:
        tensor.type.tensor_type.shape.dim[0].dim_value = batch
    return graph


def means() -> Graph:
    """A classifier of the strongest colour."""
    graph = Graph("means")
    graph.output("output", channel_means(graph, graph.input("input", PICTURE)), [3])
    return graph


def census() -> Graph:
    """The channel means, and how many items shared the batch."""
    graph = Graph("census")
    colours = channel_means(graph, graph.input("input", PICTURE))
    mean = graph.node("ReduceMean", colours, axes=[1])
    # Unlike a product with 0, this is not folded away. The means are never negative.
    one = graph.node("Min", graph.node("Add", mean, graph.constant([[1]])), graph.constant([[1]]))
    count = graph.node("ReduceSum", one, graph.constant([0], np.int64))
    graph.output("output", colours, [3])
    graph.output("batch", graph.node("Mul", one, count), [1])
    return graph


def stripes_detr() -> Graph:
    """DETR's outputs, with a person, a cat and a cup of COCO in three upright stripes."""
    graph = Graph("stripes")
    mean = graph.node("ReduceMean", graph.input("input", PICTURE), axes=[1, 2, 3])
    zero = graph.node("Mul", graph.reshape(mean, [0, 1, 1]), graph.constant([[[0]]]))
    logits = 20 * np.eye(92)[[1, 17, 47]]
    boxes = [[(stripe + 0.5) / 3, 0.5, 0.25, 0.875] for stripe in range(3)]
    graph.output("logits", graph.node("Add", zero, graph.constant([logits])), [3, 92])
    graph.output("pred_boxes", graph.node("Add", zero, graph.constant([boxes])), [3, 4])
    return graph


def two_points() -> Graph:
    """One row: a box around the whole picture, its score, and two keypoints."""
    graph = Graph("two points")
    mean = graph.node("ReduceMean", graph.input("input", PICTURE), axes=[1, 2, 3])
    zero = graph.node("Mul", graph.reshape(mean, [0, 1, 1]), graph.constant([[[0]]]))
    row = graph.constant([[[0, 0, 8, 8, 0.9, 7, 4, 1, 4]]])
    graph.output("output", graph.node("Add", zero, row), [1, 9])
    return graph


def extra_inputs() -> Graph:
    """The channel means times `gain`, and `size` as it came."""
    graph = Graph("extra inputs")
    colours = channel_means(graph, graph.input("input", PICTURE))
    size, gain = graph.input("size", [2]), graph.input("gain", [1])
    graph.output("output", graph.node("Mul", colours, gain), [3])
    graph.output("size_out", size, [2])
    return graph


def from_uint8() -> Graph:
    """An 8-bit NHWC input, as fp32."""
    graph = Graph("from uint8")
    picture = graph.input("input", [8, 8, 3])
    graph.inputs[0].type.tensor_type.elem_type = TensorProto.UINT8
    graph.output("output", graph.node("Cast", picture, to=TensorProto.FLOAT), [8, 8, 3])
    return graph


def half() -> Graph:
    """fp16 in and out, in a YOLO's shapes: every tenth value of the input."""
    graph = Graph("half")
    values = graph.reshape(graph.input("input", [3, 640, 640]), [0, -1])
    bounds = [graph.constant([bound], np.int64) for bound in (0, 14 * 8400 * 10, 1, 10)]
    taken = graph.reshape(graph.node("Slice", values, *bounds), [0, 14, 8400])
    graph.output("output", taken, [14, 8400])
    for tensor in [*graph.inputs, *graph.outputs]:
        tensor.type.tensor_type.elem_type = TensorProto.FLOAT16
    return graph


def huge() -> Graph:
    """54264x518 values: the picture's mean plus the column."""
    graph = Graph("huge")
    mean = graph.node("ReduceMean", graph.input("input", PICTURE), axes=[1, 2, 3])
    row = graph.node("Add", graph.reshape(mean, [0, 1, 1]), graph.constant([[np.arange(518)]]))
    rows = graph.node("Expand", row, graph.constant([1, 54264, 1], np.int64))
    graph.output("output", rows, [54264, 518])
    return graph


def endless() -> Graph:
    """The channel means, after a loop that takes hours unless the picture is black."""
    graph = Graph("endless")
    colours = channel_means(graph, graph.input("input", PICTURE))
    rounds = graph.node("Mul", graph.node("ReduceSum", colours, keepdims=0), graph.constant(1e9))
    declare = helper.make_tensor_value_info

    def state(prefix: str) -> list[ValueInfoProto]:
        going = declare(f"{prefix}going", TensorProto.BOOL, [])
        return [going, declare(f"{prefix}value", TensorProto.FLOAT, ["batch", 3])]

    body = helper.make_graph(
        [helper.make_node("Identity", [name], [f"next_{name}"]) for name in ("going", "value")],
        "round",
        [declare("round", TensorProto.INT64, []), *state("")],
        state("next_"),
    )
    count = graph.node("Cast", rounds, to=TensorProto.INT64)
    going = graph.constant(True, np.bool_)
    graph.output("output", graph.node("Loop", count, going, colours, body=body), [3])
    return graph


def main(folder: Path) -> None:
    models = {
        "spots": spots(left=0),
        "spots-right": spots(left=4),
        "spots-16x16": spots(left=0, size=[3, 16, 16]),
        "spots-batch-2": with_fixed_batch(spots(left=0), 2),
        "spots-escaping": spots(left=0, names=("../in", "../../out")),
        "stripes-detr": stripes_detr(),
        "two-points": two_points(),
        "means": means(),
        "census": census(),
        "extra-inputs": extra_inputs(),
        "from-uint8": from_uint8(),
        "half": half(),
        "huge": huge(),
        "endless": endless(),
    }
    for name, graph in models.items():
        graph.save(folder / f"{name}.onnx")
    metadata = {"names": '["rose", "leaf", "sky"]', "rsinfer.decoder": "rows"}
    spots(left=0, size=[3, 16, 16]).save(folder / "spots-described.onnx", metadata)
    write_labels(folder / "spot-labels.txt", ["red", "green", "blue"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
