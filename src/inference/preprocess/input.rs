//! Recognises a picture in the type and shape of a model's input.

use std::fmt;

use crate::description::config::{ColourFormat, InputConfig, MAX_INPUT_SIDE, TensorOrder};
use crate::values::error::{Result, bail};
use crate::values::tensor::{DataType, NetworkSize, TensorInfo};

/// The numbers are those of `ELEMENT` in `kernel.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    F32 = 0,
    F16 = 1,
    U8 = 2,
    I32 = 3,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Input {
    pub size: NetworkSize,
    pub element: Element,
    /// NCHW for grey, where both orders are the same.
    pub order: TensorOrder,
    pub colour: ColourFormat,
}

impl Input {
    pub fn recognise(config: &InputConfig, tensor: &TensorInfo) -> Result<Self> {
        let element = match tensor.data_type {
            DataType::F32 => Element::F32,
            DataType::F16 => Element::F16,
            DataType::U8 => Element::U8,
            DataType::I32 => Element::I32,
            _ => bail!(
                Model,
                "input {tensor} cannot take a picture: its type must be fp32, fp16, uint8 or int32"
            ),
        };
        let (order, [channels, height, width]) = read_shape(config, tensor)?;
        match (config.colour, channels) {
            (ColourFormat::Grey, 3) => bail!(
                Config,
                "input {tensor} has 3 channels, but model-color-format is grey; \
                 set it to 0 (RGB) or 1 (BGR)"
            ),
            (ColourFormat::Rgb | ColourFormat::Bgr, 1) => bail!(
                Config,
                "input {tensor} has 1 channel; set model-color-format=2 (grey)"
            ),
            _ => {}
        }
        if [width, height]
            .iter()
            .any(|&n| n == 0 || n > MAX_INPUT_SIDE)
        {
            bail!(
                Model,
                "input {tensor} cannot take a picture: width and height must be 1 to \
                 {MAX_INPUT_SIDE}"
            );
        }
        Ok(Self {
            size: NetworkSize {
                width: width as u32,
                height: height as u32,
                channels: channels as u32,
            },
            element,
            order: if channels == 1 {
                TensorOrder::Nchw
            } else {
                order
            },
            colour: config.colour,
        })
    }

    /// Width and height.
    pub fn extent(&self) -> [u32; 2] {
        [self.size.width, self.size.height]
    }
}

/// The order, and the channels (1 or 3), height and width.
fn read_shape(config: &InputConfig, tensor: &TensorInfo) -> Result<(TensorOrder, [usize; 3])> {
    let stated = config.infer_dims.map(|dims| dims.map(|n| n as usize));
    let mut dims = tensor.dims.as_slice();
    while let [1, rest @ ..] = dims
        && rest.len() >= 3
    {
        dims = rest;
    }
    let order = config.order.unwrap_or_default();
    let mut readings = match (dims, stated) {
        (&[a, b, c], _) => vec![
            (TensorOrder::Nchw, [a, b, c]),
            (TensorOrder::Nhwc, [c, a, b]),
        ],
        // A flattened picture: only infer-dims can tell its shape.
        (_, Some(shape)) if product(&shape) == product(dims) => vec![(order, shape)],
        (&[height, width], _) if config.colour == ColourFormat::Grey => {
            vec![(order, [1, height, width])]
        }
        _ => Vec::new(),
    };

    readings.retain(|(_, shape)| matches!(shape[0], 1 | 3));
    if readings.is_empty() {
        bail!(
            Model,
            "input {tensor} does not have a picture's shape: expected [channels, height, width] \
             or [height, width, channels] after the batch, with 1 or 3 channels"
        );
    }
    if let Some(wanted) = config.order {
        let (found, _) = readings[0];
        readings.retain(|(order, _)| *order == wanted);
        if readings.is_empty() {
            bail!(
                Config,
                "input {tensor} is {}, but network-input-order says {}",
                order_name(found),
                order_name(wanted)
            );
        }
    }
    if let Some(stated @ [c, h, w]) = stated {
        let (_, [channels, height, width]) = readings[0];
        readings.retain(|(_, shape)| *shape == stated);
        if readings.is_empty() {
            bail!(
                Config,
                "infer-dims is {c};{h};{w}, but input {tensor} needs {channels};{height};{width}"
            );
        }
    }
    let grey = config.colour == ColourFormat::Grey;
    let best = readings.iter().find(|(_, shape)| (shape[0] == 1) == grey);
    Ok(*best.unwrap_or(&readings[0]))
}

fn product(dims: &[usize]) -> usize {
    dims.iter().fold(1, |all, &n| all.saturating_mul(n))
}

fn order_name(order: TensorOrder) -> &'static str {
    match order {
        TensorOrder::Nchw => "NCHW",
        TensorOrder::Nhwc => "NHWC",
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colour = match self.colour {
            ColourFormat::Rgb => "RGB",
            ColourFormat::Bgr => "BGR",
            ColourFormat::Grey => "grey",
        };
        let element = match self.element {
            Element::F32 => DataType::F32,
            Element::F16 => DataType::F16,
            Element::U8 => DataType::U8,
            Element::I32 => DataType::I32,
        };
        let [width, height] = self.extent();
        let order = order_name(self.order);
        write!(f, "{width}x{height} {colour} {order} {}", element.name())
    }
}
