//! What Prometheus is told. docs/cameras.md lists it.

use std::collections::HashMap;
use std::sync::LazyLock;

use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{GaugeVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

use crate::values::zones::{EventKind, Zone};

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the names are valid and distinct"));

const CAMERA: &str = "camera";
const PERCENTILES: [&str; 3] = ["50", "95", "99"];

pub struct Metrics {
    registry: Registry,
    pub camera_up: IntGaugeVec,
    pub outages: IntCounterVec,
    pub frames: IntCounterVec,
    pub inferred: IntCounterVec,
    pub objects: IntGaugeVec,
    latency: GaugeVec,
    result_age: GaugeVec,
    events: IntCounterVec,
    zone_objects: IntGaugeVec,
    lost: IntCounterVec,
    pub mqtt_connected: IntGauge,
    pub mqtt_queued: IntGauge,
    pub file_accepted: IntGauge,
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("rsinfer".into()), None)?;
        macro_rules! metric {
            ($kind:ident, $name:literal $($labels:expr)?, $help:literal) => {{
                let metric = metric!(@new $kind, Opts::new($name, $help) $(, $labels)?)?;
                registry.register(Box::new(metric.clone()))?;
                metric
            }};
            (@new $kind:ident, $options:expr) => { $kind::with_opts($options) };
            (@new $kind:ident, $options:expr, $labels:expr) => { $kind::new($options, &$labels) };
        }
        let metrics = Self {
            camera_up: metric!(
                IntGaugeVec,
                "camera_up"[CAMERA],
                "Whether frames are coming"
            ),
            outages: metric!(
                IntCounterVec,
                "camera_failures_total"[CAMERA],
                "Connections that ended or failed"
            ),
            frames: metric!(IntCounterVec, "frames_total"[CAMERA], "Frames decoded"),
            inferred: metric!(
                IntCounterVec,
                "inferred_frames_total"[CAMERA],
                "Frames that a model saw"
            ),
            objects: metric!(
                IntGaugeVec,
                "objects"[CAMERA],
                "Objects in the latest frame"
            ),
            latency: metric!(GaugeVec, "latency_seconds" [CAMERA, "percentile"], "Time in the first model"),
            result_age: metric!(
                GaugeVec,
                "result_age_seconds"[CAMERA],
                "Age of the latest inferred frame"
            ),
            events: metric!(IntCounterVec, "events_total" [CAMERA, "zone", "event"], "Events at zones and lines"),
            zone_objects: metric!(IntGaugeVec, "zone_objects" [CAMERA, "zone"], "Objects in a zone"),
            lost: metric!(IntCounterVec, "lost_total" ["output", "kind"], "Lines that an output lost"),
            mqtt_connected: metric!(IntGauge, "mqtt_connected", "Whether the broker is there"),
            mqtt_queued: metric!(
                IntGauge,
                "mqtt_queued_events",
                "Events that wait for the broker"
            ),
            file_accepted: metric!(
                IntGauge,
                "file_accepted",
                "Whether the latest file is in use"
            ),
            registry,
        };
        for labels in ["mqtt", "file"]
            .into_iter()
            .flat_map(|it| [[it, "event"], [it, "result"]])
        {
            metrics.lost.with_label_values(&labels);
        }
        Ok(metrics)
    }

    pub fn text(&self) -> String {
        let text = TextEncoder::new().encode_to_string(&self.registry.gather());
        text.unwrap_or_default()
    }

    pub fn count_loss(&self, output: &str, kind: &str) {
        self.lost.with_label_values(&[output, kind]).inc();
    }

    /// Its counters start at 0, so that Prometheus sees the first event as a rise.
    pub fn introduce_zone(&self, camera: &str, zone: &Zone) {
        use EventKind::{CrossIn, CrossOut, Dwell, Enter, Leave};
        let kinds: &[_] = if zone.is_line() {
            &[CrossIn, CrossOut]
        } else {
            &[Enter, Leave, Dwell]
        };
        for &kind in kinds {
            self.events
                .with_label_values(&[camera, &zone.name, kind.into()]);
        }
        self.note_occupancy(camera, zone);
    }

    pub fn count_event(&self, camera: &str, zone: &Zone, kind: EventKind) {
        (self
            .events
            .with_label_values(&[camera, &zone.name, kind.into()]))
        .inc();
        self.note_occupancy(camera, zone);
    }

    fn note_occupancy(&self, camera: &str, zone: &Zone) {
        if !zone.is_line() {
            let gauge = self.zone_objects.with_label_values(&[camera, &zone.name]);
            gauge.set(zone.inside as i64);
        }
    }

    /// `stats` is the property of the camera's first model.
    pub fn note_times(&self, camera: &str, stats: &gst::StructureRef) {
        let seconds = |name: &str| {
            stats
                .get::<f64>(name)
                .map(|milliseconds| milliseconds / 1e3)
        };
        if let Ok(age) = seconds("result-age-ms") {
            self.result_age.with_label_values(&[camera]).set(age);
        }
        for percentile in PERCENTILES {
            if let Ok(latency) = seconds(&format!("latency-p{percentile}-ms")) {
                self.latency
                    .with_label_values(&[camera, percentile])
                    .set(latency);
            }
        }
    }

    /// Drops the series of the cameras that `is_gone`.
    pub fn forget(&self, is_gone: &dyn Fn(&str) -> bool) {
        for gauges in [&self.camera_up, &self.objects, &self.zone_objects] {
            forget_in(gauges, is_gone);
        }
        for counters in [&self.outages, &self.frames, &self.inferred, &self.events] {
            forget_in(counters, is_gone);
        }
        forget_in(&self.latency, is_gone);
        forget_in(&self.result_age, is_gone);
    }
}

fn forget_in(family: &MetricVec<impl MetricVecBuilder>, is_gone: &dyn Fn(&str) -> bool) {
    for series in family.collect().iter().flat_map(|it| it.get_metric()) {
        let labels = series.get_label().iter().map(|it| (it.name(), it.value()));
        let labels: HashMap<_, _> = labels.collect();
        if is_gone(labels[CAMERA]) {
            _ = family.remove(&labels);
        }
    }
}
