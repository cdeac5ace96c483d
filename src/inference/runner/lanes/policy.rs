//! How much a runner may ask of an engine, given its plugins and the user's settings.
//!
//! A plugin may allocate or synchronise in `enqueue`, which a capture forbids, and may end the
//! process when that fails. And its clones may share scratch memory, so that two runs at once give
//! wrong results.

use std::collections::BTreeSet;

use crate::description::config::EngineConfig;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub graphs: bool,
    /// `None` leaves the number to the runner.
    pub lanes: Option<usize>,
    /// Whether a batch size may get a context of its own, whose first run is beside the lanes.
    pub can_grow: bool,
    /// Whether every batch size is made ready at the start.
    pub warms_every_size: bool,
    /// Whether a run may wait for the whole CUDA context.
    pub may_synchronise: bool,
    /// What the user should know of this.
    pub note: Option<String>,
}

impl Policy {
    /// `shares_weights` says that a further context costs no further copy of the weights.
    pub fn of(
        unknown_plugins: &BTreeSet<String>,
        shares_weights: bool,
        config: &EngineConfig,
    ) -> Self {
        let is_safe = unknown_plugins.is_empty();
        let asked_lanes = (config.lanes > 0).then_some(config.lanes as usize);
        let graphs = config.cuda_graphs.unwrap_or(is_safe);
        let lanes = asked_lanes.or((!is_safe).then_some(1));
        Self {
            graphs,
            lanes,
            can_grow: shares_weights && (is_safe || lanes > Some(1)),
            warms_every_size: config.warmup,
            may_synchronise: !is_safe && !graphs,
            note: note(unknown_plugins, config),
        }
    }

    /// TensorRT waits in mid-run for a size that depends on the data. That cannot be captured,
    /// and it holds the thread that would feed a further lane.
    #[must_use]
    pub fn for_varying_outputs(self) -> Self {
        Self {
            graphs: false,
            lanes: self.lanes.or(Some(1)),
            may_synchronise: true,
            ..self
        }
    }

    /// The DLA's work cannot be captured, and a core holds only 16 loaded parts of engines.
    #[must_use]
    pub fn for_dla(self) -> Self {
        Self {
            graphs: false,
            lanes: self.lanes.or(Some(1)),
            can_grow: false,
            ..self
        }
    }
}

fn note(unknown_plugins: &BTreeSet<String>, config: &EngineConfig) -> Option<String> {
    let mut limits = Vec::new();
    if config.cuda_graphs.is_none() {
        limits.push(
            "It runs without CUDA graphs; set cuda-graphs=1 if their enqueue neither allocates \
             nor synchronises.",
        );
    }
    if config.lanes == 0 {
        limits.push("It runs on one lane; set lanes=3 if their clones share no memory.");
    }
    if unknown_plugins.is_empty() || limits.is_empty() {
        return None;
    }
    let names = Vec::from_iter(unknown_plugins.iter().map(String::as_str));
    Some(format!(
        "The engine has plugins that are not known to be safe: {}. {}",
        names.join(", "),
        limits.join(" ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(plugins: &[&str], cuda_graphs: Option<bool>, lanes: u32) -> Policy {
        let config = EngineConfig {
            cuda_graphs,
            lanes,
            ..EngineConfig::default()
        };
        Policy::of(
            &plugins.iter().map(|&name| name.into()).collect(),
            true,
            &config,
        )
    }

    #[test]
    fn an_engine_without_unknown_plugins_is_free() {
        let free = policy(&[], None, 0);
        assert!(free.graphs && free.can_grow);
        assert_eq!((free.lanes, free.note), (None, None));
    }

    #[test]
    fn an_unknown_plugin_gets_one_lane_and_no_capture() {
        let careful = policy(&["YoloLayer_TRT"], None, 0);
        assert!(!careful.graphs && !careful.can_grow);
        assert_eq!(careful.lanes, Some(1));
        assert!(careful.note.unwrap().contains("YoloLayer_TRT"));
    }

    #[test]
    fn a_dla_gets_no_graphs_and_one_lane_unless_more_are_asked_for() {
        let dla = policy(&[], Some(true), 0).for_dla();
        assert_eq!((dla.graphs, dla.lanes), (false, Some(1)));
        assert_eq!(policy(&[], None, 2).for_dla().lanes, Some(2));
    }

    #[test]
    fn each_setting_overrules_only_its_own_limit() {
        let captured = policy(&["Mine"], Some(true), 0);
        assert!(captured.graphs && !captured.can_grow);
        assert!(!captured.note.unwrap().contains("cuda-graphs"));

        let parallel = policy(&["Mine"], None, 2);
        assert!(!parallel.graphs && parallel.can_grow);
        assert_eq!(parallel.lanes, Some(2));
        assert_eq!(policy(&["Mine"], Some(false), 1).note, None);
    }
}
