//! `input-tensor-meta`: checks nvdspreprocess's tensors, and cuts them into items.

use std::sync::Arc;

use super::session::Session;
use super::work::{Origin, Selection};
use crate::inference::model::{Item, Model, TensorRow, TensorRows};
use crate::stream::attach::{InputTensor, InputTensors, Snapshot, Target};
use crate::stream::frames::Frames;
use crate::values::error::{Result, bail};
use crate::values::results::{Mapping, Source};
use crate::values::tensor::TensorInfo;

/// A tensor that has been checked against the model's input with this index.
type Binding<'a> = (usize, &'a InputTensor);

/// The names of tensors that are not inputs of the model are added to `unknown`.
pub fn select(
    session: &Session,
    snapshot: &Snapshot,
    frames: &Arc<Frames>,
    unknown: &mut Vec<String>,
) -> Result<Vec<Selection>> {
    let mut selections = Vec::new();
    for group in &snapshot.tensors {
        if group.regions.is_empty() {
            continue;
        }
        let bindings = bind(&session.model, group, unknown)?;
        if !bindings.is_empty() {
            check_together(&session.model, &bindings)?;
            selections.push(cut(session, snapshot, frames, group, &bindings)?);
        }
    }
    Ok(selections)
}

fn bind<'a>(
    model: &Model,
    group: &'a InputTensors,
    unknown: &mut Vec<String>,
) -> Result<Vec<Binding<'a>>> {
    let inputs = &model.signature().inputs;
    let gpu_id = model.spec().engine.gpu_id;
    let mut bindings = Vec::new();
    for tensor in &group.tensors {
        let Some(input) = inputs.iter().position(|it| it.info.name == tensor.name) else {
            unknown.push(tensor.name.clone());
            continue;
        };
        if input == model.signature().picture {
            check_open_sizes(tensor, model)?;
        }
        check(tensor, &inputs[input].info, group.regions.len(), gpu_id)?;
        bindings.push((input, tensor));
    }
    Ok(bindings)
}

/// The tensors must agree in their batch size, and leave no input open.
fn check_together(model: &Model, bindings: &[Binding]) -> Result<()> {
    let (_, first) = bindings[0];
    let mut tensors = bindings.iter().map(|(_, tensor)| tensor);
    if let Some(other) = tensors.find(|tensor| tensor.shape[0] != first.shape[0]) {
        bail!(
            Input,
            "tensors '{}' {:?} and '{}' {:?} differ in batch size",
            first.name,
            first.shape,
            other.name,
            other.shape
        );
    }
    for (index, input) in model.signature().inputs.iter().enumerate() {
        let is_bound = bindings.iter().any(|(bound, _)| *bound == index);
        if !is_bound && !model.fills_input(index) {
            bail!(
                Input,
                "upstream sent no tensor for the model's input {}",
                input.info
            );
        }
    }
    Ok(())
}

/// An item for each of the group's regions.
fn cut(
    session: &Session,
    snapshot: &Snapshot,
    frames: &Arc<Frames>,
    group: &InputTensors,
    bindings: &[Binding],
) -> Result<Selection> {
    let mut selection = Selection::default();
    for (row, region) in group.regions.iter().enumerate() {
        let entry = &snapshot.frames[region.frame];
        let surface = entry.surface;
        let Some(frame_size) = frames.size(surface) else {
            bail!(
                Input,
                "a region belongs to surface {surface}, which the batch does not have"
            );
        };
        let row_of = |&(input, tensor): &Binding| {
            let bytes = session.model.signature().inputs[input].info.bytes();
            TensorRow {
                input,
                address: tensor.address + (row * bytes) as u64,
                bytes,
            }
        };
        // SAFETY: `bind` found each tensor to have this row, and `frames` holds the buffer whose
        // metadata owns the tensors.
        let rows = unsafe { TensorRows::from_raw(bindings.iter().map(row_of), frames.clone()) };
        let source = Source::Region {
            rect: region.rect,
            clip: session.stream.element.clip_object_outside_roi,
        };
        let origin = Origin {
            target: Target::Region(entry.handle, region.handle),
            frame: region.frame,
            frame_size,
            maintain_aspect_ratio: group.maintain_aspect_ratio,
        };
        let mapping = Mapping::upright(region.ratio, region.offset, source, origin.frame_size);
        selection.add(Item::tensors(rows, mapping), origin, None);
    }
    Ok(selection)
}

/// An engine runs at one size. Where the model allows upstream's, says how to choose that.
fn check_open_sizes(tensor: &InputTensor, model: &Model) -> Result<()> {
    let signature = model.signature();
    let input = &signature.inputs[signature.picture];
    let sizes = tensor.shape.iter().skip(1);
    let sizes: Vec<i64> = sizes.map(|&size| size.into()).collect();
    let is_settled = sizes
        .iter()
        .copied()
        .eq(input.info.dims.iter().map(|&it| it as i64));
    if !is_settled && let Some([c, h, w]) = input.infer_dims_for(&sizes, model.spec().input.order) {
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
            "the tensor '{name}' from upstream is {found}, but the model's input is {input}; \
             correct tensor-data-type in nvdspreprocess"
        );
    }
    let sizes = || shape.iter().map(|&size| size.max(0) as usize);
    let fits =
        sizes().skip(1).eq(input.dims.iter().copied()) || (shape.len() == 1 && input.dims == [1]);
    if !fits || sizes().next().is_none_or(|batch| batch < rows) {
        bail!(
            Input,
            "the tensor '{name}' from upstream is {shape:?}, but the model's input is {input} \
             for each of {rows} regions; correct network-input-shape in nvdspreprocess"
        );
    }
    if tensor.address == 0 {
        bail!(Input, "the tensor '{name}' from upstream has no data");
    }
    if tensor.bytes < (rows * input.bytes()) as u64 {
        bail!(
            Input,
            "the tensor '{name}' from upstream has {} bytes, but {rows} regions of {input} \
             need {}",
            tensor.bytes,
            rows * input.bytes()
        );
    }
    Ok(())
}
