//! Tells a custom engine builder what the config says.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::description::config::{
    ClassAttrs, ClusterMode, ColourFormat, DecodeConfig, EngineConfig, InputConfig, IoFormat,
    LayerPrecision, NetworkType, Precision, TensorOrder,
};
use crate::description::spec::ModelSpec;
use crate::foreign::deepstream::{DetectionParams, InitParams, InitValues, Text, Version};
use crate::values::error::Result;

pub fn init_params(spec: &ModelSpec, version: Version) -> Result<InitParams> {
    let mut values = InitValues::default();
    fill_model_files(&mut values, &spec.engine)?;
    fill_build(&mut values, &spec.engine)?;
    fill_input(&mut values, &spec.input)?;
    fill_decode(&mut values, &spec.decode)?;
    fill_element(&mut values, spec)?;
    InitParams::new(values, version)
}

fn fill_model_files(values: &mut InitValues, engine: &EngineConfig) -> Result<()> {
    let common = &mut values.common;
    let legacy = &engine.legacy;
    common.proto_file = path(&legacy.proto_file)?;
    common.model_file = path(&legacy.model_file)?;
    common.uff_file = path(&legacy.uff_file)?;
    common.onnx_file = path(&engine.onnx_file)?;
    common.tlt_file = path(&legacy.tlt_encoded_model)?;
    common.calibration_file = path(&engine.int8_calib_file)?;
    common.uff_order = legacy.uff_input_order;
    common.uff_input = Text::new(&legacy.uff_input_blob_name)?;
    common.tlt_key = Text::new(&legacy.tlt_model_key)?;
    common.engine_file = path(&engine.engine_file)?;
    common.custom_lib = path(&engine.custom_lib)?;
    common.network_config = Text::new(&legacy.custom_network_config)?;
    Ok(())
}

fn fill_build(values: &mut InitValues, engine: &EngineConfig) -> Result<()> {
    let common = &mut values.common;
    common.network_mode = match engine.precision {
        Precision::Fp32 => 0,
        Precision::Int8 => 1,
        Precision::Fp16 => 2,
        Precision::Best => 3,
    };
    common.batch_size = engine.batch_size;
    common.gpu_id = engine.gpu_id;
    common.use_dla = engine.enable_dla.into();
    common.dla_core = engine.dla_core;
    common.create_func = name(&engine.create_func)?;
    common.implicit_batch = engine.force_implicit_batch.into();
    common.workspace_mib = engine.workspace_mib;
    values.tail.strongly_typed = engine.strongly_typed.into();
    values.tail.warmup = engine.warmup.into();
    values.output_names = engine.output_blob_names.clone();
    values.io_formats = engine.output_io_formats.iter().map(io_format).collect();
    let layers = engine.layer_precisions.iter();
    values.layer_precisions = layers.map(layer_precision).collect();
    Ok(())
}

fn fill_input(values: &mut InitValues, input: &InputConfig) -> Result<()> {
    let common = &mut values.common;
    common.input_order = (input.order == Some(TensorOrder::Nhwc)).into();
    common.mean_file = path(&input.mean_file)?;
    common.scale = input.scale;
    common.colour = match input.colour {
        ColourFormat::Rgb => 0,
        ColourFormat::Bgr => 1,
        ColourFormat::Grey => 2,
    };
    common.dims = input.infer_dims.unwrap_or_default();
    values.offsets = input.offsets.clone();
    Ok(())
}

fn fill_decode(values: &mut InitValues, decode: &DecodeConfig) -> Result<()> {
    let common = &mut values.common;
    common.label_file = path(&decode.label_file)?;
    common.network_type = match decode.network_type {
        NetworkType::Detector => 0,
        NetworkType::Classifier => 1,
        NetworkType::Segmentation => 2,
        NetworkType::InstanceSegmentation => 3,
        NetworkType::Other => 100,
    };
    common.classifier_threshold = decode.classifier_threshold;
    common.segmentation_threshold = decode.segmentation_threshold;
    common.bbox_func = name(&decode.bbox_func)?;
    common.classifier_func = name(&decode.classifier_func)?;
    common.mask_func = name(&decode.mask_func)?;
    common.cluster_mode = match decode.cluster_mode.unwrap_or_default() {
        ClusterMode::GroupRectangles => 0,
        ClusterMode::Dbscan => 1,
        ClusterMode::Nms => 2,
        ClusterMode::Hybrid => 3,
        ClusterMode::None => 4,
    };
    values.segmentation_func = decode.segmentation_func.clone().unwrap_or_default();
    values.tail.segmentation_order = (decode.segmentation_order == TensorOrder::Nhwc).into();
    let classes = (0..decode.num_classes).map(|id| decode.classes.get(id));
    values.classes = classes.map(detection_params).collect();
    Ok(())
}

