//! Other CUDA code in the same process. Neither side may fail, in either safe kind of context.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use crate::foreign::tensorrt::wait_for_setups;
use crate::stream::attach::FrameResults;
use cudarc::driver::result::{ctx, device, primary_ctx};
use cudarc::driver::{DriverError, sys};
use gst::prelude::*;

use crate::inference::engine::tests::common::*;
use crate::support::backend::Backend;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, wait_until};

const BYTES: usize = 1 << 22;

type Outcome = Result<(), DriverError>;

fn primary_context() -> sys::CUcontext {
    cudarc::driver::result::init().unwrap();
    // SAFETY: the device is the driver's.
    unsafe { primary_ctx::retain(device::get(0).unwrap()) }.unwrap()
}

/// Runs `test` in two processes at once: with the default context, and as without green contexts.
fn in_both_contexts(test: impl FnOnce()) {
    if child_argument().is_some() {
        return test();
    }
    let spawn = |kind| child("").env("RSINFER_CUDA_CONTEXT", kind).spawn().unwrap();
    for process in ["", "private"].map(spawn) {
        print!("{}", passed(process));
    }
}

/// A build, a start, a new batch size, a swap and a stop, with right results throughout.
fn live_a_whole_life(folder: &Folder) {
    let stream = |rig: &mut Rig| {
        for level in (10..200).cycle().take(400) {
            let found = first_output(&rig.process(grey(level)))[27];
            assert!((found - f32::from(level)).abs() <= 0.5, "{level}: {found}");
        }
    };
    let keys = "onnx-file=blur.onnx batch-size=4";
    let mut rig = rig(folder, &[TENSORS, keys]).playing(&rgb_caps(8));
    assert_eq!(rig.update().0, 0);
    stream(&mut rig);
    wait_for_setups();
    stream(&mut rig);

    let next = folder.config("next.txt", &[TENSORS, "onnx-file=fixed.onnx"]);
    rig.set("config-file-path", &next);
    wait_until("the swap", || {
        stream(&mut rig);
        rig.try_update().inspect(|it| assert_eq!(it.0, 0)).is_some()
    });
    stream(&mut rig);
    rig.stop();
    wait_for_setups();
    assert_eq!(rig.warnings(), [""; 0]);
    assert!(!notes(&mut rig).contains("cannot be captured"));
}

/// `neighbour` runs again and again on a thread of its own, in the primary context.
fn beside(neighbour: fn(&Folder) -> Outcome) {
    in_both_contexts(|| {
        let folder = folder();
        let is_over = AtomicBool::new(false);
        let repeat = || {
            // SAFETY: the context is retained for good.
            unsafe { ctx::set_current(primary_context()) }.unwrap();
            let mut outcomes = Vec::new();
            while !is_over.load(Ordering::Relaxed) {
                outcomes.push(neighbour(&folder));
                std::thread::sleep(Duration::from_micros(200));
            }
            outcomes
        };
        std::thread::scope(|scope| {
            let other = scope.spawn(repeat);
            let ours = scope.spawn(|| live_a_whole_life(&folder)).join();
            is_over.store(true, Ordering::Relaxed);
            let outcomes = other.join().unwrap();
            let failures: Vec<_> = outcomes.iter().filter_map(|it| it.err()).collect();
            println!("The neighbour ran {} times", outcomes.len());
            assert!(ours.is_ok() && outcomes.len() > 1);
            assert_eq!(failures, []);
        });
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_neighbour_waits_for_the_device() {
    beside(|_| ctx::synchronize());
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_neighbour_allocates_and_frees() {
    // SAFETY: each allocation is freed once.
    beside(|_| unsafe {
        let mut on_device = 0;
        let mut on_host = null_mut();
        sys::cuMemAlloc_v2(&mut on_device, BYTES).result()?;
        sys::cuMemHostAlloc(&mut on_host, BYTES, 0).result()?;
        sys::cuMemFree_v2(on_device).result()?;
        sys::cuMemFreeHost(on_host).result()
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_neighbour_uses_the_legacy_stream() {
    // SAFETY: the copy stays within both allocations.
    beside(|_| unsafe {
        let mut memory = 0;
        let mut copy = [0u8; 64];
        sys::cuMemAlloc_v2(&mut memory, BYTES).result()?;
        sys::cuMemsetD8_v2(memory, 7, BYTES).result()?;
        sys::cuMemcpyDtoH_v2(copy.as_mut_ptr().cast(), memory, copy.len()).result()?;
        assert_eq!(copy, [7; 64]);
        sys::cuMemFree_v2(memory).result()
    });
}

/// In the strictest way: in global mode, on a stream that waits for the legacy one, and for most
/// of the time.
#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_neighbour_captures_graphs() {
    // SAFETY: each handle is made before its use, and destroyed once.
    beside(|_| unsafe {
        let mut memory = 0;
        let mut stream = null_mut();
        let mut graph = null_mut();
        sys::cuMemAlloc_v2(&mut memory, 64).result()?;
        sys::cuStreamCreate(&mut stream, 0).result()?;
        let global = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        sys::cuStreamBeginCapture_v2(stream, global).result()?;
        let recorded = sys::cuMemsetD8Async(memory, 7, 64, stream).result();
        std::thread::sleep(Duration::from_millis(5));
        let ended = sys::cuStreamEndCapture(stream, &mut graph).result();
        sys::cuStreamDestroy_v2(stream).result()?;
        sys::cuMemFree_v2(memory).result()?;
        recorded.and(ended)?;
        sys::cuGraphDestroy(graph).result()
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_neighbour_builds_engines() {
    beside(|folder| {
        assert!(call_in_library(folder, "BuildOwnEngine"));
        Ok(())
    });
}

/// The context of the calling thread, and that of the first tensor with its 28th value.
fn as_seen_by_a_probe(buffer: &gst::Buffer) -> (usize, usize, f32) {
    let tensor = FrameResults::of(buffer).unwrap().outputs.tensors.remove(0);
    let mut owner = 0usize;
    let mut value = 0f32;
    // SAFETY: the buffer keeps the tensor alive, and each value has the size that is asked for.
    unsafe {
        let context = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_CONTEXT;
        _ = sys::cuPointerGetAttribute((&raw mut owner).cast(), context, tensor.device);
        _ = sys::cuMemcpyDtoH_v2((&raw mut value).cast(), tensor.device + 27 * 4, 4);
    }
    (current_context(), owner, value.round())
}

fn current_context() -> usize {
    ctx::get_current().unwrap().map_or(0, |it| it as usize)
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_probe_finds_the_primary_context_and_its_tensors_in_it_on_both_backends() {
    in_both_contexts(|| {
        let folder = folder();
        let primary = primary_context() as usize;
        for backend in [Backend::Gpu, Backend::Cpu] {
            let mut rig = Rig::new(backend, &folder, &[TENSORS, "onnx-file=blur.onnx"]);
            let (sender, seen) = mpsc::channel();
            rig.downstream()
                .add_probe(gst::PadProbeType::BUFFER, move |_, info| {
                    _ = sender.send(as_seen_by_a_probe(info.buffer().unwrap()));
                    gst::PadProbeReturn::Ok
                });
            rig.play(&rgb_caps(8));
            for level in 10..30 {
                rig.process(grey(level));
                assert_eq!(seen.recv(), Ok((primary, primary, f32::from(level))));
            }
            rig.stop();
            assert_eq!(current_context(), 0, "the application's thread was changed");
        }
    });
}
