//! Writes models in an exporter's shapes, whose outputs are what a test says.

use prost::encoding::{bytes, int64};

const FLOAT: i64 = 1;
pub const UINT8: i64 = 2;
pub const INT32: i64 = 6;
pub const INT64: i64 = 7;

/// A protobuf message under construction. The tags are those of onnx.proto.
#[derive(Clone, Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, tag: u32, value: i64) -> Self {
        int64::encode(tag, &value, &mut self.0);
        self
    }

    fn bytes(mut self, tag: u32, value: impl Into<Vec<u8>>) -> Self {
        bytes::encode(tag, &value.into(), &mut self.0);
        self
    }

    fn message(self, tag: u32, value: Self) -> Self {
        self.bytes(tag, value.0)
    }
}

fn new() -> Message {
    Message::default()
}

/// One output, for a batch of one.
#[derive(Clone)]
pub struct Output {
    name: String,
    dims: Vec<usize>,
    values: Vec<f32>,
    /// The value to which the input's mean is added, and its share of that.
    probe: Option<(usize, f32)>,
    ending: Option<&'static str>,
    data_type: i64,
    batch_axis: usize,
}

impl Output {
    pub fn filled(name: &str, dims: &[usize], value: impl Fn(usize) -> f32) -> Self {
        Self {
            name: name.into(),
            dims: dims.into(),
            values: (0..dims.iter().product()).map(value).collect(),
            probe: None,
            ending: None,
            data_type: FLOAT,
            batch_axis: 0,
        }
    }

    pub fn vector(name: &str, values: &[f32]) -> Self {
        Self::filled(name, &[values.len()], |index| values[index])
    }

    /// So many rows of zeros, but for the numbered ones.
    pub fn rows<const N: usize>(name: &str, count: usize, rows: &[(usize, [f32; N])]) -> Self {
        let mut output = Self::filled(name, &[count, N], |_| 0.0);
        for (row, values) in rows {
            output.values[row * N..][..N].copy_from_slice(values);
        }
        output
    }

    pub fn transposed(self) -> Self {
        let [rows, columns] = self.dims[..] else {
            panic!("{:?} is no matrix", self.dims);
        };
        let value = |index: usize| self.values[index % rows * columns + index / rows];
        Self::filled(&self.name, &[columns, rows], value)
    }

    pub fn shaped(self, dims: &[usize]) -> Self {
        Self {
            dims: dims.into(),
            ..self
        }
    }

    /// With this operator after its values.
    pub fn ending(self, operator: &'static str) -> Self {
        Self {
            ending: Some(operator),
            ..self
        }
    }

    /// With the batch in second place, as a recurrent network has it.
    pub fn steps_first(self) -> Self {
        Self {
            batch_axis: 1,
            ..self
        }
    }

    pub fn of_type(self, data_type: i64) -> Self {
        Self { data_type, ..self }
    }

    /// Adds `share` of the mean of the picture's first channel to one value.
    pub fn probing(self, index: usize, share: f32) -> Self {
        Self {
            probe: Some((index, share)),
            ..self
        }
    }
}

#[derive(Clone)]
pub struct Export {
    pub size: [usize; 2],
    outputs: Vec<Output>,
    picture_type: i64,
    extra_inputs: Vec<&'static str>,
    metadata: Vec<(&'static str, &'static str)>,
    has_convolution: bool,
}

impl Export {
    /// It takes 640x640 pictures.
    pub fn new(outputs: impl Into<Vec<Output>>) -> Self {
        Self {
            size: [640; 2],
            outputs: outputs.into(),
            picture_type: FLOAT,
            extra_inputs: Vec::new(),
            metadata: Vec::new(),
            has_convolution: false,
        }
    }

    pub fn sized(self, width: usize, height: usize) -> Self {
        Self {
            size: [width, height],
            ..self
        }
    }

    /// Its picture has integers, with the channels last.
    pub fn taking(self, picture_type: i64) -> Self {
        Self {
            picture_type,
            ..self
        }
    }

    /// It has an input of two values, by whose mean the first output is divided.
    pub fn divided_by(mut self, input: &'static str) -> Self {
        self.extra_inputs.push(input);
        self
    }

    pub fn described(mut self, metadata: &[(&'static str, &'static str)]) -> Self {
        self.metadata.extend(metadata);
        self
    }

