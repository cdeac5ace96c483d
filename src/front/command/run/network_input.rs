//! `--network-input`: the first tensor that the network got, turned back into a picture.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::foreign::deepstream::LayerInfo;
use crate::front::element::RsInfer;
use crate::inference::model::Model;
use crate::values::tensor::NetworkSize;
use anyhow::{Context, Result, bail};
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use crate::front::command::files::Draft;
use crate::front::command::options::suffix;

static ELEMENT: OnceLock<glib::WeakRef<RsInfer>> = OnceLock::new();
/// Interleaved RGB.
static PIXELS: OnceLock<Option<Vec<u8>>> = OnceLock::new();

/// The element's `raw-output-generated-callback`.
unsafe extern "C" fn observe(
    _buffer: *mut c_void,
    _network: *mut c_void,
    layers: *const LayerInfo,
    count: u32,
    _batch_size: u32,
    _user_data: *mut c_void,
) {
    PIXELS.get_or_init(|| {
        let model = ELEMENT.get()?.upgrade()?.model()?;
        let input = &model.signature().inputs[model.signature().picture].info;
        // SAFETY: the element lends `count` layers, each with the host data of at least one item.
        let tensor = unsafe {
            let mut layers = std::slice::from_raw_parts(layers, count as usize).iter();
            let layer = layers.find(|layer| layer.binding as usize == input.binding)?;
            let data = std::ptr::NonNull::new(layer.buffer.cast::<u8>())?;
            std::slice::from_raw_parts(data.as_ptr(), input.bytes())
        };
        Some(model.preprocessor().ok()?.picture(tensor))
    });
}

pub struct NetworkInput {
    destination: PathBuf,
    media_type: &'static str,
}

impl NetworkInput {
    pub fn watch(infer: &gst::Element, destination: &Path) -> Result<Self> {
        let media_type = match suffix(destination).as_str() {
            "png" => "image/png",
            "jpg" | "jpeg" => "image/jpeg",
            _ => bail!(
                "--network-input {} must end in .png or .jpg",
                destination.display()
            ),
        };
        let element = infer.downcast_ref::<RsInfer>();
        let element = element.context("rsinfer is not the element of this build")?;
        ELEMENT.get_or_init(|| element.downgrade());
        infer.set_property("raw-output-generated-callback", observe as glib::Pointer);
        Ok(Self {
            destination: destination.to_owned(),
            media_type,
        })
    }

    /// Call it while the element still has its model.
    pub fn save(self) -> Result<()> {
        let model = ELEMENT.get().and_then(|element| element.upgrade()?.model());
        let (Some(Some(pixels)), Some(model)) = (PIXELS.get(), model) else {
            bail!("there is no --network-input to write: the network got no picture");
        };
        let failure = || format!("cannot write {}", self.destination.display());
        let encoded = self.encode(pixels, &model).with_context(failure)?;
        Draft::save(&self.destination, &encoded.map_readable()?)
    }

    fn encode(&self, pixels: &[u8], model: &Model) -> Result<gst::Buffer> {
        let NetworkSize { width, height, .. } = model.network();
        // Unlike RGB, its rows need no padding.
        let info = VideoInfo::builder(VideoFormat::Rgbx, width, height).build()?;
        let padded = pixels.as_chunks().0.iter();
        let padded: Vec<u8> = padded.flat_map(|&[r, g, b]| [r, g, b, 255]).collect();
        let raw = gst::Sample::builder()
            .buffer(&gst::Buffer::from_slice(padded))
            .caps(&info.to_caps()?)
            .build();
        let caps = gst::Caps::new_empty_simple(self.media_type);
        let encoded = gst_video::convert_sample(&raw, &caps, gst::ClockTime::NONE)?;
        encoded.buffer_owned().context("the encoder gave nothing")
    }
}
