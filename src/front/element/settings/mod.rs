//! The one owner of what the user has set. It outlives each run of the element.
//!
//! While the element runs, from the start of its first load on, a property goes one of three ways.
//! A live one takes effect, one that names a model joins the queue of swaps, and any other waits
//! for the stop.

mod carried;
#[cfg(test)]
mod tests;
mod values;

use std::collections::VecDeque;
use std::path::PathBuf;

use glib::{SendValue, Value};

use super::properties;
use crate::description::config::Config;
use crate::description::spec::Request;
use crate::values::error::{Error, Result, bail};
pub use values::{ConfigFile, Listeners, NO_QOS, Values};

const LIVE: [&str; 6] = [
    "interval",
    "infer-on-gie-id",
    "infer-on-class-ids",
    "filter-out-class-ids",
    "threshold",
    "nms-iou-threshold",
];

/// Whether this property, if it is set before a swap, describes that swap's model.
fn is_for_next_model(name: &str) -> bool {
    ["labels", "decoder"].contains(&name) || properties::KEYED.contains(&name)
}

const MOST_WAITING_SWAPS: usize = 256;

#[derive(Clone)]
struct Assignment {
    name: String,
    value: SendValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum SwapKind {
    #[strum(serialize = "config-file-path")]
    Config,
    #[strum(serialize = "model-engine-file")]
    Engine,
    #[strum(serialize = "model")]
    Model,
}

/// A request for another model.
#[derive(Clone)]
pub struct Swap {
    pub kind: SwapKind,
    pub path: PathBuf,
    description: Vec<Assignment>,
}

/// The way back from a swap that a stop overtook, and whose model has therefore never loaded.
#[derive(Clone)]
pub struct Fallback {
    pub swap_path: PathBuf,
    pub before: Values,
}

/// What comes of setting a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The element is not running.
    Stored,
    Deferred,
    Retune,
    Swap,
}

#[derive(Default)]
pub struct Settings {
    values: Values,
    is_running: bool,
    /// The first may be loading.
    swaps: VecDeque<Swap>,
    /// What waits for the stop, with each name once.
    deferred: Vec<Assignment>,
    /// The oldest comes first.
    fallbacks: Vec<Fallback>,
}

impl Settings {
    /// Sets a writable property at once. The value must have that property's type.
    pub fn set(&mut self, name: &str, value: &Value) {
        self.values.set(name, value);
        if name.parse::<SwapKind>().is_ok() {
            self.fallbacks.clear();
        }
        for fallback in &mut self.fallbacks {
            fallback.before.set(name, value);
        }
    }

    /// Sets a property as the element's state allows. An error leaves everything as it is.
    pub(super) fn change(&mut self, name: &str, value: &Value) -> Result<Effect> {
        if !self.is_running {
            self.set(name, value);
            Ok(Effect::Stored)
        } else if let Ok(kind) = name.parse() {
            self.queue_swap(kind, properties::path(value).unwrap_or_default())?;
            Ok(Effect::Swap)
        } else if LIVE.contains(&name) {
            check(name, value)?;
            self.set(name, value);
            Ok(Effect::Retune)
        } else {
            self.deferred.retain(|earlier| earlier.name != name);
            self.deferred.push(Assignment {
                name: name.into(),
                value: properties::sendable(value),
            });
            Ok(Effect::Deferred)
        }
    }

    pub(super) fn get(&self, name: &str) -> Value {
        let of_swaps = self.swaps.iter().flat_map(|swap| &swap.description);
        let mut waiting = of_swaps.chain(&self.deferred);
        let Some(latest) = waiting.rfind(|assignment| assignment.name == name) else {
            return self.values.get(name);
        };
        let mut values = self.values.clone();
        values.set(name, &latest.value);
        values.get(name)
    }

    /// What to load, and the warnings about the settings.
    pub fn request(&self) -> Result<(Request, Vec<String>)> {
        self.values.request()
    }

    /// What is in effect, without anything that waits.
    pub(super) fn values(&self) -> &Values {
        &self.values
    }
}

/// The steps of a run.
impl Settings {
    /// Gives what to load, and what to try if that fails.
    pub(super) fn begin_run(&mut self) -> (Values, Vec<Fallback>) {
        self.is_running = true;
        (self.values.clone(), self.fallbacks.clone())
    }

    /// A model has loaded, after this many steps back.
    pub(super) fn confirm_run(&mut self, steps_back: usize) {
        let first_undone = self.fallbacks.len() - steps_back;
        if let Some(fallback) = self.fallbacks.get(first_undone) {
            self.values = fallback.before.clone();
        }
        self.fallbacks.clear();
    }

    /// Puts all that waits into effect. Gives the swaps that are faulty even without a load.
    pub(super) fn end_run(&mut self) -> Vec<(PathBuf, Error)> {
        self.is_running = false;
        let mut refused = Vec::new();
        while let Some(swap) = self.next_swap() {
            let before = self.values.clone();
            let file = before.read_file_for(&swap);
            match before.after(&swap, file.clone()).request() {
                Ok(_) => {
                    self.accept_swap(file);
                    let swap_path = swap.path;
                    self.fallbacks.push(Fallback { swap_path, before });
                }
                Err(cause) => {
                    self.refuse_swap();
                    refused.push((swap.path, cause));
                }
            }
        }
        self.values.end_run();
        for fallback in &mut self.fallbacks {
            fallback.before.end_run();
        }
        for Assignment { name, value } in std::mem::take(&mut self.deferred) {
            self.set(&name, &value);
        }
        refused
    }
}

/// The steps of a swap.
impl Settings {
    fn queue_swap(&mut self, kind: SwapKind, path: PathBuf) -> Result<()> {
        if self.swaps.len() >= MOST_WAITING_SWAPS {
            let path = path.display();
            bail!(
                Config,
                "{path} is not loaded, since {MOST_WAITING_SWAPS} swaps are waiting"
            );
        }
        let describes = |it: &mut Assignment| is_for_next_model(&it.name);
        let description = self.deferred.extract_if(.., describes).collect();
        self.swaps.push_back(Swap {
            kind,
            path,
            description,
        });
        Ok(())
    }

    /// It stays in the queue until it is accepted or refused, so that a stop cannot lose it.
    pub(super) fn next_swap(&self) -> Option<Swap> {
        self.swaps.front().cloned()
    }

    /// `file` is the config as it was read for the swap.
    pub(super) fn accept_swap(&mut self, file: ConfigFile) {
        if let Some(swap) = self.swaps.pop_front() {
            self.values = self.values.after(&swap, file);
        }
    }

    /// What described its model waits for the next swap, unless it has been set again.
    pub(super) fn refuse_swap(&mut self) {
        let Some(swap) = self.swaps.pop_front() else {
            return;
        };
        let next = match self.swaps.front_mut() {
            Some(next) => &mut next.description,
            None => &mut self.deferred,
        };
        for assignment in swap.description {
            if next.iter().all(|later| later.name != assignment.name) {
                next.push(assignment);
            }
        }
    }
}

fn check(name: &str, value: &Value) -> Result<()> {
    let Some(mirror) = properties::mirror(name) else {
        return Ok(());
    };
    let outcome = (mirror.set)(&mut Config::default(), value);
    outcome.map_err(|cause| cause.during(format_args!("{name} stays as it is")))
}
