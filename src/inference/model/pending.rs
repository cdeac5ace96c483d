//! A batch on its way, and its results.

use std::sync::Arc;

use crate::description::spec::Tuning;
use crate::inference::decode::{Counts, Decoder};
use crate::inference::runner::{Outputs, Submitted};
use crate::values::error::Result;
use crate::values::results::{Attribute, Decoded, Detection, Mapping, Segmentation, ValueMap};
use crate::values::tensor::{DataType, Tensor};

/// A batch that has been submitted. Dropping it waits until its items have been read.
pub struct Pending {
    // It is dropped before the memory that it reads.
    submitted: Box<dyn Submitted>,
    owners: Vec<Arc<dyn Send + Sync>>,
    reading: Reading,
}

/// How a batch's outputs become results.
pub(super) struct Reading {
    pub decoder: Arc<Decoder>,
    pub tuning: Arc<Tuning>,
    /// One for each item.
    pub mappings: Vec<Mapping>,
}

impl Pending {
    pub(super) fn new(
        submitted: Box<dyn Submitted>,
        owners: Vec<Arc<dyn Send + Sync>>,
        reading: Reading,
    ) -> Self {
        Self {
            submitted,
            owners,
            reading,
        }
    }

    /// Whether [`Self::wait`] would find the engine finished.
    pub fn is_done(&self) -> Result<bool> {
        self.submitted.is_done()
    }

    /// Waits for the batch, and gives each item's results in order.
    pub fn wait(self) -> Result<Vec<Inference>> {
        let finished = self.finish().map_err(|cause| cause.during("inference"))?;
        let infer = |item| {
            let decoded = finished.decode(item, &mut Counts::default())?;
            let tensors = finished.tensors(item);
            Ok(Inference { decoded, tensors })
        };
        (0..finished.outputs.count).map(infer).collect()
    }

    /// Waits until the items have been read, and lets their memory go.
    pub(crate) fn release_items(&mut self) -> Result<()> {
        self.submitted.wait_for_inputs()?;
        self.owners.clear();
        Ok(())
    }

    /// The first half of [`Self::wait`], for a caller that has a use for the raw outputs.
    pub(crate) fn finish(self) -> Result<Finished> {
        let outputs = self.submitted.wait()?;
        Ok(Finished {
            outputs,
            reading: self.reading,
        })
    }
}

/// A batch that the engine is done with.
pub struct Finished {
    pub outputs: Outputs,
    reading: Reading,
}

impl Finished {
    pub fn tensors(&self, item: usize) -> Vec<Tensor> {
        self.outputs.tensors(item).collect()
    }

    pub fn decode(&self, item: usize, counts: &mut Counts) -> Result<Decoded> {
        let Reading {
            decoder,
            tuning,
            mappings,
        } = &self.reading;
        let decoded = match self.outputs.decoded.get(item) {
            Some(by_worker) => by_worker.clone().map(|(decoded, dropped)| {
                *counts += dropped;
                decoded
            }),
            None => decoder.decode(
                &self.tensors(item),
                self.outputs.reduced(item).as_ref(),
                &mappings[item],
                tuning.thresholds,
                counts,
            ),
        };
        let mut decoded = decoded.map_err(|cause| cause.during("parsing the outputs"))?;
        if let Decoded::Detections(detections) = &mut decoded {
            let found = detections.len();
            detections.retain(|it| !tuning.filter_out_class_ids.contains(&it.class_id));
            detections.retain(|it| tuning.class_filter.passes(it.label.as_deref()));
            counts.filtered_class += (found - detections.len()) as u64;
        }
        Ok(decoded)
    }
}

/// What a model found in one item. Coordinates are in pixels of the picture.
#[derive(Clone, Debug)]
pub struct Inference {
    decoded: Decoded,
    tensors: Vec<Tensor>,
}

impl Inference {
    /// A detector's objects.
    pub fn objects(&self) -> &[Detection] {
        match &self.decoded {
            Decoded::Detections(objects) => objects,
            _ => &[],
        }
    }

    /// A classifier's classes that pass the threshold, or the line that a reader of text found.
    pub fn attributes(&self) -> &[Attribute] {
        match &self.decoded {
            Decoded::Classification(found) => &found.attributes,
            _ => &[],
        }
    }

    /// A segmentation's class for each cell of the network's output.
    pub fn segmentation(&self) -> Option<&Segmentation> {
        match &self.decoded {
            Decoded::Segmentation(map) => Some(map),
            _ => None,
        }
    }

    /// A depth map or a matte.
    pub fn map(&self) -> Option<&ValueMap> {
        match &self.decoded {
            Decoded::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The vector from `decoder=embedding`.
    pub fn embedding(&self) -> Option<&[f32]> {
        match &self.decoded {
            Decoded::Embedding(values) => Some(values),
            _ => None,
        }
    }

    /// The output with this name, if it is fp32 and on the host. With `output-tensor-meta=1`,
    /// every output is on the host.
    pub fn output(&self, name: &str) -> Option<&[f32]> {
        let tensor = self.tensors.iter().find(|it| it.info.name == name)?;
        let is_readable = tensor.info.data_type == DataType::F32 && !tensor.host.is_empty();
        is_readable.then(|| bytemuck::cast_slice(&tensor.host))
    }
}
