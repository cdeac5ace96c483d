"""The folder that the `exporters_*` tests read for each exported model.

It holds `model.onnx`, the raw outputs for one picture as `0.bin`, `1.bin` and so on, and
`case.json` with their shapes and with what the exporter's own post-processing made of them.
Where the model's metadata settles its preprocessing, `picture.rgb` is that picture.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray

FRAME_WIDTH, FRAME_HEIGHT = 640, 384
NETWORK_SIZE = 320
CLASSES = ["ant", "bee", "cat", "dog", "eel"]


@dataclass
class Object:
    """In frame pixels. A rotated box is given before it is turned about its centre."""

    class_id: int
    confidence: float
    corners: list[float]
    angle: float = 0.0
    keypoints: list[list[float]] = field(default_factory=list)
    mask_file: str | None = None
    """A byte for each pixel of the frame, 1 on the object."""


@dataclass
class Expected:
    layout: str
    threshold: float = 0.0
    iou: float = 0.45
    network: int = NETWORK_SIZE
    labels: list[str] = field(default_factory=list)
    """For models without them in their metadata."""
    objects: list[Object] = field(default_factory=list)


def picture() -> NDArray[np.uint8]:
    """Coloured blocks, the same on every run."""
    side = 32
    shape = (FRAME_HEIGHT // side, FRAME_WIDTH // side, 3)
    blocks = np.random.default_rng(1).integers(0, 256, shape, dtype=np.uint8)
    return blocks.repeat(side, axis=0).repeat(side, axis=1)


def wake(model: Any) -> None:
    """Fits the batch normalisations to noise: untrained networks give one value everywhere."""
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    noise = torch.rand(4, 3, NETWORK_SIZE // 16, NETWORK_SIZE // 16)
    with torch.no_grad():
        model(torch.nn.functional.interpolate(noise, scale_factor=16))
    model.eval()


def threshold_for(confidences: list[float]) -> float:
    """A threshold that a few dozen objects reach, as far as can be from any confidence."""
    ranked = np.sort(confidences)[::-1][:60]
    first = len(ranked) // 2
    gap = first + int(np.argmin(np.diff(ranked[first:])))
    return float(ranked[gap] + ranked[gap + 1]) / 2


def run(folder: Path, tensor: Any) -> dict[str, NDArray[Any]]:
    """The outputs of the folder's model for a batch of one."""
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    outputs = session.run(None, {session.get_inputs()[0].name: tensor.numpy()})
    return {info.name: data for info, data in zip(session.get_outputs(), outputs, strict=True)}


def write(folder: Path, outputs: dict[str, NDArray[Any]], expected: Expected) -> None:
    for index, data in enumerate(outputs.values()):
        data.astype(np.float32, casting="no").tofile(folder / f"{index}.bin")
    case = {
        "frame": [FRAME_WIDTH, FRAME_HEIGHT],
        "outputs": [[name, data.shape[1:]] for name, data in outputs.items()],
        **asdict(expected),
    }
    (folder / "case.json").write_text(json.dumps(case))
