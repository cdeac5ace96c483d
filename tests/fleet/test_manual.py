"""Follows docs/cameras.md, with loopback addresses in place of the page's."""

import re
from pathlib import Path

from .site import Site, fetch, free_port

PAGE = Path("docs/cameras.md").read_text(encoding="utf-8")


class Manual(Site):
    def test_two_cameras_give_door_counts_on_mqtt_and_in_prometheus(self) -> None:
        prometheus_port = free_port()
        text = PAGE.split("## The file")[0]
        text = re.sub(r"rtsp://(\w+)\.example/stream", lambda it: self.uri(it[1]), text)
        ports = {"1883": self.broker_port, "9464": self.metrics_port, "9090": prometheus_port}
        text = re.sub(r"(?<=[: ])(1883|9464|9090)\b", lambda it: str(ports[it[1]]), text)
        self.assertEqual(set(re.findall(r"://([^:/]+)", text)), {"127.0.0.1"})
        for content, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", text, re.DOTALL):
            self.write(name, content)
        watch, subscribe, query = re.findall(r"```sh\n# Needs .*?\n(.*?)```", text, re.DOTALL)

        self.media_server()
        self.broker()
        self.camera("front")
        self.camera("back")
        listen = f"--web.listen-address=127.0.0.1:{prometheus_port}"
        storage = ["--storage.tsdb.path=data", "--config.file=prometheus.yml"]
        prometheus = self.serve("prometheus", prometheus_port, "prometheus", listen, *storage)
        self.start("watch", "sh", "-c", f"exec {watch}")
        subscriber = self.start("mqtt", "sh", "-c", f"exec {subscribe}")
        self.wait_for("the subscriber's end", lambda: subscriber.poll() == 0)
        crossings = self.lines("mqtt.log", zone="door", label="person")
        example = re.findall(r"```text\n\S+ (.*?)```", text, re.DOTALL)[0]
        self.write("example", example)
        self.assertEqual(list(crossings[0]), list(self.lines("example")[0]))

        def has_both_doors() -> bool:
            answer = self.call("sh", "-c", f"{query.strip()} || true")
            counts = dict(re.findall(r'camera="(\w+)".*=> (\S+)', answer))
            return sorted(name for name in counts if float(counts[name]) > 0) == ["back", "front"]

        self.wait_for("counts in Prometheus", has_both_doors)
        self.kill(prometheus)
        self.wait_for_more(camera="front", event="cross-in")
        self.serve("prometheus", prometheus_port, "prometheus", listen, *storage)
        self.wait_for("counts after Prometheus' restart", has_both_doors)

        for camera in ["front", "back"]:
            events = self.lines("events.jsonl", camera=camera, zone="door")
            self.assertEqual(len({it["track"] for it in events}), 1)
            for number, event in enumerate(events, 1):
                self.assertEqual(event["in"] + event["out"], number)
                self.assertLessEqual(abs(event["in"] - event["out"]), 1)
        metrics = fetch(self.metrics_port, "/metrics")
        self.call("promtool", "check", "metrics", given=metrics)
        served = set(re.findall(r"# TYPE (\w+)", metrics)) | {"rsinfer_zone_objects"}
        self.assertEqual(served, set(re.findall(r"^\| `(rsinfer_\w+)`", PAGE, re.MULTILINE)))
        self.assertEqual(fetch(self.metrics_port, "/readyz"), "ready\n")
