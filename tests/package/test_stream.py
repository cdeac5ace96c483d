"""rsinfer.stream."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from numpy.testing import assert_allclose

import rsinfer

from .support import GREEN, MODELS, RED, InFolder, plain, spots


def threads() -> int:
    """Those that are rsinfer's."""
    names = [it.read_text() for it in Path("/proc/self/task").glob("*/comm")]
    return sum(name.startswith("rsinfer") for name in names)


class Streams(InFolder):
    def test_each_frame_comes_with_its_time_pixels_and_track(self) -> None:
        model = spots(interval=1)
        frames = list(rsinfer.stream(self.video(6), model, pixels=True, track=True))
        self.assertEqual([it.number for it in frames], list(range(6)))
        self.assertEqual([it.inferred for it in frames], [True, False] * 3)
        for number, frame in enumerate(frames):
            self.assertEqual((frame.labels, list(frame.tracks)), (["green"], [1]))
            self.assertAlmostEqual(frame.time or 0, number / 30, places=3)
            assert frame.image is not None
            assert_allclose(frame.image, plain(GREEN), atol=3)

    def test_leaving_the_loop_stops_it_and_the_model_goes_on(self) -> None:
        model, video = spots(), self.video(300)
        idle = threads()
        for _ in range(5):
            for frame in rsinfer.stream(video, model):
                if frame.number == 3:
                    break
            self.assertEqual(model(plain(RED)).labels, ["red"])
        time.sleep(0.2)
        self.assertEqual(threads(), idle)
        for _ in zip(range(3), rsinfer.stream(video, model), strict=False):
            self.assertEqual(model(plain(RED)).labels, ["red"])

    def test_a_silent_or_absent_camera_is_an_error_without_its_password(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as silent:
            address = f"rtsp://me:hunter22@127.0.0.1:{silent.getsockname()[1]}/door"
            with self.assertRaisesRegex(rsinfer.Error, "no frame for 1 s"):
                next(rsinfer.stream(address, spots(), timeout=1))
        with self.assertRaises(rsinfer.Error) as raised:
            next(rsinfer.stream(address, spots()))
        self.assertNotIn("hunter22", str(raised.exception))

    def test_ctrl_c_ends_the_wait_for_a_camera_and_for_a_model(self) -> None:
        os.mkfifo(self.folder / "camera")
        self.video(3)
        for model, place in [("spots", "camera"), ("endless", "green.mov")]:
            program = f"""
import signal
import rsinfer
# A background job starts with the signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
model = rsinfer.Model("{MODELS}/{model}.onnx", decoder="raw", backend="cpu")
try:
    print(flush=True)
    for frame in rsinfer.stream("{place}", model, timeout=None):
        pass
except KeyboardInterrupt:
    print("interrupted")
"""
            process = subprocess.Popen(
                [sys.executable, "-c", program], cwd=self.folder, stdout=subprocess.PIPE
            )
            self.addCleanup(process.wait)
            self.addCleanup(process.kill)
            assert process.stdout is not None
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.communicate(timeout=8)[0], b"interrupted\n")
            self.assertEqual(process.returncode, 0)
