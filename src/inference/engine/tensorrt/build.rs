//! The steps that build a plan from an ONNX file or through a custom library.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::init_params::init_params;
use super::recipe::{Flags, Recipe, Source};
use crate::description::config::Precision;
use crate::description::spec::ModelSpec;
use crate::foreign::cuda::{self, Device};
use crate::foreign::custom::EngineCreator;
use crate::foreign::deepstream::{self, InitParams};
use crate::foreign::tensorrt::{BuildMonitor, Builder, Network, Setup, TensorRt};
use crate::inference::engine::{Loading, Notice, picture_shape};
use crate::values::error::{Error, Result, bail};
use crate::values::signature::{self, Batches};

const REPORT_EVERY: Duration = Duration::from_secs(1);

pub struct Built {
    pub plan: Vec<u8>,
    pub timings: Option<Vec<u8>>,
    /// The name that a custom model parser gave.
    pub model_name: Option<PathBuf>,
}

/// Turns TensorRT's progress into notices.
struct BuildReporter<'a> {
    device: Device,
    loading: &'a Loading<'a>,
    steps_of_phase: Mutex<HashMap<String, i32>>,
    /// Held during a notice, so that they come one at a time.
    last_notice: Mutex<Instant>,
}

impl BuildMonitor for BuildReporter<'_> {
    fn phase_started(&self, phase: &str, steps: i32) {
        self.steps_of_phase.lock().insert(phase.to_owned(), steps);
    }

    fn step_done(&self, phase: &str, step: i32) {
        let mut last_notice = self.last_notice.lock();
        if last_notice.elapsed() < REPORT_EVERY {
            return;
        }
        *last_notice = Instant::now();
        let steps = self.steps_of_phase.lock().get(phase).copied();
        let text = format!("{phase}: step {} of {}", step + 1, steps.unwrap_or(0));
        let _for_handlers = self.device.enter_primary();
        self.loading.notify(Notice::BuildStep(text));
    }

    fn is_cancelled(&self) -> bool {
        self.loading.is_cancelled()
    }
}

/// A model as TensorRT has read it.
struct Parsed<'a> {
    network: Network<'a>,
    on_dla: bool,
    /// The name that a custom model parser gave.
    model_name: Option<PathBuf>,
}

impl Parsed<'_> {
    fn finish(&self, plan: Vec<u8>) -> Built {
        Built {
            plan,
            timings: self.network.builder().timings(),
            model_name: self.model_name.clone(),
        }
    }
}

/// One engine to build.
pub struct EngineBuild<'a> {
    pub recipe: &'a Recipe,
    pub spec: &'a ModelSpec,
    pub device: Device,
    /// The timing cache of an earlier build, or empty.
    pub timings: &'a [u8],
    pub loading: &'a Loading<'a>,
}

