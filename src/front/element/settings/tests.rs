//! Engine swaps, which cannot be loaded without a GPU. `tests/users/element` has the rest.

use std::path::Path;

use glib::prelude::*;

use super::*;
use crate::description::model_file::Metadata;
use crate::description::spec::{self, ModelSpec};

fn running() -> Settings {
    let mut settings = Settings::default();
    settings.set("model", &"old.onnx".to_value());
    settings.set("labels", &"old.txt".to_value());
    settings.begin_run();
    settings
}

fn swap_engine(settings: &mut Settings) {
    let effect = settings.change("model-engine-file", &"new.engine".to_value());
    assert_eq!(effect, Ok(Effect::Swap));
    settings.accept_swap(None);
}

/// With an engine that has these class names in its metadata.
fn model(settings: &Settings, names: &str) -> ModelSpec {
    let metadata = Metadata([("names".into(), names.into())].into());
    let request = settings.request().unwrap().0;
    spec::resolve(&request, &metadata).unwrap().model
}

#[test]
fn a_swapped_engine_is_the_only_model_at_a_restart_too() {
    let mut settings = running();
    swap_engine(&mut settings);
    let swapped = model(&settings, "[]");
    assert_eq!(swapped.engine.onnx_file, None);
    assert_eq!(swapped.engine.engine_file, Some("new.engine".into()));
    assert!(settings.end_run().is_empty());
    assert_eq!(model(&settings, "[]"), swapped);

    settings.set("model", &"other.onnx".to_value());
    assert_eq!(model(&settings, "[]").engine.engine_file, None);
}

#[test]
fn an_engines_own_names_win_over_the_old_label_file_but_not_over_its_own() {
    let mut settings = running();
    swap_engine(&mut settings);
    let label_file = |settings: &Settings, names| model(settings, names).decode.label_file;
    assert_eq!(label_file(&settings, "[]").unwrap(), Path::new("old.txt"));
    assert_eq!(label_file(&settings, r#"["fox"]"#), None);

    settings.change("labels", &"new.txt".to_value()).unwrap();
    swap_engine(&mut settings);
    assert_eq!(
        label_file(&settings, r#"["fox"]"#).unwrap(),
        Path::new("new.txt")
    );
}
