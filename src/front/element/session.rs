//! One model as one element uses it. A swap replaces the session; work in flight keeps the old one.

use std::sync::Arc;

use crate::description::config::{Config, NetworkType, ProcessMode};
use crate::description::spec::Request;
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

pub struct Session {
    pub model: Arc<Model>,
    /// This element's own settings, with what the model completed.
    pub config: Config,
    pub writer: Writer,
    /// Whether buffers leave before their classifications are ready.
    pub is_async: bool,
    /// How many batches may be between submission and decoding.
    pub depth: usize,
    /// How many batches' outputs may be alive, where they leave with the buffers.
    pub held_limit: Option<usize>,
}

impl Session {
    pub fn load(request: Request, loading: &Loading) -> Result<Self> {
        let OpenedModel {
            model, is_apart, ..
        } = Model::open(&request, loading)?;
        let mut config = request.config;
        if let Some(id) = config
            .element
            .model_instance_id
            .as_ref()
            .filter(|_| is_apart)
        {
            loading.warn(format!(
                "model-instance-id '{id}' is in use with another model or other settings, so this \
                 one is loaded apart"
            ));
        }
        config.input = model.spec().input.clone();
        config.decode = model.spec().decode.clone();

        let kind = config.decode.network_type;
        let is_secondary =
            config.select.mode == ProcessMode::Secondary && !config.element.input_tensor_from_meta;
        let is_async =
            config.select.classifier_async && is_secondary && kind == NetworkType::Classifier;
        if config.select.classifier_async && !is_async {
            loading.warn(
                "classifier-async-mode is off: it applies only to secondary classifiers".into(),
            );
        }
        let traits = model.info();
        let output = &config.output;
        let held_limit = ((output.tensor_meta && !is_async) || kind == NetworkType::Segmentation)
            .then(|| {
                let affordable =
                    ((output.held_limit_mib as usize) << 20) / traits.output_bytes.max(1);
                let grown = if output.auto_inc_mem {
                    affordable.min(traits.outputs_that_fit).min(MOST_HELD)
                } else {
                    0
                };
                grown.max(output.pool_size as usize).max(LEAST_HELD)
            });
        Ok(Self {
            writer: Writer::new(&config, model.network(), &model.signature().outputs),
            depth: 2 * traits.lanes + 2,
            model: Arc::new(model),
            config,
            is_async,
            held_limit,
        })
    }

    /// A buffer's outputs cannot be released before it leaves, so they must all fit at once.
    pub fn check_held(&self, batches: usize) -> Result<()> {
        let mib = batches.saturating_mul(self.model.info().output_bytes) >> 20;
        let most_mib = LEAST_BUFFER_MIB.max(self.config.output.held_limit_mib as usize);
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
