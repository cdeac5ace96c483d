//! Walks a JPEG file's markers, for what its decoder would not tell.

use std::io::{self, BufRead, Seek};

use memchr::memmem;

const MARKER: u8 = 0xff;
const END_OF_PICTURE: u8 = 0xd9;
const APP1: u8 = 0xe1;
const APP2: u8 = 0xe2;
/// Where a frame's header has its number of channels.
const CHANNELS_OFFSET: usize = 5;

/// Of the file's first picture.
#[derive(Default)]
pub struct Outline {
    pub bytes: u64,
    pub channels: u8,
    /// Phones append previews, depth and gain maps, each a JPEG of its own.
    pub has_attachments: bool,
}

/// Fails with `UnexpectedEof` where the picture is cut short.
pub fn outline(mut file: impl BufRead + Seek) -> io::Result<Outline> {
    let mut outline = Outline::default();
    loop {
        match next_marker(&mut file)? {
            END_OF_PICTURE => break,
            // These have no segment: a sample's 0xff, a reserved one, restarts and the start.
            0x00 | 0x01 | 0xd0..=0xd8 => {}
            marker => outline.note(marker, &segment(&mut file)?),
        }
    }
    outline.bytes = file.stream_position()?;
    Ok(outline)
}

impl Outline {
    fn note(&mut self, marker: u8, segment: &[u8]) {
        match marker {
            0xc0..=0xc2 => self.channels = segment.get(CHANNELS_OFFSET).copied().unwrap_or(0),
            APP1 => self.has_attachments |= memmem::find(segment, b"Container:Directory").is_some(),
            APP2 => self.has_attachments |= segment.starts_with(b"MPF\0"),
            _ => {}
        }
    }
}

fn next_marker(file: &mut impl BufRead) -> io::Result<u8> {
    file.skip_until(MARKER)?;
    let mut byte = [MARKER];
    while byte == [MARKER] {
        file.read_exact(&mut byte)?;
    }
    Ok(byte[0])
}

fn segment(file: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut length = [0; 2];
    file.read_exact(&mut length)?;
    let bytes = usize::from(u16::from_be_bytes(length)).saturating_sub(length.len());
    let mut segment = vec![0; bytes];
    file.read_exact(&mut segment)?;
    Ok(segment)
}
