"""The chart against a real API server, its pods as local processes, and the systemd unit."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from .site import Line, Site, free_port

CHART = Path("packaging/chart").resolve()
CAMERAS = [f"aisle {number}" for number in range(9)] + ["007", "yes", "1e3"]


class Deployment(Site):
    def api_server(self) -> None:
        store, peers, port = (free_port() for _ in range(3))
        url, peer_url = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peers}"
        etcd = f"""etcd --listen-client-urls {url} --advertise-client-urls {url}
            --listen-peer-urls {peer_url} --initial-advertise-peer-urls {peer_url}
            --initial-cluster default={peer_url} --unsafe-no-fsync"""
        self.serve("etcd", store, *etcd.split())
        self.call("openssl", "genrsa", "-out", "accounts.key")
        self.write("tokens", "token,tester,1,system:masters\n")
        server = f"""kube-apiserver --etcd-servers={url} --secure-port={port} --cert-dir=.
            --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --token-auth-file=tokens --service-account-issuer=https://127.0.0.1
            --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
            --service-cluster-ip-range=10.0.0.0/24"""
        self.serve("kube-apiserver", port, *server.split())
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "own", "user": {"token": "token"}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "current-context": "own",
        }
        self.write("kubeconfig", json.dumps(config))
        self.environment["KUBECONFIG"] = str(self.folder / "kubeconfig")
        ask = "kubectl get namespace default || true"
        self.wait_for("the API server", lambda: "Active" in self.call("sh", "-c", ask))

    def install(self, replicas: int) -> Line:
        """Gives the StatefulSet, and saves the file that its pods would find."""
        values = f"image=rsinfer,secret=cameras,modelsClaim=models,replicas={replicas}"
        self.call("helm", "upgrade", "--install", "shop", CHART, "-f", "shop.yaml", "--set", values)
        found = self.call("kubectl", "get", "statefulset/shop", "configmap/shop", "-o", "json")
        stateful_set, config_map = json.loads(found)["items"]
        # Local processes cannot all have the pod's port.
        self.write(
            "cameras.yaml", config_map["data"]["cameras.yaml"].replace("0.0.0.0:9464", "off")
        )
        return dict(stateful_set)

    def run_pod(self, stateful_set: Line, ordinal: int) -> None:
        [container] = stateful_set["spec"]["template"]["spec"]["containers"]
        line = " ".join(container["args"]).replace("$(POD_NAME)", f"shop-{ordinal}")
        self.start(f"pod{ordinal}", "rsinfer", *line.replace("/etc/rsinfer/", "").split())

    def watched(self, pods: int) -> list[set[str]]:
        """The cameras whose results each pod prints from now on."""
        logs = [f"pod{ordinal}.log" for ordinal in range(pods)]
        earlier = [len(self.lines(log)) for log in logs]

        def seen() -> list[Counter[str]]:
            fresh = (self.lines(log)[start:] for log, start in zip(logs, earlier, strict=True))
            return [Counter(line["camera"] for line in lines) for lines in fresh]

        self.wait_for("all", lambda: min(sum(seen(), Counter())[it] for it in CAMERAS) >= 10)
        shares = [set(counts) for counts in seen()]
        self.assertCountEqual([name for share in shares for name in share], CAMERAS)
        return shares

    def test_each_camera_is_watched_once_as_the_chart_scales(self) -> None:
        self.api_server()
        clip = self.clip()
        config = {
            "models": [{"model": "yolo11n.onnx"}],
            "cameras": {name: {"uri": clip} for name in CAMERAS},
            "outputs": {"results": "-"},
        }
        self.write("shop.yaml", json.dumps({"config": config}))
        two = self.install(2)
        template = two["spec"]["template"]
        limits = template["spec"]["containers"][0]["resources"]["limits"]
        self.assertEqual(limits, {"nvidia.com/gpu": "1"})
        self.call("kubectl", "create", "serviceaccount", "default")
        self.call("kubectl", "label", "ns/default", "pod-security.kubernetes.io/enforce=restricted")
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}}
        self.call("kubectl", "create", "-f", "-", given=json.dumps(template | pod))

        self.run_pod(two, 0)
        self.run_pod(two, 1)
        before = self.watched(2)
        three = self.install(3)
        self.assertEqual(three["spec"]["template"], template, "the pods would be restarted")
        self.run_pod(three, 2)
        for log in ["pod0.log", "pod1.log"]:
            self.wait_for("the new file", lambda log=log: "Started 0" in self.read(log))
        after = self.watched(3)
        self.assertTrue(after[2])
        self.assertEqual(after[:2], [share - after[2] for share in before])

    def test_systemd_accepts_the_unit(self) -> None:
        unit = Path("packaging/rsinfer-watch.service").read_text(encoding="utf-8")
        self.write("own.service", unit.replace("/usr/bin/rsinfer", str(shutil.which("rsinfer"))))
        words = ["systemd-analyze", "verify", self.folder / "own.service"]
        done = subprocess.run(words, capture_output=True, text=True, check=True)
        self.assertNotIn("own.service", done.stderr)
