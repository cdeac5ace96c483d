//! From the user's file or URI to upright frames in a format that the element takes.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gst::prelude::*;

use super::picture_size;
use super::still::{self, MAX_PHOTOGRAPH_BYTES, Still};
use crate::front::flow::secrets;

const NAME: &str = "input";

/// Kinds of GPU memory that the element reads in place, and what brings each to the host.
const GPU_MEMORY: [(&str, &str); 2] = [
    ("memory:NVMM", "nvvideoconvert ! video/x-raw,format=NV12"),
    ("memory:CUDAMemory", "cudadownload ! video/x-raw"),
];

pub fn uri(input: &Path) -> Result<String> {
    let name = input.display();
    if input.to_string_lossy().contains("://") {
        let uri = input
            .to_str()
            .context("the address is not UTF-8; percent-encode it")?;
        return Ok(secrets::encode_login(uri));
    }
    match input.metadata() {
        Ok(file) if file.is_dir() => bail!("cannot read {name}: it is a folder"),
        Ok(file) if file.is_file() && file.len() == 0 => bail!("cannot read {name}: it is empty"),
        Ok(_) => Ok(glib::filename_to_uri(std::path::absolute(input)?, None)?.into()),
        Err(cause) => bail!("cannot read {name}: {cause}"),
    }
}

/// Elements in gst-launch's syntax, as one.
pub fn bin(description: &str) -> Result<gst::Element> {
    let flags = gst::ParseFlags::FATAL_ERRORS;
    let bin = gst::parse::bin_from_description_full(description, true, None, flags);
    bin.context("a GStreamer plugin is missing; see `rsinfer doctor`")
}

/// Whether `object` is part of what reads and decodes the input.
fn holds(object: &gst::Object) -> bool {
    let mut line = std::iter::successors(Some(object.clone()), |object| object.parent());
    line.any(|object| object.name() == NAME)
}

/// Whether `message` says that a camera has gone. rtspsrc then ends the stream as if it were whole.
pub fn is_loss(message: &gst::Message) -> bool {
    let is_loss = match message.view() {
        gst::MessageView::Warning(warning) => warning.error().matches(gst::ResourceError::Read),
        _ => message.has_name("GstRTSPSrcTimeout"),
    };
    is_loss && message.src().is_some_and(holds)
}

/// Feeds the first video stream of `uri` to `infer`; with `on_host`, in system memory.
pub fn add(pipeline: &gst::Pipeline, uri: &str, infer: &gst::Element, on_host: bool) -> Result<()> {
    let file = regular_file(uri);
    let entrance = infer.static_pad("sink").expect("it has a sink pad");
    let feed = Feed {
        entrance: entrance.clone(),
        on_host,
        direction: file.as_deref().and_then(exif_direction),
    };
    let read = |path| still::read(path).with_context(|| format!("cannot read {}", path.display()));
    let still = file.as_deref().map(read).transpose()?.flatten();
    let decoder = gst::ElementFactory::make("uridecodebin")
        .name(NAME)
        .property("uri", if still.is_some() { "appsrc://" } else { uri })
        .build()
        .context("uridecodebin is missing; see `rsinfer doctor`")?;
    pipeline.add(&decoder)?;
    if let Some(still) = still {
        supply(&decoder, still);
    }
    picture_size::guard(
        decoder
            .downcast_ref()
            .context("uridecodebin is not a bin")?,
    );
    decoder.connect("autoplug-continue", false, |values| {
        let caps = values[2].get::<&gst::Caps>().ok();
        let is_sound = caps.is_some_and(|caps| media_type(caps).starts_with("audio/"));
        Some((!is_sound).to_value())
    });
    decoder.connect_pad_added(move |decoder, pad| {
        if let Err(cause) = feed.link(pad) {
            gst::element_error!(decoder, gst::CoreError::Negotiation, ("{cause:#}"));
        }
    });
    decoder.connect_no_more_pads(move |decoder| {
        if !entrance.is_linked() {
            let text = "it has no video that an installed decoder reads";
            gst::element_error!(decoder, gst::StreamError::WrongType, ("{text}"));
        }
    });
    Ok(())
}

