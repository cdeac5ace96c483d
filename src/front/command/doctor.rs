//! `rsinfer doctor`: what this machine has, and how to get the rest.

use std::fmt::Display;

use crate::foreign::cuda::{self, Device};
use crate::foreign::deepstream;
use crate::foreign::onnxruntime;
use crate::foreign::tensorrt::{self, TensorRt};
use crate::inference::engine::cache::Cache;
use anyhow::{Context, Result, bail};
use gst::prelude::*;

use crate::front::command::terminal::row;

/// Prints one finding, with `advice` if it is bad. Returns whether it is good.
fn report(name: &str, finding: Result<impl Display, impl Display>, advice: &str) -> bool {
    match &finding {
        Ok(text) => row(name, text),
        Err(cause) => {
            row(name, format_args!("missing: {cause:#}"));
            row("", format_args!("-> {advice}"));
        }
    }
    finding.is_ok()
}

/// The plugin that other programs get, which is not the copy in this one.
fn installed_plugin() -> Result<String> {
    let plugin = gst::Registry::get().find_plugin("rsinfer");
    let found = plugin.and_then(|plugin| Some((plugin.version().to_owned(), plugin.filename()?)));
    let (version, file) = found.context("GStreamer does not find libgstrsinfer.so")?;
    Ok(format!("{version} ({})", file.display()))
}

fn stock_elements() -> Result<&'static str> {
    let names = ["uridecodebin", "videoconvert", "pngdec", "qtdemux"];
    let absent = names.into_iter();
    let absent = absent.filter(|name| gst::ElementFactory::find(name).is_none());
    match absent.collect::<Vec<_>>().join(", ") {
        absent if absent.is_empty() => Ok("base and good"),
        absent => bail!(absent),
    }
}

fn video_decoders() -> Result<String> {
    let h264 = gst::Caps::new_empty_simple("video/x-h264");
    let h265 = gst::Caps::new_empty_simple("video/x-h265");
    let kind = gst::ElementFactoryType::DECODER;
    let decoders = gst::ElementFactory::factories_with_type(kind, gst::Rank::MARGINAL);
    let best = |caps, name| {
        let able = decoders.iter().filter(|d| d.can_sink_any_caps(caps));
        let best = able.max_by_key(|decoder| decoder.rank());
        let best = best.with_context(|| format!("nothing decodes {name}"))?;
        anyhow::Ok(format!("{} for {name}", best.name()))
    };
    Ok([best(&h264, "H.264")?, best(&h265, "H.265")?].join(", "))
}

fn gpu(ordinal: u32) -> Result<String> {
    let device = Device::open(ordinal)?;
    let (info, (free, total)) = (device.info()?, device.memory()?);
    Ok(format!(
        "{}, compute capability {}.{}, {} of {} MiB free, driver for CUDA {}.{}",
        info.name,
        info.capability / 10,
        info.capability % 10,
        free >> 20,
        total >> 20,
        info.driver / 1000,
        info.driver % 1000 / 10
    ))
}

fn report_gpus() -> bool {
    let advice = "install NVIDIA's driver; start a container with --gpus all";
    match Device::count() {
        Ok(0) => report("GPU", Err::<&str, _>("the driver finds none"), advice),
        Err(cause) => report("GPU", Err::<&str, _>(cause), advice),
        Ok(count) => {
            let usable = (0..count).filter(|&n| report(&format!("GPU {n}"), gpu(n), advice));
            usable.count() > 0
        }
    }
}

/// NVRTC's version, once it has compiled a kernel that the first GPU can load.
fn kernel_compiler() -> Result<String> {
    let version = cuda::compiler_version()?;
    if let Ok(device) = Device::open(0) {
        cuda::Module::load(device, r#"extern "C" __global__ void idle() {}"#, &[])
            .with_context(|| format!("{version} does not work with this GPU"))?;
    }
    Ok(version)
}

pub fn main() -> Result<()> {
    gst::init().context("GStreamer does not start")?;
    row("rsinfer", env!("CARGO_PKG_VERSION"));
    let (major, minor, micro, _) = gst::version();
    row("GStreamer", format_args!("{major}.{minor}.{micro}"));
    report(
        "Plugin",
        installed_plugin(),
        "for gst-launch-1.0 and applications, add its folder to GST_PLUGIN_PATH; in a checkout, \
         run `. scripts/env.sh`",
    );
    report(
        "Stock plugins",
        stock_elements(),
        "apt install gstreamer1.0-plugins-base gstreamer1.0-plugins-good",
    );
    report(
        "Video decoders",
        video_decoders(),
        "apt install gstreamer1.0-libav gstreamer1.0-plugins-bad",
    );
    let on_cpu = report(
        "ONNX Runtime",
        onnxruntime::library_path().map(std::path::Path::display),
        "in a checkout, run `make setup` and `. scripts/env.sh`; an installation has it in \
         lib/rsinfer",
    );

    let has_gpu = report_gpus();
    if let Ok(device) = Device::open(0) {
        row("CUDA context", device.context_kind().description());
    }
    let has_tensorrt = report(
        "TensorRT",
        TensorRt::get().map(|found| format!("{found} ({})", found.path().display())),
        "install TensorRT, TensorRT-RTX, DeepStream or JetPack, or name the library's file in \
         RSINFER_TENSORRT",
    );
    let releases = tensorrt::compiled_for();
    let releases: Vec<_> = releases.iter().map(ToString::to_string).collect();
    if !releases.is_empty() {
        row("Built for", releases.join(", "));
    }
    let has_compiler = report(
        "NVRTC",
        kernel_compiler(),
        "install the NVRTC of a CUDA toolkit that is no newer than the driver",
    );
    report(
        "DeepStream",
        deepstream::describe(),
        "only NVMM input needs it; install DeepStream",
    );
    if let Some(folder) = Cache::folder(None) {
        row("Engine cache", folder.display());
    }

    match (has_gpu && has_tensorrt && has_compiler, on_cpu) {
        (true, _) => crate::front::command::terminal::print("\nModels will run on the GPU."),
        (false, true) => crate::front::command::terminal::print("\nModels will run on the CPU."),
        (false, false) => bail!("no model can run: neither backend has what it needs"),
    }
    Ok(())
}
