"""A broker that goes away, and one that wants TLS and a login."""

import signal

from .site import PASSWORD, Site, fetch

DOOR = {"door": "0,50% 100%,50%"}


class Broker(Site):
    def publish(self, camera: str = "a", **mqtt: str | int) -> None:
        usual = {"url": f"mqtt://127.0.0.1:{self.broker_port}"}
        outputs = {"events": "events.jsonl", "mqtt": usual | mqtt}
        self.plan({camera: {"uri": self.clip(), "lines": DOOR}}, outputs=outputs)

    def outage(self, queue: int) -> tuple[int, float]:
        """Kills the broker for four events. Gives the events that never came, and those counted."""
        broker = self.broker()
        subscriber = self.subscribe("mqtt")
        self.publish(queue=queue)
        watch = self.watch()
        self.wait_for_more("mqtt.log", event="cross-in")
        self.kill(broker)
        self.kill(subscriber)
        self.wait_for_more(count=4, zone="door")
        self.assertEqual(self.metric("mqtt_connected"), 0)
        self.assertLessEqual(self.metric("mqtt_queued_events"), queue)
        # The subscriber must be back before the events are.
        watch.send_signal(signal.SIGSTOP)
        self.broker()
        self.subscribe("mqtt")
        watch.send_signal(signal.SIGCONT)
        self.wait_for("the queue's end", lambda: self.metric("mqtt_queued_events") == 0)
        lost = self.metric('lost_total{kind="event",output="mqtt"}')
        happened = self.lines("events.jsonl")
        self.wait_for("the latest event", lambda: happened[-1] in self.lines("mqtt.log"))
        published = self.lines("mqtt.log")
        places = [published.index(it) for it in happened if it in published]
        self.assertEqual(places, sorted(places))
        return len(happened) - len(places), lost

    def test_events_wait_for_it(self) -> None:
        self.assertEqual(self.outage(100), (0, 0))

    def test_what_a_full_queue_loses_is_counted(self) -> None:
        missing, counted = self.outage(2)
        self.assertGreaterEqual(missing, 2)
        # One that the broker passed on but did not confirm counts as lost too.
        self.assertIn(counted - missing, [0, 1])

    def test_tls_a_login_and_an_odd_name(self) -> None:
        for name in ["broker", "stranger"]:
            self.call(
                *f"""openssl req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem
                -subj /CN={name} -addext subjectAltName=IP:127.0.0.1
                -addext basicConstraints=critical,CA:FALSE -config /dev/null""".split()
            )
        self.call("mosquitto_passwd", "-b", "-c", "passwords", "viewer", PASSWORD)
        self.broker("certfile broker.pem\nkeyfile broker.key\npassword_file passwords")
        self.subscribe("mqtt", "--cafile", "broker.pem", "-u", "viewer", "-P", PASSWORD)
        name = 'Tür/+#% "1" \\'
        secure = {"url": f"mqtts://127.0.0.1:{self.broker_port}", "username": "viewer"}

        self.publish(name, **secure, password="${CAMERA_PASSWORD}", ca="stranger.pem")
        self.watch()
        self.wait_for("distrust", lambda: "certificate" in self.read("watch.log"))
        self.publish(name, **secure, password="wrong", ca="broker.pem")
        self.wait_for("a refused login", lambda: "NotAuthorized" in self.read("watch.log"))
        self.assertEqual(self.lines("mqtt.log"), [])
        self.publish(name, **secure, password="${CAMERA_PASSWORD}", ca="broker.pem")
        self.wait_for("the first event", lambda: self.lines("mqtt.log", event="camera-up"))

        self.assertEqual(self.lines("mqtt.log")[0]["camera"], name)
        self.assertIn('rsinfer/Tür%2F%2B%23%25 "1" \\/events {', self.read("mqtt.log"))
        self.call("promtool", "check", "metrics", given=fetch(self.metrics_port, "/metrics"))
        self.assertEqual(self.metric(r'camera_up{camera="Tür/+#% \"1\" \\"}'), 1)
        self.assertNotIn(PASSWORD, self.read("watch.log"))
