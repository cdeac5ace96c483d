//! Lines of `key=value` as a model's metadata, and any bytes as an engine file.
#![no_main]

use std::path::Path;

use gstrsinfer::fuzzing::config::Config;
use gstrsinfer::fuzzing::model_file::{Metadata, split_engine};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let pairs = pairs.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let header = split_engine(bytes).map(|(metadata, _)| metadata);

    for metadata in [Metadata(pairs.collect()), header.unwrap_or_default()] {
        let before = Config::for_model(Path::new("model.onnx"));
        let mut config = before.clone();
        config.adopt(&metadata, None);
        // Metadata never reaches files or code.
        assert_eq!(config.engine, before.engine);
        assert_eq!(config.output, before.output);
        assert_eq!(config.input.mean_file, None);
        assert_eq!(config.decode.label_file, None);
        let _ = config.validate();
    }
});
