//! Decodes PNG files of 16-bit colour. GStreamer 1.22's decoder shifts their channels by one where
//! they have no alpha, so that red is always at its brightest.

use std::path::Path;

use anyhow::{Context, Result};
use gst::prelude::*;
use image::codecs::png::PngDecoder;
use image::{ColorType, DynamicImage, ImageDecoder};

use super::picture_size;

/// A source with that one picture, if the file is of this kind.
pub fn source(path: &Path, name: &str) -> Result<Option<gst::Element>> {
    let file = std::io::BufReader::new(std::fs::File::open(path)?);
    // Any other file, also a broken one, is for GStreamer to judge.
    let Ok(decoder) = PngDecoder::new(file) else {
        return Ok(None);
    };
    if !matches!(decoder.color_type(), ColorType::Rgb16 | ColorType::Rgba16) {
        return Ok(None);
    }
    let (width, height) = decoder.dimensions();
    picture_size::check_sides(width.into(), height.into())?;
    let picture = DynamicImage::from_decoder(decoder)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let format = gst_video::VideoFormat::Rgba;
    let caps = gst_video::VideoInfo::builder(format, width, height)
        .build()?
        .to_caps()?;
    let source = gst::ElementFactory::make("appsrc")
        .name(name)
        .property("caps", caps)
        .property("format", gst::Format::Time)
        .build()
        .context("appsrc is missing: install gstreamer1.0-plugins-base")?;
    let mut buffer = gst::Buffer::from_mut_slice(picture.into_rgba8().into_raw());
    buffer.make_mut().set_pts(gst::ClockTime::ZERO);
    source
        .emit_by_name::<gst::FlowReturn>("push-buffer", &[&buffer])
        .into_result()?;
    source
        .emit_by_name::<gst::FlowReturn>("end-of-stream", &[])
        .into_result()?;
    Ok(Some(source))
}
