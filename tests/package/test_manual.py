"""Runs the programs of docs/python.md and docs/recipes.md, with real models where it can."""

import re
import shutil

from fleet import walker

from .support import ROOT, STAND_INS, InFolder

TEXT_MODELS = ROOT / ".deps/text-models"


class Manual(InFolder):
    def setUp(self) -> None:
        super().setUp()
        for name, file in {
            "out": ROOT / "out",
            "det.onnx": TEXT_MODELS / "ch_PP-OCRv4_det_infer.onnx",
            "rec.onnx": TEXT_MODELS / "ch_PP-OCRv4_rec_infer.onnx",
        }.items():
            (self.folder / name).symlink_to(file)
        shutil.copy(STAND_INS / "yolo11n.onnx", self.folder)
        self.video(3).rename(self.folder / "street.mp4")
        for page in ["python.md", "recipes.md"]:
            text = (ROOT / "docs" / page).read_text(encoding="utf-8")
            for program, name in re.findall(r"```python\n(# (\S+\.py)\n.*?)```", text, re.DOTALL):
                (self.folder / name).write_text(program, encoding="utf-8")

    def test_each_program_has_a_test(self) -> None:
        own = (ROOT / "tests/package/test_manual.py").read_text(encoding="utf-8")
        for program in self.folder.glob("*.py"):
            self.assertIn(f'"{program.name}"', own)

    def test_the_first_steps(self) -> None:
        self.assertIn("person", self.call("python", "picture.py"))
        self.assertEqual(self.call("python", "video.py").count("person"), 3)
        self.assertEqual(self.call("python", "probe.py").count("person"), 3)

    def test_people_are_counted(self) -> None:
        walker.write_detector(self.folder / "yolo11n.onnx")
        walker.write_frames(self.folder / "frames", 160, 160)
        line = f"""gst-launch-1.0 -q multifilesrc location=frames/%d.raw loop=true
            num-buffers={2 * walker.FRAMES} ! rawvideoparse format=gray8 width=160 height=160
            ! videoconvert ! x264enc ! mp4mux ! filesink location=street.mp4"""
        self.call(*line.split())
        self.assertIn("2 in, 2 out", self.call("python", "count_people.py"))

    def test_text_is_read(self) -> None:
        self.assertIn("segmentation", self.call("python", "read_text.py"))

    def test_embeddings_are_matched(self) -> None:
        self.assertIn("chelsea.png", self.call("python", "match.py"))

    def test_tiles_find_more(self) -> None:
        line = "videotestsrc num-buffers=1 ! video/x-raw,width=3840,height=2160 ! jpegenc"
        self.call(*f"gst-launch-1.0 -q {line} ! filesink location=square.jpg".split())
        whole, tiled = map(int, re.findall(r"\d+", self.call("python", "small_objects.py")))
        self.assertTrue(whole == 1 and tiled > 20, tiled)

    def test_a_decoder_in_python_gives_the_built_in_ones_objects(self) -> None:
        program = self.folder / "decode.py"
        program.write_text(program.read_text().replace("SIDE = 640", "SIDE = 96"))
        self.call("python", program)
        self.call("rsinfer", "run", "-m", "yolo11n.onnx", "street.mp4", "-j", "built-in.jsonl")
        ours, built_in = (
            re.findall(r'"confidence":[^,]*,"box":[^]]*', (self.folder / name).read_text())
            for name in ["decoded.jsonl", "built-in.jsonl"]
        )
        self.assertEqual((len(ours), ours), (3, built_in))
        self.assertGreater((self.folder / "decoded.mkv").stat().st_size, 1000)
