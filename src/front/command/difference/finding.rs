//! Every kind of result in one form, small enough to keep for each frame of a video.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::description::layouts::floats;
use crate::stream::attach::{FrameResults, Outputs, TensorData};
use crate::values::results::Rect;
use crate::values::tensor::{Shared, Tensor, TensorInfo};

/// A class map is judged by a grid of this many cells a side, and a mask by a smaller one.
pub const MAP_SIDE: u32 = 128;
const MASK_SIDE: u32 = 16;
const LEAST_EQUAL_CELLS: f32 = 0.95;
/// A tensor is judged by this many of its values at most, evenly spread.
const MOST_VALUES: usize = 4096;
/// The length of the difference between two tensors, as a share of theirs.
const VALUE_TOLERANCE: f64 = 0.02;
/// In radians.
const ANGLE_TOLERANCE: f32 = 0.05;

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    /// Its own box, or that of the object or the frame that it belongs to.
    pub rect: Rect,
    pub confidence: f32,
    pub class_id: i64,
    /// A label, or a tensor's name.
    pub name: Option<Arc<str>>,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Object { angle: f32, mask: Vec<i32> },
    Class,
    ClassMap(Vec<i32>),
    Values(Vec<f32>),
}

impl Finding {
    /// All that one component has said of a frame.
    pub fn all_in(results: &FrameResults, component: i32) -> Vec<Self> {
        let mut findings = Vec::new();
        add_outputs(&mut findings, &results.outputs, results.frame(), component);
        for object in &results.objects {
            add_outputs(&mut findings, &object.outputs, object.rect, component);
            // Without a class, it only stands for the frame or a region.
            if object.component != component || object.class_id < 0 {
                continue;
            }
            let mask = object.mask.as_ref().map(|mask| {
                let cells = resample(mask.values(), [mask.width, mask.height], MASK_SIDE);
                Vec::from_iter(cells.map(|value| i32::from(value > mask.threshold)))
            });
            findings.push(Self {
                rect: object.rect,
                confidence: object.confidence,
                class_id: object.class_id.into(),
                name: object.label.clone(),
                content: Content::Object {
                    angle: object.angle,
                    mask: mask.unwrap_or_default(),
                },
            });
        }
        findings.retain(|finding| finding.rect.is_finite());
        findings
    }

    pub fn is_object_or_class(&self) -> bool {
        matches!(self.content, Content::Object { .. } | Content::Class)
    }

    pub fn is_turned(&self) -> bool {
        matches!(self.content, Content::Object { angle, .. } if angle.abs() > ANGLE_TOLERANCE)
    }

    pub fn set_upright(&mut self) {
        if let Content::Object { angle, .. } = &mut self.content {
            *angle = 0.0;
        }
    }

    /// Only findings of one kind can be alike.
    pub(super) fn kind(&self) -> (u8, i64, Option<Arc<str>>) {
        let form = match self.content {
            Content::Object { .. } => 0,
            Content::Class => 1,
            Content::ClassMap(_) => 2,
            Content::Values(_) => 3,
        };
        (form, self.class_id, self.name.clone())
    }

    /// nvinfer gives grouped rectangles a confidence below 0.
    pub(super) fn weight(&self) -> f32 {
        let is_probability = (0.0..=1.0).contains(&self.confidence);
        if is_probability { self.confidence } else { 1.0 }
    }

    pub(super) fn has_content_of(&self, other: &Self) -> bool {
        use Content::*;
        match (&self.content, &other.content) {
            (
                Object { angle, mask },
                Object {
                    angle: turn,
                    mask: cells,
                },
            ) => (angle - turn).abs() <= ANGLE_TOLERANCE && cells_agree(mask, cells),
            (Class, Class) => true,
            (ClassMap(own), ClassMap(cells)) => cells_agree(own, cells),
            (Values(own), Values(values)) => values_agree(own, values),
            _ => false,
        }
    }
}

fn add_outputs(findings: &mut Vec<Finding>, outputs: &Outputs, rect: Rect, component: i32) {
    let whole = |name: &str, content| Finding {
        rect,
        confidence: 1.0,
        class_id: 0,
        name: Some(name.into()),
        content,
    };
    for class in outputs
        .attributes
        .iter()
        .filter(|it| it.component == component)
    {
        findings.push(Finding {
            rect,
            confidence: class.attribute.confidence,
            class_id: class.attribute.class_id.into(),
            name: class.attribute.label.clone(),
            content: Content::Class,
        });
    }
    for map in outputs
        .class_maps
        .iter()
        .filter(|it| it.component == component)
    {
        let cells = resample(map.values(), [map.width, map.height], MAP_SIDE);
        findings.push(whole("class map", Content::ClassMap(cells.collect())));
    }
    for tensor in outputs
        .tensors
        .iter()
        .filter(|it| it.component == component)
    {
        if !tensor.data.is_empty() {
            findings.push(whole(&tensor.name, Content::Values(sample(tensor))));
        }
    }
}

/// The nearest cells to those of a square grid.
fn resample<T: Copy>(cells: &[T], [width, height]: [u32; 2], side: u32) -> impl Iterator<Item = T> {
    let nearest = move |index: u32, length: u32| {
        (2 * index + 1) as usize * length as usize / (2 * side as usize)
    };
    (0..side * side).filter_map(move |index| {
        let (x, y) = (nearest(index % side, width), nearest(index / side, height));
        cells.get(y * width as usize + x).copied()
    })
}

fn sample(tensor: &TensorData) -> Vec<f32> {
    let count = tensor.data.len() / tensor.data_type.size();
    // An odd step does not keep to one column of the usual even widths.
    let step = (count / MOST_VALUES) | 1;
    let values = tensor
        .data
        .chunks_exact(tensor.data_type.size())
        .step_by(step);
    let chosen = Vec::from_iter(values.flatten().copied());
    let count = chosen.len() / tensor.data_type.size();
    let chosen = Tensor {
        info: Arc::new(TensorInfo {
            name: String::new(),
            data_type: tensor.data_type,
            dims: vec![count],
            binding: 0,
            most_rows: None,
        }),
        host: Shared::aligned(&chosen),
        device: 0,
    };
    floats(&chosen).unwrap_or_default()
}

fn cells_agree(first: &[i32], second: &[i32]) -> bool {
    let equal = first.iter().zip(second).filter(|(a, b)| a == b).count();
    first.len() == second.len() && equal as f32 >= LEAST_EQUAL_CELLS * first.len() as f32
}

fn values_agree(first: &[f32], second: &[f32]) -> bool {
    let (mut apart, mut length) = (0.0, 0.0);
    for (&a, &b) in first.iter().zip(second) {
        if a.is_finite() {
            length += f64::from(a).powi(2);
        }
        if a != b && !(a.is_nan() && b.is_nan()) {
            apart += (f64::from(a) - f64::from(b)).powi(2);
        }
    }
    first.len() == second.len() && apart.sqrt() <= VALUE_TOLERANCE * length.sqrt()
}
