//! GStreamer's own raw video: the formats we take, and where their samples lie.

use gst_video::{VideoColorMatrix, VideoColorRange, VideoInfo, VideoMeta};

use crate::values::error::{Result, bail, error};
use crate::values::image::{Channel, Colour, Image, Matrix, Sample};

pub(super) const NVMM: &str = "memory:NVMM";
pub(super) const CUDA: &str = "memory:CUDAMemory";

const MAX_SIDE: u32 = 1 << 16;

const NVMM_FORMATS: &str = "NV12 RGBA P010_10LE I420_12LE Y444 Y444_10LE Y444_12LE UYVY GRAY16_LE";
/// By name, as an older GStreamer lacks some. A converter upstream prefers the first.
const FORMATS: &str = "NV12 I420 RGB BGR RGBA BGRA RGBx BGRx YV12 NV21 Y42B Y444 YUY2 GRAY8 \
    UYVY YVYU NV16 NV24 ARGB ABGR xRGB xBGR P010_10LE P012_LE P016_LE I420_10LE I420_12LE \
    I422_10LE I422_12LE Y444_10LE Y444_12LE Y444_16LE GRAY16_LE GRAY16_BE ARGB64 RGBA64_LE \
    RGBA64_BE";

/// What both pads accept.
pub fn caps() -> gst::Caps {
    let of = |names: &str| {
        let known = names
            .split_whitespace()
            .filter_map(|name| name.parse().ok());
        gst_video::VideoCapsBuilder::new().format_list(known)
    };
    let mut caps = of(NVMM_FORMATS).features([NVMM]).build();
    caps.merge(of(FORMATS).features([CUDA]).build());
    caps.merge(of(FORMATS).build());
    caps
}

pub fn is_nvmm(caps: &gst::CapsRef) -> bool {
    caps.features(0).is_some_and(|it| it.contains(NVMM))
}

pub fn is_system_memory(caps: &gst::CapsRef) -> bool {
    let features = caps.features(0);
    features.is_none_or(|it| !it.contains(NVMM) && !it.contains(CUDA))
}

/// The picture in `buffer`, with offsets into that for addresses.
pub(super) fn layout(info: &VideoInfo, buffer: &gst::BufferRef) -> Result<Image> {
    let bytes = buffer.size();
    let meta = buffer.meta::<VideoMeta>();
    let (offsets, strides) = meta
        .as_ref()
        .map_or((info.offset(), info.stride()), |meta| {
            (meta.offset(), meta.stride())
        });
    let shape = format_args!("{}x{} {}", info.width(), info.height(), info.format());
    if info.width() == 0 || info.height() == 0 {
        bail!(Input, "the caps describe an empty picture: {shape}");
    }
    if info.width().max(info.height()) > MAX_SIDE {
        bail!(Input, "a side may have {MAX_SIDE} pixels at most: {shape}");
    }
    // With a crop meta, the caps may describe only that part of the buffer.
    let (left, top) = match buffer
        .meta::<gst_video::VideoCropMeta>()
        .map(|crop| crop.rect())
    {
        Some((x, y, width, height)) if (width, height) == (info.width(), info.height()) => (x, y),
        _ => (0, 0),
    };
    let channel = |component: u8| -> Result<Channel> {
        let component = if info.is_gray() { 0 } else { component };
        let plane = info.comp_plane(component) as usize;
        let layout = offsets.get(plane).zip(
            strides
                .get(plane)
                .and_then(|&stride| u32::try_from(stride).ok()),
        );
        let (&offset, pitch) = layout.ok_or_else(|| {
            error!(
                Input,
                "plane {plane} of a {shape} picture is missing or has a negative stride"
            )
        })?;
        let skipped = u64::from(info.format_info().scale_height(component, top)) * u64::from(pitch)
            + u64::from(info.format_info().scale_width(component, left))
                * info.comp_pstride(component) as u64;
        let sample = sample(info);
        // GStreamer 1.22 puts the V of P010 and its kin one byte after the U, instead of one sample.
        let first = info
            .comp_poffset(component)
            .next_multiple_of(sample.bytes());
        let channel = Channel {
            address: offset.min(bytes) as u64 + skipped + u64::from(first),
            pitch,
            step: info.comp_pstride(component) as u32,
            width: info.comp_width(component),
            height: info.comp_height(component),
            sample,
        };
        if channel.span().end > bytes as u64 {
            bail!(
                Input,
                "the buffer has {bytes} bytes, too few for a {shape} picture with strides {strides:?} and offsets {offsets:?}"
            );
        }
        let row = u64::from(channel.width - 1) * u64::from(channel.step);
        if channel.height > 1 && u64::from(pitch) <= row {
            bail!(
                Input,
                "the rows of a {shape} picture overlap with strides {strides:?}"
            );
        }
        Ok(channel)
    };
    Ok(Image {
        colour: colour(info),
        channels: [channel(0)?, channel(1)?, channel(2)?],
    })
}

fn sample(info: &VideoInfo) -> Sample {
    let format = info.format_info();
    let bits = format.depth()[0] + format.shift()[0];
    if bits <= 8 {
        return Sample::Byte;
    }
    Sample::Word {
        bits,
        is_big_endian: !format.is_le(),
    }
}

fn colour(info: &VideoInfo) -> Colour {
    if !info.is_yuv() {
        return Colour::Rgb;
    }
    let matrix = match info.colorimetry().matrix() {
        VideoColorMatrix::Bt709 | VideoColorMatrix::Smpte240m => Matrix::Bt709,
        VideoColorMatrix::Bt2020 => Matrix::Bt2020,
        _ => Matrix::Bt601,
    };
    Colour::Yuv {
        matrix,
        full_range: info.colorimetry().range() == VideoColorRange::Range0_255,
    }
}
