"""Writes small stand-ins for the models that the manual names. They find the same in any picture.

Usage: manual_models.py tests/data/manual
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onnx_graph import Graph, write_labels
from test_models import PICTURE, channel_means, stripes_detr

SIDE = 96
CANDIDATES = sum((SIDE // stride) ** 2 for stride in (8, 16, 32))
CLASSES = ["person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck"]
PROTOTYPES = 32
IMAGENET_INPUT = {
    "rsinfer.input-mean": "0.485;0.456;0.406",
    "rsinfer.input-std": "0.229;0.224;0.225",
}


def yolo(path: Path, task: str, extras: Sequence[float] = ()) -> None:
    """As Ultralytics exports it, with one person in the middle. `extras` follow the scores."""
    graph = Graph("yolo")
    mean = graph.node("ReduceMean", graph.input("images", [3, SIDE, SIDE]), axes=[1, 2, 3])
    zero = graph.node("Mul", graph.reshape(mean, [0, 1, 1]), graph.constant([[[0]]]))

    person = [48, 48, 40, 32, 0.875] + [0] * (len(CLASSES) - 1) + list(extras)
    first = graph.node("Add", zero, graph.constant(np.reshape(person, [1, -1, 1])))
    padding = graph.constant([0, 0, 0, 0, 0, CANDIDATES - 1], np.int64)
    graph.output("output0", graph.node("Pad", first, padding), [len(person), CANDIDATES])

    if task == "segment":
        shape = [PROTOTYPES, SIDE // 4, SIDE // 4]
        one = graph.node("Add", graph.reshape(zero, [0, 1, 1, 1]), graph.constant(1))
        ones = graph.node("Expand", one, graph.constant([1, *shape], np.int64))
        graph.output("output1", ones, shape)

    metadata = {
        "task": task,
        "stride": "32",
        "imgsz": str([SIDE, SIDE]),
        "names": str(dict(enumerate(CLASSES))),
    }
    if task == "pose":
        metadata["kpt_shape"] = "[17, 3]"
    graph.save(path, metadata)


def sample(path: Path, graph: Graph, decoder: str, labels: Sequence[str], separator: str) -> None:
    """As hub_model.py writes it."""
    graph.save(path, {"names": json.dumps(labels), "rsinfer.decoder": decoder} | IMAGENET_INPUT)
    write_labels(path.with_name(f"{path.stem}-labels.txt"), labels, separator)


def probable_colour() -> Graph:
    graph = Graph("probable colour")
    scores = channel_means(graph, graph.input("input", PICTURE))
    graph.output("output", graph.node("Softmax", scores, axis=1), [3])
    return graph


def main(folder: Path) -> None:
    yolo(folder / "yolo11n.onnx", "detect")
    yolo(folder / "yolo11n-seg.onnx", "segment", [1] * PROTOTYPES)
    yolo(folder / "yolo11n-pose.onnx", "pose", [48, 48, 0.75] * 17)
    yolo(folder / "yolo11n-obb.onnx", "obb", [0.25])

    samples = folder / "out/models"
    classes = [f"class {number}" for number in range(91)]
    sample(samples / "detr-resnet-50.onnx", stripes_detr(), "detr", classes, "\n")
    sample(
        samples / "resnet18.onnx", probable_colour(), "classifier", ["red", "green", "blue"], ";"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
