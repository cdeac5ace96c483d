//! Checks that an engine keeps the items of a batch apart.
//!
//! A model that was exported for one batch size may have that size among its constants. Built for
//! a larger one, it can have the right shapes and still mix its items up.

use std::ops::Range;
use std::sync::Arc;

use half::f16;
use rand_mt::Mt;

use crate::foreign::cuda::Stream;
use crate::foreign::tensorrt::Engine;
use crate::values::error::{Result, bail};
use crate::values::tensor::{DataType, TensorInfo};

/// Levels of noise that differ in their least, their mean and their greatest.
const DARK: Range<u8> = 0..128;
const MIDDLE: Range<u8> = 96..160;
const BRIGHT: Range<u8> = 128..255;

/// Fails unless the outputs of the first and of the last item stay the same when the others change.
pub fn check(engine: &Arc<Engine>) -> Result<()> {
    let signature = engine.signature();
    let batch = signature.batches.most;
    if batch == 1 {
        return Ok(());
    }
    let stream = Stream::new(engine.device())?;
    let bindings = engine.allocate()?;
    let mut context = bindings.context(batch)?;
    let picture = &signature.inputs[signature.picture].info;

    // Gives the bytes of each output. The picture of item `kept` is the same in every run.
    let mut run = |kept: usize, others: Range<u8>| -> Result<Vec<Vec<u8>>> {
        let levels = |item| if item == kept { MIDDLE } else { others.clone() };
        let pictures = (0..batch).flat_map(|item| noise(picture, item as u32, levels(item)));
        let pictures: Vec<u8> = pictures.collect();
        context.run_once(&stream, &pictures)?;
        let outputs = signature.outputs.iter();
        outputs
            .map(|info| stream.download(bindings.tensor(info.binding)))
            .collect()
    };

    for kept in [0, batch - 1] {
        let before = run(kept, DARK)?;
        let after = run(kept, BRIGHT)?;
        for (index, info) in signature.outputs.iter().enumerate() {
            let part = kept * info.bytes()..(kept + 1) * info.bytes();
            if before[index][part.clone()] != after[index][part] {
                bail!(
                    Model,
                    "one item's output '{}' changes with the other items",
                    info.name
                );
            }
        }
    }
    Ok(())
}

/// One item's input, from 0 to 1 where it is made of floats.
fn noise(info: &TensorInfo, seed: u32, levels: Range<u8>) -> Vec<u8> {
    let mut random = Mt::new(seed);
    let mut bytes = Vec::with_capacity(info.bytes());
    for _ in 0..info.elements() {
        let level = levels.start + (random.next_u32() % levels.len() as u32) as u8;
        let fraction = f32::from(level) / 255.0;
        match info.data_type {
            DataType::F32 => bytes.extend(fraction.to_ne_bytes()),
            DataType::F16 => bytes.extend(f16::from_f32(fraction).to_ne_bytes()),
            DataType::Bool => bytes.push(level & 1),
            integer => bytes.extend(&u64::from(level).to_le_bytes()[..integer.size()]),
        }
    }
    bytes
}
