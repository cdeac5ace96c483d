//! What an ONNX file holds, short of its weights.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::wire::{Malformed, Value, take_field, take_number};
use super::{Graph, MAX_PARTS, Metadata, mistaken_file};
use crate::description::file;
use crate::values::error::{ErrorKind, Result, error};
use crate::values::tensor::DataType;

/// Protobuf's own limit. Larger models keep their weights in external files.
const MAX_MIB: u64 = 2048;
/// Protobuf's own limit.
const MAX_DEPTH: usize = 100;
const MAX_METADATA_ENTRIES: usize = 1 << 16;
const MAX_METADATA_MIB: usize = 64;
const MAX_EXTERNAL_FILES: usize = 1 << 16;

const FLOAT: u64 = 1;
const FLOAT16: u64 = 10;
/// The tag of `ir_version`, with which exporters start.
const FIRST_BYTE: u8 = 0x08;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OnnxSummary {
    pub metadata: Metadata,
    pub graph: Graph,
    /// The float type of most of the weights.
    pub weights: Option<DataType>,
    /// Whether the graph has quantising or dequantising nodes.
    pub quantised: bool,
    /// Whether any node gives as many values as the data says.
    pub has_varying_sizes: bool,
    /// The files that hold the rest of the weights, each joined to the model's folder.
    pub external_files: Vec<PathBuf>,
}

pub fn read_onnx(path: &Path) -> Result<OnnxSummary> {
    read_with_bytes(path).map(|(summary, _)| summary)
}

pub(super) fn read_with_bytes(path: &Path) -> Result<(OnnxSummary, Vec<u8>)> {
    let bytes = file::read(path, "ONNX file", MAX_MIB, ErrorKind::Model)?;
    let folder = path.parent().unwrap_or(path);
    let summary = summarise(&bytes, folder).map_err(|fault| {
        let reason = match fault {
            Fault::Refused(reason) => reason,
            Fault::Malformed if bytes.first() == Some(&FIRST_BYTE) => {
                "it is truncated or damaged; copy or export it again".into()
            }
            Fault::Malformed => (mistaken_file(&bytes).unwrap_or("it is not an ONNX model")).into(),
        };
        let path = path.display();
        error!(Model, "cannot use the ONNX file '{path}': {reason}")
    })?;
    Ok((summary, bytes))
}

enum Fault {
    Malformed,
    Refused(String),
}

