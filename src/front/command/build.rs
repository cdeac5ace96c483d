//! `rsinfer build`: leaves the engine where the element will look for it.

use std::path::PathBuf;

use crate::description::config::Backend;
use crate::inference::engine::cache::Cache;
use anyhow::{Result, bail};

use crate::front::command::options::ModelOptions;
use crate::front::command::terminal::{self, row};

#[derive(clap::Args)]
pub struct Arguments {
    /// A config, or an ONNX file
    file: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let options = arguments.model.naming(arguments.file.as_deref())?;
    let mut prepared = options.prepare()?;
    prepared.warnings.iter().for_each(terminal::warn);
    let engine = &mut prepared.request.config.engine;
    if engine.backend == Backend::Cpu {
        bail!("the CPU backend runs the ONNX file as it is, so there is no engine to build");
    }
    engine.backend = Backend::TensorRt;

    let model = terminal::load(&prepared.request)?;
    row("Ready", &model.info().description);
    let engine = &model.spec().engine;
    if let Some(folder) = Cache::folder(engine.cache_dir.as_deref()).filter(|_| engine.cache) {
        row("Engine cache", folder.display());
    }
    Ok(())
}
