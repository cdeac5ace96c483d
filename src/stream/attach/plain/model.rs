//! `RsInferMeta` as Rust values. docs/metadata.md describes each field.

use std::sync::Arc;

use bytemuck::Pod;

use crate::values::results::{Attribute, Keypoint, Mask, Rect, Segmentation};
use crate::values::tensor::{DataType, Shared, Tensor};

/// Everything found in one frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FrameResults {
    /// The width and height of the frame that the coordinates refer to.
    pub size: [u32; 2],
    pub objects: Vec<Object>,
    pub outputs: Outputs,
}

/// What models said of a frame or an object, apart from the objects in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs {
    pub attributes: Vec<Classified>,
    pub class_maps: Vec<ClassMap>,
    pub tensors: Vec<TensorData>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    /// The `unique-id` of the element that found it; -1 if that was not an rsinfer.
    pub component: i32,
    pub class_id: i32,
    pub label: Option<Arc<str>>,
    pub confidence: f32,
    pub rect: Rect,
    /// Radians, clockwise about the box's centre.
    pub angle: f32,
    /// The index of the object that it was found in.
    pub parent: Option<usize>,
    pub track: Option<u64>,
    /// Its id in the buffer's `GstAnalyticsRelationMeta`.
    pub analytics_id: Option<u32>,
    /// The id of its `GstVideoRegionOfInterestMeta`.
    pub region_id: Option<i32>,
    pub mask: Option<MaskData>,
    pub keypoints: Vec<Keypoint>,
    pub outputs: Outputs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Classified {
    pub component: i32,
    pub classifier_type: Option<String>,
    pub attribute: Attribute,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MaskData {
    pub width: u32,
    pub height: u32,
    pub threshold: f32,
    /// An `f32` per cell of the box, row by row.
    pub data: glib::Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClassMap {
    pub component: i32,
    pub classes: u32,
    pub width: u32,
    pub height: u32,
    /// What the cells cover, in frame coordinates. With padding, it is more than the model saw.
    pub area: Rect,
    /// An `i32` per cell, row by row: a class, or -1.
    pub data: glib::Bytes,
    /// `f32` values, as the model gave them.
    pub probabilities: Option<glib::Bytes>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TensorData {
    pub component: i32,
    pub name: String,
    pub data_type: DataType,
    /// Without the batch dimension.
    pub dims: Vec<usize>,
    /// The engine's own host memory. It also keeps `device` valid.
    pub data: glib::Bytes,
    /// The device address, or 0.
    pub device: u64,
}

impl FrameResults {
    /// Moves all coordinates to a frame that was scaled to `size`.
    pub(super) fn resize(&mut self, size: [u32; 2]) {
        let old = std::mem::replace(&mut self.size, size);
        if old == size || old.contains(&0) {
            return;
        }
        let [x, y] = [0, 1].map(|axis| size[axis] as f32 / old[axis] as f32);
        let scale = |rect: &mut Rect| {
            (rect.left, rect.width) = (rect.left * x, rect.width * x);
            (rect.top, rect.height) = (rect.top * y, rect.height * y);
        };
        let scale_maps = |outputs: &mut Outputs| {
            for map in &mut outputs.class_maps {
                scale(&mut map.area);
            }
        };
        scale_maps(&mut self.outputs);
        for object in &mut self.objects {
            scale(&mut object.rect);
            scale_maps(&mut object.outputs);
            for point in &mut object.keypoints {
                (point.x, point.y) = (point.x * x, point.y * y);
            }
        }
    }

    /// The whole frame as a box.
    pub fn frame(&self) -> Rect {
        super::movement::whole(self.size)
    }
}

impl Object {
    /// An object that another element described, with no class number.
    pub(super) fn foreign(label: Option<Arc<str>>, confidence: f32, bounds: [f32; 4]) -> Self {
        let [left, top, width, height] = bounds;
        Self {
            component: -1,
            class_id: -1,
            label,
            confidence,
            rect: Rect {
                left,
                top,
                width,
                height,
            },
            ..Self::default()
        }
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.component == -1
    }

    /// Left, top, width and height, with each edge rounded to a pixel.
    pub(super) fn pixel_bounds(&self) -> [i32; 4] {
        let rect = self.rect;
        let (left, top) = (rect.left.round(), rect.top.round());
        let width = (rect.left + rect.width).round() - left;
        let height = (rect.top + rect.height).round() - top;
        [left, top, width, height].map(|value| value as i32)
    }
}

impl MaskData {
    pub(super) fn new(mask: &Mask) -> Self {
        Self {
            width: mask.width,
            height: mask.height,
            threshold: mask.threshold,
            data: bytemuck::cast_slice::<f32, u8>(&mask.values).into(),
        }
    }

    pub fn values(&self) -> &[f32] {
        bytemuck::try_cast_slice(&self.data).unwrap_or_default()
    }
}

impl ClassMap {
    pub(super) fn new(component: i32, maps: &Segmentation, area: Rect) -> Self {
        Self {
            component,
            classes: maps.classes,
            width: maps.width,
            height: maps.height,
            area,
            data: shared_bytes(&maps.class_map),
            probabilities: maps.probabilities.as_ref().map(shared_bytes),
        }
    }

    pub fn values(&self) -> &[i32] {
        bytemuck::try_cast_slice(&self.data).unwrap_or_default()
    }
}

impl TensorData {
    pub(super) fn new(component: i32, tensor: &Tensor) -> Self {
        Self {
            component,
            name: tensor.info.name.clone(),
            data_type: tensor.info.data_type,
            dims: tensor.info.dims.clone(),
            data: shared_bytes(&tensor.host),
            device: tensor.device,
        }
    }
}

/// The same memory, kept alive by the `GBytes`.
fn shared_bytes<T: Pod + Send + Sync>(values: &Shared<T>) -> glib::Bytes {
    struct Owner<T>(Shared<T>);
    impl<T: Pod> AsRef<[u8]> for Owner<T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }
    glib::Bytes::from_owned(Owner(values.clone()))
}
