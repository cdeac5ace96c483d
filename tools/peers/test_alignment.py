"""Aligned crops, against scikit-image's least squares and OpenCV's warpAffine."""

import tempfile
import unittest
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.transform import SimilarityTransform

from onnx_graph import Graph

from .rsinfer import line_of

PICTURE = Path("out/pictures/astronaut.png")
SIDE = 512
CROP = 112
ARCFACE = np.array(
    [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ]
)
FINDER_KEYS = (
    "decoder=custom box-columns=0-3 box-format=xyxy box-units=pixels score-columns=4"
    " keypoint-columns=5-14 keypoint-shape=5;2 candidate-axis=first"
)
MOST_LEVELS = 2


def write_finder(path: Path, points: NDArray[np.float64]) -> None:
    """A model that always finds one face, with these points."""
    graph = Graph("finder")
    mean = graph.node("ReduceMean", graph.input("input", [3, SIDE, SIDE]), axes=[1, 2, 3])
    zero = graph.node("Mul", graph.reshape(mean, [0, 1, 1]), graph.constant(0))
    row = [*points.min(axis=0), *points.max(axis=0), 0.9, *points.flat]
    graph.output("output", graph.node("Add", zero, graph.constant([[row]])), [1, len(row)])
    graph.save(path)


def write_mirror(path: Path) -> None:
    """A model that gives its input back."""
    graph = Graph("mirror")
    graph.output("output", graph.input("input", [CROP, CROP, 3]), [CROP, CROP, 3])
    graph.save(path)


def aligned(folder: Path, points: NDArray[np.float64]) -> NDArray[np.float64]:
    write_finder(folder / "finder.onnx", points)
    write_mirror(folder / "mirror.onnx")
    line = line_of(
        *("gst-launch-1.0", "-q", "filesrc", f"location={PICTURE}", "!", "pngdec", "!"),
        *("rsinfer", f"model={folder}/finder.onnx", "unique-id=1", f"keys={FINDER_KEYS}", "!"),
        *("rsinfer", f"model={folder}/mirror.onnx", "process-mode=secondary", "scale=1"),
        "keys=decoder=raw results-tensor-values=1 align-keypoints=arcface",
        *("results-file=/dev/stdout", "!", "fakesink"),
    )
    return np.reshape(line["inputs"][0]["tensors"][0]["values"], (CROP, CROP, 3))


class Alignment(unittest.TestCase):
    def test_faces_of_any_size_and_angle_even_at_the_edge(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        picture = np.asarray(cv2.imread(str(PICTURE), cv2.IMREAD_COLOR_RGB))
        random = np.random.default_rng(1)
        for _ in range(20):
            pose = SimilarityTransform(
                scale=random.uniform(0.3, 3),
                rotation=random.uniform(-np.pi, np.pi),
                translation=random.uniform(20, SIDE - 20, 2),
            )
            points = pose(ARCFACE - ARCFACE.mean(axis=0) + random.normal(0, 2, (5, 2)))
            matrix = SimilarityTransform.from_estimate(points, ARCFACE).params[:2]
            expected = cv2.warpAffine(picture, matrix, (CROP, CROP))
            self.assertLessEqual(np.abs(aligned(folder, points) - expected).max(), MOST_LEVELS)
