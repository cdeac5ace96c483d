//! The limit: the engine alone, as three CUDA graphs on three streams.

use std::time::Duration;

use gstrsinfer::Model;

use crate::workloads::Stage;

const WARM_UP: Duration = Duration::from_millis(200);

pub fn load(stage: &Stage) -> Model {
    let config = stage.config("lanes=3\nnetwork-type=100");
    let model = Model::from_config(config.path()).unwrap();
    model.engine_rate(WARM_UP).unwrap();
    model
}
