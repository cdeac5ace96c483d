//! Outputs with as many rows as the data gives, such as those behind ONNX's NonMaxSuppression.
//!
//! Nothing tells which item of a batch such a row belongs to, so these models take one at a time.

use std::sync::Arc;

use super::error::{Result, bail};
use super::signature::{Batches, Port, item_info};
use super::tensor::{MAX_TENSOR_BYTES, NOMINAL_ROWS, TensorInfo};

/// The one batch size of a model that takes `batches`, and whose `output` varies.
pub fn single_items(batches: Batches, output: &str) -> Result<Batches> {
    if batches.least > 1 {
        bail!(
            Model,
            "the size of output '{output}' depends on the data, so the {} items of a batch cannot \
             be told apart; export the model for a batch of 1",
            batches.least
        );
    }
    Ok(Batches { least: 1, most: 1 })
}

/// The axis of the rows, if a shape for one item is open there and nowhere else.
pub fn rows_axis(shape: &[i64]) -> Option<usize> {
    let axis = match shape {
        [-1, ..] => 0,
        [1, -1, ..] => 1,
        _ => return None,
    };
    shape[axis + 1..]
        .iter()
        .all(|&size| size >= 0)
        .then_some(axis)
}

/// Describes an output whose rows lie along `axis`, and which takes `most_bytes` at most.
pub fn settle(port: &Port, axis: usize, most_bytes: Option<usize>) -> Result<Arc<TensorInfo>> {
    let row = item_info(port, &[&[1], &port.shape[axis + 1..]].concat(), 1)?;
    let most_bytes = most_bytes.unwrap_or(MAX_TENSOR_BYTES);
    if most_bytes > MAX_TENSOR_BYTES {
        bail!(
            Model,
            "output '{}' may take {} GiB, past the limit of {} GiB; export it with fewer results",
            port.name,
            most_bytes >> 30,
            MAX_TENSOR_BYTES >> 30
        );
    }
    let mut info = TensorInfo::clone(&row);
    info.dims[0] = NOMINAL_ROWS;
    info.most_rows = Some(most_bytes.div_ceil(row.bytes()));
    Ok(Arc::new(info))
}

/// An output that varies, as it came out of one run with this shape.
pub fn as_run(info: &TensorInfo, shape: &[i64]) -> Result<Arc<TensorInfo>> {
    let has_batch = shape.len() == info.dims.len() + 1 && shape[0] == 1;
    let dims = shape[usize::from(has_batch)..].iter();
    let dims = dims.map(|&size| usize::try_from(size).ok());
    let result = dims.collect::<Option<_>>().map(|dims| TensorInfo {
        dims,
        ..info.clone()
    });
    match result {
        Some(result) if info.describes(&result) && Some(result.dims[0]) <= info.most_rows => {
            Ok(Arc::new(result))
        }
        _ => bail!(
            Model,
            "output {info} came out as {shape:?}; only its number of rows may depend on the data"
        ),
    }
}

/// For each output, the axis of its rows if those vary, from its declared shape and its shape in a
/// trial run of one item. Exporters leave other sizes open too, the batch's above all.
pub fn rows_axes(declared: &[Port], tried: &[Vec<i64>]) -> Vec<Option<usize>> {
    let shapes = || declared.iter().map(|port| &port.shape[..]).zip(tried);
    // Where the trial happened to find one object, a box's columns show what the first axis is.
    let rows_come_first = shapes().any(|(declared, tried)| match (declared, &tried[..]) {
        ([-1, 4..=7], _) => true,
        ([-1, ..], [first, ..]) => *first != 1,
        _ => false,
    });
    let found = shapes().filter_map(|(declared, tried)| match declared {
        [-1, ..] => tried.first().filter(|&&rows| rows != 1),
        _ => None,
    });
    let rows = found.min().unwrap_or(&1);
    let axis = |(declared, tried): (&[i64], &Vec<i64>)| match (declared, &tried[..]) {
        ([-1, ..], [first, ..]) if rows_come_first && (first == rows || *first != 1) => Some(0),
        ([1 | -1, -1, ..], [1, _, ..]) => Some(1),
        _ => None,
    };
    shapes().map(axis).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::tensor::DataType;

    fn port(shape: &[i64]) -> Port {
        Port {
            name: "boxes".into(),
            data_type: DataType::F32,
            shape: shape.to_vec(),
            binding: 1,
        }
    }

    fn axes(outputs: &[(&[i64], &[i64])]) -> Vec<Option<usize>> {
        let declared = Vec::from_iter(outputs.iter().map(|(shape, _)| port(shape)));
        let tried = Vec::from_iter(outputs.iter().map(|(_, shape)| shape.to_vec()));
        rows_axes(&declared, &tried)
    }

    #[test]
    fn rows_are_told_from_the_batch() {
        for found in [0, 1, 5] {
            let torchvision = axes(&[(&[-1, 4], &[found, 4]), (&[-1], &[found])]);
            assert_eq!(torchvision, [Some(0); 2]);
            let mmdeploy = axes(&[(&[-1, -1, 5], &[1, found, 5]), (&[-1, -1], &[1, found])]);
            assert_eq!(mmdeploy, [Some(1); 2]);
        }
        let with_a_count = axes(&[(&[-1, 6], &[0, 6]), (&[-1], &[1])]);
        assert_eq!(with_a_count, [Some(0), None]);
        let padded = axes(&[(&[-1, 100, 4], &[1, 100, 4]), (&[-1], &[1])]);
        assert_eq!(padded, [None; 2]);
    }

    #[test]
    fn only_the_rows_may_be_open() {
        let shapes: [&[i64]; 5] = [&[-1, 4], &[1, -1, 6], &[4, -1], &[-1, -1], &[1, 9]];
        assert_eq!(shapes.map(rows_axis), [Some(0), Some(1), None, None, None]);
    }

    #[test]
    fn a_result_has_its_own_rows_within_the_room() {
        let info = settle(&port(&[1, -1, 6]), 1, Some(250)).unwrap();
        assert_eq!(info.to_string(), "'boxes' fp32 [any, 6]");
        assert_eq!(info.room(), 264);
        let dims = |shape: &[i64]| as_run(&info, shape).map(|result| result.dims.clone()).ok();
        assert_eq!(dims(&[1, 0, 6]), Some(vec![0, 6]));
        assert_eq!(dims(&[11, 6]), Some(vec![11, 6]));
        for wrong in [&[1, 12, 6][..], &[1, 3, 5], &[2, 3, 6], &[1, -1, 6], &[]] {
            assert_eq!(dims(wrong), None, "{wrong:?}");
        }
    }
}
