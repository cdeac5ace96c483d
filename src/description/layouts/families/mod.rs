//! The table of decoders.

mod boxes_scores;
mod classifier;
mod ctc;
mod custom;
mod detectnet;
mod detr;
mod efficient_nms;
mod embedding;
mod end_to_end;
mod mmdeploy;
mod movenet;
mod paddle;
mod planes;
mod raw;
mod retinaface;
mod rf_detr;
pub(super) mod rows;
mod rt_detr;
mod rt_detr_ultralytics;
mod scrfd;
mod segmentation;
mod tensorflow;
mod top_down_pose;
mod torchvision;
mod yolov5;
mod yolov8;
mod yolox;
mod yunet;

use super::anchors::{Anchors, Coding, Level, cells};
use super::family::{Family, Likeness, Reader};
use super::field::Field;
use super::model::{MAX_QUERIES, Matrix, Model, is_float, is_vector, list};
use super::reading::{Grid, Joints, Pose, Reading};
use super::table::{Background, Boxes, Curve, Extra, Fit, Form, Scores, Table, ThresholdRule};
use super::training::{Choices, Recipe, Training};
use super::trial::{Trial, is_probability};
use crate::description::model_file::Ending;
use crate::values::error::{Result, error};

macro_rules! layouts {
    ($($name:ident = $family:expr,)+) => {
        /// The `decoder` key: a built-in way to read the outputs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Layout {
            /// The one that recognises the model.
            Auto,
            $($name,)+
        }

        impl Layout {
            fn family(self) -> Option<&'static Family> {
                match self {
                    Self::Auto => None,
                    $(Self::$name => Some(&$family),)+
                }
            }
        }
    };
}

layouts! {
    Detectnet = detectnet::FAMILY,
    Rows = rows::FAMILY,
    Yolov5 = yolov5::DETECT,
    Yolov5Seg = yolov5::SEG,
    Yolov5Face = yolov5::FACE,
    Yolox = yolox::FAMILY,
    Yolov8 = yolov8::DETECT,
    Yolov8Seg = yolov8::SEG,
    Yolov8Pose = yolov8::POSE,
    Yolov8Obb = yolov8::OBB,
    EndToEnd = end_to_end::DETECT,
    EndToEndSeg = end_to_end::SEG,
    EndToEndPose = end_to_end::POSE,
    EndToEndObb = end_to_end::OBB,
    EfficientNms = efficient_nms::FAMILY,
    Detr = detr::FAMILY,
    RtDetr = rt_detr::FAMILY,
    RtDetrUltralytics = rt_detr_ultralytics::FAMILY,
    RtDetrScores = rt_detr_ultralytics::SCORES,
    RfDetr = rf_detr::FAMILY,
    BoxesScores = boxes_scores::FAMILY,
    Ssd = boxes_scores::SSD,
    Tensorflow = tensorflow::FAMILY,
    Mmdeploy = mmdeploy::FAMILY,
    Paddle = paddle::FAMILY,
    Torchvision = torchvision::FAMILY,
    Custom = custom::FAMILY,
    Scrfd = scrfd::FAMILY,
    Retinaface = retinaface::FAMILY,
    Yunet = yunet::FAMILY,
    Movenet = movenet::SINGLE,
    MovenetMulti = movenet::MULTI,
    HeatMaps = top_down_pose::HEAT_MAPS,
    Simcc = top_down_pose::SIMCC,
    Classifier = classifier::FAMILY,
    Segmentation = segmentation::SCORES,
    ClassIndices = segmentation::INDICES,
    Mask = planes::MASK,
    Matte = planes::MATTE,
    Depth = planes::DEPTH,
    DbText = planes::DB_TEXT,
    Ctc = ctc::FAMILY,
    Embedding = embedding::FAMILY,
    Raw = raw::FAMILY,
}

impl Layout {
    /// The outputs that it reads, in words.
    pub fn expects(self) -> &'static str {
        self.family().map_or("any outputs", |family| family.expects)
    }

    pub fn read(self, model: &Model) -> Option<Reading> {
        self.family()?.read(model)
    }

    /// The models that it is for, in words.
    pub fn models(self) -> &'static str {
        self.family().map_or("any model", |family| family.models)
    }

    pub fn training(self, model: &Model) -> Training {
        self.family()
            .map_or(Training::Usual, |it| (it.training)(model))
    }

    pub(super) fn likeness(self, model: &Model, reading: &Reading) -> Likeness {
        self.family()
            .map_or(Likeness::Unlike, |it| it.likeness(model, reading))
    }

    pub fn require(self, model: &Model) -> Result<Reading> {
        if self == Self::Custom {
            custom::table(model)?;
        }
        self.read(model).ok_or_else(|| {
            let keys = &Default::default();
            if self == Self::Custom || self.read(&Model { keys, ..*model }).is_some() {
                return error!(
                    Config,
                    "decoder={self} cannot read its boxes or scores as box-format, box-units, \
                     activation or background-class say; remove those keys"
                );
            }
            error!(
                Model,
                "decoder={self} reads {}, but the model has {}. Try decoder=auto",
                self.expects(),
                list(model.outputs)
            )
        })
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
