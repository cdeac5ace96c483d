//! Settles what a config with a `decoder` leaves to the model.

use std::sync::Arc;

use strum::VariantArray;

use super::choose::parser_name;
use super::layouts::{Model, Reading, list};
use super::names::Names;
use super::table::Table;
use crate::description::config::{ClusterMode, DecodeConfig, Layout, NetworkType, TensorOrder};
use crate::values::error::{Result, bail};
use crate::values::tensor::{DataType, NetworkSize, TensorInfo};

/// The number of classes where outputs name their class and nothing says how many there are.
const ASSUMED_CLASSES: usize = 2048;

/// More rows than this are the cells of a grid, not a transformer's queries or final objects.
const MAX_QUERIES: usize = 1000;

/// The IoU threshold of a config that sets neither it nor a cluster mode.
const DEFAULT_IOU: f32 = 0.5;

/// Fills in the layout for `auto`, the network type, the number of classes and the cluster mode.
/// `auto` gives way to a custom parser and to `network-type=100`.
pub fn resolve(
    config: &mut DecodeConfig,
    outputs: &[Arc<TensorInfo>],
    network: NetworkSize,
) -> Result<()> {
    let overruled = config.network_type == NetworkType::Other || parser_name(config).is_some();
    if overruled && config.layout == Some(Layout::Auto) {
        config.layout = None;
    }
    if config.cluster_mode.is_none() {
        let classes = &mut config.classes;
        for attrs in classes.numbered.values_mut().chain([&mut classes.all]) {
            attrs.nms_iou.get_or_insert(DEFAULT_IOU);
        }
    }
    let Some(mut layout) = config.layout else {
        return Ok(());
    };
    let mut model = Model::new(config, outputs, network);
    model.check()?;
    if model.classes.is_none() {
        model.classes = Some(Names::read(config)?.list().len()).filter(|&count| count > 0);
    }
    if let [first, _, last] = outputs[0].dims[..]
        && model.classes == Some(last)
        && first != last
    {
        model.order = TensorOrder::Nhwc;
    }
    if layout == Layout::Auto {
        layout = guess(&model, config.network_type)?;
    }

    let reading = model.require(layout)?;
    config.layout = Some(layout);
    config.network_type = reading.network_type();
    config.segmentation_order = model.order;
    if config.num_classes == 0 {
        // A label file that is too short must not hide the objects of the other classes.
        let is_open = matches!(reading, Reading::Objects(_)) && config.label_file.is_some();
        let least = if is_open { ASSUMED_CLASSES } else { 0 };
        let named = model.classes.map(|count| count.max(least));
        let classes = classes(&reading, &model).or(named);
        config.num_classes = u32::try_from(classes.unwrap_or(ASSUMED_CLASSES)).unwrap_or(u32::MAX);
    }
    if let Reading::Objects(table) = reading {
        let mode = match table.needs_nms || config.class_agnostic_nms {
            true => ClusterMode::Nms,
            false => ClusterMode::None,
        };
        config.cluster_mode.get_or_insert(mode);
    }
    Ok(())
}

/// The number of classes, where the shapes tell it.
fn classes(reading: &Reading, model: &Model) -> Option<usize> {
    match reading {
        Reading::Objects(table) => table.classes(),
        Reading::Attributes => Some(model.outputs[0].elements()),
        Reading::Scores(grid) => Some(grid.field.columns),
        Reading::Indices(_) => None,
    }
}

