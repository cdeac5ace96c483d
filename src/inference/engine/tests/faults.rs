//! Fails each CUDA and TensorRT call site in turn.

use crate::foreign::fault;
use gst::prelude::*;

use crate::inference::engine::tests::common::*;
use crate::support::backend::Backend;
use crate::support::nvds::{self, Frame, Surfaces};
use crate::support::rig::{Rig, assert_mentions};

const BUFFERS: usize = 8;

/// Starts, streams short batches from device and from system memory, and stops. Gives the number
/// of buffers that came through with results, and the errors.
fn live_once(mut rig: Rig, surfaces: &[Surfaces]) -> (usize, Vec<glib::Error>) {
    let mut whole = 0;
    if rig.element.set_state(gst::State::Playing).is_ok() {
        rig.begin_stream(&nvds::caps("NV12", 64, 64));
        for number in 0..BUFFERS {
            _ = rig.try_push(surfaces[number % surfaces.len()].batch(number as i32));
        }
        whole = rig
            .pull_all()
            .iter()
            .filter(|buffer| nvds::count_objects(buffer)[0] > 0)
            .count();
    }
    rig.stop();
    crate::foreign::tensorrt::wait_for_setups();
    (whole, rig.errors())
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_every_call_site_may_fail() {
    in_own_process(|| {
        let folder = folder();
        let frames = [Frame::nv12(64, 64, &[128; 64 * 96])];
        let surfaces = [Backend::Gpu.surfaces(&frames), Surfaces::system(&frames)];
        let keys = "onnx-file=rows.onnx decoder=rows cluster-mode=2 num-detected-classes=3 \
            batch-size=2 output-tensor-meta=1";
        let live = |cache: &str| {
            live_once(
                rig(&folder, &[keys]).with("engine-cache-dir", &folder.path(cache)),
                &surfaces,
            )
        };

        assert_eq!(live("warm"), (BUFFERS, vec![]));
        fault::take_sites();
        assert_eq!(live("warm"), (BUFFERS, vec![]));
        let running = fault::take_sites();
        assert_eq!(live("cold"), (BUFFERS, vec![]));
        let building = fault::take_sites()
            .into_iter()
            .filter(|(site, _)| !running.contains_key(site));

        // A site's first call is at the start, and its last often in mid-stream.
        let cases = running
            .iter()
            .flat_map(|(&site, &calls)| [(site, 0), (site, calls / 2), (site, calls - 1)]);
        let mut cases: Vec<_> = cases.map(|case| (case, "warm".to_owned())).collect();
        cases.dedup();
        cases.extend(
            building
                .enumerate()
                .map(|(index, (site, _))| ((site, 0), format!("cold{index}"))),
        );
        let mut struck = std::collections::BTreeSet::<&fault::Site>::new();
        let mut fatal = 0;
        for ((site, skip), cache) in &cases {
            fault::arm(*site, *skip);
            let (whole, errors) = live(cache);
            struck.extend(fault::disarm().then_some(site));
            match &errors[..] {
                [] => assert_eq!(whole, BUFFERS, "{site:?} lost results without an error"),
                [error] => assert_mentions(&error.to_string(), &[site.0]),
                _ => panic!("{site:?} gave {errors:?}"),
            }
            fatal += errors.len();
        }
        println!(
            "{} faults at {} sites, {fatal} of them fatal",
            cases.len(),
            struck.len()
        );
        assert!(cases.iter().all(|((site, _), _)| struck.contains(site)));
        assert_eq!(live("warm"), (BUFFERS, vec![]));
    });
}
