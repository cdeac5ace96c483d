//! The two pads: what comes in at them, and the queries that the element answers.

use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst::{FlowError, FlowSuccess};

use super::allocation;
use super::run::Run;
use crate::foreign::{deepstream, exit};
use crate::values::log::CAT;

type Flow = Result<FlowSuccess, FlowError>;

/// The element that the pads belong to.
pub trait Runs: ElementImpl {
    /// `None` while it is stopped or still loading.
    fn run(&self) -> Option<Arc<Run>>;
}

fn builder(template: &gst::PadTemplate) -> gst::PadBuilder<gst::Pad> {
    // Without `ACCEPT_INTERSECT`, caps would need every field of the template, even a frame rate.
    let flags = gst::PadFlags::PROXY_CAPS
        | gst::PadFlags::PROXY_ALLOCATION
        | gst::PadFlags::ACCEPT_INTERSECT;
    gst::Pad::builder_from_template(template).flags(flags)
}

pub fn sink<E: Runs>(template: &gst::PadTemplate) -> gst::Pad {
    const FAILED: Flow = Err(FlowError::Error);
    builder(template)
        .chain_function(|_, parent, buffer| call(parent, FAILED, |imp: &E| chain(imp, buffer)))
        .event_full_function(|_, parent, event| {
            call(parent, FAILED, |imp: &E| sink_event(imp, event))
        })
        .query_function(|pad, parent, query| {
            call(parent, false, |imp: &E| sink_query(imp, pad, query))
        })
        .build()
}

pub fn source<E: Runs>(template: &gst::PadTemplate) -> gst::Pad {
    builder(template)
        .event_function(|pad, parent, event| {
            call(parent, false, |imp: &E| src_event(imp, pad, event))
        })
        .query_function(|pad, parent, query| {
            call(parent, false, |imp: &E| src_query(imp, pad, query))
        })
        .build()
}

/// Calls `work` for a pad. It may run the probes of our neighbours, which may be Python's.
fn call<E: Runs, T>(parent: Option<&gst::Object>, on_panic: T, work: impl FnOnce(&E) -> T) -> T {
    let _trap = exit::Trap::set();
    E::catch_panic_pad_function(parent, || on_panic, work)
}

fn chain(imp: &impl Runs, buffer: gst::Buffer) -> Flow {
    let run = imp.run().ok_or(FlowError::Flushing)?;
    gst::log!(CAT, obj = run.srcpad, "Queueing {buffer:?}");
    run.stats.buffer_arrived();
    deepstream::stamp_input(&buffer, &run.name);
    run.state.queue_buffer(buffer)
}

/// An event that a flush overtakes gets `Flushing`: upstream takes a plain refusal for an error.
fn sink_event(imp: &impl Runs, event: gst::Event) -> Flow {
    let run = imp.run().ok_or(FlowError::Flushing)?;
    gst::debug!(CAT, obj = run.srcpad, "Got {:?}", event.type_());
    let is_forwarded = match event.type_() {
        gst::EventType::FlushStart => {
            run.state.begin_flush();
            run.state.session().model.hurry();
            run.srcpad.push_event(event)
        }
        gst::EventType::FlushStop => stop_flush(&run, event),
        _ if event.is_serialized() => return run.state.queue_event(event),
        _ => run.srcpad.push_event(event),
    };
    is_forwarded
        .then_some(FlowSuccess::Ok)
        .ok_or(FlowError::Error)
}

fn stop_flush(run: &Run, event: gst::Event) -> bool {
    run.state.wait_for_flush();
    let is_forwarded = run.srcpad.push_event(event);
    for overtaken in run.state.end_flush() {
        _ = run.srcpad.store_sticky_event(&overtaken);
    }
    is_forwarded
}

fn sink_query(imp: &impl Runs, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
    if query.is_serialized() && !imp.run().is_some_and(|run| run.state.drain()) {
        return false;
    }
    let is_answered = gst::Pad::query_default(pad, pad.parent().as_ref(), query);
    let gst::QueryViewMut::Allocation(query) = query.view_mut() else {
        return is_answered;
    };
    // With crop meta, upstream would leave the cropping to us.
    if let Some(index) = query.find_allocation_meta::<gst_video::VideoCropMeta>() {
        query.remove_nth_allocation_meta(index);
    }
    let session = imp.run().map(|run| run.state.session());
    let has_own_wishes = session.is_some_and(|it| allocation::propose(query, pad, &it));
    is_answered || has_own_wishes
}

fn src_event(imp: &impl Runs, pad: &gst::Pad, event: gst::Event) -> bool {
    if event.type_() == gst::EventType::Reconfigure
        && let Some(run) = imp.run()
    {
        gst::debug!(
            CAT,
            obj = run.srcpad,
            "Downstream has changed, so its answers no longer hold"
        );
        run.state.relink();
    }
    gst::Pad::event_default(pad, pad.parent().as_ref(), event)
}

fn src_query(imp: &impl Runs, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
    if !gst::Pad::query_default(pad, pad.parent().as_ref(), query) {
        return false;
    }
    if let gst::QueryViewMut::Latency(latency) = query.view_mut()
        && let Some(run) = imp.run()
    {
        add_latency(&run, latency);
    }
    true
}

fn add_latency(run: &Run, latency: &mut gst::query::Latency) {
    let one_batch = run.state.session().model.info().latency;
    // Twice the trial batch leaves room for preprocessing, decoding and a busy machine.
    let ours = gst::ClockTime::from_nseconds(2 * one_batch.as_nanos() as u64);
    gst::debug!(CAT, obj = run.srcpad, "Adding a latency of {ours}");
    let queued = ours.saturating_mul(run.state.capacity() as u64);
    let (is_live, least, most) = latency.result();
    let most = most.map(|most| most.saturating_add(queued));
    latency.set(is_live, least.saturating_add(ours), most);
}
