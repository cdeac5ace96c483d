"""A network with the layers of YOLOv8s at 640 px, which gives DeepStream-Yolo's rows.

Random weights would give random objects. So the network's results only nudge a fixed scene.
"""

from collections.abc import Callable

import numpy as np

from onnx_graph import Array, Graph

SIZE = 640
CLASSES = 80
ANCHORS = 8400
OBJECTS = 20

Filters = Callable[[tuple[int, ...], float], tuple[Array, Array]]


class Builder:
    """Its tensors are pairs of a name and a number of channels."""

    def __init__(self, graph: Graph, filters: Filters) -> None:
        self.graph = graph
        self.filters = filters

    def plain(self, x: tuple[str, int], channels: int, size: int = 1, stride: int = 1) -> str:
        weight, bias = self.filters((channels, x[1], size, size), 1.0)
        return self.graph.convolution(x[0], weight, bias, stride)

    def conv(
        self, x: tuple[str, int], channels: int, size: int = 1, stride: int = 1
    ) -> tuple[str, int]:
        linear = self.plain(x, channels, size, stride)
        return self.graph.node("Mul", linear, self.graph.node("Sigmoid", linear)), channels

    def join(self, *parts: tuple[str, int]) -> tuple[str, int]:
        joined = self.graph.node("Concat", *(name for name, _ in parts), axis=1)
        return joined, sum(channels for _, channels in parts)

    def stage(self, x: tuple[str, int], channels: int, depth: int = 1) -> tuple[str, int]:
        half = channels // 2
        parts = [self.conv(x, half), self.conv(x, half)]
        for _ in range(depth):
            branch, _ = self.conv(self.conv(parts[-1], half, 3), half, 3)
            parts.append((self.graph.node("Add", parts[-1][0], branch), half))
        return self.conv(self.join(*parts), channels)

    def pyramid(self, x: tuple[str, int]) -> tuple[str, int]:
        parts = [self.conv(x, x[1] // 2)]
        for _ in range(3):
            pooled = self.graph.node("MaxPool", parts[-1][0], kernel_shape=[5, 5], pads=[2] * 4)
            parts.append((pooled, parts[0][1]))
        return self.conv(self.join(*parts), x[1])

    def doubled(self, x: tuple[str, int]) -> tuple[str, int]:
        scales = self.graph.constant([1, 1, 2, 2], np.float32)
        return self.graph.node("Resize", x[0], "", scales, mode="nearest"), x[1]

    def levels(self, picture: str) -> list[tuple[str, int]]:
        x = self.stage(self.conv(self.conv((picture, 3), 32, 3, 2), 64, 3, 2), 64)
        fine = self.stage(self.conv(x, 128, 3, 2), 128, 2)
        middle = self.stage(self.conv(fine, 256, 3, 2), 256, 2)
        coarse = self.pyramid(self.stage(self.conv(middle, 512, 3, 2), 512))
        middle = self.stage(self.join(self.doubled(coarse), middle), 256)
        fine = self.stage(self.join(self.doubled(middle), fine), 128)
        middle = self.stage(self.join(self.conv(fine, 128, 3, 2), middle), 256)
        coarse = self.stage(self.join(self.conv(middle, 256, 3, 2), coarse), 512)
        return [fine, middle, coarse]

    def head(self, levels: list[tuple[str, int]], width: int, outputs: int) -> str:
        """[batch, outputs, anchors], from 0 to 1."""
        branches = (self.conv(self.conv(level, width, 3), width, 3) for level in levels)
        flat = (self.graph.reshape(self.plain(it, outputs), [0, outputs, -1]) for it in branches)
        return self.graph.node("Sigmoid", self.graph.node("Concat", *flat, axis=2))


def scene() -> Array:
    rows = np.zeros((1, ANCHORS, 6))
    for index in range(OBJECTS):
        left, top = 20 + index % 5 * 120, 20 + index // 5 * 150
        rows[0, index * 400] = [left, top, left + 80, top + 110, 0.7, index]
    return rows


def small_yolo(filters: Filters) -> Graph:
    graph = Graph("small yolo", np.float16)
    builder = Builder(graph, filters)
    levels = builder.levels(graph.input("input", [3, SIZE, SIZE]))
    score = graph.node("ReduceMax", builder.head(levels, 128, CLASSES), axes=[1])
    columns = graph.node("Concat", builder.head(levels, 64, 4), score, score, axis=1)
    weights = graph.constant([[[0.5, 0.5, 0.5, 0.5, 0.01, 0]]])
    nudge = graph.node("Mul", graph.node("Transpose", columns, perm=[0, 2, 1]), weights)
    graph.output("output", graph.node("Add", nudge, graph.constant(scene())), [ANCHORS, 6])
    return graph
