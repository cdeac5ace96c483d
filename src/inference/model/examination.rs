//! Settles how a model is read, and what its family then says of its input.

use std::sync::Arc;

use crate::description::layouts::{self, Evidence, Recipe, Training};
use crate::description::model_file::Graph;
use crate::description::spec::ModelSpec;
use crate::inference::decode::{self, Decoder};
use crate::inference::engine::{Engine, Loading, Sources};
use crate::inference::preprocess::Preprocessor;
use crate::inference::runner::{self, BatchInput, ExtraInputs, Stages};
use crate::values::error::{Result, error};
use crate::values::image::Picture;
use crate::values::log::LOAD;
use crate::values::signature::Signature;
use crate::values::tensor::{DataType, NetworkSize, Tensor, TensorInfo};

/// What is known of a model whose engine is open.
pub struct Examination<'a> {
    signature: &'a Signature,
    inputs: Vec<Arc<TensorInfo>>,
    network: NetworkSize,
    sources: &'a Sources,
    loading: &'a Loading<'a>,
}

impl<'a> Examination<'a> {
    pub fn new(
        signature: &'a Signature,
        network: NetworkSize,
        sources: &'a Sources,
        loading: &'a Loading<'a>,
    ) -> Self {
        let inputs = signature.inputs.iter().map(|input| input.info.clone());
        Self {
            signature,
            inputs: inputs.collect(),
            network,
            sources,
            loading,
        }
    }

    fn graph(&self) -> Option<&Graph> {
        Some(&self.sources.onnx.as_ref()?.as_ref().ok()?.graph)
    }

    fn evidence<'b>(&'b self, trial: Option<&'b [Tensor]>) -> Evidence<'b> {
        Evidence {
            inputs: &self.inputs,
            graph: self.graph(),
            trial,
        }
    }

    fn model<'b>(&'b self, spec: &'b ModelSpec) -> layouts::Model<'b> {
        (spec.decode).model(&self.signature.outputs, self.network, self.evidence(None))
    }

    /// Completes `spec.decode`. It runs the engine once where the outputs' values have a say.
    pub fn settle_decoding(
        &self,
        spec: &mut ModelSpec,
        mut engine: Engine,
        preprocessor: Option<&Preprocessor>,
    ) -> Result<Engine> {
        let outputs = &self.signature.outputs;
        if self.sources.library.is_none() {
            let names_library = self.sources.absent_library.is_some();
            decode::resolve_absent_parser(&mut spec.decode, outputs, self.network, names_library);
        }
        let mut trial = None;
        if let Some(asked) = spec.decode.layout
            && layouts::needs_trial(asked, &self.model(spec))
        {
            gst::debug!(LOAD, "Running a trial for decoder={asked}");
            let tried = self.try_engine(spec, engine, preprocessor)?;
            engine = tried.0;
            trial = Some(tried.1);
        }
        let evidence = self.evidence(trial.as_deref());
        let mut warnings = Vec::new();
        decode::resolve(
            &mut spec.decode,
            outputs,
            self.network,
            evidence,
            &mut warnings,
        )?;
        warnings.into_iter().for_each(|it| self.loading.warn(it));
        Ok(engine)
    }

    fn try_engine(
        &self,
        spec: &ModelSpec,
        engine: Engine,
        preprocessor: Option<&Preprocessor>,
    ) -> Result<(Engine, Vec<Tensor>)> {
        let library = self.sources.library.as_deref();
        let extra = ExtraInputs::new(spec, self.signature, self.network, library)?;
        let picture;
        let zeros;
        let item = if let Some(preprocessor) = preprocessor {
            picture = gradients(self.network)?;
            let placement = preprocessor.place(picture.frame().image.size(), None);
            let placement =
                placement.ok_or_else(|| error!(Model, "the input is too small for a picture"))?;
            BatchInput::Picture(picture.frame(), placement)
        } else {
            let bytes = self.inputs.iter().map(|info| info.bytes()).max();
            zeros = vec![0u8; bytes.unwrap_or_default()];
            let open = (0..self.inputs.len()).filter(|&input| !extra.fills(input));
            BatchInput::rows(open.map(|input| (input, zeros.as_ptr() as u64)))
        };
        let stages = Stages {
            preprocessor: preprocessor.cloned().map(Arc::new),
            decoder: &Decoder::unparsed(),
            extra,
        };
        // SAFETY: the picture or the zeros outlive the call, and the zeros fill any input.
        let tried = unsafe { runner::try_engine(engine, stages, spec, item, self.loading) };
        tried.map_err(|cause| cause.during("the trial inference"))
    }

    /// Completes `spec.input`, or fails where the model's normalisation cannot be known.
    pub fn settle_input(&self, spec: &mut ModelSpec) -> Result<()> {
        let open = spec.rules.open_input;
        let picture = &self.inputs[self.signature.picture];
        let takes_floats = matches!(picture.data_type, DataType::F32 | DataType::F16);
        let training = match (spec.rules.recipe, spec.decode.layout) {
            (Some(recipe), _) => Training::Known(Recipe {
                // A map covers the whole picture, also where training saw only its centre.
                centre_crop: recipe.centre_crop.filter(|_| !spec.decode.gives_maps()),
                ..recipe
            }),
            (None, Some(layout)) => layout.training(&self.model(spec)),
            (None, None) => Training::Usual,
        };
        match (training, spec.decode.layout) {
            (Training::Known(recipe), _) => open.fill(&mut spec.input, &recipe, takes_floats),
            (_, Some(layout)) if takes_floats => {
                open.require_known(&spec.input, layout, training, self.graph())?
            }
            _ => {}
        }
        Ok(())
    }

    pub fn decoder(&self, spec: &ModelSpec, has_device: bool) -> Result<Decoder> {
        let mut warnings = Vec::new();
        let decoder = Decoder::new(
            &spec.decode,
            self.model(spec),
            self.sources.library.clone(),
            self.sources.absent_library.as_deref(),
            spec.delivery.parser_reads_device && has_device,
            &mut warnings,
        );
        warnings.into_iter().for_each(|it| self.loading.warn(it));
        decoder
    }
}

/// A picture with nothing to find in it, whose channels and parts all differ.
fn gradients(network: NetworkSize) -> Result<Picture> {
    // nvinfer's sampling crops to even sizes.
    let [width, height] = [network.width, network.height].map(|side| side.next_multiple_of(2));
    let mut pixels = Vec::with_capacity(width as usize * height as usize * 3);
    for y in 0..height {
        for x in 0..width {
            pixels.extend([64 + 128 * x / width, 32 + 128 * y / height, 160].map(|it| it as u8));
        }
    }
    Picture::rgb(width, height, pixels)
}
