//! `rsinfer._native`, on which the package in `python/rsinfer/` is built.
//!
//! It registers no element. It loads the wheel's plugin, so that a process has one core, and meets
//! that only through GStreamer.

mod editing;
mod memory;
mod pictures;
mod pipeline;
mod results;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use super::flow::secrets;

pyo3::create_exception!(
    rsinfer,
    Error,
    PyException,
    "A model, a setting or an input cannot be used."
);

fn raise(cause: impl Into<anyhow::Error>) -> PyErr {
    Error::new_err(secrets::hide(&format!("{:#}", cause.into())))
}

/// Starts GStreamer with this plugin, unless the process has loaded another copy.
#[pyfunction]
fn start(py: Python<'_>, plugin: PathBuf) -> PyResult<()> {
    py.detach(|| load(plugin)).map_err(raise)
}

fn load(file: PathBuf) -> Result<()> {
    gst::init().context("GStreamer does not start")?;
    if glib::Type::from_name("GstRsInfer").is_none() {
        gst::Plugin::load_file(&file)?;
    }
    let plugin = gst::Registry::get().find_plugin(env!("CARGO_PKG_NAME"));
    let version = plugin
        .context("the rsinfer plugin does not load")?
        .version();
    ensure!(
        version == env!("CARGO_PKG_VERSION"),
        "this process has already loaded the plugin of rsinfer {version}. Import rsinfer before \
         making any element"
    );
    Ok(())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Error,
        editing::Edit,
        memory::{DeviceTensor, Memory},
        pictures::Picture,
        pipeline::Pipeline,
        results::read,
        start,
    };
}
