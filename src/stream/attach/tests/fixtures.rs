//! Results to attach, and a short way to attach them.

use std::sync::{Arc, Weak};

use crate::description::config::Config;
use crate::description::spec::{ModelSpec, StreamSpec};
use crate::stream::attach::{self, Finding, Snapshot, Target, Wanted, Writer};
use crate::values::results::{
    Attribute, Classification, Decoded, Detection, Keypoint, MapKind, Mask, Rect, Segmentation,
    ValueMap,
};
use crate::values::tensor::{DataType, NetworkSize, Shared, Tensor, TensorInfo};

use crate::support::nvds::{Frame, Surfaces};

pub const SIZE: [u32; 2] = [96, 64];

pub fn init() {
    gst::init().unwrap();
    attach::register();
}

pub fn surfaces(count: usize) -> Surfaces {
    init();
    Surfaces::system(&vec![Frame::nv12(96, 64, &[128; 96 * 96]); count])
}

pub fn plain_buffer() -> gst::Buffer {
    init();
    gst::Buffer::new()
}

pub fn config(unique_id: u32) -> Config {
    let mut config = Config::default();
    config.element.unique_id = unique_id;
    config.output.instance_mask = true;
    config
}

pub fn rect([left, top, width, height]: [f32; 4]) -> Rect {
    Rect {
        left,
        top,
        width,
        height,
    }
}

pub fn detection(class_id: u32, label: &str, bounds: [f32; 4]) -> Detection {
    Detection {
        class_id,
        label: (!label.is_empty()).then(|| label.into()),
        confidence: 0.75,
        rect: rect(bounds),
        ..Detection::default()
    }
}

/// With an angle, a mask and keypoints.
pub fn rich_detection() -> Detection {
    let point = |x, y, confidence| Keypoint { x, y, confidence };
    Detection {
        angle: 0.5,
        mask: Some(Mask {
            width: 2,
            height: 2,
            values: vec![0.0, 1.0, 0.75, 0.25],
            threshold: 0.5,
        }),
        keypoints: vec![point(20.0, 30.0, 1.0), point(40.0, 35.5, 0.25)],
        ..detection(3, "cat", [10.0, 20.0, 40.0, 30.0])
    }
}

pub fn classification(label: &str) -> Decoded {
    Decoded::Classification(Classification {
        attributes: vec![Attribute {
            index: 0,
            class_id: 2,
            confidence: 0.5,
            label: Some(label.into()),
        }],
        description: format!("{label} "),
    })
}

/// Values, and a handle that tells whether anything still holds them.
pub fn watched<T: bytemuck::Pod + Send + Sync>(values: Vec<T>) -> (Shared<T>, Weak<Vec<T>>) {
    let owner = Arc::new(values);
    // SAFETY: the vector is never changed.
    let shared = unsafe { Shared::from_raw(owner.as_ptr(), owner.len(), owner.clone()) };
    (shared, Arc::downgrade(&owner))
}

/// Two classes over 2x1 cells.
pub fn segmentation() -> (Decoded, Weak<Vec<i32>>) {
    let (class_map, alive) = watched(vec![1, -1]);
    let maps = Segmentation {
        classes: 2,
        width: 2,
        height: 1,
        class_map,
        probabilities: Some(vec![0.25, 0.0, 0.75, 0.0].into()),
    };
    (Decoded::Segmentation(maps), alive)
}

/// `scores`, fp32 `[1, 3]`.
pub fn depth() -> Decoded {
    Decoded::Map(ValueMap {
        kind: MapKind::Depth,
        width: 2,
        height: 1,
        area: Rect::whole(SIZE),
        values: vec![0.5, 6.0].into(),
    })
}

pub fn tensor() -> (Tensor, Weak<Vec<f32>>) {
    let (values, alive) = watched(vec![1.0f32, 2.0, 3.5]);
    let info = TensorInfo {
        name: "scores".into(),
        data_type: DataType::F32,
        dims: vec![1, 3],
        binding: 1,
        most_rows: None,
    };
    let tensor = Tensor {
        info: Arc::new(info),
        host: values.cast(),
        device: 0x7000,
    };
    (tensor, alive)
}

pub fn on_frame(snapshot: &Snapshot, frame: usize, decoded: Decoded) -> Finding {
    Finding {
        target: Target::Frame(snapshot.frames[frame].handle),
        frame,
        frame_size: SIZE,
        decoded,
        tensors: None,
        marks_frame: true,
        maintain_aspect_ratio: false,
    }
}

/// For an object of the first frame.
pub fn on_object(snapshot: &Snapshot, object: usize, decoded: Decoded) -> Finding {
    let frame = &snapshot.frames[0];
    Finding {
        target: Target::Object(frame.handle, frame.objects[object].handle),
        ..on_frame(snapshot, 0, decoded)
    }
}

pub fn with_tensor(finding: Finding, tensor: Tensor) -> Finding {
    Finding {
        tensors: Some(vec![tensor]),
        ..finding
    }
}

pub fn stream(config: &Config) -> StreamSpec {
    StreamSpec {
        element: config.element.clone(),
        select: config.select.clone(),
        output: config.output.clone(),
    }
}

/// Does what an element does with a buffer, and then drops the writer and the findings.
pub fn attach_to(
    buffer: &mut gst::Buffer,
    config: &Config,
    wanted: Wanted,
    find: impl FnOnce(&Snapshot) -> Vec<Finding>,
) {
    let snapshot = attach::snapshot(buffer, wanted).unwrap();
    let findings = find(&snapshot);
    let network = NetworkSize {
        width: 32,
        height: 16,
        channels: 3,
    };
    let tensors = findings.iter().flat_map(|finding| &finding.tensors);
    let outputs: Vec<_> = tensors.flatten().take(1).map(|t| t.info.clone()).collect();
    let model = ModelSpec {
        engine: config.engine.clone(),
        input: config.input.clone(),
        decode: config.decode.clone(),
        ..ModelSpec::default()
    };
    let writer = Writer::new(&model, &stream(config), network, &outputs);
    // SAFETY: the targets come from this buffer's snapshot.
    unsafe { writer.write(buffer, &snapshot, &findings) }.unwrap();
}

/// Attaches objects to the first frame, as component 1.
pub fn detect(buffer: &mut gst::Buffer, found: Vec<Detection>) {
    attach_to(buffer, &config(1), Wanted::Frames, |snapshot| {
        vec![on_frame(snapshot, 0, Decoded::Detections(found))]
    });
}
