//! `rsinfer doctor --self-test`: runs built-in models on known pictures, by each way that this
//! machine has.

mod bench;
mod pattern;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::terminal::print;
use crate::foreign::deepstream::{self, Kind, Shape};
use crate::inference::survey;
use crate::stream::attach::FrameResults;
use crate::stream::frames::{self, SurfaceMaker};
use bench::Bench;
use pattern::{HEIGHT, Packing, Pattern, WIDTH};

const MODELS: [(&str, &[u8]); 2] = [
    ("echo.onnx", include_bytes!("echo.onnx")),
    ("spots.onnx", include_bytes!("spots.onnx")),
];
const ECHO_KEYS: &str = "decoder=raw net-scale-factor=1 sampling=nvinfer batch-size=2";
const PACKINGS: [Packing; 2] = [Packing::Rgba, Packing::Nv12];
/// Enough for surfaces to be used again, and for a batch size to get its graph.
const FRAMES: u32 = 24;
const FRAMES_AT_ONCE: u32 = 3;

struct SelfTest {
    folder: TempDir,
    is_on_gpu: bool,
    failures: usize,
}

pub fn main(is_on_gpu: bool) -> Result<()> {
    let folder = TempDir::new().context("making a folder for the self-test")?;
    for (name, bytes) in MODELS {
        std::fs::write(folder.path().join(name), bytes).context("writing a built-in model")?;
    }
    let mut test = SelfTest {
        folder,
        is_on_gpu,
        failures: 0,
    };
    print("\nSelf-test");
    test.run();
    ensure!(
        test.failures == 0,
        "{} checks of the self-test failed",
        test.failures
    );
    print("The self-test passed.");
    Ok(())
}

fn skip(name: &str, reason: impl std::fmt::Display) {
    print(format_args!("  skipped  {name}: {reason}"));
}

impl SelfTest {
    fn run(&mut self) {
        self.check("Engine build", |test| {
            Ok(test
                .start("", "echo.onnx", ECHO_KEYS)?
                .stats()
                .get("backend")?)
        });
        self.check("System memory", |test| test.echo_from_host("", ""));
        self.check("Decoder", Self::detect);
        self.check("Worker process", |test| {
            test.echo_from_host("", "isolation=process")
        });
        if survey::gpu_count().is_ok() {
            self.check_surfaces();
        }
        if !self.is_on_gpu {
            return skip("Kernels and graphs", "TensorRT cannot be used");
        }
        self.check("Without graphs", |test| {
            test.echo_from_host("", "cuda-graphs=0")
        });
        self.check("Pinned memory", Self::echo_from_pinned);
        self.check_behind("CUDAMemory", "cudaupload", "video/x-raw(memory:CUDAMemory)");
        self.check_behind("NVMM", "nvvideoconvert", "video/x-raw(memory:NVMM)");
        self.check_dla();
    }

    fn check(&mut self, name: &str, test: impl FnOnce(&Self) -> Result<String>) {
        let began = Instant::now();
        let outcome = test(self);
        let seconds = began.elapsed().as_secs_f64();
        self.failures += usize::from(outcome.is_err());
        match outcome {
            Ok(note) => print(format_args!("  ok       {name}: {note} ({seconds:.1} s)")),
            Err(cause) => print(format_args!("  FAILED   {name}: {cause:#}")),
        }
    }

    fn check_behind(&mut self, name: &str, element: &str, caps: &str) {
        let name = format!("{name} from {element}");
        if gst::ElementFactory::find(element).is_none() {
            return skip(&name, "GStreamer has no such element");
        }
        self.check(&name, |test| {
            test.echo_from_host(&format!("{element} ! {caps} ! identity"), "")
        });
    }

    fn check_surfaces(&mut self) {
        let platform = match deepstream::platform() {
            Ok(platform) => platform,
            Err(cause) => return skip("NVMM surfaces", cause),
        };
        let mut cases = vec![(Kind::Device, ""), (Kind::Pinned, ""), (Kind::Unified, "")];
        cases.push((Kind::Device, "isolation=process"));
        if platform.has_vic || platform.is_tegra {
            for kind in [Kind::PitchedArray, Kind::BlockLinearArray] {
                cases.push((kind, "scaling-compute-hw=1"));
                cases.push((kind, "scaling-compute-hw=2"));
            }
        } else {
            skip("Surface arrays", "only Jetson has them");
        }
        for (kind, keys) in cases {
            let name = format!("NVMM {kind} {keys}");
            self.check(name.trim_end(), |test| test.echo_from_surfaces(kind, keys));
        }
    }

