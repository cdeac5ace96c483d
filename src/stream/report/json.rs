//! Results as JSON lines. docs/metadata.md describes the format.

use std::collections::HashMap;

use serde::{Serialize, Serializer};

use crate::description::layouts::Values;
use crate::description::spec::StreamSpec;
use crate::stream::attach::{Finding, FrameEntry, ObjectEntry, Snapshot, Target};
use crate::values::results::{
    Attribute, Decoded, Detection, MapKind, Mask, Rect, Segmentation, ValueMap,
};
use crate::values::tensor::Tensor;

/// Rises when a field changes its meaning or goes away.
pub(crate) const VERSION: u32 = 1;

/// One line for each frame of the buffer, without its line break.
pub(crate) fn json_lines(
    stream: &StreamSpec,
    pts: Option<gst::ClockTime>,
    buffer_number: u64,
    snapshot: &Snapshot,
    findings: &[Finding],
) -> Vec<String> {
    let line = |frame: &FrameEntry| Line {
        version: VERSION,
        component: stream.element.unique_id,
        buffer: buffer_number,
        pts: pts.map(gst::ClockTime::nseconds),
        source: frame.source,
        frame: frame.frame_num.map_or(buffer_number as i64, i64::from),
        size: None,
        objects: Vec::new(),
        outputs: Outputs::default(),
        inputs: Vec::new(),
    };
    let mut lines: Vec<_> = snapshot.frames.iter().map(line).collect();
    let objects = snapshot.frames.iter().flat_map(|frame| &frame.objects);
    let objects: HashMap<_, _> = objects.map(|object| (object.handle, object)).collect();
    let regions = snapshot.tensors.iter().flat_map(|group| &group.regions);
    let regions: HashMap<_, _> = regions.map(|region| (region.handle, region.rect)).collect();
    for finding in findings {
        let input = match finding.target {
            Target::Frame(_) => None,
            Target::Part(_, rect) => Some(Input::region(rect)),
            Target::Object(_, handle) => objects.get(&handle).map(|&object| Input::object(object)),
            Target::Region(_, handle) => regions.get(&handle).map(|&rect| Input::region(rect)),
        };
        if let Some(line) = lines.get_mut(finding.frame) {
            line.add(finding, input, stream.output.reports_tensor_values);
        }
    }
    // Only a map with keys that are not strings could fail, and there is none.
    let lines = lines.iter().map(serde_json::to_string);
    lines.filter_map(Result::ok).collect()
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    component: u32,
    buffer: u64,
    pts: Option<u64>,
    source: u32,
    frame: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<[u32; 2]>,
    objects: Vec<Object<'a>>,
    #[serde(flatten)]
    outputs: Outputs<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<Input<'a>>,
}

impl<'a> Line<'a> {
    fn add(&mut self, finding: &'a Finding, input: Option<Input<'a>>, with_values: bool) {
        self.size = Some(finding.frame_size);
        let index = input.is_some().then_some(self.inputs.len());
        self.inputs.extend(input);
        let outputs = match index {
            Some(index) => &mut self.inputs[index].outputs,
            None => &mut self.outputs,
        };
        match &finding.decoded {
            Decoded::Unparsed => {}
            Decoded::Detections(found) => {
                let objects = found.iter().map(|found| Object::new(found, index));
                self.objects.extend(objects);
            }
            Decoded::Classification(result) => {
                let attributes = result.attributes.iter().map(Class::new);
                outputs.attributes.extend(attributes);
            }
            Decoded::Segmentation(maps) => outputs.class_map = Some(Grid::of_classes(maps)),
            Decoded::Map(map) => match map.kind {
                MapKind::Depth => outputs.depth = Some(Map::new(map)),
                MapKind::Matte => outputs.matte = Some(Map::new(map)),
            },
            Decoded::Embedding(values) => outputs.embedding = Some(values),
        }
        let tensors = finding.tensors.iter().flatten();
        outputs
            .tensors
            .extend(tensors.map(|tensor| Output::new(tensor, with_values)));
    }
}

#[derive(Default, Serialize)]
struct Outputs<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attributes: Vec<Class<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class_map: Option<Grid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<Map<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    matte: Option<Map<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding: Option<&'a [f32]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tensors: Vec<Output<'a>>,
}

