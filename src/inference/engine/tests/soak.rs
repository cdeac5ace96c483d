//! Five minutes at full rate, with streams coming and going and models swapped.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::foreign::tensorrt::wait_for_setups;

use crate::inference::engine::tests::common::folder;
use crate::support::backend::Backend;
use crate::support::folder::Folder;
use crate::support::memory::{Footprint, gpu_mib};
use crate::support::nvds::{self, Frame, Object, Surfaces};
use crate::support::rig::Rig;

/// Memory is measured after each stretch. The first one is the warm-up.
const STRETCH: Duration = Duration::from_secs(30);
const STRETCHES: usize = 11;
/// A source is replaced after this many buffers. DeepStream numbers the sticky events that say so,
/// and every pad of any element keeps them all, so changing sources faster would measure those.
const SOURCE_BUFFERS: u32 = 10_000;
const SWAP_BUFFERS: u32 = 20_000;
const SETTLING_BUFFERS: u32 = 1000;
const DETECTOR: &str =
    "onnx-file=rows.onnx decoder=rows cluster-mode=2 num-detected-classes=3 batch-size=8";
const CLASSIFIER: &str = "onnx-file=colour.onnx labelfile-path=colour-labels.txt network-type=1 \
    process-mode=2 batch-size=16 net-scale-factor=0.05 \
                          secondary-reinfer-interval=3 output-tensor-meta=1";

/// Pushes until `stop`, changing sources all along and the model now and then. Gives the counts of
/// frames and swaps.
fn stream(
    rig: &mut Rig,
    configs: &mut [String; 2],
    pushed: &mut u32,
    surfaces: &Surfaces,
    stop: &AtomicBool,
) -> [u64; 2] {
    // Source and track numbers go on from the last stretch, so that nothing is forgotten by reuse.
    let earlier = *pushed;
    let mut pulled = 0;
    let mut swaps = 0;
    let mut is_swapping = false;
    // Memory is measured with no swap under way, and once every batch size has its contexts.
    let mut to_settle = SETTLING_BUFFERS;
    while to_settle > 0 {
        let is_ending = stop.load(Relaxed);
        if is_ending && !is_swapping {
            to_settle -= 1;
            if to_settle.is_multiple_of(SETTLING_BUFFERS / 4) {
                wait_for_setups();
            }
        }
        let number = *pushed;
        let first = number / SOURCE_BUFFERS;
        if number.is_multiple_of(SOURCE_BUFFERS) {
            rig.send(nvds::pad_deleted(first.wrapping_sub(1)));
            rig.send(nvds::pad_added(first + 7));
        }
        let slots = (0..8).map(|index| nvds::Slot {
            source: first + index,
            batch_id: index,
            frame_num: number as i32,
        });
        let buffer = surfaces.batch_of(&slots.collect::<Vec<_>>());
        (0..8).for_each(|frame| {
            _ = nvds::add_object(
                &buffer,
                frame,
                &Object {
                    track: Some(u64::from(number / 20)),
                    ..Object::at([8.0, 8.0, 40.0, 40.0])
                },
            )
        });
        rig.push(buffer);
        *pushed += 1;
        pulled += std::iter::from_fn(|| rig.harness.try_pull()).count();
        while rig.harness.try_pull_event().is_some() {}
        if let Some((status, _)) = rig.try_update() {
            assert_eq!(status, 0);
            is_swapping = false;
            for kind in [
                gst::MessageType::Info,
                gst::MessageType::Warning,
                gst::MessageType::Latency,
                gst::MessageType::Progress,
            ] {
                rig.take(kind);
            }
        }
        if pushed.is_multiple_of(SWAP_BUFFERS)
            && !is_ending
            && !std::mem::replace(&mut is_swapping, true)
        {
            swaps += 1;
            configs.reverse();
            rig.set("config-file-path", &configs[0]);
        }
    }
    let buffers = *pushed - earlier;
    assert_eq!(pulled + rig.pull_all().len(), buffers as usize);
    [u64::from(buffers) * 8, swaps]
}

/// Starts and stops elements that share one model, until `stop`. Gives their number.
fn come_and_go(folder: &Folder, surfaces: &Surfaces, stop: &AtomicBool) -> u64 {
    let config = folder.config("shared.txt", &[DETECTOR, "model-instance-id=soak"]);
    let start = || {
        Rig::around(Backend::Gpu.element(&[("config-file-path", &config)]))
            .playing(&nvds::caps("NV12", 640, 360))
    };
    let mut rigs = std::collections::VecDeque::from([start(), start()]);
    let mut count = 0;
    while !stop.load(Relaxed) {
        rigs.push_back(start());
        for _ in 0..50 {
            rigs.iter_mut().for_each(|rig| rig.push(surfaces.bare()));
        }
        assert!(rigs.iter_mut().all(|rig| rig.pull_all().len() == 50));
        rigs.pop_front();
        count += 1;
    }
    count
}

#[test]
#[ignore = "needs a GPU and TensorRT, and takes five minutes"]
fn soak_gpu_memory_stays_level() {
    let folder = folder();
    let pixels = vec![128; 640 * 540];
    let surfaces = Backend::Gpu.surfaces(&[Frame::nv12(640, 360, &pixels); 8]);
    let mut streams = [("detector", DETECTOR), ("classifier", CLASSIFIER)].map(|(name, keys)| {
        let configs = ["1", "2"].map(|variant| {
            folder.config(
                &format!("{name}{variant}.txt"),
                &[keys, &format!("offsets={variant};0;0")],
            )
        });
        let rig =
            Rig::around(Backend::Gpu.element(&[("config-file-path", &configs[0]), ("lanes", "3")]))
                .playing(&nvds::caps("NV12", 640, 360));
        assert_eq!(rig.update().0, 0);
        (rig, configs, 0)
    });
    let run = |stretch| {
        let stop = AtomicBool::new(false);
        let counts = std::thread::scope(|scope| {
            let threads = streams.each_mut().map(|(rig, configs, pushed)| {
                scope.spawn(|| stream(rig, configs, pushed, &surfaces, &stop))
            });
            let visitors = scope.spawn(|| come_and_go(&folder, &surfaces, &stop));
            std::thread::sleep(STRETCH);
            stop.store(true, Relaxed);
            (
                threads.map(|thread| thread.join().unwrap()),
                visitors.join().unwrap(),
            )
        });
        let host = Footprint::now();
        let gpu = gpu_mib();
        println!(
            "{stretch}: frames and swaps {:?}, {} elements came and went, {gpu} MiB on the GPU, \
             {host:?}",
            counts.0, counts.1
        );
        assert!(counts.0.iter().all(|[_, swaps]| *swaps > 0));
        (host, gpu)
    };
    let [before, .., after]: [_; STRETCHES] = std::array::from_fn(run);
    let (_, host) = after.0.growth_since(before.0);
    let gpu = (after.1 as f64 / before.1 as f64 - 1.0) * 100.0;
    println!("growth: host {host:+.2}%, GPU {gpu:+.2}%");
    assert!(host < 1.0 && gpu < 1.0);
}
