//! One model as one element uses it. A swap replaces the session; work in flight keeps the old one.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::description::config::{NetworkType, ProcessMode};
use crate::description::model_file::Metadata;
use crate::description::spec::{Feed, StreamSpec};
use crate::inference::engine::Loading;
use crate::inference::model::{Model, OpenedModel};
use crate::stream::attach::Writer;
use crate::values::error::{Result, bail};

/// nvinfer's least number of output slots when they leave with the buffer.
const LEAST_HELD: usize = 6;
/// However small outputs are, each slot costs an event and a few allocations.
const MOST_HELD: usize = 4096;
/// What the outputs that leave with one buffer may take, whatever `held-output-limit` says.
const LEAST_BUFFER_MIB: usize = 4096;

/// Buffers and events inside the element, at least. More lanes get more.
const LEAST_INSIDE: usize = 8;
/// The most buffers inside, where that is raised to fill batches or to skip in live mode.
const MOST_INSIDE: usize = 128;
const MOST_INSIDE_BYTES: usize = 512 << 20;
/// With this many batches in flight, a further one that is not full can afford to wait.
const ENOUGH_WORK: usize = 2;

pub struct Session {
    pub model: Arc<Model>,
    pub stream: StreamSpec,
    /// With the settings, it makes the tuning.
    pub metadata: Metadata,
    pub writer: Writer,
    /// Whether buffers leave before their classifications are ready.
    pub is_async: bool,
    /// How many batches may be between submission and decoding.
    pub depth: usize,
    /// How many batches' outputs may be alive, where they leave with the buffers.
    pub held_limit: Option<usize>,
    /// Whether a batch may have the items of several buffers.
    pub joins_buffers: bool,
    /// While so many batches are in flight, one that is not full waits for further buffers.
    pub enough_work: usize,
    /// The restarts of the model's worker that the user has heard of.
    pub known_restarts: AtomicU64,
}

impl Session {
    pub fn new(opened: OpenedModel, loading: &Loading) -> Self {
        let OpenedModel {
            model,
            stream,
            metadata,
            ..
        } = opened;
        let spec = model.spec();
        let kind = spec.decode.network_type;
        let is_secondary =
            stream.select.mode == ProcessMode::Secondary && spec.feed != Feed::Tensors;
        let may_be_async = is_secondary && kind == NetworkType::Classifier;
        if stream.select.classifier_async && !may_be_async {
            let text = "classifier-async-mode is off: it applies only to secondary classifiers";
            loading.warn(text.into());
        }
        let is_async = stream.select.classifier_async && may_be_async;
        let attaches_tensors = stream.output.tensor_meta && !is_async;
        let outputs_leave = attaches_tensors || kind == NetworkType::Segmentation;
        Self {
            writer: Writer::new(spec, &stream, model.network(), &model.signature().outputs),
            is_async,
            depth: 2 * model.info().lanes + 2,
            held_limit: outputs_leave.then(|| held_limit(&model, &stream)),
            joins_buffers: joins_buffers(&model, &stream),
            enough_work: ENOUGH_WORK.min(model.info().lanes),
            known_restarts: model
                .worker_news(u64::MAX)
                .map_or(0, |it| it.restarts)
                .into(),
            model: Arc::new(model),
            stream,
            metadata,
        }
    }

    pub fn least_inside(&self) -> usize {
        self.depth.max(LEAST_INSIDE)
    }

    /// How many buffers of this size, each with so many items, the element should take in.
    pub fn buffers_inside(&self, items: f64, bytes: usize) -> usize {
        let wanted = if self.stream.element.is_live {
            MOST_INSIDE
        } else if self.joins_buffers {
            let batches = self.model.info().lanes + 1;
            ((batches * self.model.batch_size()) as f64 / items).ceil() as usize
        } else {
            0
        };
        let affordable = MOST_INSIDE.min(MOST_INSIDE_BYTES / bytes.max(1));
        wanted.min(affordable).max(self.least_inside())
    }

    /// A buffer's outputs cannot be released before it leaves, so they must all fit at once.
    pub fn check_held(&self, batches: usize) -> Result<()> {
        let mib = batches.saturating_mul(self.model.info().output_bytes) >> 20;
        let most_mib = LEAST_BUFFER_MIB.max(self.stream.output.held_limit_mib as usize);
        if self.held_limit.is_some_and(|limit| batches > limit) && mib > most_mib {
            bail!(
                Input,
                "the outputs for one buffer would take {mib} MiB, and the limit is {most_mib} MiB. \
                 Infer on fewer objects, or raise held-output-limit"
            );
        }
        Ok(())
    }
}

/// A shared engine joins streams instead. Raw outputs, dumps and ready tensors are one buffer's.
fn joins_buffers(model: &Model, stream: &StreamSpec) -> bool {
    let spec = model.spec();
    let is_tapped = spec.delivery.inputs || spec.delivery.is_replayed || stream.output.dump_output;
    let is_alone = spec.instance_id.is_none() && !stream.element.is_live;
    model.batch_size() > 1 && spec.feed == Feed::Pictures && is_alone && !is_tapped
}

fn held_limit(model: &Model, stream: &StreamSpec) -> usize {
    let output = &stream.output;
    let least = LEAST_HELD.max(output.pool_size as usize);
    if !output.auto_inc_mem {
        return least;
    }
    let info = model.info();
    let affordable = ((output.held_limit_mib as usize) << 20) / info.output_bytes.max(1);
    let grown = affordable.min(info.outputs_that_fit).min(MOST_HELD);
    grown.max(least)
}
