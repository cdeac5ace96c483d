//! Any bytes as a label file.
#![no_main]

use gstrsinfer::fuzzing::config::Labels;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(labels) = Labels::parse(bytes) {
        assert!(labels.lines.iter().all(|line| !line.is_empty()));
        let mut names = labels.lines.iter().flatten();
        assert!(names.all(|name| !name.contains(['\0', '\r', '\n', ';'])));
    }
});