fn guess(model: &Model, network_type: NetworkType) -> Result<Layout> {
    // A detector is also what a config says by saying nothing.
    let wanted = |reading: &Reading| {
        network_type == NetworkType::Detector || network_type == reading.network_type()
    };
    let possible: Vec<_> = (Layout::VARIANTS.iter())
        .filter_map(|&layout| Some((layout, model.read(layout)?)))
        .filter(|(layout, reading)| wanted(reading) && is_likely(*layout, reading, model))
        .collect();
    let agrees = |(_, reading): &&(Layout, Reading)| {
        classes(reading, model).is_none_or(|count| model.classes == Some(count))
    };
    let mut candidates: Vec<_> = possible
        .iter()
        .filter(agrees)
        .map(|found| found.0)
        .collect();
    if candidates.is_empty() || model.classes.is_none() {
        candidates = possible.iter().map(|found| found.0).collect();
    }

    let outputs = list(model.outputs);
    let names = |layouts: &[Layout]| {
        let names: Vec<_> = layouts.iter().map(Layout::to_string).collect();
        names.join(", ")
    };
    match candidates[..] {
        [layout] => Ok(layout),
        [] => bail!(
            Model,
            "no built-in decoder is known to read these outputs: {outputs}. Set the `decoder` key \
             to one of {}; or name a custom parser; or set network-type=100 for tensors only",
            names(&Layout::VARIANTS[1..])
        ),
        _ => bail!(
            Config,
            "the outputs ({outputs}) fit more than one decoder: {}. Set the `decoder` key or \
             property to one of them{}",
            names(&candidates),
            match model.classes {
                None => ". A label file may settle it too",
                Some(_) => "",
            }
        ),
    }
}

/// Whether outputs that a layout can read also look like those of its exporters.
fn is_likely(layout: Layout, reading: &Reading, model: &Model) -> bool {
    let first = &model.outputs[0];
    let is_float = matches!(first.data_type, DataType::F32 | DataType::F16);
    let is_vector = |info: &Arc<TensorInfo>| info.dims.contains(&info.elements());
    match reading {
        Reading::Objects(table) => is_likely_detector(layout, table, model),
        Reading::Attributes => model.outputs.iter().all(is_vector),
        Reading::Scores(_) => {
            is_float && model.outputs.len() == 1 && first.dims.len() == 3 && !is_vector(first)
        }
        Reading::Indices(_) => !is_float && !is_vector(first) && model.outputs.len() == 1,
    }
}

fn is_likely_detector(layout: Layout, table: &Table, model: &Model) -> bool {
    use Layout::*;
    let has = |name: &str| model.outputs.iter().any(|info| info.name == name);
    let boxes = &model.outputs[table.boxes.field.output];
    // Outputs of four dimensions are the raw heads that some exports add.
    let outputs = model
        .outputs
        .iter()
        .filter(|info| info.dims.len() < 4)
        .count();
    let used = 1 + usize::from(table.extra.mask_output().is_some());
    let alone = outputs == used
        && boxes.dims.len() == 2
        && matches!(boxes.data_type, DataType::F32 | DataType::F16);
    let named_classes = model.classes.is_some() && model.classes == table.classes();
    let long = named_classes || table.rows * table.rows >= boxes.elements();
    let by_column = table.boxes.field.row_step == 1;
    let keypoints = table.extra.field().map(|field| field.columns);
    match layout {
        Detectnet | EfficientNms => true,
        RtDetr => has("labels"),
        Detr => !has("dets"),
        RfDetr => true,
        Rows if outputs > 1 => has("classes"),
        Yolov8Pose | EndToEndPose if model.keypoints.is_none() && keypoints != Some(17 * 3) => {
            false
        }
        Yolov8Pose | EndToEndPose => alone && long && by_column == (layout == Yolov8Pose),
        _ if model.keypoints.is_some() => false,
        // Only Ultralytics calls its output so, and its six columns are final.
        Rows => alone && !has("output0"),
        Yolov5 => alone && long && (named_classes || table.rows > MAX_QUERIES),
        Yolov8 | Yolov8Seg => alone && long && (by_column || table.rows > MAX_QUERIES),
        // Transposed, it would have YOLOv5's shape.
        Yolov8Obb => alone && long && by_column,
        RtDetrUltralytics => alone && long && table.rows <= MAX_QUERIES,
        EndToEnd | EndToEndSeg | EndToEndObb => alone && table.rows <= MAX_QUERIES,
        Auto | Classifier | Segmentation | ClassIndices => false,
    }
}
