//! A model ready to run. The element, the command and users' programs all infer through it.

mod cropping;
mod device_tensors;
mod examination;
mod item;
mod open;
mod pending;
mod pipeline;
mod shared;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::Arc;
use std::time::Duration;

pub use cropping::{NoCrop, Outline};
use device_tensors::DeviceTensors;
pub use item::{Item, TensorRow, TensorRows};
pub use open::OpenedModel;
pub use pending::{Finished, Inference, Pending};
pub use worker::serve_as_worker;

pub use super::runner::{Column, Outputs, WorkerNews};
use crate::description::spec::{ModelSpec, Tuning};
use crate::inference::preprocess::Preprocessor;
use crate::inference::runner::{BatchInput, Member, Runner, RunnerInfo};
use crate::values::error::{Result, bail, error};
use crate::values::image::Picture;
use crate::values::results::{Detection, Mapping, Rect};
use crate::values::signature::Signature;
use crate::values::tensor::{NetworkSize, Shared};
use item::Content;
use pending::Reading;
use pipeline::Pipeline;

/// A neural network with its preprocessing and its decoder, on TensorRT or on the CPU.
///
/// Several threads may use one at once.
pub struct Model {
    /// The way into a shared pipeline's batches. It is dropped before the pipeline.
    member: Option<Member>,
    pipeline: Arc<Pipeline>,
    /// What [`Self::submit`] passes with each batch.
    tuning: Arc<Tuning>,
    warnings: Vec<String>,
}

impl Model {
    /// Infers on any number of items, and gives their results in order.
    pub fn infer(&self, items: &[Item]) -> Result<Vec<Inference>> {
        let batches: Vec<_> = items.chunks(self.batch_size()).collect();
        let mut results = Vec::with_capacity(items.len());
        for side_by_side in batches.chunks(self.info().lanes) {
            let pending = side_by_side.iter().map(|batch| self.submit(batch));
            for batch in pending.collect::<Result<Vec<_>>>()? {
                results.extend(batch.wait()?);
            }
        }
        Ok(results)
    }

    /// Starts a batch of 1 to [`Self::batch_size`] items. On a GPU, this does not wait for it.
    pub fn submit(&self, items: &[Item]) -> Result<Pending> {
        self.submit_with(items, &self.tuning)
    }

    /// An object that another model found in this picture, cut out as this model's keys say:
    /// turned, aligned or with a margin. `None` where it is outside the picture, or lacks the
    /// keypoints for `align-keypoints`.
    pub fn item_of(&self, picture: &Picture, object: &Detection) -> Option<Item> {
        let outline = Outline {
            rect: object.rect,
            angle: object.angle,
            keypoints: &object.keypoints,
        };
        self.crop(picture, outline).ok()
    }

    /// The most items in one batch.
    pub fn batch_size(&self) -> usize {
        let asked = self.spec().engine.batch_size as usize;
        self.signature().batches.most.min(asked)
    }

    /// Sets the confidence that a result needs, for all classes. `None` follows the config.
    pub fn set_threshold(&mut self, threshold: Option<f32>) {
        Arc::make_mut(&mut self.tuning).thresholds.score = threshold;
    }

    /// What the element would have warned of while this loaded, such as a fall to the CPU.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Runs the engine alone on full batches for about this long, with no preprocessing, copies or
    /// decoding, and gives its items a second: the most that this model can reach here.
    pub fn engine_rate(&self, time: Duration) -> Result<f64> {
        self.pipeline.runner.engine_rate(time)
    }

    pub(crate) fn submit_with(&self, items: &[Item], tuning: &Arc<Tuning>) -> Result<Pending> {
        let most = self.batch_size();
        if !(1..=most).contains(&items.len()) {
            bail!(Input, "a batch has 1 to {most} items, not {}", items.len());
        }
        let mut inputs = Vec::with_capacity(items.len());
        let mut owners = Vec::<Arc<dyn Send + Sync>>::new();
        for item in items {
            inputs.push(self.place(item)?);
            // Neighbours are mostly parts of one picture or buffer.
            if !owners
                .last()
                .is_some_and(|it| Arc::ptr_eq(it, item.owner()))
            {
                owners.push(item.owner().clone());
            }
        }
        // SAFETY: the batch's size and each input's have been checked, and `Pending` keeps the
        // owners until the inputs have been read.
        let submitted = unsafe { self.runner().submit(&inputs, tuning.thresholds) }?;
        let reading = Reading {
            decoder: self.pipeline.decoder.clone(),
            tuning: tuning.clone(),
            mappings: inputs.iter().map(BatchInput::mapping).collect(),
        };
        Ok(Pending::new(submitted, owners, reading))
    }

    /// What the runner reads for an item.
    fn place(&self, item: &Item) -> Result<BatchInput> {
        match &item.0 {
            Content::Picture(picture, part) => {
                let frame = picture.frame();
                let placement = part
                    .placed(self.preprocessor()?, frame.image.size())
                    .ok_or_else(|| error!(Input, "the item {part:?} has no pixels to infer on"))?;
                Ok(BatchInput::Picture(frame, placement))
            }
            Content::Tensors(tensors, mapping) => {
                let checked = tensors.rows.iter().map(|row| self.check_row(row));
                Ok(BatchInput::Rows(checked.collect::<Result<_>>()?, *mapping))
            }
        }
    }

