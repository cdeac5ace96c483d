"""Cameras that fail, and a file that changes."""

import os
import signal
import time
import urllib.parse
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from . import walker
from .site import PASSWORD, Site, fetch


class Cameras(Site):
    def test_one_that_is_late_freezes_drops_and_grows_costs_the_other_nothing(self) -> None:
        server = self.media_server()
        steady = self.camera("steady")
        self.plan({name: self.entry(name) for name in ["steady", "shaky"]})
        watch = self.watch(GST_DEBUG="rtspsrc:5,uridecodebin:5")
        self.wait_for_more(camera="steady", event="cross-in")
        self.assertEqual(self.metric('camera_up{camera="shaky"}'), 0)
        first_frame = len(self.lines("results.jsonl", camera="steady"))

        shaky = self.camera("shaky")
        self.wait_for_more(camera="shaky", event="cross-in")
        shaky.send_signal(signal.SIGSTOP)
        self.wait_for_more(
            camera="shaky", event="camera-down", cause="it has sent no frame for 3 s"
        )
        self.kill(shaky)
        self.camera("shaky", 320, 240)
        self.wait_for_more("results.jsonl", camera="shaky", size=[320, 240])
        self.wait_for_more(camera="shaky", event="cross-in")
        counts = [it["in"] for it in self.lines("events.jsonl", camera="shaky", event="cross-in")]
        self.assertEqual(counts, list(range(1, len(counts) + 1)))

        results = self.lines("results.jsonl", camera="steady")[first_frame:]
        times = [datetime.fromisoformat(it["time"][:-1] + "+00:00").timestamp() for it in results]
        self.assertLess(max(later - earlier for earlier, later in pairwise(times)), 1)
        self.assertAlmostEqual(times[-1], time.time(), delta=3)

        self.kill(server)
        self.wait_for("the loss", lambda: self.metric("camera_up") == 0)
        self.kill(steady)
        self.media_server()
        self.camera("steady")
        self.wait_for_more(camera="steady", event="cross-in")

        written = fetch(self.metrics_port, "/metrics")
        watch.terminate()
        self.assertEqual(watch.wait(20), 0)
        written += "".join(map(self.read, ["watch.log", "events.jsonl", "results.jsonl"]))
        self.assertIn("gstrtspsrc.c", written)
        for secret in [PASSWORD, urllib.parse.quote(PASSWORD, safe=""), "s3cr"]:
            self.assertNotIn(secret, written)

    def refusals(self) -> list[str]:
        return [line for line in self.read("watch.log").splitlines() if "is refused" in line]

    def test_a_change_leaves_the_others_alone_and_a_bad_one_changes_nothing(self) -> None:
        one = {"uri": self.clip(), "lines": {"door": "0,50% 100%,50%"}}
        self.plan({"kept": one, "dropped": one})
        self.watch()
        self.wait_for_more(camera="kept", event="cross-in")
        self.plan({"kept": one, "new": one | {"zones": {"all": "0,0 100%,0 100%,100% 0,100%"}}})
        self.wait_for_more(camera="new", event="enter")
        self.assertEqual(self.metric("zone_objects"), 1)
        self.assertNotIn("dropped", fetch(self.metrics_port, "/metrics"))

        good = self.read("cameras.yaml")
        for old, new in [("yolo11n", "absent"), ("0,50% 100%", "0,50% x"), ('"timeout"', '"time"')]:
            line = good[: good.index(old)].count("\n") + 1 - (new == "absent")
            earlier = len(self.refusals())
            self.write("cameras.yaml", good.replace(old, new))
            [refusal] = self.wait_for("a refusal", lambda at=earlier: self.refusals()[at:])
            self.assertRegex(refusal, rf"is refused.* line {line}\b")
            self.assertEqual(self.metric("file_accepted"), 0)
        self.wait_for_more(camera="new", event="cross-in")
        self.assertEqual(len(self.lines("events.jsonl", camera="kept", event="camera-up")), 1)
        frames = [it["frame"] for it in self.lines("results.jsonl", camera="kept")]
        self.assertEqual(frames, sorted(set(frames)))

    def test_a_model_that_fails_on_real_frames_gives_way_to_the_last_good_one(self) -> None:
        cameras = {"one": {"uri": self.clip(), "lines": {"door": "0,50% 100%,50%"}}}
        self.plan(cameras)
        watch = self.watch()
        walker.write_detector(self.folder / "logits.onnx", score=50)
        self.plan(cameras, models=[{"model": "logits.onnx"}])
        [refusal] = self.wait_for("a refusal", self.refusals)
        self.assertIn("its new models have failed", refusal)
        self.wait_for_more(camera="one", event="cross-in")
        self.assertEqual((watch.poll(), self.metric("file_accepted")), (None, 0))

    def test_an_output_is_never_an_input(self) -> None:
        clip = self.clip()
        self.plan({"one": {"uri": clip}})
        self.watch()
        for earlier, name in enumerate([clip, "./yolo11n.onnx", "cameras.yaml"]):
            self.plan({"one": {"uri": clip}}, outputs={"results": name})
            [refusal] = self.wait_for("a refusal", lambda at=earlier: self.refusals()[at:])
            self.assertRegex(refusal, r"line \d+: that is ")

    def cost(self, clip: str, count: int) -> tuple[float, int]:
        """The CPU seconds for a frame, and the pages of memory."""
        self.write("watch.log", "")
        self.plan({f"{it}": {"uri": clip} for it in range(count)}, outputs={})
        watch = self.watch()
        self.wait_for("all cameras", lambda: self.metric("camera_up") == count)

        def spent() -> tuple[float, float]:
            fields = Path(f"/proc/{watch.pid}/stat").read_text().split()
            seconds = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
            return seconds, self.metric("frames_total")

        before = spent()
        time.sleep(8)
        seconds, frames = (now - then for now, then in zip(spent(), before, strict=True))
        self.assertGreater(frames, 0.9 * count * walker.RATE * 8)
        pages = int(Path(f"/proc/{watch.pid}/statm").read_text().split()[1])
        self.kill(watch)
        return seconds / frames, pages

    def test_ten_times_the_cameras_cost_no_more_than_ten_times(self) -> None:
        clip = self.clip()
        few, many = self.cost(clip, 2), self.cost(clip, 20)
        print(f"Time x{10 * many[0] / few[0]:.1f}, memory x{many[1] / few[1]:.1f}")
        # The clock ticks in hundredths, of which two cameras take only a few dozen.
        self.assertLess(many[0], few[0] * 1.25)
        self.assertLess(many[1], few[1] * 10)
