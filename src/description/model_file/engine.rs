//! The header that Ultralytics puts before a TensorRT plan.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Metadata, mistaken_file};
use crate::values::error::{Result, bail, error};

/// Far below what the first four bytes of a bare plan come to as a length.
const MAX_HEADER_BYTES: usize = 16 << 20;

/// Splits an engine file into its metadata, which is empty without a header, and its plan.
pub fn split_engine(bytes: &[u8]) -> Result<(Metadata, &[u8])> {
    if bytes.is_empty() {
        bail!(Model, "the engine file is empty");
    }
    if let Some(fault) = mistaken_file(bytes) {
        bail!(Model, "the engine file is not a TensorRT engine: {fault}");
    }
    let header = bytes
        .split_first_chunk()
        .map(|(length, rest)| (u32::from_le_bytes(*length) as usize, rest))
        .filter(|(length, rest)| *length <= MAX_HEADER_BYTES && rest.starts_with(b"{"));
    let Some((length, rest)) = header else {
        return Ok((Metadata::default(), bytes));
    };
    if rest.len() <= length {
        bail!(Model, "the engine file is truncated: it has only a header");
    }
    let (header, plan) = rest.split_at(length);
    let fields: BTreeMap<String, Value> = serde_json::from_slice(header)
        .map_err(|cause| error!(Model, "the engine file's JSON header is damaged: {cause}"))?;
    let fields = fields.into_iter().map(|(key, value)| match value {
        Value::String(text) => (key, text),
        other => (key, other.to_string()),
    });
    Ok((Metadata(fields.collect()), plan))
}
