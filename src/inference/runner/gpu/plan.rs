//! What every lane and slot of a runner works from.

use std::sync::Arc;

use crate::description::spec::{Delivery, Feed, ModelSpec};
use crate::foreign::cuda::{Device, ImageStore, Stream};
use crate::foreign::tensorrt::Engine;
use crate::inference::decode::DeviceStage;
use crate::inference::engine::tensorrt::Opened;
use crate::inference::preprocess::{DevicePreprocessor, Job, Preprocessor};
use crate::inference::runner::lanes::Policy;
use crate::inference::runner::{ExtraInputs, Stages};
use crate::values::error::Result;
use crate::values::signature::Signature;

pub struct Plan {
    pub engine: Arc<Engine>,
    pub preprocessor: Option<(Arc<Preprocessor>, DevicePreprocessor)>,
    pub decoder: Option<DeviceStage>,
    pub extra: ExtraInputs,
    pub delivery: Delivery,
    /// For each output, whether it is copied to the host.
    pub to_host: Vec<bool>,
    /// Whether preprocessing is part of a lane's graph. Otherwise it runs just before.
    pub is_fused: bool,
    /// Whether a run may wait for the whole CUDA context.
    pub may_synchronise: bool,
    /// Whether the GPU shares the host's memory, so that one pinned buffer serves both.
    pub is_integrated: bool,
}

impl Plan {
    pub fn new(opened: &Opened, stages: Stages, spec: &ModelSpec, policy: &Policy) -> Result<Self> {
        let engine = opened.engine.clone();
        let store = opened.cache.as_ref().map(|it| it as &dyn ImageStore);
        let stream = Stream::new(engine.device())?;
        let delivery = spec.delivery;
        let decoder = if delivery.is_replayed || engine.signature().varies() {
            None
        } else {
            stages.decoder.on_device(&stream, store)?
        };
        let is_decoded_on_host = |output| match &decoder {
            Some(stage) => stage.needs_host(output),
            None => stages.decoder.needs_host() || !delivery.parser_reads_device,
        };
        let outputs = 0..engine.signature().outputs.len();
        let is_integrated = engine.device().info()?.integrated;
        let all_go_to_host = delivery.host_outputs || (is_integrated && delivery.device_outputs);
        let to_host = outputs.map(|output| all_go_to_host || is_decoded_on_host(output));
        let preprocessor = match stages.preprocessor {
            Some(host) if spec.feed == Feed::Pictures => {
                let kernel = host.on_device(&stream, store)?;
                Some((host, kernel))
            }
            _ => None,
        };
        Ok(Self {
            to_host: to_host.collect(),
            is_fused: preprocessor.is_some() && !delivery.early_release,
            may_synchronise: policy.may_synchronise,
            is_integrated,
            engine,
            preprocessor,
            decoder,
            extra: stages.extra,
            delivery,
        })
    }

    pub fn signature(&self) -> &Signature {
        self.engine.signature()
    }

    pub fn device(&self) -> Device {
        self.engine.device()
    }

    /// The decoder's stage, if it writes to a batch's slot. It then runs after the graph, whose
    /// addresses are fixed.
    pub fn in_place_decoder(&self) -> Option<&DeviceStage> {
        let stage = self.decoder.as_ref()?;
        (self.is_integrated && stage.works_in_its_result()).then_some(stage)
    }

    /// Whether outputs get a copy in device memory, besides the pinned one.
    pub fn has_device_copies(&self) -> bool {
        self.delivery.device_outputs && !self.is_integrated
    }

    /// A batch's table holds the decoder's parameters, and from this offset the jobs.
    pub fn jobs_offset(&self) -> usize {
        let parameters = self
            .decoder
            .as_ref()
            .map_or(0, DeviceStage::parameter_bytes);
        parameters.next_multiple_of(256)
    }

    pub fn table_bytes(&self, batch: usize) -> usize {
        let jobs = if self.preprocessor.is_some() {
            batch
        } else {
            0
        };
        self.jobs_offset() + jobs * size_of::<Job>()
    }
}
