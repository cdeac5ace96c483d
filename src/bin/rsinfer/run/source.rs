//! From the user's file or URI to upright frames in a format that the element takes.

use std::path::Path;

use anyhow::{Context, Result, bail};
use gst::prelude::*;

const NAME: &str = "input";

/// Kinds of GPU memory that the element reads in place, and what brings each to the host.
const GPU_MEMORY: [(&str, &str); 2] = [
    ("memory:NVMM", "nvvideoconvert"),
    ("memory:CUDAMemory", "cudadownload"),
];

pub fn uri(input: &Path) -> Result<String> {
    let name = input.display();
    if let Some(uri) = input.to_str().filter(|text| text.contains("://")) {
        return Ok(uri.into());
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
pub fn holds(object: &gst::Object) -> bool {
    let mut line = std::iter::successors(Some(object.clone()), |object| object.parent());
    line.any(|object| object.name() == NAME)
}

/// Feeds the first video stream of `uri` to `infer`; with `on_host`, in system memory.
pub fn add(pipeline: &gst::Pipeline, uri: &str, infer: &gst::Element, on_host: bool) -> Result<()> {
    let video = gst::Caps::builder("video/x-raw").any_features().build();
    let decoder = gst::ElementFactory::make("uridecodebin")
        .name(NAME)
        .property("uri", uri)
        .property("caps", video)
        .property("expose-all-streams", false)
        .build()
        .context("uridecodebin is missing; see `rsinfer doctor`")?;
    pipeline.add(&decoder)?;
    let infer = infer.clone();
    decoder.connect_pad_added(move |decoder, pad| {
        if let Err(cause) = link(pad, &infer, on_host) {
            gst::element_error!(decoder, gst::CoreError::Negotiation, ("{cause:#}"));
        }
    });
    Ok(())
}

fn link(pad: &gst::Pad, infer: &gst::Element, on_host: bool) -> Result<()> {
    let entrance = infer.static_pad("sink").expect("it has a sink pad");
    if entrance.is_linked() {
        return Ok(());
    }
    let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
    let holds = |memory| caps.features(0).is_some_and(|kinds| kinds.contains(memory));
    let mut steps = Vec::new();
    match GPU_MEMORY.into_iter().find(|(memory, _)| holds(*memory)) {
        Some(_) if !on_host && !is_turned(pad) => return Ok(pad.link(&entrance).map(drop)?),
        Some((_, download)) => steps.extend([download, "video/x-raw"]),
        None => {}
    }
    steps.push("videoconvert");
    if gst::ElementFactory::find("videoflip").is_some() {
        steps.extend(["videoflip video-direction=auto", "videoconvert"]);
    }
    let converter = bin(&steps.join(" ! "))?;
    let pipeline = infer.parent().and_downcast::<gst::Bin>();
    pipeline.context("the run is over")?.add(&converter)?;
    converter.link(infer)?;
    converter.sync_state_with_parent()?;
    pad.link(&converter.sink_pads()[0])?;
    Ok(())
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
