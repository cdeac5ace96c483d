"""torchvision's detectors with random weights, as exported, against PyTorch's own results."""

import tempfile
import unittest
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torchvision.models import detection

from exporters import cases

from . import rsinfer

SIDE = cases.NETWORK_SIZE
COMMON = {"weights_backbone": None, "num_classes": len(cases.CLASSES)}
RESIZED = {"min_size": SIDE, "max_size": SIDE}


class Torchvision(unittest.TestCase):
    def assert_same(self, model: Any, names: list[str]) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        pixels = np.ascontiguousarray(cases.picture()[:SIDE, :SIDE])
        cv2.imwrite(str(folder / "picture.png"), pixels[..., ::-1])
        tensor = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
        cases.wake(model)
        with torch.no_grad():
            expected = model(tensor)[0]
        torch.onnx.export(model, (tensor,), folder / "model.onnx", output_names=names, dynamo=False)

        threshold = cases.threshold_for(expected["scores"].tolist())
        options = ["--threshold", str(threshold)]
        found = rsinfer.run(folder / "model.onnx", folder / "picture.png", *options)["objects"]
        ours = np.array([[it["class_id"], 100 * it["confidence"], *it["box"]] for it in found])
        compared = 0
        for label, score, corners in zip(
            *(expected[key].tolist() for key in ("labels", "scores", "boxes")), strict=True
        ):
            left, top, right, bottom = corners
            if score > threshold and min(right - left, bottom - top) >= 1:
                theirs = [label, 100 * score, left, top, right - left, bottom - top]
                self.assertLess(np.abs(ours - theirs).max(axis=1).min(), 0.1, theirs)
                compared += 1
        self.assertGreaterEqual(compared, 5)

    def setUp(self) -> None:
        torch.manual_seed(1)

    def test_faster_r_cnn(self) -> None:
        model = detection.fasterrcnn_mobilenet_v3_large_fpn(**COMMON, **RESIZED)
        self.assert_same(model, ["boxes", "labels", "scores"])

    def test_ssd_lite(self) -> None:
        model = detection.ssdlite320_mobilenet_v3_large(**COMMON)
        self.assert_same(model, ["boxes", "scores", "labels"])

    def test_mask_r_cnn(self) -> None:
        model = detection.maskrcnn_resnet50_fpn(**COMMON, **RESIZED, rpn_post_nms_top_n_test=100)
        self.assert_same(model, ["boxes", "labels", "scores", "masks"])
