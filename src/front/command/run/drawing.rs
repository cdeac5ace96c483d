//! `--output`: the results drawn on the frames, and encoded as the file's suffix says.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use gst::prelude::*;

use crate::description::file::has_suffix;
use crate::front::command::files::Draft;
use crate::front::command::options::suffix;
use crate::front::command::terminal;
use crate::front::flow::{Chain, Frame, decoding};
use crate::front::property_value::path_value;

/// How often the wait for the muxer looks for its failure.
const POLL: Duration = Duration::from_millis(50);
/// For frames that do not say how long they last.
const USUAL_DURATION: gst::ClockTime = gst::ClockTime::from_mseconds(40);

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
    is_picture: bool,
    /// From the first frame on.
    file: Option<File>,
}

struct File {
    chain: Chain,
    is_whole: Receiver<()>,
    draft: Draft,
    /// The input's time at which the file starts.
    start: Option<gst::ClockTime>,
    /// Where the last frame has ended.
    end: gst::ClockTime,
}

pub fn can_write(path: &Path) -> bool {
    has_suffix(path, &["png", "jpg", "jpeg", "mp4", "mov", "mkv", "webm"])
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
        if !is_picture {
            fix_size(&part(&bin, "scale"), part(&bin, "size"));
        }
        Ok(Self {
            destination: destination.to_owned(),
            bin,
            is_picture,
            file: None,
        })
    }

    pub fn add(&mut self, mut frame: Frame) -> Result<()> {
        let file = match &mut self.file {
            Some(_) if self.is_picture => return Ok(()),
            Some(file) => file,
            none => none.insert(File::open(&self.destination, &self.bin)?),
        };
        file.set_time(frame.buffer.make_mut());
        let pushed = file.chain.entrance().push_frame(frame).map(drop);
        let pushed = pushed.map_err(|_| file.chain.explain_failure());
        pushed.with_context(|| format!("cannot write {}", self.destination.display()))
    }

    /// Gives the file its name, if it has any frame.
    pub fn finish(self) -> Result<()> {
        let Some(file) = self.file else {
            return Ok(());
        };
        file.chain.entrance().end_stream();
        while file.is_whole.recv_timeout(POLL).is_err() {
            if let Some(cause) = file.chain.failure() {
                bail!("cannot write {}: {cause}", self.destination.display());
            }
        }
        drop(file.chain);
        file.draft.keep()
    }
}

impl File {
    fn open(destination: &Path, bin: &gst::Element) -> Result<Self> {
        let draft = Draft::new(destination)?;
        part(bin, "file").set_property_from_value("location", &path_value(Some(&draft.path)));
        let (ended, is_whole) = mpsc::channel();
        let hear = move |message: &gst::Message| match message.type_() {
            gst::MessageType::Eos => _ = ended.send(()),
            _ => terminal::tell_news(message),
        };
        let chain = Chain::start(std::slice::from_ref(bin), hear, drop)?;
        chain.entrance().begin_stream();
        Ok(Self {
            chain,
            is_whole,
            draft,
            start: None,
            end: gst::ClockTime::ZERO,
        })
    }

    /// The frames of a bare H.264 or H.265 stream have no times, and a container needs them.
    fn set_time(&mut self, frame: &mut gst::BufferRef) {
        let time = match frame.pts() {
            Some(time) => time.saturating_sub(*self.start.get_or_insert(time)),
            None => self.end,
        };
        frame.set_pts(time);
        frame.set_dts(None);
        self.end = time.saturating_add(frame.duration().unwrap_or(USUAL_DURATION));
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
