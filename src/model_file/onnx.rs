//! What an ONNX file holds, short of its weights.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use prost::Message;

use super::{Metadata, mistaken_file};
use crate::config::file;
use crate::error::{ErrorKind, Result, error};
use crate::tensor::DataType;

/// Protobuf's own limit. Larger models keep their weights in external files.
const MAX_MIB: u64 = 2048;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OnnxSummary {
    pub metadata: Metadata,
    /// The float type of most of the weights.
    pub weights: Option<DataType>,
    /// Whether the graph has quantising or dequantising nodes.
    pub quantised: bool,
    /// The files that hold the rest of the weights, each joined to the model's folder.
    pub external_files: Vec<PathBuf>,
}

// The fields of onnx.proto that matter here. The others, weights included, are skipped uncopied.

#[derive(Message)]
struct Model {
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    opset_import: Vec<()>,
    #[prost(message, repeated, tag = "14")]
    metadata_props: Vec<Pair>,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<Tensor>,
}

#[derive(Message)]
struct Node {
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(message, optional, boxed, tag = "5")]
    tensor: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    graph: Option<Box<Graph>>,
}

#[derive(Message)]
struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(message, repeated, tag = "13")]
    external_data: Vec<Pair>,
}

#[derive(Message)]
struct Pair {
    #[prost(bytes = "vec", tag = "1")]
    key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

const FLOAT: i32 = 1;
const FLOAT16: i32 = 10;
/// The tag of `ir_version`, with which exporters start.
const FIRST_BYTE: u8 = 0x08;

pub fn read_onnx(path: &Path) -> Result<OnnxSummary> {
    let bytes = file::read(path, "ONNX file", MAX_MIB, ErrorKind::Model)?;
    let folder = path.parent().unwrap_or(path);
    summarise(&bytes, folder).map_err(|fault| {
        let path = path.display();
        error!(Model, "cannot use the ONNX file '{path}': {fault}")
    })
}

fn summarise(bytes: &[u8], folder: &Path) -> Result<OnnxSummary, String> {
    // Every model names its operator sets, and they are written after the graph.
    let model = Model::decode(bytes).ok();
    let model = model.filter(|model| !model.opset_import.is_empty());
    let Some(Model {
        graph: Some(graph),
        metadata_props,
        ..
    }) = model
    else {
        let fault = match bytes.first() {
            Some(&FIRST_BYTE) => "it is truncated or damaged; copy or export it again",
            _ => mistaken_file(bytes).unwrap_or("it is not an ONNX model"),
        };
        return Err(fault.into());
    };

    let mut census = Census::default();
    census.add_graph(&graph);
    let external_files = census.locations.iter().map(|location| {
        let mut parts = Path::new(location).components();
        if parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            Ok(folder.join(location))
        } else {
            Err(format!(
                "its weights in {location:?} lie outside its folder"
            ))
        }
    });
    let pairs = metadata_props.iter();
    let pairs = pairs.map(|pair| (text(&pair.key), text(&pair.value)));
    Ok(OnnxSummary {
        metadata: Metadata(pairs.collect()),
        weights: match (census.singles, census.halves) {
            (0, 0) => None,
            (singles, halves) if halves > singles => Some(DataType::F16),
            _ => Some(DataType::F32),
        },
        quantised: census.quantised,
        external_files: external_files.collect::<Result<_, _>>()?,
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[derive(Default)]
struct Census {
    singles: u64,
    halves: u64,
    quantised: bool,
    locations: BTreeSet<String>,
}

impl Census {
    /// The decoder's own limit on nesting bounds the recursion.
    fn add_graph(&mut self, graph: &Graph) {
        for tensor in &graph.initializer {
            self.add_tensor(tensor);
        }
        for node in &graph.node {
            let kinds = ["QuantizeLinear", "DequantizeLinear"];
            self.quantised |= kinds.iter().any(|kind| node.op_type.ends_with(kind));
            for attribute in &node.attribute {
                if let Some(tensor) = &attribute.tensor {
                    self.add_tensor(tensor);
                }
                if let Some(graph) = &attribute.graph {
                    self.add_graph(graph);
                }
            }
        }
    }

    fn add_tensor(&mut self, tensor: &Tensor) {
        let dims = tensor.dims.iter().map(|dim| dim.unsigned_abs());
        let elements = dims.fold(1, u64::saturating_mul);
        match tensor.data_type {
            FLOAT => self.singles = self.singles.saturating_add(elements),
            FLOAT16 => self.halves = self.halves.saturating_add(elements),
            _ => {}
        }
        let pairs = tensor.external_data.iter();
        let locations = pairs.filter(|pair| pair.key == b"location");
        self.locations
            .extend(locations.map(|pair| text(&pair.value)));
    }
}
