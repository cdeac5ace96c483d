//! `input-tensor-meta`: checks nvdspreprocess's tensors against the model, and cuts them into items.

use std::sync::Arc;

use super::input::Selection;
use super::session::Session;
use super::work::{Place, Subject};
use crate::inference::model::{Item, TensorRow, TensorRows};
use crate::stream::attach::{InputTensor, Snapshot, Target};
use crate::stream::frames::Frames;
use crate::values::error::{Result, bail};
use crate::values::results::{Mapping, Source};
use crate::values::tensor::TensorInfo;

/// The names of tensors that are not inputs of the model are added to `unknown`.
pub fn select(
    session: &Session,
    snapshot: &Snapshot,
    frames: &Arc<Frames>,
    unknown: &mut Vec<String>,
) -> Result<Vec<Selection>> {
    let (model, config) = (&session.model, &session.config);
    let mut selections = Vec::new();
    for group in snapshot
        .tensors
        .iter()
        .filter(|group| !group.regions.is_empty())
    {
        let mut bound = Vec::new();
        for tensor in &group.tensors {
            match model
                .signature()
                .inputs
                .iter()
                .position(|input| input.info.name == tensor.name)
            {
                Some(input) => {
                    if input == model.signature().picture {
                        check_open_sizes(tensor, session)?;
                    }
                    check(
                        tensor,
                        &model.signature().inputs[input].info,
                        group.regions.len(),
                        config.engine.gpu_id,
                    )?;
                    bound.push((input, tensor));
                }
                None => unknown.push(tensor.name.clone()),
            }
        }
        let Some((_, first)) = bound.first() else {
            continue;
        };
        if let Some((_, other)) = bound
            .iter()
            .find(|(_, tensor)| tensor.shape[0] != first.shape[0])
        {
            bail!(
                Input,
                "tensors '{}' {:?} and '{}' {:?} differ in batch size",
                first.name,
                first.shape,
                other.name,
                other.shape
            );
        }
        let is_fed = |input: &usize| {
            model.fills_input(*input) || bound.iter().any(|(index, _)| index == input)
        };
        if let Some(input) = (0..model.signature().inputs.len()).find(|input| !is_fed(input)) {
            bail!(
                Input,
                "upstream sent no tensor for the model's input {}",
                model.signature().inputs[input].info
            );
        }

        let mut selection = Selection::default();
        for (row, region) in group.regions.iter().enumerate() {
            let entry = &snapshot.frames[region.frame];
            let Some(frame) = frames.get(entry.surface) else {
                bail!(
                    Input,
                    "a region belongs to surface {}, which the batch does not have",
                    entry.surface
                );
            };
            let frame_size = frame.image.size();
            let row_of = |&(input, tensor): &(usize, &InputTensor)| {
                let bytes = model.signature().inputs[input].info.bytes();
                TensorRow {
                    input,
                    address: tensor.address + (row * bytes) as u64,
                    bytes,
                }
            };
            // SAFETY: `check` found each tensor to have this row, and `frames` holds the buffer
            // whose metadata owns the tensors.
            let rows = unsafe { TensorRows::from_raw(bound.iter().map(row_of), frames.clone()) };
            let source = Source::Region {
                rect: region.rect,
                clip: config.element.clip_object_outside_roi,
            };
            let target = Target::Region(entry.handle, region.handle);
            let mapping = Mapping::upright(region.ratio, region.offset, source, frame_size);
            selection.items.push(Item::tensors(rows, mapping));
            selection.subjects.push(Subject {
                place: Place {
                    target,
                    frame: region.frame,
                    frame_size,
                    maintain_aspect_ratio: group.maintain_aspect_ratio,
                },
                stamp: None,
            });
        }
        selections.push(selection);
    }
    Ok(selections)
}

/// An engine runs at one size. Where the model allows upstream's, says how to choose that.
fn check_open_sizes(tensor: &InputTensor, session: &Session) -> Result<()> {
    let signature = session.model.signature();
    let input = &signature.inputs[signature.picture];
    let sizes = tensor.shape.iter().skip(1);
    let sizes: Vec<i64> = sizes.map(|&size| size.into()).collect();
    let is_settled = sizes
        .iter()
        .copied()
        .eq(input.info.dims.iter().map(|&it| it as i64));
    if !is_settled && let Some([c, h, w]) = input.infer_dims_for(&sizes, session.config.input.order)
    {
        bail!(
            Input,
            "the tensor '{}' from upstream is {:?}, but the model's input is set up as {}; set \
             infer-dims={c};{h};{w}",
            tensor.name,
            tensor.shape,
            input.info
        );
    }
    Ok(())
}

fn check(tensor: &InputTensor, input: &TensorInfo, rows: usize, gpu_id: u32) -> Result<()> {
    let InputTensor { name, shape, .. } = tensor;
    if tensor.gpu_id != gpu_id {
        bail!(
            Input,
            "the tensor '{name}' from upstream is on GPU {}, but gpu-id is {gpu_id}",
            tensor.gpu_id
        );
    }
    if tensor.data_type != Some(input.data_type) {
        let found = tensor
            .data_type
            .map_or("of an unsupported type", |found| found.name());
        bail!(
            Input,
            "the tensor '{name}' from upstream is {found}, but the model's input is {input}; correct tensor-data-type in nvdspreprocess"
        );
    }
    let sizes = || shape.iter().map(|&size| size.max(0) as usize);
    let fits =
        sizes().skip(1).eq(input.dims.iter().copied()) || (shape.len() == 1 && input.dims == [1]);
    if !fits || sizes().next().is_none_or(|batch| batch < rows) {
        bail!(
            Input,
            "the tensor '{name}' from upstream is {shape:?}, but the model's input is {input} for each of {rows} regions; correct network-input-shape in nvdspreprocess"
        );
    }
    if tensor.address == 0 {
        bail!(Input, "the tensor '{name}' from upstream has no data");
    }
    if tensor.bytes < (rows * input.bytes()) as u64 {
        bail!(
            Input,
            "the tensor '{name}' from upstream has {} bytes, but {rows} regions of {input} need {}",
            tensor.bytes,
            rows * input.bytes()
        );
    }
    Ok(())
}