/// An object or a region from upstream that the model looked at.
#[derive(Serialize)]
struct Input<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    component: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class_id: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    track: Option<u64>,
    r#box: [f32; 4],
    #[serde(flatten)]
    outputs: Outputs<'a>,
}

impl Input<'_> {
    fn region(rect: Rect) -> Self {
        Self {
            component: None,
            class_id: None,
            track: None,
            r#box: bounds(rect),
            outputs: Outputs::default(),
        }
    }

    fn object(object: &ObjectEntry) -> Self {
        Self {
            component: Some(object.component),
            class_id: Some(object.class_id),
            track: object.track,
            ..Self::region(object.rect)
        }
    }
}

#[derive(Serialize)]
struct Object<'a> {
    class_id: u32,
    label: Option<&'a str>,
    confidence: f32,
    r#box: [f32; 4],
    #[serde(skip_serializing_if = "Option::is_none")]
    angle: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    keypoints: Vec<[f32; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mask: Option<Grid>,
}

impl<'a> Object<'a> {
    fn new(found: &'a Detection, input: Option<usize>) -> Self {
        let keypoints = found.keypoints.iter();
        Self {
            class_id: found.class_id,
            label: found.label.as_deref(),
            confidence: found.confidence,
            r#box: bounds(found.rect),
            angle: (found.angle != 0.0).then_some(found.angle),
            input,
            keypoints: keypoints.map(|at| [at.x, at.y, at.confidence]).collect(),
            mask: found.mask.as_ref().map(Grid::of_mask),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Class<'a> {
    index: u32,
    class_id: u32,
    label: Option<&'a str>,
    confidence: f32,
}

impl<'a> Class<'a> {
    pub fn new(attribute: &'a Attribute) -> Self {
        Self {
            index: attribute.index,
            class_id: attribute.class_id,
            label: attribute.label.as_deref(),
            confidence: attribute.confidence,
        }
    }
}

/// Cells row by row, as runs of a value and its count.
#[derive(Serialize)]
pub(super) struct Grid {
    size: [u32; 2],
    runs: Vec<(i32, usize)>,
}

impl Grid {
    pub fn new<T>(size: [u32; 2], cells: &[T], value: impl Fn(&T) -> i32) -> Self {
        let runs = cells.chunk_by(|a, b| value(a) == value(b));
        Self {
            size,
            runs: runs.map(|run| (value(&run[0]), run.len())).collect(),
        }
    }

    pub fn above(threshold: f32, size: [u32; 2], values: &[f32]) -> Self {
        Self::new(size, values, |&value| (value > threshold).into())
    }

    fn of_mask(mask: &Mask) -> Self {
        Self::above(mask.threshold, [mask.width, mask.height], &mask.values)
    }

    fn of_classes(maps: &Segmentation) -> Self {
        Self::new([maps.width, maps.height], &maps.class_map, |&class| class)
    }
}

#[derive(Serialize)]
struct Map<'a> {
    size: [u32; 2],
    area: [f32; 4],
    values: &'a [f32],
}

impl<'a> Map<'a> {
    fn new(map: &'a ValueMap) -> Self {
        Self {
            size: [map.width, map.height],
            area: bounds(map.area),
            values: map.values(),
        }
    }
}

#[derive(Serialize)]
struct Output<'a> {
    name: &'a str,
    r#type: &'static str,
    dims: &'a [usize],
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Numbers<'a>>,
}

impl<'a> Output<'a> {
    fn new(tensor: &'a Tensor, with_values: bool) -> Self {
        let values = with_values.then(|| Values::new(tensor).ok()).flatten();
        Self {
            name: &tensor.info.name,
            r#type: tensor.info.data_type.name(),
            dims: &tensor.info.dims,
            values: values.map(Numbers),
        }
    }
}

/// A flat list, in which integers stay exact.
struct Numbers<'a>(Values<'a>);

impl Serialize for Numbers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Values::F32(values) => serializer.collect_seq(values),
            Values::F16(values) => serializer.collect_seq(values.iter().map(|it| it.to_f32())),
            Values::I8(values) => serializer.collect_seq(values),
            Values::I32(values) => serializer.collect_seq(values),
            Values::I64(values) => serializer.collect_seq(values),
            Values::U8(values) => serializer.collect_seq(values),
        }
    }
}

pub(super) fn bounds(rect: Rect) -> [f32; 4] {
    [rect.left, rect.top, rect.width, rect.height]
}
