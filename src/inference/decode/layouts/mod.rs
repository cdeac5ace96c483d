//! The built-in layouts. Each recognises its outputs by name and shape, and describes them.

mod detectnet;
mod detr;
mod efficient_nms;
mod end_to_end;
mod rf_detr;
mod rows;
mod rt_detr;
mod rt_detr_ultralytics;
mod tao;
mod yolov5;
mod yolov8;

use std::sync::Arc;

use super::segmenter::Grid;
use super::table::{Extra, Scores, Table};
use super::values::Field;
use crate::description::config::{DecodeConfig, Layout, NetworkType, TensorOrder};
use crate::values::error::{Result, bail, error};
use crate::values::tensor::{NetworkSize, TensorInfo};

/// What a layout makes of a model's outputs.
#[expect(clippy::large_enum_variant, reason = "made a few times, at the start")]
pub enum Reading {
    Objects(Table),
    Attributes,
    Scores(Grid),
    Indices(Grid),
}

impl Reading {
    pub fn network_type(&self) -> NetworkType {
        match self {
            Self::Objects(table) if table.extra.mask_output().is_some() => {
                NetworkType::InstanceSegmentation
            }
            Self::Objects(_) => NetworkType::Detector,
            Self::Attributes => NetworkType::Classifier,
            Self::Scores(_) | Self::Indices(_) => NetworkType::Segmentation,
        }
    }
}

/// What an Ultralytics model reports besides boxes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Head {
    Detect,
    Seg,
    Pose,
    Obb,
}

/// A model's outputs, with what the config says about them.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub outputs: &'a [Arc<TensorInfo>],
    pub network: NetworkSize,
    pub classes: Option<usize>,
    /// Points per object, and values per point.
    pub keypoints: Option<[usize; 2]>,
    pub order: TensorOrder,
}

impl<'a> Model<'a> {
    pub fn new(
        config: &DecodeConfig,
        outputs: &'a [Arc<TensorInfo>],
        network: NetworkSize,
    ) -> Self {
        Self {
            outputs,
            network,
            classes: Some(config.num_classes as usize).filter(|&count| count > 0),
            keypoints: (config.keypoint_shape).map(|shape| shape.map(|size| size as usize)),
            order: config.segmentation_order,
        }
    }

    /// Everything else here relies on this.
    pub fn check(&self) -> Result<()> {
        let is_empty = |info: &&Arc<TensorInfo>| info.dims.is_empty() || info.dims.contains(&0);
        match self.outputs.iter().find(is_empty) {
            Some(info) => bail!(Model, "output {info} has no elements"),
            None if self.outputs.is_empty() => bail!(Model, "the model has no outputs"),
            None => Ok(()),
        }
    }

    pub fn read(&self, layout: Layout) -> Option<Reading> {
        let table = match layout {
            Layout::Auto => return None,
            Layout::Classifier => return Some(Reading::Attributes),
            Layout::Segmentation => {
                return Grid::of_scores(self.outputs, self.order).map(Reading::Scores);
            }
            Layout::ClassIndices => return Grid::of_indices(self.outputs).map(Reading::Indices),
            Layout::Detectnet => detectnet::table(self),
            Layout::Rows => rows::table(self, 1.0),
            Layout::Yolov5 => yolov5::table(self),
            Layout::Yolov8 => yolov8::table(self, Head::Detect),
            Layout::Yolov8Seg => yolov8::table(self, Head::Seg),
            Layout::Yolov8Pose => yolov8::table(self, Head::Pose),
            Layout::Yolov8Obb => yolov8::table(self, Head::Obb),
            Layout::EndToEnd => end_to_end::table(self, Head::Detect),
            Layout::EndToEndSeg => end_to_end::table(self, Head::Seg),
            Layout::EndToEndPose => end_to_end::table(self, Head::Pose),
            Layout::EndToEndObb => end_to_end::table(self, Head::Obb),
            Layout::EfficientNms => efficient_nms::table(self),
            Layout::Detr => detr::table(self),
            Layout::RtDetr => rt_detr::table(self),
            Layout::RtDetrUltralytics => rt_detr_ultralytics::table(self),
            Layout::RfDetr => rf_detr::table(self),
        };
        table.map(Reading::Objects)
    }

    pub fn require(&self, layout: Layout) -> Result<Reading> {
        self.read(layout).ok_or_else(|| {
            error!(
                Model,
                "decoder={layout} reads {}, but the model has {}. Try decoder=auto",
                expects(layout),
                list(self.outputs)
            )
        })
    }

    /// The outputs that have two dimensions, apart from leading ones of size 1.
    fn matrices(&self) -> impl Iterator<Item = Matrix> {
        (0..self.outputs.len()).filter_map(|output| self.matrix(output))
    }

    fn matrix(&self, output: usize) -> Option<Matrix> {
        match self.outputs.get(output)?.dims[..] {
            [ref leading @ .., rows, columns] if leading.iter().all(|&size| size == 1) => {
                let field = Field::by_row(output, columns);
                Some(Matrix { rows, field })
            }
            _ => None,
        }
    }

    /// The first output of three dimensions that is not `except`, with its number of planes.
    fn planes(&self, except: usize) -> Option<(usize, usize)> {
        let mut outputs = self.outputs.iter().enumerate();
        let found = outputs.find(|(output, info)| *output != except && info.dims.len() == 3);
        found.map(|(output, info)| (output, info.dims[0]))
    }

