//! Refuses a picture of an absurd size before its decoder takes the memory.

use anyhow::{Result, bail};
use gst::prelude::*;

/// 16384 by 16384, more than any camera gives.
const MAX_PIXELS: u64 = 1 << 28;
/// The decoder's frame, and one after each converter, at four bytes each.
const BYTES_PER_PIXEL: u64 = 12;

pub fn guard(input: &gst::Bin) {
    input.connect_deep_element_added(|input, _, element| {
        let is_decoder = element.metadata(gst::ELEMENT_METADATA_KLASS);
        if is_decoder.is_some_and(|class| class.contains("Decoder")) {
            for pad in element.pads() {
                watch(&pad, input.downgrade());
            }
        }
    });
}

/// The error comes from `input`, as decodebin holds back those of a decoder that it is trying out.
fn watch(pad: &gst::Pad, input: glib::WeakRef<gst::Bin>) {
    pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, probe| {
        if let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view())
            && let Err(cause) = check(event.caps())
            && let Some(input) = input.upgrade()
        {
            gst::element_error!(input, gst::StreamError::Format, ("{cause}"));
            // A decoder allocates its frame whatever becomes of its caps. The run ends without it.
            loop {
                std::thread::park();
            }
        }
        gst::PadProbeReturn::Ok
    });
}

fn check(caps: &gst::CapsRef) -> Result<()> {
    let side = |name| {
        let value = caps
            .structure(0)
            .and_then(|first| first.get::<i32>(name).ok());
        u64::from(value.unwrap_or_default() as u32)
    };
    check_sides(side("width"), side("height"))
}

pub fn check_sides(width: u64, height: u64) -> Result<()> {
    let pixels = width * height;
    if pixels > MAX_PIXELS {
        bail!("the picture is {width}x{height}, past the limit of {MAX_PIXELS} pixels");
    }
    let mut trial = Vec::<u8>::new();
    let reserved = trial.try_reserve_exact((pixels * BYTES_PER_PIXEL) as usize);
    std::hint::black_box(trial);
    if reserved.is_err() {
        bail!("there is not enough memory for a picture of {width}x{height}");
    }
    Ok(())
}
