//! Mean files: PPM and PGM pictures.

use std::path::Path;

use super::document::quoted;
use crate::description::file;
use crate::values::error::{ErrorKind, Result, bail, error};
use crate::values::tensor::NetworkSize;

const MAX_MIB: u64 = 256;

/// The mean picture, interleaved, with the network's width, height and channels.
pub fn read_mean_file(path: &Path, network: NetworkSize) -> Result<Vec<u8>> {
    let bytes = file::read(path, "mean file", MAX_MIB, ErrorKind::Model)?;
    parse_mean_file(&bytes, network)
        .map_err(|error| error.during(format_args!("the mean file '{}'", path.display())))
}

/// The picture within the bytes of a mean file.
pub fn parse_mean_file(mut bytes: &[u8], network: NetworkSize) -> Result<Vec<u8>> {
    let is_plain = match (field(&mut bytes), network.channels) {
        (b"P6", _) | (b"P5", 1) => false,
        (b"P3", _) | (b"P2", 1) => true,
        (_, 1) => bail!(Model, "it is not a PGM picture (P5)"),
        _ => bail!(Model, "it is not a PPM picture (P6)"),
    };
    let mut next = || {
        let lack = || error!(Model, "its header lacks a width, height or maximum");
        number::<u32>(field(&mut bytes)).ok_or_else(lack)
    };
    let width = next()?;
    let height = next()?;
    let maximum = next()?;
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
    // nvinfer takes raw bytes even after P3. Numbers need at least twice their room.
    let has_room_for_two = bytes.len() / 2 >= size;
    if maximum > 255 && has_room_for_two {
        bail!(
            Model,
            "its levels go up to {maximum}; save it with 8 bits for each"
        );
    }
    let mut levels = if is_plain && has_room_for_two {
        written_levels(bytes)?
    } else {
        raw_levels(bytes, size).to_vec()
    };
    let found = levels.len();
    if found < size {
        bail!(Model, "it is truncated: {found} of {size} bytes of pixels");
    }
    if network.channels == 1 && found / 3 >= size {
        bail!(
            Model,
            "it is in colour, but the network is grey; save it as a PGM picture (P5)"
        );
    }
    levels.truncate(size);
    Ok(levels)
}

/// They follow one byte of white space, or the CRLF of a header that was written as text.
fn raw_levels(after_header: &[u8], size: usize) -> &[u8] {
    match after_header {
        [b'\r', b'\n', levels @ ..] if levels.len() >= size => levels,
        [_, levels @ ..] => levels,
        [] => &[],
    }
}

fn written_levels(mut text: &[u8]) -> Result<Vec<u8>> {
    let mut levels = Vec::new();
    loop {
        let word = field(&mut text);
        if word.is_empty() {
            return Ok(levels);
        }
        let Some(level) = number(word) else {
            let word = quoted(&String::from_utf8_lossy(&word[..word.len().min(64)]));
            bail!(Model, "{word} is not a level from 0 to 255");
        };
        levels.push(level);
    }
}

fn number<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Takes the next word that is no comment, and leaves the white space after it.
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
