//! Fills the inputs other than the picture.

use std::sync::Arc;

use super::BatchInput;
use crate::description::config::{ExtraInput, Layout};
use crate::description::spec::{Feed, ModelSpec};
use crate::foreign::custom::CustomLibrary;
use crate::values::error::{Result, bail};
use crate::values::results::Source;
use crate::values::signature::Signature;
use crate::values::tensor::{DataType, NetworkSize, TensorInfo};

#[derive(Default)]
pub struct ExtraInputs {
    /// An input's index, and its data for the largest batch.
    pub constants: Vec<(usize, Vec<u8>)>,
    /// The inputs that take each item's width and height.
    pub item_sizes: Vec<usize>,
}

impl ExtraInputs {
    pub fn new(
        config: &ModelSpec,
        signature: &Signature,
        network: NetworkSize,
        library: Option<&CustomLibrary>,
    ) -> Result<Self> {
        let is_extra = |index: &usize| *index != signature.picture;
        let info = |index: usize| &signature.inputs[index].info;
        let extras: Vec<_> = (0..signature.inputs.len()).filter(is_extra).collect();
        if let Some(name) = config
            .input
            .extra_inputs
            .keys()
            .find(|name| !extras.iter().any(|&index| info(index).name == **name))
        {
            bail!(
                Config,
                "extra-inputs names '{name}', which is not an extra input of the model"
            );
        }

        let batch = signature.batches.most;
        let (mut filled, mut open) = (Self::default(), Vec::new());
        for index in extras {
            let info = info(index);
            // A custom parser's library fills them in the way that the parser expects.
            let is_ours = config.rules.fills_known_inputs && config.decode.parser_name().is_none();
            let known = known_input(&info.name, network).filter(|_| is_ours);
            let values = match config.input.extra_inputs.get(&info.name).or(known.as_ref()) {
                None => {
                    open.push(index);
                    continue;
                }
                Some(ExtraInput::Constant(values)) if values.len() == 1 => {
                    values.repeat(info.elements())
                }
                Some(ExtraInput::Constant(values)) => values.clone(),
                Some(ExtraInput::FrameSize) if config.decode.layout == Some(Layout::RtDetr) => {
                    bail!(
                        Config,
                        "the rt-detr decoder maps boxes to the frame by itself, so '{}' must be network-size",
                        info.name
                    )
                }
                Some(size) => {
                    filled
                        .item_sizes
                        .extend((*size == ExtraInput::FrameSize).then_some(index));
                    vec![network.width.into(), network.height.into()]
                }
            };
            if values.len() != info.elements() {
                bail!(
                    Config,
                    "extra-inputs gives {} values for input {info}",
                    values.len()
                );
            }
            let mut bytes = vec![0; info.bytes()];
            encode(&values, info.data_type, &mut bytes);
            filled.constants.push((index, bytes.repeat(batch)));
        }

        if let Some(&first) = open.first() {
            let mut inputs: Vec<(Arc<TensorInfo>, _)> = open
                .iter()
                .map(|&index| (info(index).clone(), vec![0; info(index).bytes() * batch]))
                .collect();
            if library.map_or(Ok(false), |library| {
                library.initialise_inputs(&mut inputs, network, batch as u32)
            })? {
                filled.constants.extend(
                    open.into_iter()
                        .zip(inputs.into_iter().map(|(_, bytes)| bytes)),
                );
            } else if config.feed != Feed::Tensors {
                bail!(
                    Config,
                    "nothing fills the model's input {}: set extra-inputs, or export NvDsInferInitializeInputLayers from custom-lib-path",
                    info(first)
                );
            }
        }
        Ok(filled)
    }

    pub fn fills(&self, input: usize) -> bool {
        self.constants.iter().any(|(index, _)| *index == input)
    }

    /// Writes each item's width and height to its part of `out`.
    pub(super) fn write_sizes(items: &[BatchInput], info: &TensorInfo, out: &mut [u8]) {
        for (item, out) in items.iter().zip(out.chunks_exact_mut(info.bytes())) {
            if let BatchInput::Picture(_, placement) = item {
                let mapping = placement.mapping();
                let size = match mapping.source {
                    Source::Object(rect) => [rect.width, rect.height].map(f64::from),
                    _ => mapping.frame.map(f64::from),
                };
                encode(&size, info.data_type, out);
            }
        }
    }
}

/// What keeps the boxes of well-known exporters in the network's pixels.
fn known_input(name: &str, network: NetworkSize) -> Option<ExtraInput> {
    match name {
        // RT-DETR and D-FINE.
        "orig_target_sizes" => Some(ExtraInput::NetworkSize),
        // PaddleDetection.
        "scale_factor" => Some(ExtraInput::Constant(vec![1.0])),
        "im_shape" => Some(ExtraInput::Constant(vec![
            network.height.into(),
            network.width.into(),
        ])),
        _ => None,
    }
}

fn encode(values: &[f64], data_type: DataType, out: &mut [u8]) {
    for (&value, out) in values.iter().zip(out.chunks_exact_mut(data_type.size())) {
        match data_type {
            DataType::F32 => out.copy_from_slice(&(value as f32).to_ne_bytes()),
            DataType::F16 => out.copy_from_slice(&half::f16::from_f64(value).to_ne_bytes()),
            DataType::I32 => out.copy_from_slice(&(value as i32).to_ne_bytes()),
            DataType::I64 => out.copy_from_slice(&(value as i64).to_ne_bytes()),
            DataType::I8 => out[0] = value as i8 as u8,
            DataType::U8 => out[0] = value as u8,
            DataType::Bool => out[0] = u8::from(value != 0.0),
        }
    }
}
