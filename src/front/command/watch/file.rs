//! The cameras file as it is written. docs/cameras.md describes each key.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::front::flow::secrets;

const LIMIT_MIB: u64 = 8;
const LONGEST_NAME: usize = 200;

pub type Text = Spanned<String>;
pub type Table = BTreeMap<String, Text>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub models: Spanned<Vec<Spanned<Table>>>,
    #[serde(default)]
    pub tracker: Table,
    #[serde(default)]
    pub counting: Table,
    pub cameras: BTreeMap<String, Spanned<Camera>>,
    #[serde(default)]
    pub outputs: Outputs,
    pub metrics: Option<Text>,
    pub timeout: Option<Spanned<f64>>,
    pub replicas: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Camera {
    pub uri: Text,
    pub username: Option<Text>,
    pub password: Option<Text>,
    #[serde(default)]
    pub zones: Table,
    #[serde(default)]
    pub lines: Table,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outputs {
    pub events: Option<Text>,
    pub results: Option<Text>,
    pub mqtt: Option<Spanned<Mqtt>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    pub url: Text,
    pub topic: Option<Text>,
    pub username: Option<Text>,
    pub password: Option<Text>,
    pub ca: Option<Text>,
    pub certificate: Option<Text>,
    pub key: Option<Text>,
    pub queue: Option<Spanned<usize>>,
    #[serde(default)]
    pub results: bool,
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = crate::foreign::file::read(path, LIMIT_MIB);
    bytes.map_err(|cause| anyhow!("it cannot be read: {cause}"))
}

pub fn parse(bytes: &[u8]) -> Result<File> {
    // An error may quote any line.
    String::from_utf8_lossy(bytes)
        .lines()
        .for_each(secrets::learn_address);
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_slice_with_options(bytes, options).map_err(|cause| anyhow!("{cause}"))
}

/// Runs `read` on a value, and puts the value's line in front of an error.
pub fn at<T, R>(place: &Spanned<T>, read: impl FnOnce(&T) -> Result<R>) -> Result<R> {
    read(&place.value).map_err(|cause| cause.context(format!("line {}", place.referenced.line())))
}

/// The text with each `${NAME}` replaced by that variable of the environment.
pub fn expanded(text: &str) -> Result<String> {
    let mut parts = text.split("${");
    let mut whole = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let Some((name, rest)) = part.split_once('}') else {
            bail!("a '${{' has no '}}'");
        };
        let value = std::env::var(name).map_err(|cause| anyhow!("{name}: {cause}"))?;
        // A secret that was saved with `echo` ends in a line break.
        whole += value.trim_end_matches(['\r', '\n']);
        whole += rest;
    }
    Ok(whole)
}

/// A broker drops a client whose topic has a control character or a noncharacter.
pub fn check_name(name: &str) -> Result<()> {
    let is_barred = |it: char| {
        it.is_control() || ('\u{fdd0}'..='\u{fdef}').contains(&it) || it as u32 & 0xfffe == 0xfffe
    };
    if name.is_empty() || name.len() > LONGEST_NAME || name.contains(is_barred) {
        bail!("a name has 1 to {LONGEST_NAME} bytes, and no control characters");
    }
    Ok(())
}

pub fn read_password(password: Option<&Text>) -> Result<Option<String>> {
    let password = password.map(|it| at(it, |it| expanded(it))).transpose()?;
    password
        .as_deref()
        .inspect(|it| secrets::learn_password(it));
    Ok(password)
}
