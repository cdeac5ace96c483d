//! Output tensors into results in frame coordinates.

mod angles;
mod candidate;
mod checks;
mod choose;
mod class_map;
mod classifier;
mod cluster;
mod dbscan;
mod detector;
mod device;
mod embedding;
mod frame;
mod masks;
mod names;
mod neighbours;
mod origins;
mod planes;
mod pose;
mod resolve;
mod scan;
mod scores;
mod segmenter;
mod summit;
mod survivors;
use serde::{Deserialize, Serialize};

#[cfg(test)]
mod tests;
mod text;
mod text_levels;
mod text_lines;
mod thresholds;

use std::path::Path;
use std::sync::Arc;

pub(crate) use angles::DOUBTFUL_ANGLES;
pub use device::DeviceStage;
pub use names::class_names;
pub use resolve::{resolve, resolve_absent_parser};

use crate::description::config::DecodeConfig;
use crate::description::layouts;
pub use crate::description::layouts::Values;
use crate::description::spec::ThresholdOverrides;
use crate::foreign::cuda::{ImageStore, Stream};
use crate::foreign::custom::{CustomLibrary, Parser};
use crate::values::error::{Result, bail};
use crate::values::log::DECODE;
use crate::values::results::{Decoded, Mapping};
use crate::values::tensor::{NOMINAL_ROWS, Shared, Tensor, TensorInfo};
use classifier::Classifier;
use detector::Detector;
use embedding::Embedder;
use planes::MapReader;
use pose::PoseReader;
use segmenter::Segmenter;
use text::TextReader;

/// Why candidates were dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Candidates, classifier outputs or pixels with a NaN or an infinity.
    pub non_finite: u64,
    pub unknown_class: u64,
    /// Candidates that were kept, though their class is not a whole number.
    pub fractional_class: u64,
    pub filtered_class: u64,
    pub size: u64,
    pub outside_roi: u64,
    /// Objects that were kept, but without an angle that their parser may have meant.
    pub doubtful_angles: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.non_finite += other.non_finite;
        self.unknown_class += other.unknown_class;
        self.fractional_class += other.fractional_class;
        self.filtered_class += other.filtered_class;
        self.size += other.size;
        self.outside_roi += other.outside_roi;
        self.doubtful_angles += other.doubtful_angles;
    }
}

#[derive(Clone)]
enum Task {
    Unparsed,
    Detect(Arc<Detector>),
    Pose(Arc<PoseReader>),
    Classify(Arc<Classifier>),
    Segment(Arc<Segmenter>),
    Read(Arc<TextReader>),
    Map(Arc<MapReader>),
    Embed(Embedder),
}

pub struct Decoder {
    task: Task,
    /// The layout or parser, in words.
    name: String,
    outputs: Vec<Arc<TensorInfo>>,
    gpu_decode: bool,
}

impl Decoder {
    /// `config` has been through [`resolve`]. `library` is `None` where the config names none or
    /// its file is absent; `library_absent` is then the file. Reads the label file.
    pub fn new(
        config: &DecodeConfig,
        model: layouts::Model,
        library: Option<Arc<CustomLibrary>>,
        library_absent: Option<&Path>,
        parser_gets_device_pointers: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let choice = choose::Choice {
            config,
            model,
            library: library.as_deref(),
            library_absent,
            parser_gets_device_pointers,
        };
        let (task, name) = choice.make(warnings)?;
        let decoder = Self {
            task,
            name,
            outputs: model.outputs.to_vec(),
            gpu_decode: config.gpu_decode,
        };
        decoder.check_varying()?;
        gst::debug!(DECODE, "Decoding with {}", decoder.describe());
        Ok(decoder)
    }

    /// One that leaves the outputs as they are.
    pub fn unparsed() -> Self {
        Self {
            task: Task::Unparsed,
            name: "tensors only".into(),
            outputs: Vec::new(),
            gpu_decode: false,
        }
    }

