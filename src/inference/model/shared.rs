//! Models that elements share by `model-instance-id`.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::Pipeline;
use crate::description::model_file::ModelFiles;
use crate::description::spec::ModelSpec;
use crate::inference::engine::{Loading, Sources};
use crate::values::error::{Error, Result};
use crate::values::log::LOAD;

/// How often an element that waits for another's load looks whether its own is cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(20);

/// What elements must agree on to share a model.
#[derive(PartialEq)]
struct Identity {
    spec: ModelSpec,
    /// A file that was replaced is another model.
    files: ModelFiles,
}

type Instances = Arc<Mutex<Vec<(Identity, Weak<Pipeline>)>>>;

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

/// Loads a pipeline, or with a `model-instance-id` finds the one that is loaded. Also tells
/// whether it had to be loaded apart from others with that id.
pub fn load(
    spec: ModelSpec,
    sources: &Sources,
    loading: &Loading,
) -> Result<(Arc<Pipeline>, bool)> {
    let Some(id) = &spec.instance_id.clone() else {
        return Ok((Arc::new(Pipeline::load(spec, sources, loading)?), false));
    };
    let identity = Identity {
        files: ModelFiles::of(spec.files(), None),
        spec: spec.clone(),
    };
    let instances = instances_of(id);
    let mut instances = loop {
        match instances.try_lock_for(CANCEL_POLL) {
            Some(instances) => break instances,
            None if loading.is_cancelled() => return Err(Error::cancelled()),
            None => {}
        }
    };
    instances.retain(|(_, pipeline)| pipeline.strong_count() > 0);
    let equal = instances.iter().find(|(known, _)| *known == identity);
    if let Some(pipeline) = equal.and_then(|(_, pipeline)| pipeline.upgrade()) {
        gst::debug!(LOAD, "Joining the model with the id '{id}'");
        return Ok((pipeline, false));
    }
    let is_apart = !instances.is_empty();
    let pipeline = Arc::new(Pipeline::load(spec, sources, loading)?);
    instances.push((identity, Arc::downgrade(&pipeline)));
    Ok((pipeline, is_apart))
}
