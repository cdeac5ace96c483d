"""Small models, pictures for them, and a folder to work in."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rsinfer

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "tests/data/models"
STAND_INS = ROOT / "tests/data/manual"
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)

# A detector with a box for each colour, whose score is that colour's share.
SPOTS: dict[str, Any] = {"decoder": "rows", "labels": MODELS / "spot-labels.txt", "backend": "cpu"}
# A classifier of colours.
COLOURS: dict[str, Any] = SPOTS | {"decoder": "classifier", "scale": 0.003}


def spots(**properties: Any) -> rsinfer.Model:
    return rsinfer.Model(MODELS / "spots.onnx", **(SPOTS | properties))


def plain(colour: tuple[int, int, int], width: int = 96, height: int = 64) -> NDArray[np.uint8]:
    return np.full((height, width, 3), colour, np.uint8)


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def call(self, *words: str | Path, **options: Any) -> str:
        done = subprocess.run(
            words, cwd=self.folder, capture_output=True, text=True, timeout=300, **options
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return str(done.stdout)

    def python(self, program: str) -> str:
        return self.call(sys.executable, "-c", program)

    def save(self, name: str, pixels: NDArray[np.uint8]) -> Path:
        height, width, _ = pixels.shape
        path = self.folder / name
        path.write_bytes(f"P6 {width} {height} 255\n".encode() + pixels.tobytes())
        return path

    def video(self, frames: int) -> Path:
        caps = "video/x-raw,format=RGB,width=96,height=64"
        source = f"videotestsrc pattern=green num-buffers={frames} ! {caps}"
        line = f"gst-launch-1.0 -q {source} ! jpegenc ! qtmux ! filesink location=green.mov"
        self.call(*line.split())
        return self.folder / "green.mov"
