//! A model's inputs and outputs, from the shapes it declares to exact sizes for one item.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::values::error::{Result, bail, error};
use crate::values::tensor::{DataType, MAX_TENSOR_BYTES, TensorInfo};

/// A tensor as the model declares it: with the batch dimension, and -1 where a size is open.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub data_type: DataType,
    pub shape: Vec<i64>,
    pub binding: usize,
}

/// The batch sizes that are run. Shorter batches are padded to `least`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batches {
    pub least: usize,
    pub most: usize,
}

impl Batches {
    /// What `batch-size` comes to on a model that takes `least..=most`.
    pub fn new(least: usize, most: usize, wanted: usize) -> Self {
        Self {
            least,
            most: wanted.min(most).max(least),
        }
    }

    /// For an ONNX model, whose batch is either fixed or open.
    pub fn of(picture: &Port, wanted: usize) -> Self {
        match picture.shape.first() {
            Some(&fixed) if fixed > 0 => Self::new(fixed as usize, fixed as usize, wanted),
            _ => Self::new(1, wanted, wanted),
        }
    }
}

/// Whether a picture's channels come before its rows and columns, or after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TensorOrder {
    #[default]
    Nchw,
    Nhwc,
}

/// What the config says of the picture's shape.
#[derive(Clone, Copy, Debug, Default)]
pub struct PictureShape {
    /// Channels, height and width.
    pub dims: Option<[u32; 3]>,
    pub order: Option<TensorOrder>,
}

