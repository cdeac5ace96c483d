//! One inference on a grey picture, from preprocessing to decoding.

use std::time::Instant;

use crate::inference::decode::{Counts, Values};
use crate::inference::model::Model;
use crate::inference::runner::Item;
use crate::values::image::{Channel, Colour, Frame, Image, Memory};
use crate::values::results::{Decoded, Mapping};
use crate::values::tensor::Tensor;
use anyhow::{Context, Result, bail};

use crate::front::command::terminal::row;

/// An item, and the memory that it points into.
struct Sample {
    item: Item,
    mapping: Mapping,
    _memory: Vec<u8>,
}

/// A grey picture of the network's size, or zeros where the model takes ready tensors.
fn sample(model: &Model) -> Result<Sample> {
    let (width, height) = (model.network.width, model.network.height);
    let Some(preprocessor) = &model.preprocessor else {
        let inputs = &model.signature.inputs;
        let bytes = inputs.iter().map(|input| input.info.bytes()).max();
        let zeros = vec![0; bytes.unwrap_or_default()];
        let open = (0..inputs.len()).filter(|&input| !model.filled_inputs[input]);
        return Ok(Sample {
            item: Item::Rows(open.map(|input| (input, zeros.as_ptr() as u64)).collect()),
            mapping: Mapping::unscaled([width, height]),
            _memory: zeros,
        });
    };
    // nvinfer's sampling crops to even sizes.
    let [width, height] = [width, height].map(|size| size.next_multiple_of(2));
    let pixels = vec![128; width as usize * height as usize];
    let channel = Channel {
        address: pixels.as_ptr() as u64,
        pitch: width,
        step: 1,
        width,
        height,
    };
    let frame = Frame {
        image: Image {
            colour: Colour::Rgb,
            channels: [channel; 3],
        },
        memory: Memory::Host,
    };
    let placement = preprocessor.place([width, height], None);
    let placement = placement.context("the network's input is empty")?;
    Ok(Sample {
        mapping: placement.mapping(),
        item: Item::Picture(frame, placement),
        _memory: pixels,
    })
}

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
    let sample = sample(model)?;
    let began = Instant::now();
    // SAFETY: the sample outlives the wait.
    let pending = unsafe { model.runner.submit(std::slice::from_ref(&sample.item)) };
    let outputs = pending.and_then(|pending| pending.wait());
    let outputs = outputs.context("the trial inference")?;
    let milliseconds = began.elapsed().as_secs_f64() * 1e3;

    let tensors: Vec<_> = outputs.tensors(0).collect();
    let nans = tensors.iter().map(show_range).sum::<Result<usize>>()?;
    if nans > 0 {
        bail!(
            "{nans} values of the outputs are NaN. Check the input scale and offsets; if the \
             engine is fp16, try fp32"
        );
    }
    let (reduced, mut counts) = (outputs.reduced(0), Counts::default());
    let decoded = (model.decoder).decode(&tensors, reduced.as_ref(), &sample.mapping, &mut counts);
    let found = match decoded.context("parsing the outputs")? {
        Decoded::Unparsed => "tensors".into(),
        Decoded::Detections(objects) => format!("{} objects", objects.len()),
        Decoded::Classification(result) => format!("{} classes", result.attributes.len()),
        Decoded::Segmentation(map) => format!("a {}x{} class map", map.width, map.height),
    };
    let summary = format_args!("passed: a blank input gave {found} in {milliseconds:.1} ms");
    row("Trial", summary);
    Ok(())
}
