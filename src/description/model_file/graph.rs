//! What an ONNX graph's operators say of its outputs.

use std::collections::{BTreeMap, HashMap};

use super::wire::{Malformed, Value, take_field};

/// Further outputs are left without an ending.
const MAX_OUTPUTS: usize = 256;

/// The last operator that changes an output's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Softmax,
    LogSoftmax,
    Sigmoid,
    /// A dense layer or a convolution, with its bias.
    Linear,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    /// Whether it has a convolution, as every trained network for pictures does.
    pub is_trained: bool,
    /// Whether it has a TopK or an NMS.
    pub selects_rows: bool,
    pub has_exponential: bool,
    pub has_transposed_convolution: bool,
    endings: BTreeMap<String, Ending>,
}

impl Graph {
    pub fn ending(&self, output: &str) -> Ending {
        self.endings.get(output).copied().unwrap_or(Ending::Other)
    }

    /// Takes note of an operator, at any depth.
    pub(super) fn note(&mut self, operator: &[u8]) {
        match operator {
            b"Conv" | b"QLinearConv" | b"ConvInteger" | b"FusedConv" => self.is_trained = true,
            b"TopK" | b"NonMaxSuppression" => self.selects_rows = true,
            b"ConvTranspose" => self.has_transposed_convolution = true,
            b"Exp" => self.has_exponential = true,
            _ => {}
        }
    }

    /// Follows each output of the main graph back to the operator that makes its values.
    pub(super) fn trace_outputs(&mut self, graph: &[u8]) -> Result<(), Malformed> {
        const NODE: u64 = 1;
        const OUTPUT: u64 = 12;
        const NAME: u64 = 1;
        let mut trails = HashMap::<&[u8], Vec<Trail>>::new();
        for port in fields(graph, OUTPUT)?.into_iter().take(MAX_OUTPUTS) {
            if let Some(&output) = fields(port, NAME)?.first() {
                let trail = Trail {
                    output,
                    is_past_sum: false,
                };
                trails.entry(output).or_default().push(trail);
            }
        }
        // Every node comes after those that it reads from.
        for node in fields(graph, NODE)?.into_iter().rev() {
            if trails.is_empty() {
                break;
            }
            self.follow(&Node::read(node)?, &mut trails);
        }
        Ok(())
    }

    fn follow<'a>(&mut self, node: &Node<'a>, trails: &mut HashMap<&'a [u8], Vec<Trail<'a>>>) {
        for trail in trails.remove(node.output).unwrap_or_default() {
            let ending = match node.operator {
                b"Identity" | b"Cast" | b"Reshape" | b"Flatten" | b"Squeeze" | b"Unsqueeze"
                | b"Transpose" | b"QuantizeLinear" | b"DequantizeLinear" => {
                    trails.entry(node.inputs[0]).or_default().push(trail);
                    continue;
                }
                b"Gemm" | b"MatMul" | b"Conv" => Ending::Linear,
                _ if trail.is_past_sum => continue,
                b"Add" => {
                    for input in node.inputs {
                        let trail = Trail {
                            is_past_sum: true,
                            ..trail
                        };
                        trails.entry(input).or_default().push(trail);
                    }
                    continue;
                }
                b"Softmax" => Ending::Softmax,
                b"LogSoftmax" => Ending::LogSoftmax,
                b"Sigmoid" => Ending::Sigmoid,
                _ => continue,
            };
            let output = String::from_utf8_lossy(trail.output).into_owned();
            self.endings.insert(output, ending);
        }
    }
}

/// The way back from an output.
#[derive(Clone, Copy)]
struct Trail<'a> {
    output: &'a [u8],
    /// A sum is only of interest as a layer's bias.
    is_past_sum: bool,
}

/// A node's first two inputs and its first output. What it lacks is empty.
#[derive(Default)]
struct Node<'a> {
    inputs: [&'a [u8]; 2],
    output: &'a [u8],
    operator: &'a [u8],
}

impl<'a> Node<'a> {
    fn read(mut bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut node = Self::default();
        while let Some(field) = take_field(&mut bytes)? {
            match field {
                (1, Value::Bytes(name)) if node.inputs[0].is_empty() => node.inputs[0] = name,
                (1, Value::Bytes(name)) if node.inputs[1].is_empty() => node.inputs[1] = name,
                (2, Value::Bytes(name)) if node.output.is_empty() => node.output = name,
                (4, Value::Bytes(name)) => node.operator = name,
                _ => {}
            }
        }
        Ok(node)
    }
}

/// The strings or messages with this tag, up to the most nodes that a model may have.
fn fields(mut bytes: &[u8], wanted: u64) -> Result<Vec<&[u8]>, Malformed> {
    let mut found = Vec::new();
    while let Some((tag, value)) = take_field(&mut bytes)? {
        if let Value::Bytes(content) = value
            && tag == wanted
            && found.len() < super::MAX_PARTS
        {
            found.push(content);
        }
    }
    Ok(found)
}
