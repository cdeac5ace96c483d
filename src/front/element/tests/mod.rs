//! What only the element's insides can show. `tests/users/element` has the rest.

mod input_tensors;
mod sharing;

use gst::prelude::*;

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, wait_until};

#[test]
fn the_stop_ends_a_long_inference_on_the_cpu() {
    let mut rig = playing(Cpu, &[MEANS, "onnx-file=endless.onnx"], &caps());
    let element = rig.element.downcast_ref::<super::RsInfer>();
    let model = std::sync::Arc::downgrade(&element.unwrap().model().unwrap());
    rig.push(numbered(0));
    linger();
    assert_eq!(rig.count("batches"), 0);
    rig.stop();
    assert!(model.upgrade().is_none());
}

#[test]
fn a_replaced_model_is_freed_by_the_loader_and_not_by_the_stream() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS]).playing(&caps());
    let element = rig.element.downcast_ref::<super::RsInfer>();
    let old = std::sync::Arc::downgrade(&element.unwrap().model().unwrap());
    rig.update();

    // The second request fails, and its handler keeps the loader busy.
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = parking_lot::Mutex::new(released);
    rig.element.connect("model-updated", false, move |values| {
        if values[1].get() != Ok(0) {
            _ = released.lock().recv();
        }
        None
    });
    let right = folder.config("right.txt", &[SPOTS, "onnx-file=spots-right.onnx"]);
    rig.set("config-file-path", &right);
    rig.set("config-file-path", &right);
    assert_eq!(rig.update().0, 10);
    (0..3).for_each(|number| assert!(is_on_the_right(&rig.process(numbered(number)))));
    assert!(old.strong_count() > 0);
    drop(release);
    wait_until("the loader", || old.strong_count() == 0);
}
