//! DeepStream's stream events.

use once_cell::sync::OnceCell;

use crate::foreign::library::Library;
use crate::values::log::CAT;

/// The events that concern inference. The first three name a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamEvent {
    PadAdded(u32),
    PadDeleted(u32),
    StreamEos(u32),
    /// A new `interval` for the whole element.
    Interval(u32),
}

pub fn parse_event(event: &gst::EventRef) -> Option<StreamEvent> {
    // SAFETY: the event is alive. Its low byte holds flags, which differ between releases.
    let number = unsafe { (*event.as_ptr()).type_ } >> 8;
    let structure = event.structure()?;
    match number {
        400 => source(event, "gst_nvevent_parse_pad_added").map(StreamEvent::PadAdded),
        401 => source(event, "gst_nvevent_parse_pad_deleted").map(StreamEvent::PadDeleted),
        402 => source(event, "gst_nvevent_parse_stream_eos").map(StreamEvent::StreamEos),
        407 => structure.get("interval").ok().map(StreamEvent::Interval),
        _ => None,
    }
}

/// The payload of these events is private to the library that makes them.
fn source(event: &gst::EventRef, parser: &str) -> Option<u32> {
    type Parse = unsafe extern "C" fn(*const gst::ffi::GstEvent, *mut u32);
    static HELPER: OnceCell<Library> = OnceCell::new();
    let parse = HELPER
        .get_or_try_init(|| Library::find("DeepStream", &["libnvdsgst_helper.so"]))
        // SAFETY: the signature is that of gst-nvevent.h.
        .and_then(|helper| unsafe { helper.symbol::<Parse>(parser) })
        .inspect_err(|cause| gst::warning!(CAT, "cannot read a stream event: {cause}"))
        .ok()?;
    let mut source = u32::MAX;
    // SAFETY: the event has the parser's number, and a structure.
    unsafe { parse(event.as_ptr(), &mut source) };
    (source != u32::MAX).then_some(source)
}
