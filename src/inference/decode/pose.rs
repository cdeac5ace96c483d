//! The keypoints of one subject, as one object whose box is their extent.

use std::sync::Arc;

use super::Counts;
use super::candidate::Candidate;
use super::frame::Placer;
use super::summit::{Search, Summit};
use crate::description::config::DecodeConfig;
use crate::description::layouts::{Joints, Pose};
use crate::description::spec::ThresholdOverrides;
use crate::values::error::Result;
use crate::values::results::{Detection, Keypoint, Mapping, Rect};
use crate::values::tensor::{NetworkSize, Tensor};

/// A heat map's keypoint lies this many cells from its peak, towards the higher neighbour.
const NUDGE: f32 = 0.25;

pub struct PoseReader {
    pub pose: Pose,
    network: NetworkSize,
    placer: Placer,
    threshold: f32,
    pub name: Option<Arc<str>>,
}

impl PoseReader {
    pub fn new(
        config: &DecodeConfig,
        pose: Pose,
        network: NetworkSize,
        name: Option<Arc<str>>,
    ) -> Self {
        Self {
            pose,
            network,
            placer: Placer::new(config, false),
            threshold: config.classes.get(0).pre_threshold,
            name,
        }
    }

    pub fn describe(&self) -> String {
        format!(
            "{} keypoints, mean confidence from {}",
            self.pose.count, self.threshold
        )
    }

    pub fn search(&self) -> Search {
        let fields = match self.pose.joints {
            Joints::Points(_) => Vec::new(),
            Joints::HeatMaps { cells, width } => vec![(cells, width)],
            Joints::Profiles { x, y } => vec![(x, x.columns), (y, y.columns)],
        };
        Search {
            fields,
            rows: self.pose.count,
            needs_host: false,
        }
    }

    /// `reduced` is the device stage's result, if that ran.
    pub fn decode(
        &self,
        outputs: &[Tensor],
        reduced: Option<&[u8]>,
        mapping: &Mapping,
        overrides: ThresholdOverrides,
        counts: &mut Counts,
    ) -> Result<Vec<Detection>> {
        let summits = self.search().summits(outputs, reduced)?;
        let mut keypoints = self.keypoints(outputs, &summits)?;
        let is_finite = |it: &Keypoint| [it.x, it.y, it.confidence].iter().all(|it| it.is_finite());
        if summits.iter().any(|it| it.column < 0) || !keypoints.iter().all(is_finite) {
            counts.non_finite += 1;
            return Ok(Vec::new());
        }
        for point in &mut keypoints {
            point.confidence = point.confidence.clamp(0.0, 1.0);
        }
        let candidate = extent(&keypoints);
        if candidate.confidence < overrides.score.unwrap_or(self.threshold) {
            return Ok(Vec::new());
        }
        let Some((rect, angle)) = self.placer.place(&candidate, mapping, counts) else {
            return Ok(Vec::new());
        };
        for point in &mut keypoints {
            [point.x, point.y] = mapping.transform.point([point.x, point.y]);
        }
        Ok(vec![Detection {
            label: self.name.clone(),
            confidence: candidate.confidence,
            rect,
            angle,
            keypoints,
            ..Detection::default()
        }])
    }

    /// In network pixels.
    fn keypoints(&self, outputs: &[Tensor], summits: &[Summit]) -> Result<Vec<Keypoint>> {
        let at = |[across, down]: [f32; 2], confidence: f32| Keypoint {
            x: across * self.network.width as f32,
            y: down * self.network.height as f32,
            confidence,
        };
        Ok(match self.pose.joints {
            Joints::Points(field) => {
                let points = field.read(outputs)?;
                let point = |row| at([points.get(row, 1), points.get(row, 0)], points.get(row, 2));
                (0..self.pose.count).map(point).collect()
            }
            Joints::HeatMaps { cells, width } => {
                let size = [width, cells.columns / width];
                let point = |summit: &Summit| {
                    let cell = [
                        summit.column as usize % width,
                        summit.column as usize / width,
                    ];
                    let place = |axis: usize| {
                        (cell[axis] as f32 + nudge(summit.slopes[axis])) / size[axis] as f32
                    };
                    at([place(0), place(1)], summit.value)
                };
                summits.iter().map(point).collect()
            }
            Joints::Profiles { x, y } => {
                let (across, down) = summits.split_at(self.pose.count);
                let point = |(across, down): (&Summit, &Summit)| {
                    let place = [
                        across.column as f32 / x.columns as f32,
                        down.column as f32 / y.columns as f32,
                    ];
                    at(place, across.value.min(down.value))
                };
                across.iter().zip(down).map(point).collect()
            }
        })
    }
}

fn nudge(slope: f32) -> f32 {
    if slope == 0.0 {
        0.0
    } else {
        NUDGE.copysign(slope)
    }
}

/// The box around the keypoints, at least a pixel wide and high, with their mean confidence.
fn extent(keypoints: &[Keypoint]) -> Candidate {
    let span = |place: fn(&Keypoint) -> f32| {
        let low = keypoints.iter().map(place).fold(f32::INFINITY, f32::min);
        let high = keypoints.iter().map(place).fold(low, f32::max);
        ((low + high) / 2.0, (high - low).max(1.0))
    };
    let (x, width) = span(|it| it.x);
    let (y, height) = span(|it| it.y);
    let sum: f32 = keypoints.iter().map(|it| it.confidence).sum();
    Candidate {
        source: 0,
        class_id: 0,
        confidence: sum / keypoints.len() as f32,
        rect: Rect::around([x, y], [width, height]),
        angle: 0.0,
    }
}
