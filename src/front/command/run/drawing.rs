//! `--output`: the results drawn on the frames, and encoded as the file's suffix says.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use gst::prelude::*;

use super::files::Draft;
use crate::front::command::options::{path_value, suffix};
use crate::front::flow::decoding;

/// Players expect 4:2:0. [`fix_size`] completes the filter.
const PLAYABLE: &str = "videoscale name=scale ! capsfilter name=size caps=video/x-raw,format=I420";

// Encoders are named instead of picked by rank: several default to bit rates that blur the
// labels, and some that rank high need hardware which they do not check for.
const X264: &str = "x264enc speed-preset=veryfast pass=quant quantizer=23 ! h264parse";
const OPENH264: &str =
    "openh264enc rate-control=off qp-min=26 qp-max=28 complexity=low ! h264parse";
const VP8: &str = "vp8enc deadline=1 cpu-used=8 target-bitrate=50000000 min-quantizer=12";
const VP9: &str = "vp9enc deadline=1 cpu-used=8 target-bitrate=50000000 min-quantizer=20";

pub struct Drawing {
    destination: PathBuf,
    bin: gst::Element,
    draft: Option<Draft>,
}

impl Drawing {
    /// Finds an encoder. It touches no file yet.
    pub fn new(destination: &Path) -> Result<Self> {
        let video = |encoders: &[&str], muxer: &str| {
            let chain = |encoder| format!("{PLAYABLE} ! {encoder} ! {muxer}");
            (encoders.iter().map(chain).collect(), false)
        };
        let (choices, is_picture): (Vec<String>, _) = match suffix(destination).as_str() {
            "png" => (vec!["pngenc".into()], true),
            "jpg" | "jpeg" => (vec!["video/x-raw,format=RGB ! jpegenc".into()], true),
            "mp4" => video(&[X264, OPENH264, VP9], "mp4mux"),
            "mov" => video(&[X264, OPENH264, "jpegenc"], "qtmux"),
            "mkv" => video(&[X264, OPENH264, VP8], "matroskamux"),
            "webm" => video(&[VP8, VP9], "webmmux"),
            _ => bail!(
                "--output {} must end in .png, .jpg, .mp4, .mov, .mkv or .webm",
                destination.display()
            ),
        };
        let bins = choices.iter().map(|encoder| {
            decoding::bin(&format!(
                "rsinferoverlay ! videoconvert ! {encoder} ! filesink name=file async=false"
            ))
        });
        let mut last = None;
        for bin in bins {
            if last.insert(bin).is_ok() {
                break;
            }
        }
        let bin = last.expect("every suffix has an encoder");
        let bin = bin.with_context(|| format!("cannot write {}", destination.display()))?;
        if is_picture {
            pass_one_frame(&bin.sink_pads()[0]);
        } else {
            fill_in_times(&bin.sink_pads()[0]);
            fix_size(&part(&bin, "scale"), part(&bin, "size"));
        }
        Ok(Self {
            destination: destination.to_owned(),
            bin,
            draft: None,
        })
    }

    /// The sink to link to.
    pub fn open(&mut self) -> Result<gst::Element> {
        let draft = self.draft.insert(Draft::new(&self.destination)?);
        part(&self.bin, "file").set_property_from_value("location", &path_value(&draft.path));
        Ok(self.bin.clone())
    }

    /// Gives the finished file its name.
    pub fn keep(self) -> Result<()> {
        self.draft.map_or(Ok(()), Draft::keep)
    }
}

fn part(bin: &gst::Element, name: &str) -> gst::Element {
    let part = bin
        .downcast_ref()
        .and_then(|bin: &gst::Bin| bin.by_name(name));
    part.expect("the description names it")
}

/// Scales every frame to the size of the first, made even, as encoders and containers need.
/// Ranges with a step would say so too, but GStreamer aborts when it compares them with others.
fn fix_size(scale: &gst::Element, filter: gst::Element) {
    let pad = &scale.sink_pads()[0];
    pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, probe| {
        let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view()) else {
            return gst::PadProbeReturn::Ok;
        };
        if let Ok(first) = gst_video::VideoInfo::from_caps(event.caps()) {
            let caps = gst_video::VideoCapsBuilder::new()
                .format(gst_video::VideoFormat::I420)
                .width(first.width().next_multiple_of(2) as i32)
                .height(first.height().next_multiple_of(2) as i32)
                .pixel_aspect_ratio(first.par());
            filter.set_property("caps", caps.build());
        }
        gst::PadProbeReturn::Remove
    });
}

fn pass_one_frame(pad: &gst::Pad) {
    let has_passed = AtomicBool::new(false);
    pad.add_probe(gst::PadProbeType::BUFFER, move |_, probe| {
        if !has_passed.swap(true, Ordering::Relaxed) {
            return gst::PadProbeReturn::Ok;
        }
        // `Drop` makes GStreamer 1.22 complain of the buffer that the bindings have freed.
        probe.take_buffer();
        gst::PadProbeReturn::Handled
    });
}

/// The frames of a bare H.264 or H.265 stream have no times, and a container needs them.
fn fill_in_times(pad: &gst::Pad) {
    let next = AtomicU64::new(0);
    pad.add_probe(gst::PadProbeType::BUFFER, move |_, probe| {
        if let Some(frame) = probe.buffer_mut() {
            let follows = gst::ClockTime::from_nseconds(next.load(Ordering::Relaxed));
            let start = frame.pts().unwrap_or(follows);
            let length = frame.duration().unwrap_or(gst::ClockTime::SECOND / 25);
            next.store(start.saturating_add(length).nseconds(), Ordering::Relaxed);
            if frame.pts().is_none() {
                frame.make_mut().set_pts(start);
            }
        }
        gst::PadProbeReturn::Ok
    });
}