impl PictureShape {
    /// `infer-dims` in the order of `shape`, which is without its batch dimension.
    fn ordered(self, shape: &[i64]) -> Option<[i64; 3]> {
        let ([c, h, w], &[first, _, last]) = (self.dims?.map(i64::from), shape) else {
            return None;
        };
        let guess = if last == c && first != c {
            TensorOrder::Nhwc
        } else {
            TensorOrder::Nchw
        };
        Some(if self.order.unwrap_or(guess) == TensorOrder::Nhwc {
            [h, w, c]
        } else {
            [c, h, w]
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub info: Arc<TensorInfo>,
    /// Whether the model leaves any of its sizes open.
    pub is_dynamic: bool,
    /// Otherwise the whole batch shares one value, the first item's.
    is_batched: bool,
    dims: Vec<i64>,
    /// As `dims`, but -1 where the model leaves a size open.
    declared: Vec<i64>,
}

impl Input {
    /// The `infer-dims` that would give a picture input these sizes, if the model leaves them open.
    pub fn infer_dims_for(&self, dims: &[i64], order: Option<TensorOrder>) -> Option<[i64; 3]> {
        let fits = |(&declared, &size): (&i64, &i64)| declared < 0 || declared == size;
        let (&[first, middle, last], 3) = (dims, self.declared.len()) else {
            return None;
        };
        if !self.declared.iter().zip(dims).all(fits) {
            return None;
        }
        let ends_with_channels = match order {
            Some(order) => order == TensorOrder::Nhwc,
            None => self.declared[0] < 0 && self.declared[2] > 0,
        };
        Some(if ends_with_channels {
            [last, first, middle]
        } else {
            [first, middle, last]
        })
    }

    pub fn shape(&self, batch: usize) -> Vec<i64> {
        self.is_batched
            .then_some(batch as i64)
            .into_iter()
            .chain(self.dims.iter().copied())
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub inputs: Vec<Input>,
    /// The index in `inputs` of the one that takes pictures.
    pub picture: usize,
    pub outputs: Vec<Arc<TensorInfo>>,
    pub batches: Batches,
}

impl Signature {
    pub fn new(
        inputs: Vec<Input>,
        picture: usize,
        outputs: Vec<Arc<TensorInfo>>,
        batches: Batches,
    ) -> Result<Self> {
        if outputs.is_empty() {
            bail!(Model, "the model has no outputs");
        }
        Ok(Self {
            inputs,
            picture,
            outputs,
            batches,
        })
    }

    /// Whether the data decides the size of any output. A batch then has one item.
    pub fn varies(&self) -> bool {
        self.outputs.iter().any(|info| info.varies())
    }

    /// Inputs, then outputs.
    pub fn tensors(&self) -> impl Iterator<Item = &Arc<TensorInfo>> {
        self.inputs
            .iter()
            .map(|input| &input.info)
            .chain(&self.outputs)
    }
}

/// The first input with a picture's rank, else the first.
pub fn picture_index(inputs: &[Port]) -> Result<usize> {
    let index = inputs.iter().position(|port| port.shape.len() == 4);
    index
        .or((!inputs.is_empty()).then_some(0))
        .ok_or_else(|| error!(Model, "the model has no inputs"))
}

/// Fills open sizes from `infer-dims`, else from `defaults`, which has a shape for each input.
pub fn settle_inputs(
    ports: &[Port],
    defaults: Option<&[Vec<i64>]>,
    picture: PictureShape,
    batches: Batches,
) -> Result<Vec<Input>> {
    let picture_index = picture_index(ports)?;
    let settle = |(index, port): (usize, &Port)| {
        let is_batched = port.shape.first().is_some_and(|&first| {
            first < 0 || (batches.least == batches.most && first == batches.most as i64)
        });
        let declared = &port.shape[usize::from(is_batched)..];
        let wanted = if index == picture_index {
            picture.ordered(declared)
        } else {
            None
        };
        let default = defaults.map(|shapes| &shapes[index][usize::from(is_batched)..]);
        let dims: Vec<_> = (0..declared.len())
            .map(|dim| match declared[dim] {
                ..0 => wanted
                    .map(|dims| dims[dim])
                    .or(default.map(|dims| dims[dim]))
                    .unwrap_or(-1),
                size => size,
            })
            .collect();
        if wanted.is_some_and(|wanted| wanted[..] != dims) {
            let [c, h, w] = picture.dims.unwrap_or_default();
            bail!(
                Model,
                "infer-dims is {c};{h};{w}, but input '{}' has the shape {:?}",
                port.name,
                port.shape
            );
        }
        if dims.iter().any(|&size| size < 0) {
            let advice = if index == picture_index {
                "set infer-dims=channels;height;width"
            } else {
                "export it with a fixed size"
            };
            bail!(
                Model,
                "input '{}' has the open shape {:?}; {advice}",
                port.name,
                port.shape
            );
        }
        Ok(Input {
            info: item_info(port, &dims, batches.most)?,
            is_dynamic: port.shape.iter().any(|&size| size < 0),
            is_batched,
            dims,
            declared: declared.to_vec(),
        })
    };
    ports.iter().enumerate().map(settle).collect()
}

/// The batches that an output allows, which has `port.shape` for the least of them.
///
/// A recurrent network puts its steps before the batch, so that an item's values are not together.
pub fn batches_allowed_by(port: &Port, batches: Batches) -> Result<Batches> {
    let least = batches.least as i64;
    let has_steps_first =
        matches!(port.shape[..], [steps, batch, _] if batch == least && steps != least);
    if !has_steps_first {
        return Ok(batches);
    }
    if least > 1 {
        bail!(
            Model,
            "output '{}' is {:?}, with its batch of {least} in second place; export the model for \
             a batch of 1, or with the batch first",
            port.name,
            port.shape
        );
    }
    Ok(Batches { least: 1, most: 1 })
}

/// One item's part of an output that has `port.shape` at this batch size.
pub fn settle_output(port: &Port, batch: usize) -> Result<Arc<TensorInfo>> {
    if port.shape.iter().any(|&size| size < 0) {
        bail!(
            Model,
            "the shape of output '{}' ({:?}) depends on the data, and not only in its number of \
             rows; export it with one row for each result, or with a fixed size",
            port.name,
            port.shape
        );
    }
    let (first, rest) = port.shape.split_first().unwrap_or((&1, &[]));
    match (first / batch as i64, first % batch as i64) {
        (1, 0) => item_info(port, rest, batch),
        (rows, 0) => item_info(port, &[&[rows], rest].concat(), batch),
        _ => bail!(
            Model,
            "output '{}' is {:?} for a batch of {batch}, so it has no batch dimension; use batch-size=1",
            port.name,
            port.shape
        ),
    }
}

pub(super) fn item_info(port: &Port, dims: &[i64], batch: usize) -> Result<Arc<TensorInfo>> {
    let dims: Vec<_> = if dims.is_empty() {
        vec![1]
    } else {
        dims.iter().map(|&size| size as usize).collect()
    };
    match dims
        .iter()
        .try_fold(batch * port.data_type.size(), |bytes, &size| {
            bytes.checked_mul(size)
        }) {
        _ if dims.len() > 8 => bail!(Model, "tensor '{}' has more than 8 dimensions", port.name),
        Some(0) => bail!(Model, "tensor '{}' is empty: {dims:?}", port.name),
        Some(..=MAX_TENSOR_BYTES) => {}
        _ => bail!(
            Model,
            "tensor '{}' is {dims:?} for each of {batch} items, past the limit of {} GiB",
            port.name,
            MAX_TENSOR_BYTES >> 30
        ),
    }
    Ok(Arc::new(TensorInfo {
        name: port.name.clone(),
        data_type: port.data_type,
        dims,
        binding: port.binding,
        most_rows: None,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port(shape: &[i64]) -> Port {
        Port {
            name: "x".into(),
            data_type: DataType::F32,
            shape: shape.to_vec(),
            binding: 0,
        }
    }

    fn settle(shape: &[i64], dims: Option<[u32; 3]>) -> Result<Vec<i64>> {
        let port = port(shape);
        let batches = Batches::of(&port, 4);
        Ok(
            settle_inputs(&[port], None, PictureShape { dims, order: None }, batches)?[0]
                .shape(batches.most),
        )
    }

    #[test]
    fn infer_dims_fill_open_sizes_in_the_inputs_order() {
        assert_eq!(
            settle(&[-1, 3, -1, -1], Some([3, 20, 28])),
            Ok(vec![4, 3, 20, 28])
        );
        assert_eq!(
            settle(&[-1, -1, -1, 3], Some([3, 20, 28])),
            Ok(vec![4, 20, 28, 3])
        );
        assert_eq!(settle(&[2, 3, 20, 28], None), Ok(vec![2, 3, 20, 28]));
    }

    #[test]
    fn the_infer_dims_that_are_advised_give_the_shape() {
        let advised = |shape: &[i64], wanted: [i64; 3]| {
            let picture = PictureShape {
                dims: Some([3, 8, 8]),
                order: None,
            };
            let inputs = settle_inputs(&[port(shape)], None, picture, Batches::new(1, 4, 4));
            let dims = inputs.unwrap()[0].infer_dims_for(&wanted, None)?;
            settle(shape, Some(dims.map(|size| size as u32))).ok()
        };
        assert_eq!(
            advised(&[-1, 3, -1, -1], [3, 20, 28]),
            Some(vec![4, 3, 20, 28])
        );
        assert_eq!(
            advised(&[-1, -1, -1, 3], [20, 28, 3]),
            Some(vec![4, 20, 28, 3])
        );
        assert_eq!(advised(&[-1, 3, 8, -1], [3, 20, 28]), None);
    }

    #[test]
    fn unusable_inputs_are_named() {
        let message = |shape, dims| settle(shape, dims).unwrap_err().message;
        assert!(message(&[-1, 3, -1, -1], None).contains("'x' has the open shape"));
        assert!(message(&[1, 3, 8, 8], Some([3, 9, 9])).contains("infer-dims is 3;9;9"));
        assert!(message(&[1, 3, 1 << 40, 1 << 40], None).contains("past the limit"));
    }

    #[test]
    fn an_output_with_its_steps_first_takes_one_item_at_a_time() {
        let open = Batches::new(1, 24, 24);
        let most = |shape| batches_allowed_by(&port(shape), open).unwrap().most;
        assert_eq!(most(&[24, 1, 37]), 1);
        assert_eq!(most(&[1, 24, 37]), 24);
        assert_eq!(most(&[1, 1, 37]), 24);
        let fixed = batches_allowed_by(&port(&[24, 4, 37]), Batches::new(4, 4, 4));
        assert!(fixed.unwrap_err().message.contains("in second place"));
    }

    #[test]
    fn outputs_lose_their_batch_dimension() {
        let dims = |shape, batch| settle_output(&port(shape), batch).map(|info| info.dims.clone());
        assert_eq!(dims(&[4, 10], 4), Ok(vec![10]));
        assert_eq!(dims(&[4], 4), Ok(vec![1]));
        assert_eq!(dims(&[54264, 518], 1), Ok(vec![54264, 518]));
        assert!(
            dims(&[7, 6], 4)
                .unwrap_err()
                .message
                .contains("no batch dimension")
        );
        assert!(
            dims(&[1, -1, 6], 1)
                .unwrap_err()
                .message
                .contains("depends on the data")
        );
    }
}
