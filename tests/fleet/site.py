"""Real servers on loopback, cameras that publish to one, and `rsinfer watch` between them."""

import base64
import getpass
import hashlib
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from . import walker

PASSWORD = "s3cr/t p@ss#word"
PATIENCE = 45
T = TypeVar("T")
Line = dict[str, Any]

MEDIA_SERVER = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: any, permissions: [{{action: publish}}]}}
  - {{user: viewer, pass: "sha256:{digest}", permissions: [{{action: read}}]}}
paths:
  all_others:
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def fetch(port: int, path: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as answer:
        return str(answer.read().decode())


class Site(unittest.TestCase):
    """Each test has a folder and ports of its own. What it starts is killed at its end."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.media_port, self.broker_port, self.metrics_port = (free_port() for _ in range(3))
        self.environment = os.environ | {"CAMERA_PASSWORD": PASSWORD, "NO_PROXY": "127.0.0.1"}
        walker.write_detector(self.folder / "yolo11n.onnx")

    def start(self, log: str, *words: str | Path, **environment: str) -> subprocess.Popen[bytes]:
        with (self.folder / f"{log}.log").open("ab") as file:
            process = subprocess.Popen(
                words, cwd=self.folder, env=self.environment | environment, stdout=file, stderr=file
            )
        self.addCleanup(self.kill, process)
        return process

    def kill(self, process: subprocess.Popen[bytes]) -> None:
        process.kill()
        process.wait()

    def call(self, *words: str | Path, given: str = "") -> str:
        done = subprocess.run(
            words,
            cwd=self.folder,
            env=self.environment,
            input=given,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8")

    def read(self, name: str) -> str:
        path = self.folder / name
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def lines(self, name: str, **fields: Any) -> list[Line]:
        """The whole lines of JSON in a file that have these fields, after any topic."""
        texts = re.findall(r'{"camera".*}(?=\n)', self.read(name))
        return [it for it in map(json.loads, texts) if fields.items() <= it.items()]

    def wait_for(self, what: str, look: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE
        while not (found := look()):
            if time.monotonic() > deadline:
                logs = (
                    f"{it.name}: {self.read(it.name)[-900:]}" for it in self.folder.glob("*.log")
                )
                self.fail("\n".join([f"no sign of {what}", *logs]))
            time.sleep(0.1)
        return found

    def serve(self, log: str, port: int, *words: str | Path) -> subprocess.Popen[bytes]:
        process = self.start(log, *words)
        self.wait_for(log, lambda: is_listening(port))
        return process

    def media_server(self) -> subprocess.Popen[bytes]:
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        self.write("media.yml", MEDIA_SERVER.format(port=self.media_port, digest=digest))
        return self.serve("mediamtx", self.media_port, "mediamtx", "media.yml")

    def broker(self, settings: str = "allow_anonymous true") -> subprocess.Popen[bytes]:
        listener = f"listener {self.broker_port} 127.0.0.1"
        self.write("broker.conf", f"user {getpass.getuser()}\n{listener}\n{settings}\n")
        return self.serve("mosquitto", self.broker_port, "mosquitto", "-v", "-c", "broker.conf")

    def subscribe(self, log: str, *options: str) -> subprocess.Popen[bytes]:
        earlier = self.read("mosquitto.log").count("SUBACK")
        place = ["-h", "127.0.0.1", "-p", str(self.broker_port), "-t", "#", "-v"]
        process = self.start(log, "mosquitto_sub", *place, *options)
        self.wait_for(
            "the subscriber", lambda: self.read("mosquitto.log").count("SUBACK") > earlier
        )
        return process

    def encoder(self, width: int, height: int, source: str) -> list[str]:
        walker.write_frames(self.folder / f"{width}", width, height)
        return f"""gst-launch-1.0 -q multifilesrc location={width}/%d.raw {source}
            ! rawvideoparse format=gray8 width={width} height={height} framerate={walker.RATE}/1
            ! videoconvert ! video/x-raw,format=I420
            ! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=5 !""".split()

    def camera(self, name: str, width: int = 160, height: int = 160) -> subprocess.Popen[bytes]:
        place = f"protocols=tcp location={self.uri(name)}"
        sink = f"identity sync=true ! rtspclientsink latency=50 {place}"
        return self.start(
            f"camera-{name}", *self.encoder(width, height, "loop=true"), *sink.split()
        )

    def clip(self) -> str:
        sink = ["matroskamux", "!", "filesink", "location=clip.mkv"]
        self.call(*self.encoder(160, 160, f"loop=true num-buffers={walker.FRAMES * 20}"), *sink)
        return "clip.mkv"

    def uri(self, name: str) -> str:
        return f"rtsp://127.0.0.1:{self.media_port}/{name}"

    def entry(self, name: str) -> Line:
        login = {"username": "viewer", "password": "${CAMERA_PASSWORD}"}
        return {"uri": self.uri(name), "lines": {"door": "0,50% 100%,50%"}} | login

    def plan(self, cameras: dict[str, Line], **keys: Any) -> None:
        usual = {
            "models": [{"model": "yolo11n.onnx"}],
            "outputs": {"events": "events.jsonl", "results": "results.jsonl"},
            "metrics": f"127.0.0.1:{self.metrics_port}",
            "timeout": 3,
        }
        self.write("cameras.yaml", json.dumps(usual | keys | {"cameras": cameras}, indent=1))

    def watch(self, **environment: str) -> subprocess.Popen[bytes]:
        process = self.start("watch", "rsinfer", "watch", "cameras.yaml", **environment)
        self.wait_for("the start", lambda: "Cameras: " in self.read("watch.log"))
        return process

    def metric(self, start: str) -> float:
        """The sum of the series whose lines start so."""
        lines = fetch(self.metrics_port, "/metrics").splitlines()
        return sum(float(it.split()[-1]) for it in lines if it.startswith(f"rsinfer_{start}"))

    def wait_for_more(self, name: str = "events.jsonl", count: int = 1, **fields: Any) -> None:
        wanted = len(self.lines(name, **fields)) + count
        self.wait_for(f"more of {fields}", lambda: len(self.lines(name, **fields)) >= wanted)
