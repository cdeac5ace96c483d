//! What is known of a model, and the questions that layouts ask about its outputs.

use std::sync::Arc;

use super::anchors::{PYRAMIDS, cells};
use super::field::{Columns, Field};
use super::keys::RowKeys;
use super::table::{Extra, Scores, Table};
use crate::description::model_file::{Ending, Graph};
use crate::values::error::{Result, bail};
use crate::values::signature::TensorOrder;
use crate::values::tensor::{DataType, NetworkSize, Tensor, TensorInfo};

/// More rows than this are the cells of a grid, not a transformer's queries or final objects.
pub const MAX_QUERIES: usize = 1000;

/// What tells look-alikes apart, besides their outputs' names and shapes.
#[derive(Clone, Copy, Default)]
pub struct Evidence<'a> {
    pub inputs: &'a [Arc<TensorInfo>],
    /// `None` for an engine without its ONNX file.
    pub graph: Option<&'a Graph>,
    /// The outputs of a trial run, on the host.
    pub trial: Option<&'a [Tensor]>,
}

/// A model's outputs, with what the config says about them.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub outputs: &'a [Arc<TensorInfo>],
    pub network: NetworkSize,
    /// As the config or the model's metadata says, and never a label file.
    pub classes: Option<usize>,
    /// Points per object, and values per point.
    pub keypoints: Option<[usize; 2]>,
    pub order: TensorOrder,
    pub keys: &'a RowKeys,
    pub evidence: Evidence<'a>,
}

impl<'a> Model<'a> {
    /// Everything else here relies on this.
    pub fn check(&self) -> Result<()> {
        let is_empty = |info: &&Arc<TensorInfo>| info.dims.is_empty() || info.dims.contains(&0);
        match self.outputs.iter().find(is_empty) {
            Some(info) => bail!(Model, "output {info} has no elements"),
            None if self.outputs.is_empty() => bail!(Model, "the model has no outputs"),
            None => Ok(()),
        }
    }

    /// The outputs that have two dimensions, apart from leading ones of size 1.
    pub fn matrices(&self) -> impl Iterator<Item = Matrix> {
        (0..self.outputs.len()).filter_map(|output| self.matrix(output))
    }

    pub fn matrix(&self, output: usize) -> Option<Matrix> {
        match self.outputs.get(output)?.dims[..] {
            [ref leading @ .., rows, columns] if leading.iter().all(|&size| size == 1) => {
                let field = Field::by_row(output, columns);
                Some(Matrix { rows, field })
            }
            _ => None,
        }
    }

    /// The first output of three dimensions that is not `except`, with its number of planes.
    pub fn planes(&self, except: usize) -> Option<(usize, usize)> {
        let mut outputs = self.outputs.iter().enumerate();
        let found = outputs.find(|(output, info)| *output != except && info.dims.len() == 3);
        found.map(|(output, info)| (output, info.dims[0]))
    }

    /// The output, if it has one value for each of `rows`.
    pub fn column(&self, output: usize, rows: usize) -> Option<Field> {
        (self.outputs.get(output)?.elements() == rows).then(|| Field::by_row(output, 1))
    }

    /// Boxes `[rows, 4]`, with a column of scores and one of classes. Their names or types tell
    /// these two apart, or else their order.
    pub fn separate_columns(&self) -> Option<(Matrix, Scores)> {
        let boxes = self.matrices().find(|matrix| matrix.field.columns == 4)?;
        let columns =
            || (0..self.outputs.len()).filter_map(|output| self.column(output, boxes.rows));
        let named = |words: &[&str]| {
            columns().find(|field| {
                let name = self.outputs[field.output].name.to_lowercase();
                words.iter().any(|word| name.contains(word))
            })
        };
        let whole = || columns().find(|field| !is_float(&self.outputs[field.output]));
        let class = named(&["class", "label"]).or_else(whole);
        let score =
            named(&["score", "conf"]).or_else(|| columns().find(|&field| Some(field) != class))?;
        let class = class.or_else(|| columns().find(|&field| field != score))?;
        (class != score).then_some((boxes, Scores::Given { score, class }))
    }

    /// Boxes `[rows, 4]` and logits `[rows, classes]`.
    pub fn boxes_and_logits(&self) -> Option<(Matrix, Field)> {
        let named = |matrix: &Matrix, words: [&str; 2]| {
            let name = &self.outputs[matrix.field.output].name;
            words.iter().any(|word| name.contains(word))
        };
        let four = self.matrices().filter(|matrix| matrix.field.columns == 4);
        let boxes = four.min_by_key(|matrix| !named(matrix, ["box", "dets"]))?;
        let others = (self.matrices())
            .filter(|matrix| matrix.rows == boxes.rows && matrix.field != boxes.field);
        let logits = others.min_by_key(|matrix| !named(matrix, ["logits", "labels"]))?;
        let clear = self.matrices().count() == 2 || named(&logits, ["logits", "labels"]);
        clear.then_some((boxes, logits.field))
    }

