"""Tiles, against sahi with the same model, on a 4K frame of small cats, cups and people."""

import tempfile
import unittest
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

from . import rsinfer

MODEL = Path("out/models/detr-resnet-50.onnx")
WIDTH, HEIGHT = 800, 608
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
THRESHOLD = 0.9
# Each photograph, and COCO's class of what it shows.
PHOTOGRAPHS = {"astronaut": 1, "coffee": 47, "chelsea": 17}
COLUMNS, ROWS, CELL = 9, 5, 426

Thing = tuple[int, NDArray[np.float64]]
"""A class, and the corners of its box."""


class Detr(DetectionModel):
    def load_model(self) -> None:
        self.model = onnxruntime.InferenceSession(MODEL)

    def perform_inference(self, image: NDArray[np.uint8]) -> None:
        pixels = (cv2.resize(image, (WIDTH, HEIGHT)).astype(np.float32) / 255 - MEAN) / DEVIATION
        logits, boxes = self.model.run(None, {"pixel_values": pixels.transpose(2, 0, 1)[None]})
        powers = np.exp(logits[0])
        self.scores = (powers / powers.sum(axis=1, keepdims=True))[:, :-1]
        size = image.shape[1::-1]
        centres, sides = boxes[0, :, :2] * size, boxes[0, :, 2:] * size
        self.corners = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, size * 2)

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list: Any = None, full_shape_list: Any = None
    ) -> None:
        found = [
            ObjectPrediction(
                bbox=corners.tolist(),
                category_id=int(scores.argmax()),
                category_name=str(scores.argmax()),
                score=float(scores.max()),
                shift_amount=np.ravel(shift_amount_list).tolist(),
            )
            for scores, corners in zip(self.scores, self.corners, strict=True)
            if scores.max() >= THRESHOLD
        ]
        self._object_prediction_list_per_image = [found]


def write_mosaic(path: Path) -> list[Thing]:
    """Gives each photograph's class and place."""
    random = np.random.default_rng(1)
    frame = np.full((2160, 3840, 3), 128, np.uint8)
    placed = []
    for cell in range(COLUMNS * ROWS):
        name = list(PHOTOGRAPHS)[random.integers(len(PHOTOGRAPHS))]
        photograph = np.asarray(cv2.imread(f"out/pictures/{name}.png"))
        scale = random.uniform(100, 260) / photograph.shape[1]
        small = cv2.resize(photograph, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        height, width = small.shape[:2]
        left = cell % COLUMNS * CELL + int(random.integers(CELL - width))
        top = cell // COLUMNS * CELL + int(random.integers(CELL - height))
        frame[top : top + height, left : left + width] = small
        placed.append((PHOTOGRAPHS[name], np.float64([left, top, left + width, top + height])))
    cv2.imwrite(str(path), frame)
    return placed


def sightings(placed: list[Thing], found: list[Thing]) -> NDArray[np.int64]:
    """For each photograph, how many boxes of its class lie mostly within it."""

    def is_within(box: NDArray[np.float64], place: NDArray[np.float64]) -> bool:
        shared = (np.minimum(box[2:], place[2:]) - np.maximum(box[:2], place[:2])).clip(0)
        return bool(shared.prod() > 0.7 * (box[2:] - box[:2]).prod())

    return np.array(
        [
            sum(kind == wanted and is_within(box, place) for kind, box in found)
            for wanted, place in placed
        ]
    )


def ours(picture: Path, *options: str) -> list[Thing]:
    options += ("--threshold", str(THRESHOLD))
    found = []
    for it in rsinfer.run(MODEL, picture, *options)["objects"]:
        left, top, width, height = it["box"]
        found.append((it["class_id"], np.array([left, top, left + width, top + height])))
    return found


def theirs(picture: Path) -> list[Thing]:
    result = get_sliced_prediction(
        str(picture), Detr(), slice_width=WIDTH, slice_height=HEIGHT, verbose=0
    )
    return [(it.category.id, np.array(it.bbox.to_xyxy())) for it in result.object_prediction_list]


class Tiles(unittest.TestCase):
    def test_they_find_what_sahi_finds(self) -> None:
        picture = Path(self.enterContext(tempfile.TemporaryDirectory())) / "mosaic.png"
        placed = write_mosaic(picture)
        whole = sightings(placed, ours(picture))
        tiled = sightings(
            placed, ours(picture, "--keys", f"tile-size={WIDTH};{HEIGHT} batch-size=1")
        )
        sahi = sightings(placed, theirs(picture))
        for name, counts in {"whole": whole, "tiled": tiled, "sahi": sahi}.items():
            print(f"{name}: {sum(counts > 0)} of {len(placed)}, {sum(counts > 1)} more than once")

        self.assertGreater(sum(sahi > 0), sum(whole > 0))
        self.assertEqual(np.flatnonzero((sahi > 0) & (tiled == 0)).tolist(), [])
        self.assertLessEqual(sum(tiled > 1), sum(sahi > 1))
