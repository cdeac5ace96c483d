//! Every built-in decoder, on any settings, shapes and bytes.
#![no_main]

use std::path::Path;
use std::sync::Arc;

use gstrsinfer::fuzzing::config::{
    ClassAttrs, ClusterMode, DecodeConfig, Layout, NetworkType, TensorOrder,
};
use gstrsinfer::fuzzing::decode::{Counts, Decoder, resolve};
use gstrsinfer::fuzzing::layouts::{Activation, Evidence};
use gstrsinfer::fuzzing::results::{Decoded, Mapping, Rect, Source};
use gstrsinfer::fuzzing::tensor::{DataType, NetworkSize, Shared, Tensor, TensorInfo};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use strum::VariantArray;

/// The names that layouts look for.
const NAMES: &[&str] = &[
    "output0",
    "output1",
    "boxes",
    "scores",
    "classes",
    "labels",
    "logits",
    "dets",
    "cov",
    "bbox",
    "num_dets",
    "pred_boxes",
    "pred_logits",
    "NMS",
    "NMS_1",
    "generate_detections",
    "mask_fcn_logits/BiasAdd",
];
const PARSERS: &[&str] = &[
    "NvDsInferParseYolo",
    "NvDsInferParseYoloCuda",
    "NvDsInferParseCustomNMSTLT",
    "NvDsInferParseCustomBatchedNMSTLT",
    "NvDsInferParseYoloV5CustomBatchedNMSTLT",
    "NvDsInferParseCustomEfficientDetTAO",
    "NvDsInferParseCustomDDETRTAO",
    "NvDsInferParseCustomRTDETRTAO",
    "NvDsInferParseCustomMrcnnTLT",
    "NvDsInferParseCustomPeopleSemSegNet",
];
/// Few, so that the dimensions of different outputs often agree.
const SIZES: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 38, 56];
const MAX_ELEMENTS: usize = 4096;

fn fraction(input: &mut Unstructured) -> Result<f32> {
    Ok(f32::from(input.arbitrary::<u8>()?) / 255.0)
}

fn attrs(input: &mut Unstructured) -> Result<ClassAttrs> {
    let pixels = [0, 0, 1, 20, i32::MAX as u32];
    Ok(ClassAttrs {
        pre_threshold: fraction(input)?,
        post_threshold: fraction(input)?,
        nms_iou: Some(fraction(input)?),
        topk: input.arbitrary::<Option<u8>>()?.map(u32::from),
        eps: fraction(input)?,
        dbscan_min_score: fraction(input)?,
        min_boxes: input.int_in_range(0..=3)?,
        roi_top_offset: *input.choose(&pixels)?,
        roi_bottom_offset: *input.choose(&pixels)?,
        min_size: [*input.choose(&pixels)?; 2],
        max_size: [*input.choose(&pixels)?; 2],
        ..ClassAttrs::default()
    })
}

fn config(input: &mut Unstructured) -> Result<DecodeConfig> {
    let mut config = DecodeConfig {
        network_type: *input.choose(&[
            NetworkType::Detector,
            NetworkType::Classifier,
            NetworkType::Segmentation,
            NetworkType::InstanceSegmentation,
        ])?,
        num_classes: input.int_in_range(0..=8)?,
        model_labels: vec!["label".into(); input.int_in_range(0..=8)?],
        cluster_mode: *input.choose(&[
            None,
            Some(ClusterMode::GroupRectangles),
            Some(ClusterMode::Dbscan),
            Some(ClusterMode::Nms),
            Some(ClusterMode::Hybrid),
            Some(ClusterMode::None),
        ])?,
        class_agnostic_nms: input.arbitrary()?,
        crop_to_roi_boundary: input.arbitrary()?,
        clip_boxes: input.arbitrary()?,
        keypoint_shape: *input.choose(&[None, Some([1, 2]), Some([1, 3]), Some([17, 3])])?,
        classifier_threshold: fraction(input)?,
        model_characters: vec!["a".into(); input.int_in_range(0..=8)?],
        segmentation_threshold: fraction(input)?,
        segmentation_order: *input.choose(&[TensorOrder::Nchw, TensorOrder::Nhwc])?,
        segmentation_probabilities: input.arbitrary()?,
        filter_out_class_ids: [input.int_in_range(1..=20)?].into(),
        ..DecodeConfig::default()
    };
    config.row_keys.activation = *input.choose(&[
        None,
        Some(Activation::None),
        Some(Activation::Sigmoid),
        Some(Activation::Softmax),
    ])?;
    config.classes.all = attrs(input)?;
    let class = input.int_in_range(1..=20)?;
    config.classes.numbered.insert(class, attrs(input)?);
    match input.int_in_range(0..=3)? {
        0 => {}
        1 => {
            let parser = Some(input.choose(PARSERS)?.to_string());
            config.bbox_func = parser.clone();
            config.mask_func = parser.clone();
            config.segmentation_func = parser;
        }
        _ => config.layout = Some(*input.choose(Layout::VARIANTS)?),
    }
    Ok(config)
}

