//! The keypoints of one subject, as one object whose box is their extent.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::Counts;
use super::candidate::Candidate;
use super::frame::Placer;
use super::scores::Peak;
use crate::description::config::DecodeConfig;
use crate::description::layouts::{Columns, Field, Joints, Pose};
use crate::description::spec::ThresholdOverrides;
use crate::values::error::{Result, error};
use crate::values::results::{Detection, Keypoint, Mapping, Rect};
use crate::values::tensor::{NetworkSize, Tensor};

/// A heat map's keypoint lies this many cells from its peak, towards the higher neighbour.
const NUDGE: f32 = 0.25;

/// The highest score of one keypoint. `device/summits.cu` has its twin.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Summit {
    value: f32,
    /// -1 where any of the keypoint's scores is not finite.
    column: i32,
    /// The next score less the one before, along a line and across lines. It is 0 at an edge.
    slopes: [f32; 2],
}

impl Summit {
    fn of(scores: &Columns, row: usize, line: usize) -> Self {
        let peak = Peak::of(scores.row(row), f32::NEG_INFINITY);
        if !peak.finite {
            return Self {
                column: -1,
                ..Self::zeroed()
            };
        }
        let at = peak.column as usize;
        let slope = |step: usize, is_inside: bool| {
            if is_inside {
                scores.get(row, at + step) - scores.get(row, at - step)
            } else {
                0.0
            }
        };
        Self {
            value: peak.value,
            column: peak.column,
            slopes: [
                slope(1, !at.is_multiple_of(line) && at % line + 1 < line),
                slope(line, at >= line && at + line < scores.field.columns),
            ],
        }
    }
}

pub struct PoseReader {
    pub pose: Pose,
    network: NetworkSize,
    placer: Placer,
    threshold: f32,
    name: Option<Arc<str>>,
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

    /// The fields whose summits are needed, each with the length of its lines.
    pub fn searched(&self) -> Vec<(Field, usize)> {
        match self.pose.joints {
            Joints::Points(_) => Vec::new(),
            Joints::HeatMaps { cells, width } => vec![(cells, width)],
            Joints::Profiles { x, y } => vec![(x, x.columns), (y, y.columns)],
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
        let summits = self.summits(outputs, reduced)?;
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

    /// For each of the searched fields, a summit for each keypoint.
    fn summits(&self, outputs: &[Tensor], reduced: Option<&[u8]>) -> Result<Vec<Summit>> {
        let searched = self.searched();
        if let Some(bytes) = reduced {
            let length = searched.len() * self.pose.count * size_of::<Summit>();
            let summits = bytes.get(..length).map(bytemuck::pod_collect_to_vec);
            return summits
                .ok_or_else(|| error!(Runtime, "the keypoints from the GPU are incomplete"));
        }
        let mut summits = Vec::new();
        for (field, line) in searched {
            let scores = field.read(outputs)?;
            summits.extend((0..self.pose.count).map(|row| Summit::of(&scores, row, line)));
        }
        Ok(summits)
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