fn supply(decoder: &gst::Element, still: Still) {
    decoder.connect("source-setup", false, move |values| {
        let source = values[1].get::<&gst::Element>().ok()?;
        if let Err(cause) = still.fill(source) {
            gst::element_error!(source, gst::StreamError::Failed, ("{cause:#}"));
        }
        None
    });
}

fn media_type(caps: &gst::Caps) -> &str {
    caps.structure(0).map_or("", |first| first.name())
}

/// Only such a file can be looked at: reading from a pipe would take its bytes from the decoder.
fn regular_file(uri: &str) -> Option<PathBuf> {
    let (path, _) = glib::filename_from_uri(uri).ok()?;
    path.is_file().then_some(path)
}

/// How to turn a photograph upright, for `videoflip`. GStreamer's decoders leave that tag unread.
fn exif_direction(path: &Path) -> Option<&'static str> {
    let file = File::open(path).ok()?;
    // A TIFF file is read whole.
    if file.metadata().ok()?.len() > MAX_PHOTOGRAPH_BYTES {
        return None;
    }
    let exif = exif::Reader::new()
        .read_from_container(&mut BufReader::new(file))
        .ok()?;
    let field = exif.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?;
    let directions = ["horiz", "180", "vert", "ul-lr", "90r", "ur-ll", "90l"];
    let index = field.value.get_uint(0)?.checked_sub(2)?;
    directions.get(index as usize).copied()
}

struct Feed {
    /// The element's sink pad.
    entrance: gst::Pad,
    on_host: bool,
    direction: Option<&'static str>,
}

impl Feed {
    fn link(&self, pad: &gst::Pad) -> Result<()> {
        let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
        if self.entrance.is_linked() || media_type(&caps) != "video/x-raw" {
            return Ok(());
        }
        let needs_host = self.on_host || self.direction.is_some() || is_turned(pad);
        let holds = |memory| caps.features(0).is_some_and(|kinds| kinds.contains(memory));
        let mut steps = Vec::new();
        match GPU_MEMORY.into_iter().find(|(memory, _)| holds(*memory)) {
            Some(_) if !needs_host && self.entrance.query_caps(None).can_intersect(&caps) => {
                return Ok(pad.link(&self.entrance).map(drop)?);
            }
            Some((_, download)) => steps.push(download),
            None => {}
        }
        steps.push("videoconvert");
        let flip = format!(
            "videoflip video-direction={}",
            self.direction.unwrap_or("auto")
        );
        if gst::ElementFactory::find("videoflip").is_some() {
            steps.extend([&flip, "videoconvert"]);
        } else if self.direction.is_some() || is_turned(pad) {
            bail!("turning it upright needs videoflip: install gstreamer1.0-plugins-good");
        }
        let converter = bin(&steps.join(" ! "))?;
        let pipeline = self.entrance.parent().and_then(|infer| infer.parent());
        let pipeline = pipeline.and_downcast::<gst::Bin>();
        pipeline.context("the run is over")?.add(&converter)?;
        converter.src_pads()[0].link(&self.entrance)?;
        converter.sync_state_with_parent()?;
        pad.link(&converter.sink_pads()[0])?;
        Ok(())
    }
}

/// Phones record sideways, and say so in a tag.
fn is_turned(pad: &gst::Pad) -> bool {
    let events = (0..).map_while(|index| pad.sticky_event::<gst::event::Tag>(index));
    let mut turns = events.filter_map(|event| {
        event
            .tag()
            .get::<gst::tags::ImageOrientation>()
            .map(|turn| turn.get() != "rotate-0")
    });
    turns.any(|is_turned| is_turned)
}