    /// The output, if it has one value for each of `rows`.
    fn column(&self, output: usize, rows: usize) -> Option<Field> {
        (self.outputs.get(output)?.elements() == rows).then(|| Field::by_row(output, 1))
    }

    /// Boxes `[rows, 4]`, with a column of scores and one of classes. Their names tell these two
    /// apart, or else their order.
    fn separate_columns(&self) -> Option<(Matrix, Scores)> {
        let boxes = self.matrices().find(|matrix| matrix.field.columns == 4)?;
        let columns =
            || (0..self.outputs.len()).filter_map(|output| self.column(output, boxes.rows));
        let named = |words: &[&str]| {
            columns().find(|field| {
                let name = self.outputs[field.output].name.to_lowercase();
                words.iter().any(|word| name.contains(word))
            })
        };
        let class = named(&["class", "label"]);
        let score =
            named(&["score", "conf"]).or_else(|| columns().find(|&field| Some(field) != class))?;
        let class = class.or_else(|| columns().find(|&field| field != score))?;
        (class != score).then_some((boxes, Scores::Given { score, class }))
    }

    /// Boxes `[rows, 4]` and logits `[rows, classes]`.
    fn boxes_and_logits(&self) -> Option<(Matrix, Field)> {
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

    /// Keypoints that fill `field`.
    fn keypoints_in(&self, field: Field) -> Option<Extra> {
        let fits = |&values: &usize| match self.keypoints {
            Some(shape) => shape[1] == values && shape[0] * values == field.columns,
            None => field.columns > 0 && field.columns.is_multiple_of(values),
        };
        let values = [3, 2].into_iter().find(fits)?;
        Some(Extra::Keypoints { field, values })
    }
}

#[derive(Clone, Copy)]
struct Matrix {
    rows: usize,
    field: Field,
}

pub type StandIn = fn(&Model) -> Option<Reading>;

/// The built-in equivalent of a well-known parser.
pub fn stand_in(function: &str) -> Option<StandIn> {
    Some(match function {
        "NvDsInferParseYolo" => |model| rows::table(model, 1.0).map(Reading::Objects),
        "NvDsInferParseYoloCuda" => |model| rows::table(model, 0.0).map(Reading::Objects),
        "NvDsInferParseCustomNMSTLT" => tao::nms,
        "NvDsInferParseCustomBatchedNMSTLT" => |model| tao::batched_nms(model, true),
        "NvDsInferParseYoloV5CustomBatchedNMSTLT" => |model| tao::batched_nms(model, false),
        "NvDsInferParseCustomEfficientDetTAO" => tao::efficient_det,
        "NvDsInferParseCustomDDETRTAO" => tao::deformable_detr,
        "NvDsInferParseCustomRTDETRTAO" => tao::rt_detr,
        "NvDsInferParseCustomMrcnnTLT" | "NvDsInferParseCustomMrcnnTLTV2" => tao::mask_rcnn,
        "NvDsInferParseCustomPeopleSemSegNet" => |model| model.read(Layout::ClassIndices),
        _ => return None,
    })
}

/// Whether a parser of this name can be replaced when its library is absent.
pub fn has_built_in(function: &str) -> bool {
    stand_in(function).is_some()
}

/// The outputs that a layout reads, in words.
pub fn expects(layout: Layout) -> &'static str {
    match layout {
        Layout::Auto | Layout::Classifier => "any outputs",
        Layout::Detectnet => {
            "outputs named *cov* [classes, height, width] and *bbox* [4*classes, height, width]"
        }
        Layout::Rows => "[rows, 6], or boxes [rows, 4] with scores and classes",
        Layout::Yolov5 => "[rows, 5+classes]",
        Layout::Yolov8 => "[4+classes, rows]",
        Layout::Yolov8Seg => "[4+classes+masks, rows] and prototypes [masks, height, width]",
        Layout::Yolov8Pose => "[4+classes+keypoints*values, rows]",
        Layout::Yolov8Obb => "[4+classes+1, rows]",
        Layout::EndToEnd => "[rows, 6]",
        Layout::EndToEndSeg => "[rows, 6+masks] and prototypes [masks, height, width]",
        Layout::EndToEndPose => "[rows, 6+keypoints*values]",
        Layout::EndToEndObb => "[rows, 7]",
        Layout::EfficientNms => "a count [1], boxes [rows, 4], scores [rows] and classes [rows]",
        Layout::Detr => "logits [rows, classes+1] and boxes [rows, 4]",
        Layout::RtDetr => "labels [rows], boxes [rows, 4] and scores [rows]",
        Layout::RtDetrUltralytics => "[rows, 6] or [rows, 4+classes]",
        Layout::RfDetr => "boxes [rows, 4] and logits [rows, classes]",
        Layout::Segmentation => {
            "a first output [classes, height, width] or [height, width, classes]"
        }
        Layout::ClassIndices => "a first output [height, width]",
    }
}

pub fn list(outputs: &[Arc<TensorInfo>]) -> String {
    let outputs: Vec<_> = outputs.iter().map(ToString::to_string).collect();
    outputs.join(", ")
}
