//! A config as `key=value` lines, in the numbers that nvinfer holds after parsing the same file.

use std::fmt::{Display, Write};
use std::path::Path;

use crate::description::config::{ClassAttrs, Config, NetworkType};

#[derive(Default)]
struct Listing(String);

impl Listing {
    fn put(&mut self, key: &str, values: impl IntoIterator<Item = impl Display>) {
        for value in values {
            writeln!(self.0, "{key}={value}").unwrap();
        }
    }

    fn floats(&mut self, key: &str, values: impl IntoIterator<Item = impl Into<f64>>) {
        let values = values.into_iter();
        self.put(key, values.map(|value| format!("{:.9}", value.into())));
    }

    fn rows<T: Display>(&mut self, rows: impl IntoIterator<Item = (&'static str, T)>) {
        for (key, value) in rows {
            self.put(key, [value]);
        }
    }
}

/// Sorted by key within `[property]` and within each class. Paths are relative to `folder`.
pub fn listing(config: &Config, folder: &Path) -> String {
    let mut groups = vec![property(config, folder)];
    let decode = &config.decode;
    if let NetworkType::Detector | NetworkType::InstanceSegmentation = decode.network_type {
        groups.extend((0..decode.num_classes).map(|id| class(decode.classes.get(id))));
    }
    let sorted = groups.iter().map(|group| {
        let mut lines: Vec<_> = group.0.lines().collect();
        lines.sort_by_key(|line| line.split('=').next());
        lines.join("\n")
    });
    sorted.collect::<Vec<_>>().join("\n\n")
}

#[rustfmt::skip]
fn property(config: &Config, folder: &Path) -> Listing {
    let Config { element, select, input, engine, decode, output } = config;
    let legacy = &engine.legacy;
    let mut out = Listing::default();
    out.rows([
        ("gie-unique-id", element.unique_id),
        ("stabilize-buffer-count", element.stabilize_buffer_count),
        ("process-mode", select.mode as u32 + 1),
        ("interval", select.interval),
        ("input-object-min-width", select.min_size[0]),
        ("input-object-min-height", select.min_size[1]),
        ("input-object-max-width", select.max_size[0]),
        ("input-object-max-height", select.max_size[1]),
        ("secondary-reinfer-interval", select.reinfer_interval.unwrap_or(i32::MAX as u32)),
        ("network-input-order", input.order.unwrap_or_default() as u32),
        ("model-color-format", input.colour as u32),
        ("scaling-filter", input.filter as u32),
        ("gpu-id", engine.gpu_id),
        ("batch-size", engine.batch_size),
        ("network-mode", engine.precision as u32),
        ("uff-input-order", legacy.uff_input_order),
        ("workspace-size", engine.workspace_mib),
        ("use-dla-core", engine.dla_core),
        ("network-type", [0, 1, 2, 3, 100][decode.network_type as usize]),
        ("num-detected-classes", decode.num_classes),
        ("cluster-mode", decode.cluster_mode.unwrap_or_default() as u32),
        ("segmentation-output-order", decode.segmentation_order as u32),
        ("tensor-meta-pool-size", output.pool_size),
    ]);
    out.rows([
        ("input-tensor-from-meta", element.input_tensor_from_meta),
        ("classifier-async-mode", select.classifier_async),
        ("maintain-aspect-ratio", input.maintain_aspect_ratio),
        ("symmetric-padding", input.symmetric_padding),
        ("strongly-typed", engine.strongly_typed),
        ("force-implicit-batch-dim", engine.force_implicit_batch),
        ("enable-dla", engine.enable_dla),
        ("warmup-engine", engine.warmup),
        ("crop-objects-to-roi-boundary", decode.crop_to_roi_boundary),
        ("output-tensor-meta", output.tensor_meta),
        ("output-instance-mask", output.instance_mask),
        ("disable-output-host-copy", output.disable_host_copy),
        ("auto-inc-mem", output.auto_inc_mem),
        ("raw-output-file-write", output.raw_file_write),
        ("dump-input-tensor", output.dump_input),
        ("dump-output-tensor", output.dump_output),
        ("overwrite-input-tensor", output.overwrite_input),
        ("overwrite-output-tensor", output.overwrite_output),
    ].map(|(key, flag)| (key, u8::from(flag))));
    let prefix = format!("{}/", folder.display());
    out.rows([
        ("mean-file", &input.mean_file),
        ("model-engine-file", &engine.engine_file),
        ("onnx-file", &engine.onnx_file),
        ("int8-calib-file", &engine.int8_calib_file),
        ("model-file", &legacy.model_file),
        ("proto-file", &legacy.proto_file),
        ("uff-file", &legacy.uff_file),
        ("tlt-encoded-model", &legacy.tlt_encoded_model),
        ("custom-lib-path", &engine.custom_lib),
        ("labelfile-path", &decode.label_file),
        ("ip-tensor-file", &output.input_tensor_file),
    ].map(|(key, path)| {
        let path = path.as_deref().and_then(Path::to_str).unwrap_or_default();
        (key, path.trim_start_matches(&prefix))
    }));
    out.rows([
        ("engine-create-func-name", &engine.create_func),
        ("parse-bbox-func-name", &decode.bbox_func),
        ("parse-bbox-instance-mask-func-name", &decode.mask_func),
        ("parse-classifier-func-name", &decode.classifier_func),
        ("parse-segmentation-func-name", &decode.segmentation_func),
        ("classifier-type", &output.classifier_type),
    ].map(|(key, text)| (key, text.as_deref().unwrap_or_default())));
    out.rows([
        ("tlt-model-key", &legacy.tlt_model_key),
        ("uff-input-blob-name", &legacy.uff_input_blob_name),
        ("custom-network-config", &legacy.custom_network_config),
    ]);
    out.put("operate-on-gie-id", [select.operate_on_gie_id.unwrap_or(-1)]);
    out.put("operate-on-class-ids", &select.operate_on_class_ids);
    out.put("filter-out-class-ids", &decode.filter_out_class_ids);
    out.put("infer-dims", input.infer_dims.unwrap_or_default());
    out.put("output-blob-names", &engine.output_blob_names);
    out.put("output-io-formats", engine.output_io_formats.iter().map(|entry| {
        let format = ["chw", "chw2", "hwc8", "chw4", "chw16", "chw32"][entry.format as usize];
        format!("{}:{}:{format}", entry.tensor, entry.data_type.name())
    }));
    out.put("layer-device-precision", engine.layer_precisions.iter().map(|entry| {
        let device = if entry.on_dla { "dla" } else { "gpu" };
        format!("{}:{}:{device}", entry.layer, entry.data_type.name())
    }));
    out.floats("net-scale-factor", [input.scale]);
    out.floats("offsets", input.offsets.clone());
    out.floats("classifier-threshold", [decode.classifier_threshold]);
    out.floats("segmentation-threshold", [decode.segmentation_threshold]);
    out.floats("max-gpu-mem-per", [output.max_gpu_mem_percent]);
    out
}

fn class(attrs: &ClassAttrs) -> Listing {
    let mut out = Listing::default();
    out.floats("pre-cluster-threshold", [attrs.pre_threshold]);
    out.floats("post-cluster-threshold", [attrs.post_threshold]);
    out.floats("nms-iou-threshold", [attrs.max_iou()]);
    out.floats("eps", [attrs.eps]);
    out.floats("dbscan-min-score", [attrs.dbscan_min_score]);
    out.floats("border-color", attrs.border_colour);
    out.floats("bg-color", attrs.bg_colour.into_iter().flatten());
    out.put("topk", [attrs.topk.map_or(-1, i64::from)]);
    out.rows([
        ("minBoxes", attrs.min_boxes),
        ("group-threshold", attrs.group_threshold),
        ("roi-top-offset", attrs.roi_top_offset),
        ("roi-bottom-offset", attrs.roi_bottom_offset),
        ("detected-min-w", attrs.min_size[0]),
        ("detected-min-h", attrs.min_size[1]),
        ("detected-max-w", attrs.max_size[0]),
        ("detected-max-h", attrs.max_size[1]),
    ]);
    out
}