    pub fn has(&self, name: &str) -> bool {
        self.outputs.iter().any(|info| info.name == name)
    }

    /// Whether the table is one matrix of floats, and the model has nothing else but its masks.
    pub fn has_only(&self, table: &Table) -> bool {
        let boxes = &self.outputs[table.boxes.field.output];
        // Outputs of four dimensions are the raw heads that some exports add.
        let outputs = self.outputs.iter().filter(|info| info.dims.len() < 4);
        let used = 1 + usize::from(table.extra.mask_output().is_some());
        outputs.count() == used && boxes.dims.len() == 2 && is_float(boxes)
    }

    /// Whether the table has more rows than columns, or as many classes as are named.
    pub fn is_long(&self, table: &Table) -> bool {
        let elements = self.outputs[table.boxes.field.output].elements();
        self.names_classes_of(table) || table.rows * table.rows >= elements
    }

    pub fn names_classes_of(&self, table: &Table) -> bool {
        self.classes.is_some() && self.classes == table.classes()
    }

    /// The first output whose name, in lower case, has `word` in it.
    pub fn named(&self, word: &str) -> Option<usize> {
        (0..self.outputs.len()).find(|&output| self.is_named(output, &[word]))
    }

    pub fn is_named(&self, output: usize, words: &[&str]) -> bool {
        let name = self.outputs[output].name.to_lowercase();
        words.iter().any(|word| name.contains(word))
    }

    /// Whether its outputs have the names that Paddle's exporter gives.
    pub fn is_from_paddle(&self) -> bool {
        self.is_named(0, &[".tmp_", "fetch_name_"])
    }

    /// The input's pixels for each cell, if a map of this width and height has the input's shape.
    pub fn stride_of(&self, size: [usize; 2]) -> Option<f32> {
        let across = self.network.width as f32 / size[0] as f32;
        let down = self.network.height as f32 / size[1] as f32;
        let is_alike = (across / down - 1.0).abs() < 0.1 && size[0].min(size[1]) > 1;
        is_alike.then_some(across)
    }

    pub fn has_input(&self, name: &str) -> bool {
        self.evidence.inputs.iter().any(|info| info.name == name)
    }

    /// Whether there are `anchors` rows for each cell of one of the usual pyramids.
    pub fn has_pyramid(&self, rows: usize, anchors: usize) -> bool {
        self.pyramid(rows, anchors).is_some()
    }

    /// The strides of that pyramid.
    pub fn pyramid(&self, rows: usize, anchors: usize) -> Option<&'static [u32]> {
        let mut pyramids = PYRAMIDS.into_iter();
        pyramids.find(|strides| cells(self.network, strides) * anchors == rows)
    }

    /// The operator that makes an output.
    pub fn ending(&self, output: usize) -> Ending {
        let name = &self.outputs[output].name;
        let graph = self.evidence.graph;
        graph.map_or(Ending::Other, |graph| graph.ending(name))
    }

    /// Whether the graph is at hand, and passes this test.
    pub fn graph_is(&self, test: fn(&Graph) -> bool) -> bool {
        self.evidence.graph.is_some_and(test)
    }

    /// What the trial run gave for a field.
    pub fn tried(&self, field: Field) -> Option<Columns<'a>> {
        field.read(self.evidence.trial?).ok()
    }

    /// The finite values that the trial run gave for an output. There are none without a trial.
    pub fn tried_values(&self, output: usize) -> impl Iterator<Item = f32> + Clone + use<'a> {
        let count = self.outputs[output].elements();
        let tried = self.tried(Field::by_row(output, count));
        let values = tried
            .into_iter()
            .flat_map(move |it| (0..count).map(move |at| it.get(0, at)));
        values.filter(|value| value.is_finite())
    }

    /// Keypoints that fill `field`.
    pub fn keypoints_in(&self, field: Field) -> Option<Extra> {
        let fits = |&values: &usize| match self.keypoints {
            Some(shape) => shape[1] == values && shape[0] * values == field.columns,
            None => field.columns > 0 && field.columns.is_multiple_of(values),
        };
        let values = [3, 2].into_iter().find(fits)?;
        Some(Extra::Keypoints { field, values })
    }
}

#[derive(Clone, Copy)]
pub struct Matrix {
    pub rows: usize,
    pub field: Field,
}

pub fn list(outputs: &[Arc<TensorInfo>]) -> String {
    let outputs: Vec<_> = outputs.iter().map(ToString::to_string).collect();
    outputs.join(", ")
}

pub fn is_float(info: &TensorInfo) -> bool {
    matches!(info.data_type, DataType::F32 | DataType::F16)
}

/// Whether all of its sizes but one are 1.
pub fn is_vector(info: &TensorInfo) -> bool {
    info.dims.contains(&info.elements())
}