    fn check_row(&self, row: &TensorRow) -> Result<(usize, u64)> {
        match self.signature().inputs.get(row.input) {
            Some(input) if row.bytes >= input.info.bytes() => Ok((row.input, row.address)),
            _ => bail!(Input, "{} bytes do not fill input {}", row.bytes, row.input),
        }
    }

    fn runner(&self) -> &dyn Runner {
        match &self.member {
            Some(member) => member,
            None => &*self.pipeline.runner,
        }
    }
}

/// What the front ends need to know of a model.
impl Model {
    pub(crate) fn spec(&self) -> &ModelSpec {
        &self.pipeline.spec
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.pipeline.signature
    }

    pub(crate) fn network(&self) -> NetworkSize {
        self.pipeline.network
    }

    pub(crate) fn info(&self) -> &RunnerInfo {
        self.runner().info()
    }

    pub(crate) fn lanes_in_use(&self) -> usize {
        self.pipeline.runner.lanes_in_use()
    }

    pub(crate) fn sizes_in_preparation(&self) -> usize {
        self.runner().sizes_in_preparation()
    }

    /// `None` unless the model is in a worker process.
    pub(crate) fn worker_news(&self, known_restarts: u64) -> Option<WorkerNews> {
        self.pipeline.runner.worker_news(known_restarts)
    }

    pub(crate) fn preprocessor(&self) -> Result<&Preprocessor> {
        let preprocessor = self.pipeline.preprocessor.as_deref();
        preprocessor.ok_or_else(|| error!(Input, "this model takes tensors, not pictures"))
    }

    /// Empty where the classes go by their numbers.
    pub(crate) fn class_names(&self) -> Result<Vec<Arc<str>>> {
        crate::inference::decode::class_names(&self.spec().decode)
    }

    pub(crate) fn describe_decoding(&self) -> String {
        self.pipeline.decoding.clone()
    }

    /// Whether a frame of this size, or this box of it, leaves any pixels to infer on.
    pub(crate) fn has_pixels(&self, frame: [u32; 2], crop: Option<Rect>) -> bool {
        let preprocessor = self.pipeline.preprocessor.as_ref();
        preprocessor.is_some_and(|it| it.place(frame, crop).is_some())
    }

    pub(crate) fn crop(&self, picture: &Picture, object: Outline) -> Result<Item, NoCrop> {
        let part = self.pipeline.cropping.part(object)?;
        let preprocessor = self.pipeline.preprocessor.as_ref().ok_or(NoCrop::Empty)?;
        match part.placed(preprocessor, picture.frame().image.size()) {
            Some(_) => Ok(Item(Content::Picture(picture.clone(), part))),
            None => Err(NoCrop::Empty),
        }
    }

    /// A grey picture of the network's size, or zeros where the model takes ready tensors.
    pub(crate) fn blank_item(&self) -> Result<Item> {
        let NetworkSize { width, height, .. } = self.network();
        if self.pipeline.preprocessor.is_some() {
            // nvinfer's sampling crops to even sizes.
            let [width, height] = [width, height].map(|size| size.next_multiple_of(2));
            let pixels = vec![128; width as usize * height as usize * 3];
            return Ok(Item::whole(&Picture::rgb(width, height, pixels)?));
        }
        let inputs = &self.signature().inputs;
        let bytes = inputs.iter().map(|input| input.info.bytes()).max();
        let zeros = Shared::from(vec![0; bytes.unwrap_or_default()]);
        let open = (0..inputs.len()).filter(|&input| !self.fills_input(input));
        let mapping = Mapping::unscaled([width, height]);
        Ok(Item::tensors(TensorRows::on_host(open, zeros), mapping))
    }

    /// The way back from the network to this item's frame.
    pub(crate) fn mapping_of(&self, item: &Item) -> Result<Mapping> {
        Ok(self.place(item)?.mapping())
    }

    /// Whether this input is filled without a tensor from upstream.
    pub(crate) fn fills_input(&self, input: usize) -> bool {
        self.pipeline.filled_inputs[input]
    }

    /// Fails where `what` would hand out NULL device pointers that nobody has agreed to.
    pub(crate) fn require_device_tensors(&self, what: &str) -> Result<()> {
        self.pipeline.device_tensors.require(what)
    }

    /// Makes a thread of ours fit for users' code: as on nvinfer's, the primary context is current.
    pub(crate) fn prepare_this_thread(&self) -> Result<()> {
        let device = self.pipeline.device_tensors.device();
        device.map_or(Ok(()), |device| device.bind_primary())
    }

    #[cfg(test)]
    pub(crate) fn shares_engine_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pipeline, &other.pipeline)
    }
}

/// Batches across the users of a shared engine. Without one, only `stop` does anything.
impl Model {
    /// Makes the others wait for this user's items.
    pub(crate) fn expect_items(&self) {
        if let Some(member) = &self.member {
            member.expect();
        }
    }

    /// Lets them go on without it, until it has an item again.
    pub(crate) fn step_back(&self) {
        if let Some(member) = &self.member {
            member.step_back();
        }
    }

    /// As [`Self::step_back`], and ends its own wait for their items.
    pub(crate) fn hurry(&self) {
        if let Some(member) = &self.member {
            member.step_back();
            member.hurry();
        }
    }

    /// Cuts the work in flight short for good, unless others use the engine too.
    pub(crate) fn stop(&self) {
        self.hurry();
        self.runner().interrupt();
    }

    /// Cuts the work in flight short for every user of the engine: the process is ending.
    pub(crate) fn stop_for_all(&self) {
        self.hurry();
        self.pipeline.runner.interrupt();
    }
}
