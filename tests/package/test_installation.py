"""What `pip install` gives, in an environment that has nothing else."""

import os
from pathlib import Path

from .support import GREEN, MODELS, InFolder, plain

PROGRAM = """
import rsinfer

found = rsinfer.Model("spots.onnx", decoder="rows", backend="cpu", isolation="process")("green.ppm")
classes: list[int] = found.classes.tolist()
print(classes)
"""


class Installation(InFolder):
    def test_the_module_the_command_and_the_element_work(self) -> None:
        self.save("green.ppm", plain(GREEN))
        (self.folder / "spots.onnx").symlink_to(MODELS / "spots.onnx")
        programs = Path(os.environ["CLEAN_VENV"]) / "bin"
        environment = {"PATH": f"{programs}:/usr/bin:/bin", "HOME": str(self.folder)}
        pipeline = (
            "filesrc location=green.ppm ! decodebin ! rsinfer model=spots.onnx decoder=rows"
            " results-file=/dev/stdout ! fakesink"
        )
        for line, expected in [
            (f"python -c '{PROGRAM}'", "[1]"),
            ("rsinfer run --model spots.onnx --decoder rows green.ppm", "class 1 1.00"),
            (f"GST_PLUGIN_PATH=$(python -m rsinfer) gst-launch-1.0 {pipeline}", '"class_id":1'),
        ]:
            self.assertIn(expected, self.call("sh", "-c", line, env=environment))

    def test_it_is_typed_and_its_stub_is_true(self) -> None:
        self.call("mypy", "--strict", "-c", PROGRAM)
        self.call("stubtest", "--ignore-unused-allowlist", "rsinfer._native")
