//! Any bytes as an ini file and as a YAML file.
#![no_main]

use std::path::Path;

use gstrsinfer::fuzzing::config::{self, Config};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for name in ["fuzz.txt", "fuzz.yml"] {
        match config::parse(Config::default(), bytes, Path::new(name)) {
            Ok(loaded) => {
                assert!((1..=1024).contains(&loaded.config.engine.batch_size));
                assert!(loaded.config.input.scale.is_finite());
                assert!(loaded.warnings.iter().all(|text| text.starts_with(name)));
                let _ = loaded.config.validate();
            }
            Err(error) => {
                assert!(error.message.contains(name));
                // It goes on to C as a string.
                assert!(!error.message.contains('\0'));
            }
        }
    }
    let _ = config::parse_id_list(&String::from_utf8_lossy(bytes));
});
