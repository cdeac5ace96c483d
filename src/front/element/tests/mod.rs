//! What only the element's insides can show. `tests/users/element` has the rest.

mod input_tensors;
mod sharing;

use gst::prelude::*;

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;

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
