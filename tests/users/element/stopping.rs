//! Users' code that is still running when the element reaches NULL, and what must not follow it.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use gst::MessageType;
use gst::prelude::*;

use super::swap::{RIGHT, red, started};
use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, wait_until};

/// Users' code whose first call outlasts the stop.
#[derive(Default)]
struct Straggler {
    calls: AtomicUsize,
    is_stopped: AtomicBool,
    has_returned: AtomicBool,
}

impl Straggler {
    fn call(&self) {
        if self.calls.fetch_add(1, SeqCst) == 0 {
            wait_until("the stop", || self.is_stopped.load(SeqCst));
            self.has_returned.store(true, SeqCst);
        }
    }

    /// Stops the element within the first call. No call, signal, message or buffer may follow.
    #[track_caller]
    fn assert_is_last(&self, rig: &mut Rig) {
        wait_until("the call", || self.calls.load(SeqCst) > 0);
        rig.stop();
        let buffers = rig.harness.buffers_received();
        self.is_stopped.store(true, SeqCst);
        wait_until("its return", || self.has_returned.load(SeqCst));
        linger();
        assert_eq!(self.calls.load(SeqCst), 1);
        assert_eq!(rig.try_update(), None);
        assert_eq!(rig.harness.buffers_received(), buffers);
    }
}

/// A bus handler that is called for every message but changes of state, from the first of `kind`.
fn straggle_on(rig: &Rig, kind: MessageType) -> Arc<Straggler> {
    let straggler = Arc::<Straggler>::default();
    let handler = straggler.clone();
    rig.element
        .bus()
        .unwrap()
        .set_sync_handler(move |_, message| {
            let has_begun = handler.calls.load(SeqCst) > 0;
            if message.type_() == kind
                || (has_begun && message.type_() != MessageType::StateChanged)
            {
                handler.call();
            }
            gst::BusSyncReply::Pass
        });
    straggler
}

#[test]
fn no_raw_output_callback_starts_after_null() {
    extern "C" fn callback(_: usize, _: usize, _: usize, _: u32, _: u32, straggler: &Straggler) {
        straggler.call();
    }
    let straggler: &Straggler = Box::leak(Box::default());
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS]);
    let user_data = std::ptr::from_ref(straggler) as *mut c_void;
    rig.element
        .set_property("raw-output-generated-callback", callback as *mut c_void);
    rig.element
        .set_property("raw-output-generated-userdata", user_data);
    rig.play(&caps());
    rig.update();
    (0..4).for_each(|_| rig.push(red()));
    wait_until("the batches", || rig.count("batches") == 4);
    straggler.assert_is_last(&mut rig);
}

#[test]
fn no_message_with_results_is_posted_after_null() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &nvmm());
    rig.stop();
    rig.set("post-messages", "true");
    rig.play(&nvmm());
    rig.update();
    let straggler = straggle_on(&rig, MessageType::Element);
    rig.push(surfaces(Cpu, &[&[RED], &[BLUE]]).batch(0));
    straggler.assert_is_last(&mut rig);
}

#[test]
fn no_signal_of_a_failed_swap_starts_after_null() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    let straggler = straggle_on(&rig, MessageType::Warning);
    rig.set("model", &folder.path("absent.onnx"));
    straggler.assert_is_last(&mut rig);
}

#[test]
fn no_signal_of_a_swap_starts_after_null() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    let straggler = straggle_on(&rig, MessageType::Latency);
    rig.set(
        "config-file-path",
        &folder.config("right.txt", &[SPOTS, RIGHT]),
    );
    let feeder = feed(&rig, 0..u64::MAX);
    straggler.assert_is_last(&mut rig);
    assert_eq!(feeder.join().unwrap(), Err(gst::FlowError::Flushing));
}
