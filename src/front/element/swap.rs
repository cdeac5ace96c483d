//! Loads another model in the background while the old one plays.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender, TrySendError};

use parking_lot::Mutex;

use super::bus::{self, Status};
use super::properties::path_value;
use super::queues::{self, Shared};
use super::session::Session;
use super::settings::Settings;
use crate::description::config::{Config, LegacyModel};
use crate::foreign::exit::{self, Task};
use crate::inference::engine::Loading;
use crate::values::error::{ErrorKind, Result, bail};

/// The properties that swap the model when they are set on a started element.
pub const PROPERTIES: [&str; 3] = ["config-file-path", "model-engine-file", "model"];

/// The properties for what a swap leaves as it is. They must go on showing what the element does.
const KEPT: [&str; 15] = [
    "unique-id",
    "batch-size",
    "gpu-id",
    "process-mode",
    "interval",
    "infer-on-gie-id",
    "infer-on-class-ids",
    "filter-out-class-ids",
    "input-tensor-meta",
    "output-tensor-meta",
    "output-instance-mask",
    "crop-objects-to-roi-boundary",
    "raw-output-file-write",
    "model-instance-id",
    "batch-timeout",
];

/// Requests that may wait for their turn.
const MOST_WAITING: usize = 256;

/// Takes requests in order: a property's name, and a path.
pub struct Swapper {
    requests: SyncSender<(&'static str, PathBuf)>,
    shared: Arc<Shared>,
}

impl Swapper {
    pub fn start(shared: Arc<Shared>, settings: Arc<Mutex<Settings>>) -> Result<Self> {
        let (sender, requests) = mpsc::sync_channel(MOST_WAITING);
        let swapper = Self {
            requests: sender,
            shared: shared.clone(),
        };
        swapper.shared.spawn("rsinfer-load", Task::Setup, move || {
            while let Some((property, path)) = queues::next(&requests)
                && !shared.is_stopping()
            {
                shared.guard(|| {
                    attempt(&shared, &settings, property, path);
                    Ok(())
                });
            }
        })?;
        Ok(swapper)
    }

    pub fn request(&self, property: &'static str, path: PathBuf) {
        if let Err(TrySendError::Full((_, path))) = self.requests.try_send((property, path)) {
            let path = path.display();
            let text = format!("{path} is not loaded, since {MOST_WAITING} swaps are waiting");
            self.shared.post(|element| bus::warning(element, &text));
        }
    }
}

fn attempt(shared: &Shared, settings: &Mutex<Settings>, property: &str, path: PathBuf) {
    let refuse = |status, reason: &str| {
        let name = path.display();
        shared.post(|element| {
            bus::warning(
                element,
                &format!("The model stays as it is, since {name} cannot be used: {reason}"),
            );
            bus::model_updated(element, status, &path);
        });
    };
    if shared.successor.lock().is_some() {
        return refuse(
            Status::Unknown,
            "the model loaded before it has not seen a buffer yet",
        );
    }
    let mut proposed = settings.lock().clone();
    apply(&mut proposed, property, &path);
    match load(shared, &proposed, property, &path) {
        Ok(_) if shared.is_stopping() => {}
        Ok(session) => {
            let mut settings = settings.lock();
            apply(&mut settings, property, &path);
            *shared.successor.lock() = Some((Arc::new(session), path));
        }
        Err(cause) if cause.kind == ErrorKind::Cancelled => {}
        Err(cause) => refuse((&cause).into(), &cause.message),
    }
}

fn apply(settings: &mut Settings, property: &str, path: &Path) {
    // An engine named earlier belongs to the model that is being replaced.
    settings.forget("model-engine-file");
    match property {
        "config-file-path" => settings.swap_file(path, &KEPT),
        _ => settings.set(property, &path_value(Some(path))),
    }
    settings.swapped_engine = (property == "model-engine-file").then(|| path.into());
}

fn load(shared: &Shared, settings: &Settings, property: &str, path: &Path) -> Result<Session> {
    let current = shared.session.lock().clone();
    let suffix = path.extension().unwrap_or_default();
    if property == "config-file-path"
        && !["txt", "yml", "yaml"].iter().any(|known| suffix == *known)
    {
        bail!(Config, "a config's name must end in .txt, .yml or .yaml");
    }
    exit::expect_new_statics();
    let listener = |notice| shared.post(|element| bus::notice(element, notice));
    let loading = Loading {
        cancelled: &shared.stopping,
        listener: &listener,
    };
    let (mut request, warnings) = settings.request()?;
    match property {
        "model-engine-file" => {
            request.config = current.config.clone();
            let engine = &mut request.config.engine;
            // An engine that does not load must fail the swap, not be built again from the old model.
            (engine.onnx_file, engine.create_func, engine.legacy) =
                (None, None, LegacyModel::default());
            engine.engine_file = Some(path.into());
        }
        "config-file-path" => {
            warnings.into_iter().for_each(|text| loading.warn(text));
            keep_element_settings(&mut request.config, &current.config);
            keep_parsing(&mut request.config, &current.config);
        }
        _ => keep_element_settings(&mut request.config, &current.config),
    }
    let session = Session::load(request, &loading)?;
    let [old, new] = [&*current, &session].map(|session| session.model.network());
    if property != "model" && (old.width, old.height) != (new.width, new.height) {
        bail!(
            Config,
            "its input is {}x{}, and that of the running model {}x{}",
            new.width,
            new.height,
            old.width,
            old.height
        );
    }
    Ok(session)
}

/// What belongs to the element, not to the model, and so never changes in a swap.
fn keep_element_settings(new: &mut Config, old: &Config) {
    (new.element, new.select, new.output) =
        (old.element.clone(), old.select.clone(), old.output.clone());
    (new.engine.batch_size, new.engine.gpu_id) = (old.engine.batch_size, old.engine.gpu_id);
}

/// What nvinfer takes from the first config, whatever a later one says.
fn keep_parsing(new: &mut Config, old: &Config) {
    let (decode, kept) = (&mut new.decode, &old.decode);
    if decode.layout.is_none() {
        (decode.network_type, decode.num_classes) = (kept.network_type, kept.num_classes);
        (new.input.maintain_aspect_ratio, new.input.symmetric_padding) =
            (old.input.maintain_aspect_ratio, old.input.symmetric_padding);
        new.input.filter = old.input.filter;
        decode.bbox_func = decode.bbox_func.take().or(kept.bbox_func.clone());
        new.engine.custom_lib = new
            .engine
            .custom_lib
            .take()
            .or(old.engine.custom_lib.clone());
    }
    (decode.classifier_threshold, decode.segmentation_threshold) =
        (kept.classifier_threshold, kept.segmentation_threshold);
    (decode.classes, decode.crop_to_roi_boundary) =
        (kept.classes.clone(), kept.crop_to_roi_boundary);
    decode.label_file = decode.label_file.take().or(kept.label_file.clone());
}
