//! `RsInferMeta` as Rust values. docs/metadata.md describes each field.

use std::sync::Arc;

use bytemuck::Pod;

use crate::values::results::{
    Attribute, Keypoint, MapKind, Mapping, Mask, Rect, Segmentation, Source, ValueMap,
};
use crate::values::tensor::{DataType, Shared, Tensor};
use crate::values::zones::{Event, Zone};

/// Everything found in one frame.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FrameResults {
    /// The width and height of the frame that the coordinates refer to.
    pub size: [u32; 2],
    /// The objects of all rsinfer elements upstream, in the order in which they were found.
    pub objects: Vec<Object>,
    /// What models said of the whole frame.
    pub outputs: Outputs,
    /// The areas and lines of `rsinferzones`.
    pub zones: Vec<Zone>,
    /// What happened at them in this frame.
    pub events: Vec<Event>,
    /// The components that have looked for objects in the frame, whether they found any or not.
    pub(crate) detectors: Vec<i32>,
}

/// What models said of a frame or an object, apart from the objects in it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outputs {
    /// The classes that classifiers chose.
    pub attributes: Vec<Classified>,
    /// The results of semantic segmentation.
    pub class_maps: Vec<ClassMap>,
    /// Depth maps and mattes.
    pub maps: Vec<MapData>,
    /// The vectors from `decoder=embedding`.
    pub embeddings: Vec<Embedding>,
    /// The raw outputs of models with `output-tensor-meta`.
    pub tensors: Vec<TensorData>,
}

/// Something that a detector found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// The `unique-id` of the element that found it; -1 if that was not an rsinfer.
    pub component: i32,
    /// The number of its class; -1 for a region, and if it was not an rsinfer that found it.
    pub class_id: i32,
    /// The name of its class, if the model has labels.
    pub label: Option<Arc<str>>,
    /// The model's score for it.
    pub confidence: f32,
    /// Its box in the frame's pixels, before it is turned by `angle`.
    pub rect: Rect,
    /// Radians, clockwise about the box's centre.
    pub angle: f32,
    /// The index in [`FrameResults::objects`] of the object that it was found in.
    pub parent: Option<usize>,
    /// The id that a tracker gave it.
    pub track: Option<u64>,
    /// Whether `rsinfertrack` has predicted it, in a frame that was not inferred.
    pub carried: bool,
    /// The areas of `rsinferzones` that it is in.
    pub zones: Vec<Arc<str>>,
    /// Its id in the buffer's `GstAnalyticsRelationMeta`.
    pub analytics_id: Option<u32>,
    /// The id of its `GstVideoRegionOfInterestMeta`.
    pub region_id: Option<i32>,
    /// Its shape, from instance segmentation.
    pub mask: Option<MaskData>,
    /// Its pose, in the frame's pixels.
    pub keypoints: Vec<Keypoint>,
    /// What secondary models said of it.
    pub outputs: Outputs,
}

/// A class, and the classifier that chose it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Classified {
    /// The `unique-id` of the classifier.
    pub component: i32,
    /// The classifier's `classifier-type`.
    pub classifier_type: Option<String>,
    /// The class, with its label and score.
    pub attribute: Attribute,
}

/// A grid of probabilities that is stretched over an object's box.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MaskData {
    /// The number of columns.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// A cell above this belongs to the object.
    pub threshold: f32,
    /// An `f32` per cell of the box, row by row.
    pub data: glib::Bytes,
}

/// A grid of classes that is stretched over an area of the frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClassMap {
    /// The `unique-id` of the element that made it.
    pub component: i32,
    /// How many classes the model has.
    pub classes: u32,
    /// The number of columns.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// What the cells cover, in frame coordinates. With padding, it is more than the model saw.
    pub area: Rect,
    /// An `i32` per cell, row by row: a class, or -1.
    pub data: glib::Bytes,
    /// `f32` values, as the model gave them.
    pub probabilities: Option<glib::Bytes>,
}

/// A grid of numbers that is stretched over an area of the frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MapData {
    /// The `unique-id` of the element that made it.
    pub component: i32,
    /// What the numbers are.
    pub kind: MapKind,
    /// The number of columns.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// What the cells cover, in frame coordinates. With padding, it is more than the model saw.
    pub area: Rect,
    /// An `f32` per cell, row by row.
    pub data: glib::Bytes,
}

/// A vector that stands for a frame or an object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embedding {
    /// The `unique-id` of the element that made it.
    pub component: i32,
    /// Its `f32` values.
    pub data: glib::Bytes,
}

/// One output of a model, for one frame or object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorData {
    /// The `unique-id` of the element that made it.
    pub component: i32,
    /// The output's name in the model.
    pub name: String,
    pub(crate) data_type: DataType,
    /// Its shape, without the batch dimension.
    pub dims: Vec<usize>,
    /// Its values, in the engine's own host memory. It also keeps `device` valid.
    pub data: glib::Bytes,
    /// Its address on the GPU, or 0.
    pub device: u64,
}

/// A frame of this size as a box.
pub(super) fn whole([width, height]: [u32; 2]) -> Rect {
    Rect {
        width: width as f32,
        height: height as f32,
        ..Rect::default()
    }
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
            for map in &mut outputs.maps {
                scale(&mut map.area);
            }
        };
        scale_maps(&mut self.outputs);
        for point in self.zones.iter_mut().flat_map(|zone| &mut zone.points) {
            *point = [point[0] * x, point[1] * y];
        }
        for object in &mut self.objects {
            if object.angle == 0.0 || x == y {
                scale(&mut object.rect);
            } else {
                let scaling = Mapping::upright(
                    [x, y].map(|it| 1.0 / f64::from(it)),
                    [0.0; 2],
                    Source::Frame,
                    size,
                );
                (object.rect, object.angle) =
                    scaling.transform.turned_rect(object.rect, object.angle);
            }
            scale_maps(&mut object.outputs);
            for point in &mut object.keypoints {
                (point.x, point.y) = (point.x * x, point.y * y);
            }
        }
    }

    /// The whole frame as a box.
    pub(crate) fn frame(&self) -> Rect {
        whole(self.size)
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
        let left = rect.left.round();
        let top = rect.top.round();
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

    /// The cells, row by row.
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

    /// The cells, row by row.
    pub fn values(&self) -> &[i32] {
        bytemuck::try_cast_slice(&self.data).unwrap_or_default()
    }
}

impl MapData {
    pub(super) fn new(component: i32, map: &ValueMap) -> Self {
        Self {
            component,
            kind: map.kind,
            width: map.width,
            height: map.height,
            area: map.area,
            data: shared_bytes(&map.values),
        }
    }

    /// The cells, row by row.
    pub fn values(&self) -> &[f32] {
        bytemuck::try_cast_slice(&self.data).unwrap_or_default()
    }
}

impl Embedding {
    pub(super) fn new(component: i32, values: &Shared<f32>) -> Self {
        let data = shared_bytes(values);
        Self { component, data }
    }

    /// The vector.
    pub fn values(&self) -> &[f32] {
        bytemuck::try_cast_slice(&self.data).unwrap_or_default()
    }
}

impl TensorData {
    /// The type of its values: `fp32`, `fp16`, `int8`, `int32`, `int64`, `uint8` or `bool`.
    pub fn type_name(&self) -> &'static str {
        self.data_type.name()
    }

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
