//! All that runs, and how a new plan changes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail};

use super::camera::Camera;
use super::http::{IS_READY, Server};
use super::metrics::METRICS;
use super::models::Models;
use super::outputs::Outputs;
use super::plan::Plan;
use super::reporter::Reporter;
use super::share;
use crate::front::command::terminal::tell;

/// The most that one process watches. Each takes a dozen threads.
const MOST_CAMERAS: usize = 1024;

#[derive(Default)]
pub struct Fleet {
    server: Option<Server>,
    outputs: Arc<Outputs>,
    models: Option<Arc<Models>>,
    cameras: BTreeMap<String, Camera>,
}

/// Leaves in the plan only the cameras of this replica.
pub fn keep_share(plan: &mut Plan, replica: Option<u32>) -> Result<()> {
    let replicas = plan.replicas;
    if replica.is_none() && replicas > 1 {
        bail!("it has {replicas} replicas. Say which this is with --replica");
    }
    let replica = replica.unwrap_or_default();
    plan.cameras
        .retain(|name, _| share::owner(name, replicas) == replica);
    if plan.cameras.len() > MOST_CAMERAS {
        bail!("one process watches up to {MOST_CAMERAS} cameras. Share them out with 'replicas'");
    }
    Ok(())
}

impl Fleet {
    /// All that can be refused is tried before anything changes. Returns whether the models are new.
    pub fn apply(&mut self, plan: Plan) -> Result<bool> {
        let keeps_server = self.server.as_ref().map(|it| it.address) == plan.metrics;
        let new_address = plan.metrics.filter(|_| !keeps_server);
        let server = new_address.map(Server::start).transpose()?;
        let recipes = || plan.models.iter().map(|model| &model.value);
        let kept_models = self
            .models
            .clone()
            .filter(|it| it.recipes.iter().eq(recipes()));
        let keeps_models = kept_models.is_some();
        let models = match kept_models {
            Some(models) => models,
            None => Arc::new(Models::load(&plan.models)?),
        };
        let outputs = self.outputs.prepare(&plan.outputs)?;

        if !keeps_server {
            self.server = server;
        }
        self.outputs.apply(outputs);
        self.models = Some(models.clone());
        let stopped =
            self.stop(|name, it| !keeps_models || plan.cameras.get(name) != Some(&it.plan));
        let kept = self.cameras.len();
        for (name, camera) in plan.cameras {
            if !self.cameras.contains_key(&name) {
                let reporter = Reporter::new(&name, self.outputs.clone());
                (self.cameras).insert(name, Camera::start(camera, models.clone(), reporter)?);
            }
        }
        IS_READY.store(true, Ordering::Relaxed);
        let all = self.cameras.len();
        let started = all - kept;
        tell(format_args!(
            "Cameras: {all}. Started {started}, stopped {stopped}, kept {kept}"
        ));
        Ok(!keeps_models)
    }

    /// Stops these cameras side by side, and returns their number.
    fn stop(&mut self, is_due: impl Fn(&str, &Camera) -> bool) -> usize {
        let due = self
            .cameras
            .extract_if(.., |name, camera| is_due(name, camera));
        let mut due = Vec::from_iter(due);
        due.iter_mut().for_each(|(_, camera)| camera.begin_stop());
        let count = due.len();
        due.into_iter().for_each(|(_, camera)| _ = camera.finish());
        METRICS.forget(&|name| !self.cameras.contains_key(name));
        count
    }

    /// Fails after a fault that no new connection mends, such as the GPU's.
    pub fn check(&mut self) -> Result<()> {
        match self.cameras.extract_if(.., |_, it| it.has_ended()).next() {
            Some((name, camera)) => camera.finish().context(name),
            None => Ok(()),
        }
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        IS_READY.store(false, Ordering::Relaxed);
        self.stop(|_, _| true);
        self.outputs.close();
    }
}
