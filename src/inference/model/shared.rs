//! Models that elements share by `model-instance-id`.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::{Model, Request, Thresholds};
use crate::description::config::{DecodeConfig, EngineConfig, InputConfig};
use crate::inference::engine::Loading;
use crate::inference::runner::Wants;
use crate::values::error::{Error, Result};

/// How often an element that waits for another's load looks whether its own is cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(20);

/// What elements must agree on to share a model.
#[derive(PartialEq)]
struct Identity {
    engine: EngineConfig,
    input: InputConfig,
    decode: DecodeConfig,
    thresholds: Thresholds,
    wants: Wants,
    /// Ready tensors, replayed inputs, replayed outputs.
    feed: [bool; 3],
    /// A file that was replaced is another model.
    files: [Option<FileVersion>; 3],
}

#[derive(PartialEq)]
struct FileVersion {
    inode: u64,
    bytes: u64,
    modified: SystemTime,
}

impl FileVersion {
    fn of(path: Option<&PathBuf>) -> Option<Self> {
        let file = path?.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            modified: file.modified().ok()?,
        })
    }
}

type Instances = Arc<Mutex<Vec<(Identity, Weak<Model>)>>>;

/// Each id has a lock of its own, held while its model loads.
static INSTANCES: Mutex<BTreeMap<String, Instances>> = Mutex::new(BTreeMap::new());

/// Also forgets the ids that nobody uses any more.
fn instances_of(id: &str) -> Instances {
    let mut all = INSTANCES.lock();
    all.retain(|_, instances| {
        Arc::strong_count(instances) > 1
            || instances
                .lock()
                .iter()
                .any(|(_, model)| model.strong_count() > 0)
    });
    all.entry(id.into()).or_default().clone()
}

/// Loads a model, or with a `model-instance-id` joins the one that is loaded.
pub fn load_shared(
    request: &Request,
    thresholds: Thresholds,
    loading: &Loading,
) -> Result<Arc<Model>> {
    let load = || {
        let model = Model::load(request, loading)?;
        model.change_thresholds(Thresholds::default(), thresholds);
        Ok(Arc::new(model))
    };
    let config = &request.config;
    let Some(id) = &config.element.model_instance_id else {
        return load();
    };
    let engine = &config.engine;
    let identity = Identity {
        engine: engine.clone(),
        input: config.input.clone(),
        decode: config.decode.clone(),
        thresholds,
        wants: request.wants(),
        feed: [
            config.element.input_tensor_from_meta,
            config.output.overwrite_input,
            config.output.overwrite_output,
        ],
        files: [
            engine.onnx_file.as_ref().or(engine.engine_file.as_ref()),
            config.decode.label_file.as_ref(),
            config.input.mean_file.as_ref(),
        ]
        .map(FileVersion::of),
    };
    let instances = instances_of(id);
    let mut instances = loop {
        match instances.try_lock_for(CANCEL_POLL) {
            Some(instances) => break instances,
            None if loading.is_cancelled() => return Err(Error::cancelled()),
            None => {}
        }
    };
    instances.retain(|(_, model)| model.strong_count() > 0);
    if let Some(model) = instances
        .iter()
        .find(|(known, _)| *known == identity)
        .and_then(|(_, model)| model.upgrade())
    {
        return Ok(model);
    }
    if !instances.is_empty() {
        loading.warn(format!("model-instance-id '{id}' is in use with another model or other settings, so this one is loaded apart"));
    }
    let model = load()?;
    instances.push((identity, Arc::downgrade(&model)));
    Ok(model)
}
