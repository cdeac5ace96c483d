"""The example that reads text, against RapidOCR with the same models."""

import tempfile
import unittest
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rapidocr_onnxruntime import RapidOCR

from .rsinfer import line_of

MODELS = [
    Path(".deps/text-models/ch_PP-OCRv4_det_infer.onnx"),
    Path(".deps/text-models/ch_PP-OCRv4_rec_infer.onnx"),
]
LATIN = "NotoSans-Regular.ttf"
CHINESE = "NotoSansCJK-Regular.ttc"


def sign(lines: list[str], font: str, degrees: float) -> Image.Image:
    picture = Image.new("RGB", (900, 600), "ivory")
    draw = ImageDraw.Draw(picture)
    for index, line in enumerate(lines):
        draw.text((200, 160 + 100 * index), line, "navy", ImageFont.truetype(font, 44))
    return picture.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="ivory")


def ours(picture: Path, drawn: Path) -> list[str]:
    line = line_of("gst-launch-examples/read-text.sh", *MODELS, picture, drawn)
    attributes = [it for found in line["inputs"] for it in found.get("attributes", [])]
    return sorted(attribute["label"] for attribute in attributes)


def theirs(picture: Path) -> list[str]:
    lines, _times = RapidOCR()(picture, use_cls=False)
    return sorted(text.strip() for _box, text, _score in lines)


class Text(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.maxDiff = None

    def assert_same(self, picture: Path, count: int) -> None:
        expected = theirs(picture)
        self.assertEqual(len(expected), count, expected)
        self.assertEqual(ours(picture, self.folder / "drawn.png"), expected)

    def test_a_scanned_page(self) -> None:
        """It is blurred, so that the gaps between words are in doubt."""
        page = Path("out/pictures/page.png")
        expected = {line.replace(" ", "") for line in theirs(page)}
        found = {line.replace(" ", "") for line in ours(page, self.folder / "drawn.png")}
        self.assertGreaterEqual(len(expected), 5)
        self.assertEqual(expected - found, set())

    def test_signs_at_several_angles(self) -> None:
        signs = {
            LATIN: ["Platform 12", "Departure 14:35", "KX-4827-B"],
            CHINESE: ["欢迎光临", "营业时间", "沪A12345"],
        }
        for font, lines in signs.items():
            for degrees in (0, 12, -25):
                with self.subTest(font=font, degrees=degrees):
                    sign(lines, font, degrees).save(self.folder / "sign.png")
                    self.assert_same(self.folder / "sign.png", len(lines))