    fn check_dla(&mut self) {
        let cores = survey::dla_cores().unwrap_or_default();
        if cores == 0 {
            return skip("DLA", "TensorRT finds none");
        }
        for core in 0..cores {
            let keys = format!("enable-dla=1 use-dla-core={core} network-mode=2");
            self.check(&format!("DLA {core}"), |test| {
                test.echo_from_host("", &keys)
            });
        }
    }

    fn start(&self, before: &str, model: &str, keys: &str) -> Result<Bench> {
        let path = |name| self.folder.path().join(name).to_string_lossy().into_owned();
        let backend = if self.is_on_gpu { "tensorrt" } else { "cpu" };
        let properties = [
            ("model", &*path(model)),
            ("engine-cache-dir", &path("engines")),
            ("backend", backend),
            ("keys", keys),
        ];
        Bench::start(before, &properties)
    }

    fn echo_from_host(&self, before: &str, keys: &str) -> Result<String> {
        self.echo(before, keys, "", |_, bytes| {
            Ok(gst::Buffer::from_slice(bytes.to_vec()))
        })
    }

    fn echo_from_pinned(&self) -> Result<String> {
        use gst::prelude::*;
        let allocator = frames::pinned_allocator(0);
        self.echo("", "", "", |_, bytes| {
            let mut memory = allocator.alloc(bytes.len(), None)?;
            memory.make_mut().map_writable()?.copy_from_slice(bytes);
            Ok(gst::Buffer::from_iter([memory]))
        })
    }

    fn echo_from_surfaces(&self, kind: Kind, keys: &str) -> Result<String> {
        let mut maker = SurfaceMaker::new()?;
        self.echo("", keys, "(memory:NVMM)", |packing, bytes| {
            let shape = Shape {
                width: WIDTH as u32,
                height: HEIGHT as u32,
                format: match packing {
                    Packing::Rgba => 19,
                    Packing::Nv12 => 6,
                },
            };
            Ok(maker.buffer(kind, shape, bytes)?)
        })
    }

    /// Every pixel must reach the network as it was.
    fn echo(
        &self,
        before: &str,
        keys: &str,
        features: &str,
        mut wrap: impl FnMut(Packing, &[u8]) -> Result<gst::Buffer>,
    ) -> Result<String> {
        let bench = self.start(before, "echo.onnx", &format!("{ECHO_KEYS} {keys}"))?;
        let mut largest = 0f32;
        for packing in PACKINGS {
            bench.expect(packing, features)?;
            for first in (0..FRAMES).step_by(FRAMES_AT_ONCE as usize) {
                let seeds = first..first + FRAMES_AT_ONCE;
                let patterns = Vec::from_iter(seeds.map(|seed| Pattern::new(packing, seed)));
                for pattern in &patterns {
                    bench.push(wrap(packing, &pattern.bytes)?)?;
                }
                for pattern in &patterns {
                    let tensors = results(&bench)?.outputs.tensors;
                    let tensor = tensors.first().context("the buffer has no tensor")?;
                    let compared = pattern.compare(&bytemuck::pod_collect_to_vec(&tensor.data));
                    largest = largest.max(compared.with_context(|| packing.to_string())?);
                }
            }
        }
        let latency: f64 = bench.stats().get("latency-p50-ms")?;
        Ok(format!(
            "within {largest:.2} levels, {latency:.2} ms a frame"
        ))
    }

    /// The model has a box for each colour, whose score is that channel's mean.
    fn detect(&self) -> Result<String> {
        let keys = "decoder=rows net-scale-factor=0.00392156862745098 scaling-filter=0";
        let bench = self.start("", "spots.onnx", keys)?;
        bench.expect(Packing::Rgba, "")?;
        for seed in 0..FRAMES {
            let pattern = Pattern::new(Packing::Rgba, seed);
            let means = pattern.means();
            bench.push(gst::Buffer::from_slice(pattern.bytes))?;
            let objects = results(&bench)?.objects;
            ensure!(
                objects.len() == means.len(),
                "it found {} objects, not 3",
                objects.len()
            );
            for (class, object) in objects.iter().enumerate() {
                let is_right = object.class_id == class as i32
                    && (object.confidence - means[class]).abs() < 0.002
                    && object.rect.top == 2.0 * class as f32;
                if !is_right {
                    bail!("it found {object:?}, where the score is {}", means[class]);
                }
            }
        }
        Ok("boxes and scores are right".into())
    }
}

fn results(bench: &Bench) -> Result<FrameResults> {
    FrameResults::of(&*bench.pull()?).context("the buffer has no results")
}