    /// Of the built-in readers, only a table can follow a number of rows that the data decides.
    fn check_varying(&self) -> Result<()> {
        let Some(output) = self.outputs.iter().find(|info| info.varies()) else {
            return Ok(());
        };
        let follows = match &self.task {
            Task::Unparsed => true,
            Task::Detect(detector) => match &detector.reader {
                detector::Reader::Tables(tables) => {
                    tables.len() == 1 && tables[0].rows == NOMINAL_ROWS
                }
                detector::Reader::Custom(..) => true,
                detector::Reader::TextLines(_) => false,
            },
            _ => self.parser().is_some(),
        };
        if !follows {
            bail!(
                Model,
                "the size of output {output} depends on the data, and {} does not read one \
                 object from each of its rows. decoder=raw gives the tensors as they are",
                self.name
            );
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let details = match &self.task {
            Task::Unparsed => return self.name.clone(),
            Task::Detect(detector) => detector.describe(),
            Task::Pose(reader) => reader.describe(),
            Task::Classify(classifier) => classifier.describe(),
            Task::Segment(segmenter) => segmenter.describe(),
            Task::Read(reader) => reader.describe(),
            Task::Map(reader) => reader.describe(),
            Task::Embed(embedder) => embedder.describe(),
        };
        format!("{}: {details}", self.name)
    }

    /// The names of a detector's classes. `None` for any other model.
    pub fn class_names(&self) -> Option<&[Arc<str>]> {
        match &self.task {
            Task::Detect(detector) => Some(&detector.names),
            Task::Pose(reader) => Some(reader.name.as_slice()),
            _ => None,
        }
    }

    /// Whether [`Self::decode`] reads the outputs on the host when no device stage ran. Built-in
    /// decoders do, whatever `disable-output-host-copy` says.
    pub fn needs_host(&self) -> bool {
        !matches!(self.task, Task::Unparsed)
            && !self.parser().is_some_and(Parser::takes_device_pointers)
    }

    fn parser(&self) -> Option<&Parser> {
        match &self.task {
            Task::Unparsed | Task::Pose(_) | Task::Read(_) | Task::Map(_) | Task::Embed(_) => None,
            Task::Classify(classifier) => classifier.parser.as_ref(),
            Task::Detect(detector) => match &detector.reader {
                detector::Reader::Custom(parser, _) => Some(parser),
                detector::Reader::Tables(_) | detector::Reader::TextLines(_) => None,
            },
            Task::Segment(segmenter) => match &segmenter.reader {
                segmenter::Reader::Custom(parser) => Some(parser),
                _ => None,
            },
        }
    }

    /// Decodes one item. `reduced` is its part of the device stage's result, if that ran.
    pub fn decode(
        &self,
        outputs: &[Tensor],
        reduced: Option<&Shared<u8>>,
        mapping: &Mapping,
        overrides: ThresholdOverrides,
        counts: &mut Counts,
    ) -> Result<Decoded> {
        let mut pairs = self.outputs.iter().zip(outputs);
        let is_same = pairs.all(|(info, tensor)| info.describes(&tensor.info));
        if !matches!(self.task, Task::Unparsed) && (!is_same || outputs.len() != self.outputs.len())
        {
            bail!(
                Runtime,
                "the outputs are no longer those that the decoder was set up for: {}",
                layouts::list(&self.outputs)
            );
        }
        match &self.task {
            Task::Unparsed => Ok(Decoded::Unparsed),
            Task::Detect(detector) => detector
                .decode(
                    outputs,
                    reduced.map(|bytes| &**bytes),
                    mapping,
                    overrides,
                    counts,
                )
                .map(Decoded::Detections),
            Task::Pose(reader) => {
                let reduced = reduced.map(|bytes| &**bytes);
                (reader.decode(outputs, reduced, mapping, overrides, counts))
                    .map(Decoded::Detections)
            }
            Task::Classify(classifier) => {
                (classifier.decode(outputs, overrides, counts)).map(Decoded::Classification)
            }
            Task::Segment(segmenter) => {
                (segmenter.decode(outputs, reduced, overrides, counts)).map(Decoded::Segmentation)
            }
            Task::Read(reader) => {
                let reduced = reduced.map(|bytes| &**bytes);
                (reader.decode(outputs, reduced, overrides, counts)).map(Decoded::Classification)
            }
            Task::Map(reader) => reader.decode(outputs, mapping, counts).map(Decoded::Map),
            Task::Embed(embedder) => embedder.decode(outputs, counts),
        }
    }

    /// The part of the work that can run on the stream's device, unless `gpu-decode` is off.
    pub fn on_device(
        &self,
        stream: &Stream,
        store: Option<&dyn ImageStore>,
    ) -> Result<Option<DeviceStage>> {
        let Some(plan) = self.device_plan() else {
            gst::debug!(DECODE, "No part of {} runs on the GPU", self.name);
            return Ok(None);
        };
        gst::debug!(
            DECODE,
            "The outputs for {} are reduced on the GPU",
            self.name
        );
        DeviceStage::load(plan, stream, store).map(Some)
    }

    /// Compiles the device stage's kernels, which needs no GPU. False where there are none.
    #[cfg(test)]
    pub fn compile_kernels(&self, capability: u32) -> Result<bool> {
        let compiled = self.device_plan().map(|plan| plan.compile(capability));
        Ok(compiled.transpose()?.is_some())
    }

    fn device_plan(&self) -> Option<device::Plan> {
        (self.gpu_decode).then(|| device::Plan::new(&self.task, &self.outputs))?
    }
}
