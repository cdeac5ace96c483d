//! Config, label, mean and model files, through the library's public functions.

mod adopt;
mod corpus;
mod files;
mod ini;
mod keys;
mod listing;
mod model_file;
mod yaml;

use std::path::Path;

use crate::description::config::{self, Config, Loaded};
use crate::values::error::Result;

const INI: &str = "/configs/a.txt";
const YAML: &str = "/configs/a.yml";

fn parse(name: &str, text: &str) -> Result<Loaded> {
    config::parse(Config::default(), text.as_bytes(), Path::new(name))
}

/// An ini file that starts with `[property]`, so that `lines` start at line 2.
fn property(lines: &str) -> Result<Loaded> {
    parse(INI, &format!("[property]\n{lines}\n"))
}

/// The config of a file that must load without a warning.
#[track_caller]
fn clean(loaded: Result<Loaded>) -> Config {
    let loaded = loaded.unwrap();
    assert_eq!(loaded.warnings, [""; 0]);
    loaded.config
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, part: &str) {
    let Err(error) = result else {
        panic!("no error, where one was to say: {part}");
    };
    assert!(error.message.contains(part), "{error}\nlacks: {part}");
}

/// Returns the config of a file that must load with this one warning.
#[track_caller]
fn assert_warns(loaded: Result<Loaded>, part: &str) -> Config {
    let Loaded {
        config, warnings, ..
    } = loaded.unwrap();
    assert!(
        matches!(&warnings[..], [only] if only.contains(part)),
        "{warnings:?}\nlacks: {part}"
    );
    config
}
