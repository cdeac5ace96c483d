//! Mean files: a PPM header, then raw bytes, whatever the header says of them.

use std::path::Path;

use super::file;
use crate::error::{ErrorKind, Result, bail, error};
use crate::tensor::NetworkSize;

const MAX_MIB: u64 = 256;

/// The mean picture, interleaved, with the network's width, height and channels.
pub fn read_mean_file(path: &Path, network: NetworkSize) -> Result<Vec<u8>> {
    let bytes = file::read(path, "mean file", MAX_MIB, ErrorKind::Model)?;
    parse_mean_file(&bytes, network)
        .map(<[u8]>::to_vec)
        .map_err(|error| error.during(format_args!("the mean file '{}'", path.display())))
}

/// The picture within the bytes of a mean file.
pub fn parse_mean_file(mut bytes: &[u8], network: NetworkSize) -> Result<&[u8]> {
    if !matches!(field(&mut bytes), b"P6" | b"P3") {
        bail!(Model, "it is not a PPM picture (P6)");
    }
    let mut number = || {
        let text = str::from_utf8(field(&mut bytes)).ok();
        text.and_then(|text| text.parse::<u32>().ok())
            .ok_or_else(|| error!(Model, "its header lacks a width, height or maximum"))
    };
    let (width, height, _maximum) = (number()?, number()?, number()?);
    if (width, height) != (network.width, network.height) {
        bail!(
            Model,
            "it is {width}x{height}, but the network takes {}x{}",
            network.width,
            network.height
        );
    }
    let size = (width as usize)
        .saturating_mul(height as usize)
        .saturating_mul(network.channels as usize);
    let pixels = bytes.get(1..).unwrap_or_default();
    pixels.get(..size).ok_or_else(|| {
        let found = pixels.len();
        error!(Model, "it is truncated: {found} of {size} bytes of pixels")
    })
}

/// Takes the next field of the header, and leaves the white space after it.
fn field<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    loop {
        let rest = bytes.trim_ascii_start();
        let is_comment = rest.starts_with(b"#");
        let ends = |byte: &u8| *byte == b'\n' || (!is_comment && byte.is_ascii_whitespace());
        let (field, rest) = rest.split_at(rest.iter().position(ends).unwrap_or(rest.len()));
        *bytes = rest;
        if !is_comment {
            return field;
        }
    }
}