impl From<Malformed> for Fault {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

fn within(count: usize, limit: usize, what: &str) -> Result<(), Fault> {
    if count > limit {
        return Err(Fault::Refused(format!("it has over {limit} {what}")));
    }
    Ok(())
}

fn summarise(bytes: &[u8], folder: &Path) -> Result<OnnxSummary, Fault> {
    let mut census = Census::default();
    census.add(Part::Model, bytes, 0)?;
    // Every model names its operator sets, and they are written after the graph.
    if !census.has_graph || !census.has_operator_set {
        return Err(Fault::Malformed);
    }
    let external_files = census.locations.iter().map(|location| {
        let mut parts = location.components();
        if parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            Ok(folder.join(location))
        } else {
            let reason = format!("its weights in {location:?} lie outside its folder");
            Err(Fault::Refused(reason))
        }
    });
    let pairs = census.metadata.iter();
    let pairs = pairs.map(|pair| (text(pair.key), text(pair.value)));
    Ok(OnnxSummary {
        metadata: Metadata(pairs.collect()),
        graph: census.graph,
        weights: match (census.singles, census.halves) {
            (0, 0) => None,
            (singles, halves) if halves > singles => Some(DataType::F16),
            _ => Some(DataType::F32),
        },
        quantised: census.quantised,
        has_varying_sizes: census.has_varying_sizes,
        external_files: external_files.collect::<Result<_, _>>()?,
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The messages of onnx.proto that lead to tensors or to metadata.
#[derive(Clone, Copy)]
enum Part {
    Model,
    OperatorSet,
    MetadataEntry,
    Function,
    Graph,
    Node,
    Attribute,
    SparseTensor,
    Tensor,
}

impl Part {
    /// What the field with this tag holds.
    fn child(self, tag: u64) -> Option<Self> {
        Some(match (self, tag) {
            (Self::Model, 8) => Self::OperatorSet,
            (Self::Model, 14) => Self::MetadataEntry,
            (Self::Model, 25) => Self::Function,
            (Self::Model, 7) | (Self::Attribute, 6 | 11) => Self::Graph,
            (Self::Graph, 1) | (Self::Function, 7) => Self::Node,
            (Self::Node, 5) | (Self::Function, 11) => Self::Attribute,
            (Self::Graph, 15) | (Self::Attribute, 22 | 23) => Self::SparseTensor,
            (Self::Graph, 5) | (Self::Attribute, 5 | 10) | (Self::SparseTensor, 1 | 2) => {
                Self::Tensor
            }
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Pair<'a> {
    key: &'a [u8],
    value: &'a [u8],
}

impl<'a> Pair<'a> {
    fn read(mut bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut pair = Self::default();
        while let Some(field) = take_field(&mut bytes)? {
            match field {
                (1, Value::Bytes(key)) => pair.key = key,
                (2, Value::Bytes(value)) => pair.value = value,
                _ => {}
            }
        }
        Ok(pair)
    }
}

#[derive(Default)]
struct Census<'a> {
    has_graph: bool,
    graph: Graph,
    has_operator_set: bool,
    parts: usize,
    metadata: Vec<Pair<'a>>,
    metadata_bytes: usize,
    singles: u64,
    halves: u64,
    quantised: bool,
    has_varying_sizes: bool,
    locations: BTreeSet<&'a Path>,
}

impl<'a> Census<'a> {
    fn add(&mut self, part: Part, mut bytes: &'a [u8], depth: usize) -> Result<(), Fault> {
        const OP_TYPE: u64 = 4;
        self.parts += 1;
        within(self.parts, MAX_PARTS, "nodes, attributes and tensors")?;
        if depth > MAX_DEPTH {
            return Err(Fault::Malformed);
        }
        match part {
            Part::Tensor => return self.add_tensor(bytes),
            Part::MetadataEntry => return self.add_metadata(bytes),
            Part::OperatorSet => self.has_operator_set = true,
            Part::Graph => self.has_graph = true,
            _ => {}
        }
        while let Some((tag, value)) = take_field(&mut bytes)? {
            let Value::Bytes(content) = value else {
                continue;
            };
            if let Some(child) = part.child(tag) {
                self.add(child, content, depth + 1)?;
                if let (Part::Model, Part::Graph) = (part, child) {
                    self.graph.trace_outputs(content)?;
                }
            } else if let (Part::Node, OP_TYPE) = (part, tag) {
                self.graph.note(content);
                let kinds = ["QuantizeLinear", "DequantizeLinear"];
                self.quantised |= kinds.iter().any(|kind| content.ends_with(kind.as_bytes()));
                let kinds = ["NonMaxSuppression", "NonZero", "Compress", "Unique"];
                self.has_varying_sizes |= kinds.iter().any(|kind| content == kind.as_bytes());
            }
        }
        Ok(())
    }

    fn add_metadata(&mut self, bytes: &'a [u8]) -> Result<(), Fault> {
        self.metadata.push(Pair::read(bytes)?);
        self.metadata_bytes += bytes.len();
        let mib = self.metadata_bytes.div_ceil(1 << 20);
        within(mib, MAX_METADATA_MIB, "MiB of metadata")?;
        within(self.metadata.len(), MAX_METADATA_ENTRIES, "metadata keys")
    }

    fn add_tensor(&mut self, mut bytes: &'a [u8]) -> Result<(), Fault> {
        const DIMS: u64 = 1;
        const DATA_TYPE: u64 = 2;
        const EXTERNAL_DATA: u64 = 13;
        let mut elements = 1u64;
        let mut data_type = 0;
        while let Some(field) = take_field(&mut bytes)? {
            match field {
                (DIMS, Value::Number(dim)) => elements = elements.saturating_mul(dim),
                (DIMS, Value::Bytes(mut dims)) => {
                    while !dims.is_empty() {
                        elements = elements.saturating_mul(take_number(&mut dims)?);
                    }
                }
                (DATA_TYPE, Value::Number(number)) => data_type = number,
                (EXTERNAL_DATA, Value::Bytes(entry)) => self.add_location(&Pair::read(entry)?)?,
                _ => {}
            }
        }
        match data_type {
            FLOAT => self.singles = self.singles.saturating_add(elements),
            FLOAT16 => self.halves = self.halves.saturating_add(elements),
            _ => {}
        }
        Ok(())
    }

    fn add_location(&mut self, entry: &Pair<'a>) -> Result<(), Fault> {
        if entry.key == b"location" {
            let longest = libc::PATH_MAX as usize;
            within(entry.value.len(), longest, "bytes in the name of a file")?;
            let location = Path::new(OsStr::from_bytes(entry.value));
            self.locations.insert(location);
        }
        within(self.locations.len(), MAX_EXTERNAL_FILES, "files of weights")
    }
}
