//! Turns one camera's frames and outages into lines and metrics.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use prometheus::{IntCounter, IntGauge};
use serde::Serialize;
use serde_json::json;

use super::metrics::METRICS;
use super::outputs::Outputs;
use crate::front::command::terminal::{tell, warn};
use crate::front::flow::Frame;
use crate::stream::report::{SceneLine, VERSION};
use crate::values::zones::Event;

/// An event, with its zone's counts after that frame.
#[derive(Serialize)]
struct Counted<'a> {
    version: u32,
    #[serde(flatten)]
    event: &'a Event,
    inside: u64,
    r#in: u64,
    out: u64,
}

pub struct Reporter {
    pub camera: String,
    outputs: Arc<Outputs>,
    frame_number: AtomicU64,
    is_up: IntGauge,
    outages: IntCounter,
    frames: IntCounter,
    inferred: IntCounter,
    objects: IntGauge,
}

impl Reporter {
    pub fn new(camera: &str, outputs: Arc<Outputs>) -> Self {
        Self {
            camera: camera.into(),
            outputs,
            frame_number: AtomicU64::new(0),
            is_up: METRICS.camera_up.with_label_values(&[camera]),
            outages: METRICS.outages.with_label_values(&[camera]),
            frames: METRICS.frames.with_label_values(&[camera]),
            inferred: METRICS.inferred.with_label_values(&[camera]),
            objects: METRICS.objects.with_label_values(&[camera]),
        }
    }

    pub fn frame(&self, frame: &Frame) {
        let Ok(scene) = frame.scene() else { return };
        let (camera, results) = (&self.camera, &scene.results);
        let time = frame.arrival().unwrap_or_else(SystemTime::now);
        let number = self.frame_number.fetch_add(1, Ordering::Relaxed);
        self.frames.inc();
        self.objects.set(results.objects.len() as i64);
        for zone in results.zones.iter().filter(|_| number == 0) {
            METRICS.introduce_zone(camera, zone);
        }
        for event in &results.events {
            let Some(zone) = results.zones.iter().find(|zone| zone.name == event.zone) else {
                continue;
            };
            METRICS.count_event(camera, zone, event.kind);
            let counted = Counted {
                version: VERSION,
                event,
                inside: zone.inside,
                r#in: zone.r#in,
                out: zone.out,
            };
            self.outputs.event(camera, time, counted);
        }
        if scene.is_inferred() {
            self.inferred.inc();
            self.outputs
                .result(camera, time, SceneLine::new(&scene, number));
        }
    }

    pub fn came_up(&self) {
        self.is_up.set(1);
        tell(format_args!("{} is up", self.camera));
        let event = json!({"version": VERSION, "event": "camera-up"});
        self.outputs.event(&self.camera, SystemTime::now(), event);
    }

    /// The same cause again is only counted.
    pub fn failed(&self, cause: &str, is_news: bool) {
        self.is_up.set(0);
        self.objects.set(0);
        self.outages.inc();
        if is_news {
            warn(format_args!(
                "{} is down, and will be tried again: {cause}",
                self.camera
            ));
            let event = json!({"version": VERSION, "event": "camera-down", "cause": cause});
            self.outputs.event(&self.camera, SystemTime::now(), event);
        }
    }
}
