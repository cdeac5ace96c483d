//! Any bytes as the mean file of a small network.
#![no_main]

use gstrsinfer::fuzzing::config::parse_mean_file;
use gstrsinfer::fuzzing::tensor::NetworkSize;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for [width, height, channels] in [[1, 1, 1], [2, 2, 3], [u32::MAX, u32::MAX, 3]] {
        let network = NetworkSize {
            width,
            height,
            channels,
        };
        if let Ok(pixels) = parse_mean_file(bytes, network) {
            assert_eq!(pixels.len(), (width * height * channels) as usize);
        }
    }
});
