//! Reads the picture files that GStreamer 1.22 reads wrongly or not at all.
//!
//! It has no working decoder for BMP, TIFF, GIF or a JPEG in CMYK. It shifts the channels of a PNG
//! of 16-bit colour, fills a JPEG that is cut short with grey, and plays a photograph's
//! attachments as further frames.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gst::prelude::*;
use image::codecs::{gif::GifDecoder, png::PngDecoder};
use image::{
    AnimationDecoder, ColorType, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader,
};

use super::{jpeg, picture_size};
use crate::description::file::has_suffix;

pub const MAX_PHOTOGRAPH_BYTES: u64 = 1 << 30;
const CMYK_CHANNELS: u8 = 4;

pub struct Still {
    caps: gst::Caps,
    /// Pixels, or the part of the file that is for a decoder.
    data: gst::Buffer,
}

/// `None` for a file that GStreamer can be left to judge.
pub fn read(path: &Path) -> Result<Option<Still>> {
    match read_by_format(path) {
        Err(cause) if is_early_end(&cause) => bail!("it is cut short"),
        outcome => outcome,
    }
}

fn is_early_end(cause: &anyhow::Error) -> bool {
    let of_file = match cause.downcast_ref() {
        Some(ImageError::IoError(cause)) => Some(cause),
        _ => cause.downcast_ref::<io::Error>(),
    };
    of_file.is_some_and(|it| it.kind() == io::ErrorKind::UnexpectedEof)
}

fn read_by_format(path: &Path) -> Result<Option<Still>> {
    let file = ImageReader::new(open(path)?).with_guessed_format()?;
    match file.format() {
        Some(ImageFormat::Png) => read_png(file.into_inner()),
        Some(ImageFormat::Jpeg) => read_jpeg(file.into_inner()),
        Some(ImageFormat::Gif) => read_gif(path, file),
        Some(ImageFormat::Bmp) => decode(file.into_decoder()?),
        // A camera's raw file is a TIFF too, whose first picture is a thumbnail.
        Some(ImageFormat::Tiff) if has_suffix(path, &["tif", "tiff"]) => {
            decode(file.into_decoder()?)
        }
        _ => refuse_heif(file.into_inner()).map(|()| None),
    }
}

/// AVIF and HEIC. GStreamer would take one for a film, and say that it has no streams.
fn refuse_heif(mut file: BufReader<File>) -> Result<()> {
    let found = gst_base::type_find_helper_for_data(gst::Object::NONE, file.fill_buf()?);
    let is_heif =
        found.is_ok_and(|(caps, _)| caps.iter().any(|it| it.get("variant") == Ok("heif")));
    ensure!(
        !is_heif,
        "it is an AVIF or HEIC picture. Convert it to JPEG or PNG"
    );
    Ok(())
}

fn open(path: &Path) -> io::Result<BufReader<File>> {
    File::open(path).map(BufReader::new)
}

fn read_png(file: BufReader<File>) -> Result<Option<Still>> {
    match PngDecoder::new(file) {
        Ok(png) if matches!(png.color_type(), ColorType::Rgb16 | ColorType::Rgba16) => decode(png),
        _ => Ok(None),
    }
}

fn read_jpeg(mut file: BufReader<File>) -> Result<Option<Still>> {
    let outline = jpeg::outline(&mut file)?;
    file.rewind()?;
    ensure!(
        outline.bytes <= MAX_PHOTOGRAPH_BYTES,
        "it is past the limit of {MAX_PHOTOGRAPH_BYTES} bytes"
    );
    if outline.channels == CMYK_CHANNELS {
        return decode(ImageReader::with_format(file, ImageFormat::Jpeg).into_decoder()?);
    }
    if !outline.has_attachments {
        return Ok(None);
    }
    let mut photograph = Vec::new();
    file.take(outline.bytes).read_to_end(&mut photograph)?;
    Ok(Some(Still {
        caps: gst::Caps::new_empty_simple("image/jpeg"),
        data: gst::Buffer::from_mut_slice(photograph),
    }))
}

fn read_gif(path: &Path, file: ImageReader<BufReader<File>>) -> Result<Option<Still>> {
    let still = decode(file.into_decoder()?)?;
    let mut frames = GifDecoder::new(open(path)?)?;
    frames.set_limits(image::Limits::default())?;
    ensure!(
        frames.into_frames().nth(1).is_none(),
        "it is an animated GIF. Convert it to a video, such as an MP4"
    );
    Ok(still)
}

fn decode(decoder: impl ImageDecoder) -> Result<Option<Still>> {
    let (width, height) = decoder.dimensions();
    picture_size::check_sides(width.into(), height.into())?;
    let pixels = DynamicImage::from_decoder(decoder)?.into_rgba8();
    let info = gst_video::VideoInfo::builder(gst_video::VideoFormat::Rgba, width, height);
    Ok(Some(Still {
        caps: info.build()?.to_caps()?,
        data: gst::Buffer::from_mut_slice(pixels.into_raw()),
    }))
}

impl Still {
    /// Makes it the whole stream of an `appsrc`.
    pub fn fill(&self, source: &gst::Element) -> Result<()> {
        source.set_property("caps", &self.caps);
        source.set_property("format", gst::Format::Time);
        let mut buffer = self.data.copy();
        buffer.make_mut().set_pts(gst::ClockTime::ZERO);
        let pushed = source.emit_by_name::<gst::FlowReturn>("push-buffer", &[&buffer]);
        let ended = source.emit_by_name::<gst::FlowReturn>("end-of-stream", &[]);
        let outcome = pushed.into_result().and(ended.into_result());
        outcome.map(drop).context("the picture was refused")
    }
}