fn output(input: &mut Unstructured, binding: usize) -> Result<Arc<TensorInfo>> {
    use DataType::{Bool, F16, F32, I8, I32, I64, U8};
    let mut dims = Vec::new();
    for _ in 0..input.int_in_range(1..=4)? {
        let size = *input.choose(SIZES)?;
        if dims.iter().product::<usize>() * size <= MAX_ELEMENTS {
            dims.push(size);
        }
    }
    Ok(Arc::new(TensorInfo {
        name: input.choose(NAMES)?.to_string(),
        data_type: *input.choose(&[F32, F32, F32, F16, I8, I32, I64, U8, Bool])?,
        dims,
        binding,
        most_rows: None,
    }))
}

fn mapping(input: &mut Unstructured) -> Result<Mapping> {
    let [left, top] = input.arbitrary::<[i8; 2]>()?.map(f32::from);
    let [width, height] = input.arbitrary::<[u8; 2]>()?.map(f32::from);
    let rect = Rect::new(left, top, width, height);
    let ratios = [1.0, 0.3, 1e-4, 320.0];
    let clip = input.arbitrary()?;
    let ratio = [*input.choose(&ratios)?, *input.choose(&ratios)?];
    let offset = [0.0, input.arbitrary::<u8>()?.into()];
    let source = *input.choose(&[
        Source::Frame,
        Source::Object(rect),
        Source::Region { rect, clip },
    ])?;
    let frame = *input.choose(&[[1920, 1080], [97, 61], [1, 1]])?;
    Ok(Mapping::upright(ratio, offset, source, frame))
}

/// `bytes` repeated to fill the tensor. With `tame`, each byte is one float near the boxes' range.
fn tensor(info: &Arc<TensorInfo>, bytes: &[u8], tame: bool) -> Tensor {
    let bytes = bytes.iter().copied().cycle();
    let mut bytes: Box<dyn Iterator<Item = u8>> = match info.data_type {
        DataType::F32 if tame => {
            Box::new(bytes.flat_map(|byte| (f32::from(byte) / 8.0 - 2.0).to_ne_bytes()))
        }
        _ => Box::new(bytes),
    };
    let mut word = || u64::from_ne_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0)));
    let words: Vec<_> = (0..info.bytes().div_ceil(8)).map(|_| word()).collect();
    Tensor {
        info: info.clone(),
        host: Shared::from(words).cast::<u8>().slice(0..info.bytes()),
        device: 0,
    }
}

fn check(decoded: &Decoded) {
    match decoded {
        Decoded::Unparsed => {}
        Decoded::Map(map) => assert_eq!(map.values().len(), (map.width * map.height) as usize),
        Decoded::Embedding(values) => assert!(values.iter().all(|it| it.is_finite())),
        Decoded::Detections(detections) => {
            for found in detections {
                let Rect {
                    left,
                    top,
                    width,
                    height,
                    ..
                } = found.rect;
                let numbers = [left, top, width, height, found.confidence, found.angle];
                assert!(numbers.iter().all(|number| number.is_finite()), "{found:?}");
                if let Some(mask) = &found.mask {
                    assert_eq!(mask.values.len(), (mask.width * mask.height) as usize);
                }
            }
        }
        Decoded::Classification(found) => {
            assert!(found.attributes.iter().all(|it| it.confidence.is_finite()));
        }
        Decoded::Segmentation(map) => {
            assert_eq!(map.class_map().len(), (map.width * map.height) as usize);
            let classes = -1..map.classes as i32;
            assert!(map.class_map().iter().all(|class| classes.contains(class)));
            if let Some(scores) = map.probabilities() {
                assert_eq!(scores.len(), map.class_map().len() * map.classes as usize);
            }
        }
    }
}

fn run(input: &mut Unstructured) -> Result<()> {
    let outputs = (0..input.int_in_range(1..=4)?).map(|index| output(input, index + 1));
    let outputs = outputs.collect::<Result<Vec<_>>>()?;
    let mut config = config(input)?;
    config.settle();
    let network = NetworkSize {
        width: *input.choose(&[32, 640, 1, 7])?,
        height: *input.choose(&[32, 384, 1, 5])?,
        channels: 3,
    };
    let (mapping, tame) = (mapping(input)?, input.arbitrary()?);
    let share = input.len() / outputs.len();
    let tensors = outputs.iter();
    let tensors = tensors.map(|info| Ok(tensor(info, input.bytes(share)?, tame)));
    let tensors = tensors.collect::<Result<Vec<_>>>()?;

    let evidence = Evidence {
        trial: Some(&tensors),
        ..Evidence::default()
    };
    let warnings = &mut Vec::new();
    if resolve(&mut config, &outputs, network, evidence, warnings).is_err() {
        return Ok(());
    }
    let model = config.model(&outputs, network, Evidence::default());
    let absent = Some(Path::new("absent.so"));
    let Ok(decoder) = Decoder::new(&config, model, None, absent, false, warnings) else {
        return Ok(());
    };
    assert!(!decoder.describe().is_empty());
    if let Ok(decoded) = decoder.decode(
        &tensors,
        None,
        &mapping,
        Default::default(),
        &mut Counts::default(),
    ) {
        check(&decoded);
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = run(&mut Unstructured::new(bytes));
});
