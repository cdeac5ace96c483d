"""A scene in which a white square walks down and up again, and a detector that finds it."""

from pathlib import Path

import numpy as np

from onnx_graph import Graph

RATE = 15
FRAMES = 36
SIDE = 64
ANCHORS = 84
BOX = 16


def write_frames(folder: Path, width: int, height: int) -> None:
    """Grey frames of raw video, as 0.raw, 1.raw and so on."""
    folder.mkdir(exist_ok=True)
    radius = height // 16
    for index in range(FRAMES):
        y = int(height * (0.35 - 0.25 * np.cos(2 * np.pi * index / FRAMES)))
        frame = np.zeros((height, width), np.uint8)
        frame[y - radius : y + radius, width // 2 - radius : width // 2 + radius] = 255
        (folder / f"{index}.raw").write_bytes(frame.tobytes())


def write_detector(path: Path, score: float = 0.9) -> None:
    """As Ultralytics exports one. Its person is a box around the centre of all that is white."""
    graph = Graph("walker")
    grey = graph.node("ReduceMean", graph.input("images", [3, SIDE, SIDE]), axes=[1])
    white = graph.node("Relu", graph.node("Sub", graph.reshape(grey, [0, -1]), graph.constant(0.7)))
    mass = graph.node("MatMul", white, graph.constant(np.ones((SIDE * SIDE, 1))))
    shares = graph.node("Div", white, graph.node("Add", mass, graph.constant(1e-6)))
    ys, xs = np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5
    moments = np.zeros((6, SIDE * SIDE))
    moments[:5] = np.broadcast_arrays(xs, ys, BOX, BOX, score)
    row = graph.reshape(graph.linear(shares, moments, np.zeros(6)), [0, 6, 1])
    first_only = graph.node("Mul", row, graph.constant(np.eye(1, ANCHORS)))
    graph.output("output0", first_only, [6, ANCHORS])
    names = "{0: 'person', 1: 'car'}"
    described = {"author": "Ultralytics", "task": "detect", "stride": "32", "names": names}
    graph.save(path, described | {"imgsz": f"[{SIDE}, {SIDE}]"})
