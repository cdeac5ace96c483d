//! One inference on a grey picture, from preprocessing to decoding.

use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::terminal::row;
use crate::inference::decode::{Counts, Values};
use crate::inference::model::Model;
use crate::values::results::Decoded;
use crate::values::tensor::Tensor;

/// Prints the range of an output's values. Returns how many of them are NaN.
fn show_range(tensor: &Tensor) -> Result<usize> {
    let values = Values::new(tensor)?;
    let values = (0..tensor.info.elements()).map(|index| values.get(index));
    let least = values.clone().fold(f32::NAN, f32::min);
    let most = values.clone().fold(f32::NAN, f32::max);
    let name = &tensor.info.name;
    row(
        "Trial output",
        format_args!("'{name}' from {least} to {most}"),
    );
    Ok(values.filter(|value| value.is_nan()).count())
}

/// The model must have been loaded with `raw_output`.
pub fn run(model: &Model) -> Result<()> {
    let item = model.blank_item()?;
    let began = Instant::now();
    let finished = model.submit(&[item]).and_then(|pending| pending.finish());
    let finished = finished.context("the trial inference")?;
    let milliseconds = began.elapsed().as_secs_f64() * 1e3;

    let tensors = finished.tensors(0);
    let nans = tensors.iter().map(show_range).sum::<Result<usize>>()?;
    if nans > 0 {
        bail!(
            "{nans} values of the outputs are NaN. Check the input scale and offsets; if the \
             engine is fp16, try fp32"
        );
    }
    let found = match finished.decode(0, &mut Counts::default())? {
        Decoded::Unparsed => "tensors".into(),
        Decoded::Detections(objects) => format!("{} objects", objects.len()),
        Decoded::Classification(result) => format!("{} classes", result.attributes.len()),
        Decoded::Segmentation(map) => format!("a {}x{} class map", map.width, map.height),
        Decoded::Map(map) => format!("{}x{} values", map.width, map.height),
        Decoded::Embedding(values) => format!("an embedding of {} values", values.len()),
    };
    let summary = format_args!("passed: a blank input gave {found} in {milliseconds:.1} ms");
    row("Trial", summary);
    Ok(())
}
