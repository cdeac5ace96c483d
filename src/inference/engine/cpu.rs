//! Opens an ONNX file on ONNX Runtime.

use std::path::Path;

use super::{Loading, Sources, picture_shape};
use crate::description::config::Precision;
use crate::description::model_file::{self, Content, PrivateCopy};
use crate::description::spec::ModelSpec;
use crate::foreign::cuda::Device;
use crate::foreign::onnxruntime::{self, Graph, Session};
use crate::values::error::Result;

pub fn open(
    path: &Path,
    spec: &ModelSpec,
    sources: &Sources,
    loading: &Loading,
) -> Result<Session> {
    warn_of_gpu_keys(spec, loading);
    let graph = load(path, sources)?;
    let batch_size = spec.engine.batch_size as usize;
    let may_vary = matches!(&sources.onnx, Some(Ok(summary)) if summary.has_varying_sizes);
    Session::new(graph, batch_size, picture_shape(&spec.input), may_vary)
}

/// ONNX Runtime maps external weights for the session's life, so it never gets the user's files.
fn load(path: &Path, sources: &Sources) -> Result<Graph> {
    // Without the library, the copy would be in vain.
    onnxruntime::library_path()?;
    let copy = PrivateCopy::of(path)?;
    let graph = match &copy.content {
        Content::Bytes(bytes) => Graph::from_bytes(bytes, path.display()),
        // SAFETY: the files are a private copy, which nothing writes to.
        Content::Files { model, .. } => unsafe { Graph::from_file(model, path.display()) },
    }?;
    let is_as_described = matches!(&sources.onnx, Some(Ok(read)) if *read == copy.summary);
    if !is_as_described {
        return Err(model_file::changed_in_load(path));
    }
    Ok(graph)
}

fn warn_of_gpu_keys(spec: &ModelSpec, loading: &Loading) {
    let engine = &spec.engine;
    let keys = [
        ("network-mode", engine.precision != Precision::Fp32),
        ("enable-dla", engine.enable_dla),
        ("output-io-formats", !engine.output_io_formats.is_empty()),
        (
            "layer-device-precision",
            !engine.layer_precisions.is_empty(),
        ),
        (
            "engine-create-func-name",
            engine.custom_lib.is_some() && engine.create_func.is_some(),
        ),
        (
            "disable-output-host-copy",
            spec.delivery.parser_reads_device && !Device::is_present(),
        ),
    ];
    let set: Vec<_> = keys
        .iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(key, _)| *key)
        .collect();
    if !set.is_empty() {
        loading.warn(format!(
            "The CPU backend runs the ONNX file as it is, and ignores {}",
            set.join(", ")
        ));
    }
}
