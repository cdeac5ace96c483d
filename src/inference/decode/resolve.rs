//! Settles what a config with a `decoder` leaves to the model.

use std::sync::Arc;

use strum::VariantArray;

use super::names::Names;
use crate::description::config::{ClusterMode, DecodeConfig, Layout, NetworkType, TensorOrder};
use crate::description::layouts::{Model, Reading, list};
use crate::values::error::{Result, bail};
use crate::values::log::DECODE;
use crate::values::tensor::{NetworkSize, TensorInfo};

/// The number of classes where outputs name their class and nothing says how many there are.
const ASSUMED_CLASSES: usize = 2048;

/// Fills in the layout for `auto`, the network type, the number of classes and the cluster mode.
pub fn resolve(
    config: &mut DecodeConfig,
    outputs: &[Arc<TensorInfo>],
    network: NetworkSize,
) -> Result<()> {
    let Some(mut layout) = config.layout else {
        return Ok(());
    };
    let mut model = config.model(outputs, network);
    model.check()?;
    if model.classes.is_none() {
        model.classes = Some(Names::read(config)?.list().len()).filter(|&count| count > 0);
    }
    if let [first, _, last] = outputs[0].dims[..]
        && model.classes == Some(last)
        && first != last
    {
        model.order = TensorOrder::Nhwc;
    }
    if layout == Layout::Auto {
        layout = guess(&model, config.network_type)?;
    }

    let reading = layout.require(&model)?;
    config.layout = Some(layout);
    config.network_type = NetworkType::of(&reading);
    config.segmentation_order = model.order;
    if config.num_classes == 0 {
        // A label file that is too short must not hide the objects of the other classes.
        let is_open = matches!(reading, Reading::Objects(_)) && config.label_file.is_some();
        let least = if is_open { ASSUMED_CLASSES } else { 0 };
        let named = model.classes.map(|count| count.max(least));
        let classes = reading.classes(outputs).or(named);
        config.num_classes = u32::try_from(classes.unwrap_or(ASSUMED_CLASSES)).unwrap_or(u32::MAX);
    }
    if let Reading::Objects(table) = reading {
        let mode = if table.needs_nms || config.class_agnostic_nms {
            ClusterMode::Nms
        } else {
            ClusterMode::None
        };
        config.cluster_mode.get_or_insert(mode);
    }
    Ok(())
}

fn guess(model: &Model, network_type: NetworkType) -> Result<Layout> {
    // A detector is also what a config says by saying nothing.
    let wanted = |reading: &Reading| {
        network_type == NetworkType::Detector || network_type == NetworkType::of(reading)
    };
    let possible: Vec<_> = (Layout::VARIANTS.iter())
        .filter_map(|&layout| Some((layout, layout.read(model)?)))
        .filter(|(layout, reading)| wanted(reading) && layout.recognises(model))
        .collect();
    let agrees = |(_, reading): &&(Layout, Reading)| {
        reading
            .classes(model.outputs)
            .is_none_or(|count| model.classes == Some(count))
    };
    let mut candidates: Vec<_> = possible
        .iter()
        .filter(agrees)
        .map(|found| found.0)
        .collect();
    if candidates.is_empty() || model.classes.is_none() {
        candidates = possible.iter().map(|found| found.0).collect();
    }

    let outputs = list(model.outputs);
    let names = |layouts: &[Layout]| {
        let names: Vec<_> = layouts.iter().map(Layout::to_string).collect();
        names.join(", ")
    };
    gst::debug!(DECODE, "The outputs {outputs} fit: {}", names(&candidates));
    match candidates[..] {
        [layout] => Ok(layout),
        [] => bail!(
            Model,
            "no built-in decoder is known to read these outputs: {outputs}. Set the `decoder` key \
             to one of {}; or name a custom parser; or set network-type=100 for tensors only",
            names(&Layout::VARIANTS[1..])
        ),
        _ => bail!(
            Config,
            "the outputs ({outputs}) fit more than one decoder: {}. Set the `decoder` key or \
             property to one of them{}",
            names(&candidates),
            match model.classes {
                None => ". A label file may settle it too",
                Some(_) => "",
            }
        ),
    }
}
