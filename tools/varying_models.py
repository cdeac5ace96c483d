"""Writes the test models whose outputs have as many rows as the data gives."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from onnx_graph import Graph

FOLDER = Path(__file__).resolve().parent.parent / "tests/data/models"
# Of red, green and blue, in a picture of 8x8.
BOXES = [[0, 0, 2, 8], [3, 0, 5, 8], [6, 0, 8, 8]]
LEAST_SHARE = 0.3


def suppress(graph: Graph, batch: int | str) -> tuple[str, str, str]:
    """The boxes, classes and scores of the first picture's colours that have a share of it."""
    shape = [batch, 3, 8, 8]
    graph.inputs.append(helper.make_tensor_value_info("images", TensorProto.FLOAT, shape))
    means = graph.node("ReduceMean", "images", axes=[2, 3], keepdims=0)
    shares = graph.node("Gather", means, graph.constant(0, np.int64))
    chosen = graph.node(
        "NonMaxSuppression",
        graph.constant([BOXES]),
        graph.reshape(shares, [1, 1, 3]),
        graph.constant([3], np.int64),
        graph.constant([0.5]),
        graph.constant([LEAST_SHARE]),
    )
    classes = graph.node("Gather", chosen, graph.constant(2, np.int64), axis=1)
    boxes = graph.node("Gather", graph.constant(BOXES), classes)
    return boxes, classes, graph.node("Gather", shares, classes)


def declare(graph: Graph, name: str, value: str, kind: int, shape: list[int | str]) -> None:
    graph.nodes.append(helper.make_node("Identity", [value], [name]))
    graph.outputs.append(helper.make_tensor_value_info(name, kind, shape))


def apart() -> None:
    """As torchvision exports: three outputs without a batch dimension."""
    graph = Graph("suppressed-apart")
    boxes, classes, scores = suppress(graph, 1)
    declare(graph, "boxes", boxes, TensorProto.FLOAT, ["found", 4])
    declare(graph, "labels", classes, TensorProto.INT64, ["found"])
    declare(graph, "scores", scores, TensorProto.FLOAT, ["found"])
    graph.save(FOLDER / "suppressed-apart.onnx")


def rows() -> None:
    """Rows of corners, score and class, behind an open batch dimension."""
    graph = Graph("suppressed-rows")
    boxes, classes, scores = suppress(graph, "batch")

    def widen(value: str, axis: int) -> str:
        return graph.node("Unsqueeze", value, graph.constant([axis], np.int64))

    numbers = graph.node("Cast", classes, to=TensorProto.FLOAT)
    table = graph.node("Concat", boxes, widen(scores, 1), widen(numbers, 1), axis=1)
    declare(graph, "output", widen(table, 0), TensorProto.FLOAT, ["some", "found", 6])
    graph.save(FOLDER / "suppressed-rows.onnx")


if __name__ == "__main__":
    apart()
    rows()
