//! `rsinfer doctor`: what this machine has, and how to get the rest.

use std::fmt::Display;

use anyhow::{Context, Result, bail};
use gst::prelude::*;

use crate::foreign::deepstream;
use crate::front::command::self_test;
use crate::front::command::terminal::{print, row};
use crate::inference::survey;

#[derive(clap::Args)]
pub struct Arguments {
    /// Also runs built-in models on known pictures, in each kind of memory
    #[arg(long)]
    self_test: bool,
}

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
    let absent: Vec<_> = absent.collect();
    if !absent.is_empty() {
        bail!(absent.join(", "));
    }
    Ok("base and good")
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

fn report_gstreamer() {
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
}

/// Returns whether any can be used.
fn report_gpus() -> bool {
    let advice = "install NVIDIA's driver; start a container with --gpus all";
    let count = match survey::gpu_count() {
        Ok(count) => count,
        Err(cause) => return report("GPU", Err::<&str, _>(cause), advice),
    };
    let mut has_gpu = false;
    for ordinal in 0..count {
        has_gpu |= report(&format!("GPU {ordinal}"), survey::gpu(ordinal), advice);
    }
    has_gpu
}

/// Returns whether it has all that it needs.
fn report_gpu_backend() -> bool {
    let has_gpu = report_gpus();
    if let Some(context) = survey::cuda_context() {
        row("CUDA context", context);
    }
    let has_tensorrt = report(
        "TensorRT",
        survey::tensorrt_library(),
        "install TensorRT, TensorRT-RTX, DeepStream or JetPack, or name the library's file in \
         RSINFER_TENSORRT",
    );
    let releases = survey::tensorrt_adapters();
    if !releases.is_empty() {
        row("Built for", releases.join(", "));
    }
    let has_compiler = report(
        "NVRTC",
        survey::kernel_compiler(),
        "install the NVRTC of a CUDA toolkit that is no newer than the driver",
    );
    has_gpu && has_tensorrt && has_compiler
}

/// What a Jetson says of itself.
fn report_board() {
    for (name, path) in [
        ("Board", "/proc/device-tree/model"),
        ("JetPack", "/etc/nv_tegra_release"),
    ] {
        if let Ok(text) = std::fs::read_to_string(path) {
            row(name, text.split(['\n', '\0']).next().unwrap_or_default());
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<()> {
    gst::init().context("GStreamer does not start")?;
    let version = env!("CARGO_PKG_VERSION");
    row(
        "rsinfer",
        format_args!("{version} for {}", std::env::consts::ARCH),
    );
    report_board();
    report_gstreamer();
    let on_cpu = report(
        "ONNX Runtime",
        survey::onnx_runtime(),
        "in a checkout, run `make setup` and `. scripts/env.sh`; an installation has it in \
         lib/rsinfer",
    );
    let on_gpu = report_gpu_backend();
    report(
        "DeepStream",
        deepstream::describe(),
        "only NVMM input needs it; install DeepStream",
    );
    if on_gpu && let Ok(surfaces) = deepstream::describe_surfaces() {
        row("Surfaces", surfaces);
    }
    if let Some(folder) = survey::engine_cache() {
        row("Engine cache", folder.display());
    }

    if on_gpu {
        print("\nModels will run on the GPU.");
    } else if on_cpu {
        print("\nModels will run on the CPU.");
    } else {
        bail!("no model can run: neither backend has what it needs");
    }
    if arguments.self_test {
        super::start_gstreamer()?;
        self_test::main(on_gpu)?;
    }
    Ok(())
}
