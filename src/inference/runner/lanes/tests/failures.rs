//! A failure costs its own batch, and leaves nothing under way.

use std::sync::atomic::Ordering::SeqCst;

use super::fake::Call;
use super::*;

#[test]
fn a_failure_in_mid_batch_spares_the_batches_around_it() {
    for call in [Call::Load, Call::Launch, Call::Deliver] {
        let started = Started::new(2, &policy(3));
        let before = [1, 2, 3, 4].map(|it| started.start([it; 2]).unwrap());
        started.device.fail(call, 0);
        let failure = started.start([5; 2]).err().unwrap();
        assert_eq!(failure.message, format!("{call:?} failed"));
        // Its items are gone by now, so its lane must be through with them.
        assert!(started.device.is_idle(1));
        assert!(!started.device.is_idle(0));

        let after = [6, 7, 8].map(|it| started.start([it; 2]).unwrap());
        drop(after.map(Batch::check));
        drop(before.map(Batch::check));
    }
}

#[test]
fn a_context_that_could_not_change_its_size_is_sized_again() {
    let plain = Policy {
        graphs: false,
        ..policy(1)
    };
    let started = Started::new(4, &plain);
    started.device.fail(Call::Resize, 0);
    assert!(started.start([1]).is_err());
    assert_eq!(started.run(4).batch, 4);
}

#[test]
fn a_lost_device_fails_every_batch_in_its_own_words() {
    let started = Started::new(2, &policy(3));
    let under_way = [1, 2, 3].map(|it| started.start([it]).unwrap());
    started.device.lose();
    let later = started.start([4]).err().unwrap();
    assert_eq!(later.message, "explained: an illegal address");
    for batch in under_way {
        assert_eq!(batch.submitted.is_done().err().as_ref(), Some(&later));
        assert_eq!(batch.submitted.wait().err().as_ref(), Some(&later));
    }
}

#[test]
fn whichever_call_fails_at_the_start_is_named_and_nothing_is_left() {
    let whole = Started::new(4, &policy(3));
    for call in [
        Call::NewQueue,
        Call::NewSlot,
        Call::NewContext,
        Call::Load,
        Call::Run,
        Call::Launch,
        Call::Deliver,
    ] {
        assert!(whole.device.count(call) > 0);
        for skipped in 0..whole.device.count(call) {
            let device = FakeDevice::new(1, 4);
            device.fail(call, skipped);
            let failure = Started::on(&device, &policy(3)).err().unwrap();
            assert!(failure.message.ends_with(&format!("{call:?} failed")));
            assert_eq!(device.live_queues(), 0);
        }
    }
}

#[test]
fn a_cancelled_start_makes_no_further_lane() {
    let device = FakeDevice::new(1, 4);
    let loading = Loading {
        cancelled: &AtomicBool::new(true),
        listener: &|_| {},
    };
    let outcome = Lanes::new(device.clone(), &policy(3), |_| Ok(1), &loading);
    assert_eq!(outcome.err(), Some(crate::Error::cancelled()));
    assert_eq!(device.count(Call::NewQueue), 1);
}

#[test]
fn a_context_that_a_capture_broke_never_runs_again() {
    let device = FakeDevice::new(1, 4);
    device.defers_captures.store(true, SeqCst);
    let started = Started::on(&device, &policy(1)).unwrap();
    device.defers_captures.store(false, SeqCst);
    device.fail(Call::Capture, 0);
    device.fail(Call::NewContext, 0);
    assert!(started.start([1; 4]).is_err());
    device.take_runs();
    assert!(!started.run(4).is_graph);
}
