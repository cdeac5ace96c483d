//! `rsinfer check`: finds out why a config gives no results, the quick checks first.

use std::path::{Path, PathBuf};

use crate::description::config::{Config, NetworkType};
use crate::description::layouts::has_built_in;
use crate::inference::engine::Sources;
use crate::inference::model::Model;
use crate::values::signature::Batches;
use anyhow::{Result, bail};

use crate::front::command::options::ModelOptions;
use crate::front::command::terminal::{self, row};
use crate::front::command::trial;

#[derive(clap::Args)]
pub struct Arguments {
    /// A config, or an ONNX or engine file
    file: Option<PathBuf>,
    /// Reads the config, and opens none of the files that it names
    #[arg(long)]
    config_only: bool,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let options = arguments.model.naming(arguments.file.as_deref())?;
    if arguments.config_only && options.config.is_none() {
        bail!("--config-only needs a config file");
    }
    let mut prepared = options.prepare()?;
    for warning in &prepared.warnings {
        terminal::print(format_args!("warning: {warning}"));
    }
    let config = &prepared.request.config;
    let validated = config.validate();
    validated.map_err(|cause| prepared.request.hinted(cause))?;
    if let Some(file) = &options.config {
        row("Config", format_args!("{} is valid", file.display()));
    }
    if arguments.config_only {
        return Ok(());
    }

    let mut faults = check_files(config);
    faults.extend(check_symbols(config));
    if !faults.is_empty() {
        bail!(faults.join("\nerror: "));
    }
    prepared.request.raw_output = true;
    let model = terminal::load(&prepared.request)?;
    describe(&model);
    trial::run(&model)
}

/// Lists every file that the config names. Returns what is wrong with those that it needs.
fn check_files(config: &Config) -> Vec<String> {
    let Config { engine, output, .. } = config;
    let is_file = |path: &Option<PathBuf>| path.as_deref().is_some_and(Path::is_file);
    let is_built_otherwise = is_file(&engine.engine_file) || is_file(&engine.custom_lib);
    let is_buildable = engine.onnx_file.is_some() || engine.custom_lib.is_some();
    let reads_labels = config.decode.network_type != NetworkType::Other;
    let reads_mean = !config.element.input_tensor_from_meta;
    let legacy = &engine.legacy;
    let files = [
        ("onnx-file", &engine.onnx_file, !is_built_otherwise),
        ("model-engine-file", &engine.engine_file, !is_buildable),
        ("model-file", &legacy.model_file, false),
        ("proto-file", &legacy.proto_file, false),
        ("uff-file", &legacy.uff_file, false),
        ("tlt-encoded-model", &legacy.tlt_encoded_model, false),
        ("int8-calib-file", &engine.int8_calib_file, false),
        ("custom-lib-path", &engine.custom_lib, false),
        ("labelfile-path", &config.decode.label_file, reads_labels),
        ("mean-file", &config.input.mean_file, reads_mean),
        (
            "ip-tensor-file",
            &output.input_tensor_file,
            output.overwrite_input,
        ),
    ];
    let files = files.into_iter();
    let files = files.filter_map(|(key, path, is_needed)| Some((key, path.as_ref()?, is_needed)));
    let replays = output.output_tensor_files.iter();
    let replays = replays.map(|path| ("op-tensor-files", path, output.overwrite_output));

    let mut faults = Vec::new();
    for (key, path, is_needed) in files.chain(replays) {
        let (state, is_usable) = match path.metadata() {
            Ok(file) if file.is_dir() => ("it is a folder".into(), false),
            Ok(file) if !file.is_file() => ("it is not a regular file".into(), false),
            Ok(file) if file.len() == 0 => ("it is empty".into(), false),
            Ok(file) => (format!("{} bytes", file.len()), true),
            Err(cause) => (cause.to_string(), false),
        };
        let line = format!("{key} {}: {state}", path.display());
        row("File", &line);
        if is_needed && !is_usable {
            faults.push(line);
        }
    }
    faults
}

/// Lists the custom functions that will be called. Returns those that cannot be.
fn check_symbols(config: &Config) -> Vec<String> {
    let sources = match Sources::open(&config.engine) {
        Ok(sources) => sources,
        Err(cause) => return vec![cause.message],
    };
    let parser = config.decode.parser_name();
    let mut faults = Vec::new();
    if let Some(custom) = &sources.library {
        for name in parser
            .into_iter()
            .chain(config.engine.create_func.as_deref())
        {
            match custom.check_symbol(name) {
                Ok(()) => row("Symbol", format_args!("{name} is in the library")),
                Err(cause) => faults.push(format!("{cause}; is it declared extern \"C\"?")),
            }
        }
    } else if let (Some(path), Some(name), None) =
        (&sources.absent_library, parser, config.decode.layout)
    {
        if has_built_in(name) {
            row("Symbol", format_args!("{name} has a built-in equivalent"));
        } else {
            faults.push(format!(
                "custom-lib-path {} does not exist, and {name} has no built-in equivalent. Build \
                 the library, or set the `decoder` key to read the outputs without it",
                path.display()
            ));
        }
    }
    faults
}

fn describe(model: &Model) {
    let signature = model.signature();
    row("Backend", &model.info().description);
    let Batches { least, most } = signature.batches;
    if least == most {
        row("Batch", most);
    } else {
        row("Batch", format_args!("{least} to {most}"));
    }
    for input in &signature.inputs {
        row("Input", &input.info);
    }
    for output in &signature.outputs {
        row("Output", output);
    }
    match model.preprocessor() {
        Ok(preprocessor) => row("Preprocessing", preprocessor.describe()),
        Err(_) => row("Preprocessing", "none: tensors come from nvdspreprocess"),
    }
    row("Decoding", model.describe_decoding());
}
