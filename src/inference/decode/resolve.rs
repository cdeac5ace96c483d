//! Settles what a config with a `decoder` leaves to the model.

use std::sync::Arc;

use super::names::Names;
use crate::description::config::{ClusterMode, DecodeConfig, NetworkType, TensorOrder};
use crate::description::layouts::{self, Evidence, Layout, Model, Reading, Scoring, Symbols};
use crate::values::error::Result;
use crate::values::log::DECODE;
use crate::values::results::MapKind;
use crate::values::tensor::{NetworkSize, TensorInfo};

/// The number of classes where outputs name their class and nothing says how many there are.
const ASSUMED_CLASSES: usize = 2048;

/// Without its library, a parser keeps `auto` away only while a stand-in can do its work.
pub fn resolve_absent_parser(
    config: &mut DecodeConfig,
    outputs: &[Arc<TensorInfo>],
    network: NetworkSize,
    names_library: bool,
) {
    let model = config.model(outputs, network, Evidence::default());
    let stand_in = config.parser_name().and_then(layouts::stand_in);
    let reading = stand_in.and_then(|read| model.check().ok().and_then(|()| read(&model)));
    let fits = reading.is_some_and(|it| NetworkType::of(&it) == config.network_type);
    let can_stand_in = fits && config.num_classes > 0 && names_library;
    if config.rules.auto_stands_by && !can_stand_in {
        gst::debug!(DECODE, "The parser cannot be had, so the decoder is auto");
        config.return_to_auto();
    }
}

/// Fills in the layout for `auto`, the network type, the number of classes and the cluster mode.
pub fn resolve(
    config: &mut DecodeConfig,
    outputs: &[Arc<TensorInfo>],
    network: NetworkSize,
    evidence: Evidence,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Some(asked) = config.layout else {
        return Ok(());
    };
    let given = config.clone();
    let mut model = given.model(outputs, network, evidence);
    model.check()?;
    let names = Names::read(&given)?.list().len();
    let labels = given.label_file.is_some().then_some(names);
    // A detector is also what a config says by saying nothing.
    let wanted = |reading: &Reading| {
        [NetworkType::Detector, NetworkType::of(reading)].contains(&given.network_type)
    };
    let choice = layouts::recognise(asked, &model, labels, wanted)?;
    let layout = choice.layout;
    gst::debug!(DECODE, "decoder={asked} comes to {layout}");
    if choice.is_by_labels {
        model.classes = labels;
        warnings.push(decided_by_labels(layout, names));
    }
    let reading = layout.require(&model)?;
    if labels.is_some() {
        warnings.extend(miscounted_labels(&reading, outputs, names));
    }
    config.layout = Some(layout);
    adopt(config, &model, &reading, names);
    Ok(())
}

fn decided_by_labels(layout: Layout, names: usize) -> String {
    format!(
        "The outputs are read as {} with {names} classes only because the label file has {names} \
         names. If that is right, `decoder={layout} num-detected-classes={names}` silences this",
        layout.models()
    )
}

fn miscounted_labels(
    reading: &Reading,
    outputs: &[Arc<TensorInfo>],
    names: usize,
) -> Option<String> {
    let classes = reading.classes(outputs)?;
    let has_a_line_for_each = *reading == Reading::Attributes && outputs.len() > 1;
    (!has_a_line_for_each && !reading.has_classes(outputs, names)).then(|| {
        format!(
            "The model has {classes} classes, but the label file has {names} names. Class 0 takes \
             the first, so a missing or an extra line can shift them all"
        )
    })
}

fn adopt(config: &mut DecodeConfig, model: &Model, reading: &Reading, names: usize) {
    config.network_type = NetworkType::of(reading);
    if config.num_classes == 0 {
        // A label file that is too short must not hide the objects of the other classes.
        let named = match (&config.label_file, reading) {
            (Some(_), Reading::Objects(_)) => names.max(ASSUMED_CLASSES),
            _ if names == 0 => ASSUMED_CLASSES,
            _ => names,
        };
        let classes = reading.classes(model.outputs).unwrap_or(named);
        config.num_classes = u32::try_from(classes).unwrap_or(u32::MAX);
    }
    match reading {
        Reading::Objects(tables) if tables[0].needs_nms || config.class_agnostic_nms => {
            config.cluster_mode.get_or_insert(ClusterMode::Nms);
        }
        Reading::Objects(_) | Reading::Pose(_) => {
            config.cluster_mode.get_or_insert(ClusterMode::None);
        }
        Reading::TextLines(_) => {
            config.cluster_mode.get_or_insert(ClusterMode::None);
            config.rules.scorings = vec![Scoring::of_plane(model, 0)];
            if config.model_labels.is_empty() {
                config.model_labels = vec!["text".into()];
            }
        }
        Reading::Text(sequence) => {
            config.blank = config.blank.or_else(|| sequence.likely_blank(model));
            if let Symbols::Scores(field) = sequence.symbols {
                config.rules.scorings = vec![Scoring::of(model, field.output)];
            }
        }
        Reading::Scores(grid) | Reading::Values(MapKind::Matte, grid)
            if grid.field.columns == 1 =>
        {
            config.rules.scorings = vec![Scoring::of_plane(model, grid.field.output)];
        }
        Reading::Attributes => {
            let outputs = 0..model.outputs.len();
            config.rules.scorings = outputs.map(|it| Scoring::of(model, it)).collect();
        }
        Reading::Scores(grid) if grid.field.row_step > 1 => {
            config.segmentation_order = TensorOrder::Nhwc;
        }
        Reading::Scores(_)
        | Reading::Indices(_)
        | Reading::Values(..)
        | Reading::Embedding(_)
        | Reading::Raw => {}
    }
}
