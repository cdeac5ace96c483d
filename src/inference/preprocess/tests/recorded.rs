//! The CPU twin against recordings of NvBufSurfTransform.

use crate::description::config::{ColourFormat, Filter, InputConfig};

use super::picture::Picture;
use super::setup::{Setup, difference, rect};

const CASES: &str = include_str!("../../../../tests/data/transform/cases.txt");
const PICTURES: &[u8] = include_bytes!("../../../../tests/data/transform/pictures.bin");
/// What the targets held before the library wrote to them.
const UNWRITTEN: u8 = 77;

/// How far a picture may be from the library's: the largest difference, and the share that differs.
pub fn tolerance(filter: Filter) -> (u8, f64) {
    match filter {
        Filter::Nearest | Filter::Bilinear => (1, 0.002),
        // A sample that is nearly between two levels may round either way, and the colour matrix
        // turns one level of chroma into up to three.
        _ => (3, 0.015),
    }
}

#[test]
fn every_recording_is_matched() {
    let mut recordings = PICTURES;
    for case in CASES.lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<_> = case.split_whitespace().collect();
        let number = |index: usize| words[index].parse::<u32>().unwrap();
        let config = InputConfig {
            colour: match words[7] {
                "GRAY8" => ColourFormat::Grey,
                _ => ColourFormat::Rgb,
            },
            filter: match words[10] {
                "nearest" => Filter::Nearest,
                "bilinear" => Filter::Bilinear,
                "cubic" => Filter::Cubic,
                "super" => Filter::Super,
                "lanczos" => Filter::Lanczos,
                other => panic!("unknown filter {other}"),
            },
            pad_value: UNWRITTEN,
            ..InputConfig::default()
        };
        let picture = Picture::named(words[0], [number(1), number(2)]);
        let crop = rect([3, 4, 5, 6].map(|index| number(index) as f32));
        let ours = Setup::bytes(&config, [number(8), number(9)]).run(&picture, crop);

        let recorded = recordings.split_off(..ours.len()).unwrap();
        let found = difference(&ours, recorded);
        let allowed = tolerance(config.filter);
        assert!(
            found.0 <= allowed.0 && found.1 <= allowed.1,
            "{case}: {found:?}"
        );
    }
    assert!(recordings.is_empty());
}