fn fill_element(values: &mut InitValues, spec: &ModelSpec) -> Result<()> {
    let element = &spec.for_creators.element;
    let output = &spec.for_creators.output;
    values.common.unique_id = element.unique_id;
    values.common.copy_input_to_host = output.raw_file_write.into();
    values.common.pool_size = output.pool_size;
    let tail = &mut values.tail;
    tail.input_from_tensor = element.input_tensor_from_meta.into();
    tail.disable_host_copy = output.disable_host_copy.into();
    tail.auto_inc_mem = output.auto_inc_mem.into();
    tail.max_gpu_mem_percent = output.max_gpu_mem_percent;
    tail.dump_input = output.dump_input.into();
    tail.dump_output = output.dump_output.into();
    tail.overwrite_input = output.overwrite_input.into();
    tail.input_tensor_file = path(&output.input_tensor_file)?;
    tail.overwrite_output = output.overwrite_output.into();
    values.output_tensor_files = output.output_tensor_files.clone();
    let settings = element.dynamic_properties.split(';');
    values.dynamic_properties = settings
        .filter_map(|setting| setting.split_once('='))
        .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
        .collect();
    Ok(())
}

fn detection_params(class: &ClassAttrs) -> DetectionParams {
    let topk = class.topk.and_then(|topk| topk.try_into().ok());
    DetectionParams {
        pre_threshold: class.pre_threshold,
        post_threshold: class.post_threshold,
        eps: class.eps,
        min_boxes: class.min_boxes,
        group_threshold: class.group_threshold,
        min_score: class.dbscan_min_score,
        nms_iou: class.max_iou(),
        topk: topk.unwrap_or(-1),
    }
}

fn name(name: &Option<String>) -> Result<Text> {
    Text::new(name.as_deref().unwrap_or_default())
}

fn path<const N: usize>(path: &Option<PathBuf>) -> Result<Text<N>> {
    let path = path.as_deref().unwrap_or(Path::new(""));
    Text::new(path.as_os_str().as_bytes())
}

fn io_format(entry: &IoFormat) -> String {
    const FORMATS: [&str; 6] = ["chw", "chw2", "hwc8", "chw4", "chw16", "chw32"];
    let format = FORMATS.get(entry.format as usize).unwrap_or(&FORMATS[0]);
    format!("{}:{}:{format}", entry.tensor, entry.data_type.name())
}

fn layer_precision(entry: &LayerPrecision) -> String {
    let device = if entry.on_dla { "dla" } else { "gpu" };
    format!("{}:{}:{device}", entry.layer, entry.data_type.name())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::tensor::DataType;

    #[test]
    fn lists_are_spelt_as_nvinfer_spells_them() {
        let mut spec = ModelSpec::default();
        spec.engine.layer_precisions = vec![LayerPrecision {
            layer: "head".into(),
            data_type: DataType::F16,
            on_dla: true,
        }];
        spec.decode.num_classes = 2;
        let mut values = InitValues::default();
        fill_build(&mut values, &spec.engine).unwrap();
        fill_decode(&mut values, &spec.decode).unwrap();
        assert_eq!(values.layer_precisions, ["head:fp16:dla"]);
        let class = &values.classes[1];
        assert_eq!((class.pre_threshold, class.topk), (0.2, -1));
    }

    #[test]
    fn an_overlong_name_is_refused() {
        let mut spec = ModelSpec::default();
        spec.engine.create_func = Some("f".repeat(1024));
        let refusal = init_params(&spec, Version::V9).err().unwrap();
        assert!(refusal.message.contains("too long"));
    }
}