impl EngineBuild<'_> {
    /// As in nvinfer, a model with a fixed batch that is too small is built for the batch that is
    /// asked for. That plan is kept if `vet` accepts it; otherwise the model's own batch stays.
    pub fn run(&self, vet: impl FnOnce(&[u8]) -> Result<()>) -> Result<Built> {
        let _setup = Setup::begin();
        let _current = self.device.enter()?;
        let built = self.build_in_context(vet);
        if self.loading.is_cancelled() {
            return Err(Error::cancelled());
        }
        built
    }

    fn build_in_context(&self, vet: impl FnOnce(&[u8]) -> Result<()>) -> Result<Built> {
        let progress = BuildReporter {
            device: self.device,
            loading: self.loading,
            steps_of_phase: Mutex::default(),
            last_notice: Mutex::new(Instant::now()),
        };
        let strongly_typed = self.recipe.strongly_typed;
        match &self.recipe.source {
            Source::Creator { creator, name } => self.create(*creator, name, &progress),
            Source::Parser(parser) => self.parse_and_build(vet, || {
                let parameters = self.parameters()?;
                let (builder, on_dla) = self.new_builder(&progress)?;
                let (network, name) = builder.parse_custom(*parser, parameters, strongly_typed)?;
                Ok(Parsed {
                    network,
                    on_dla,
                    model_name: Some(name),
                })
            }),
            Source::Onnx(path) => self.parse_and_build(vet, || {
                let (builder, on_dla) = self.new_builder(&progress)?;
                Ok(Parsed {
                    network: builder.parse_onnx(path, strongly_typed)?,
                    on_dla,
                    model_name: None,
                })
            }),
        }
    }

    fn create(
        &self,
        creator: EngineCreator,
        name: &str,
        progress: &BuildReporter,
    ) -> Result<Built> {
        let parameters = self.parameters()?;
        let (builder, _) = self.new_builder(progress)?;
        let fp16 = self.recipe.precision == Precision::Fp16;
        let created = builder.create(creator, parameters, fp16);
        let (plan, timings) = created.map_err(|cause| cause.during(name))?;
        Ok(Built {
            plan,
            timings,
            model_name: None,
        })
    }

    fn parse_and_build<'p>(
        &self,
        vet: impl FnOnce(&[u8]) -> Result<()>,
        parse: impl Fn() -> Result<Parsed<'p>>,
    ) -> Result<Built> {
        let parsed = parse()?;
        let Some(fixed) = self.too_small_batch(&parsed.network)? else {
            return self.build_as_declared(parsed);
        };
        parsed.network.open_batch(fixed);
        match self.build_and_vet(parsed, vet) {
            Err(cause) if !self.loading.is_cancelled() && !cuda::is_lost() => {
                let _for_handlers = self.device.enter_primary()?;
                self.loading.info(format!(
                    "The model keeps its batch of {fixed}, as it does not work with a larger \
                     one: {cause}"
                ));
            }
            outcome => return outcome,
        }
        self.build_as_declared(parse()?)
    }

    fn parameters(&self) -> Result<InitParams> {
        init_params(self.spec, deepstream::abi_version()?)
    }

    /// A builder with its device and precision, and whether that device is a DLA.
    fn new_builder<'p>(&self, progress: &'p BuildReporter) -> Result<(Builder<'p>, bool)> {
        let builder = Builder::new(self.timings, progress)?;
        let engine = &self.spec.engine;
        let core = engine.dla_core;
        let on_dla = engine.enable_dla && builder.use_dla(core)?;
        if engine.enable_dla && !on_dla {
            self.warn(format!(
                "enable-dla has no effect: {} finds no DLA here, so the engine runs \
                 on the GPU",
                TensorRt::get()?.version
            ));
        }
        if !self.recipe.strongly_typed {
            let Flags { mut fp16, int8 } = self.recipe.flags();
            if on_dla && !fp16 && !int8 {
                self.warn("The DLA has no fp32, so the engine is built in fp16".into());
                fp16 = true;
            }
            builder.set_precision(fp16, int8, &self.recipe.calibration);
        }
        Ok((builder, on_dla))
    }

    /// The model's batch, if that is fixed and smaller than `batch-size`.
    fn too_small_batch(&self, network: &Network) -> Result<Option<i64>> {
        let ports = network.inputs();
        let picture = &ports[signature::picture_index(&ports)?];
        let too_small = 1..i64::from(self.spec.engine.batch_size);
        let batch = picture.shape.first().copied();
        Ok(batch.filter(|batch| too_small.contains(batch)))
    }

    fn build_and_vet(
        &self,
        parsed: Parsed,
        vet: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<Built> {
        self.describe_build(&parsed)?;
        let plan = parsed.network.build()?;
        vet(&plan)?;
        Ok(parsed.finish(plan))
    }

    fn build_as_declared(&self, parsed: Parsed) -> Result<Built> {
        self.describe_build(&parsed)?;
        let recipe = self.recipe;
        let may_retry =
            recipe.precision == Precision::Fp16 && !recipe.strongly_typed && !parsed.on_dla;
        let plan = match parsed.network.build() {
            Err(cause) if may_retry && !self.loading.is_cancelled() => {
                self.warn(format!(
                    "the fp16 build failed, so the engine is built in fp32: {cause}"
                ));
                let builder = parsed.network.builder();
                builder.set_precision(false, false, &recipe.calibration);
                parsed.network.build()?
            }
            outcome => outcome?,
        };
        Ok(parsed.finish(plan))
    }

    fn describe_build(&self, parsed: &Parsed) -> Result<()> {
        self.set_profile(parsed)?;
        self.set_output_formats(&parsed.network)?;
        self.set_layers(parsed)?;
        if parsed.on_dla {
            self.report_fallback(&parsed.network);
        }
        Ok(())
    }

    /// TensorRT itself moves layers to the GPU without a word.
    fn report_fallback(&self, network: &Network) {
        let (on_dla, all) = network.layers_for_dla();
        let _for_handlers = self.device.enter_primary();
        let text = format!("The DLA can run {on_dla} of {all} layers, and the GPU runs the rest");
        match on_dla {
            0 => self.loading.warn(text),
            _ => self.loading.info(text),
        }
    }

    fn set_profile(&self, parsed: &Parsed) -> Result<()> {
        let network = &parsed.network;
        let ports = network.inputs();
        let picture = &ports[signature::picture_index(&ports)?];
        let batches = Batches::of(picture, self.spec.engine.batch_size as usize);
        let least = if parsed.on_dla {
            batches.most
        } else {
            batches.least
        };
        let shape = picture_shape(&self.spec.input);
        let inputs = signature::settle_inputs(&ports, None, shape, batches)?;
        if !inputs.iter().any(|input| input.is_dynamic) {
            // TensorRT 8.5 needs a profile even then, where an output's size depends on the data.
            return network.set_profile(&picture.name, &picture.shape, &picture.shape);
        }
        for input in inputs.iter().filter(|input| input.is_dynamic) {
            let name = &input.info.name;
            network.set_profile(name, &input.shape(least), &input.shape(batches.most))?;
        }
        Ok(())
    }

    fn set_output_formats(&self, network: &Network) -> Result<()> {
        let may_set_types = !self.recipe.strongly_typed;
        for entry in &self.spec.engine.output_io_formats {
            let data_type = may_set_types.then_some(entry.data_type);
            if !network.set_output_format(&entry.tensor, data_type, entry.format)? {
                bail!(
                    Config,
                    "output-io-formats names '{}', which is not an output of the model",
                    entry.tensor
                );
            }
        }
        Ok(())
    }

    fn set_layers(&self, parsed: &Parsed) -> Result<()> {
        let may_set_types = !self.recipe.strongly_typed;
        for entry in &self.spec.engine.layer_precisions {
            let layer = &entry.layer;
            let precision = may_set_types.then_some(entry.data_type);
            let on_dla = entry.on_dla && parsed.on_dla;
            if !parsed.network.set_layer(layer, precision, on_dla)? {
                self.warn(format!(
                    "layer-device-precision names '{layer}', which is not a layer of the model"
                ));
            } else if entry.on_dla && !parsed.on_dla {
                self.warn(format!(
                    "layer-device-precision: '{layer}' runs on the GPU, as no DLA is in use"
                ));
            }
        }
        Ok(())
    }

    /// A bus handler may run at once, and is the user's code.
    fn warn(&self, text: String) {
        let _for_handlers = self.device.enter_primary();
        self.loading.warn(text);
    }
}