    /// It starts with a convolution, as a trained network does.
    pub fn trained(self) -> Self {
        Self {
            has_convolution: true,
            ..self
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut graph = Graph::default();
        let level = self.first_channel(&mut graph);
        for (index, output) in self.outputs.iter().enumerate() {
            let mut dims = output.dims.clone();
            dims.insert(output.batch_axis, 1);
            let mut shares = vec![0.0; output.values.len()];
            if let Some((index, share)) = output.probe {
                shares[index] = share;
            }
            let shares = graph.constant(&dims, &shares);
            let values = graph.constant(&dims, &output.values);
            let probed = graph.node("Mul", &[&level, &shares], &[]);
            let mut value = graph.node("Add", &[&probed, &values], &[]);
            for input in self.extra_inputs.iter().filter(|_| index == 0) {
                graph.port(11, input, FLOAT, &[1, 2]);
                let mean = graph.node("ReduceMean", &[input], &[]);
                value = graph.node("Div", &[&value, &mean], &[]);
            }
            if let Some(operator) = output.ending {
                value = graph.node(operator, &[&value], &[]);
            }
            graph.node_into(&output.name, "Cast", &[&value], &[("to", output.data_type)]);
            graph.port(12, &output.name, output.data_type, &dims);
        }
        let mut model = new()
            .number(1, 8)
            .message(7, graph.message.bytes(2, "export"));
        for &(key, text) in &self.metadata {
            model = model.message(14, new().bytes(1, key).bytes(2, text));
        }
        model.message(8, new().number(2, 13)).0
    }

    /// Declares the picture, and gives the mean of its first channel.
    fn first_channel(&self, graph: &mut Graph) -> String {
        let [width, height] = self.size;
        let (dims, channels) = match self.picture_type {
            FLOAT => ([1, 3, height, width], [1, 3, 1, 1]),
            _ => ([1, height, width, 3], [1, 1, 1, 3]),
        };
        graph.port(11, "images", self.picture_type, &dims);
        let picture = graph.node("Cast", &["images"], &[("to", FLOAT)]);
        let first = if self.has_convolution {
            let weights = graph.constant(&channels, &[1.0, 0.0, 0.0]);
            graph.node("Conv", &[&picture, &weights], &[])
        } else {
            let weights = graph.constant(&channels, &[3.0, 0.0, 0.0]);
            graph.node("Mul", &[&picture, &weights], &[])
        };
        graph.node("ReduceMean", &[&first], &[("keepdims", 0)])
    }
}

#[derive(Default)]
struct Graph {
    message: Message,
    names: usize,
}

impl Graph {
    fn add(&mut self, tag: u32, part: Message) {
        self.message = std::mem::take(&mut self.message).message(tag, part);
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("value{}", self.names)
    }

    /// The tag is 11 for an input, and 12 for an output.
    fn port(&mut self, tag: u32, name: &str, data_type: i64, dims: &[usize]) {
        let dim = |shape: Message, &size: &usize| shape.message(1, new().number(1, size as i64));
        let tensor = new()
            .number(1, data_type)
            .message(2, dims.iter().fold(new(), dim));
        self.add(
            tag,
            new().bytes(1, name).message(2, new().message(1, tensor)),
        );
    }

    fn constant(&mut self, dims: &[usize], values: &[f32]) -> String {
        let name = self.new_name();
        let shaped = dims
            .iter()
            .fold(new(), |it, &size| it.number(1, size as i64));
        let data = bytemuck::cast_slice(values);
        self.add(5, shaped.number(2, FLOAT).bytes(8, &*name).bytes(9, data));
        name
    }

    fn node(&mut self, operator: &str, inputs: &[&str], attributes: &[(&str, i64)]) -> String {
        let name = self.new_name();
        self.node_into(&name, operator, inputs, attributes);
        name
    }

    fn node_into(
        &mut self,
        output: &str,
        operator: &str,
        inputs: &[&str],
        attributes: &[(&str, i64)],
    ) {
        const INTEGER: i64 = 2;
        let mut node = inputs.iter().fold(new(), |it, &input| it.bytes(1, input));
        for &(name, value) in attributes {
            node = node.message(5, new().bytes(1, name).number(3, value).number(20, INTEGER));
        }
        self.add(1, node.bytes(2, output).bytes(4, operator));
    }
}
