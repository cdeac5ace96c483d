//! The table of decoders.

mod classifier;
mod detectnet;
mod detr;
mod efficient_nms;
mod end_to_end;
mod rf_detr;
pub(super) mod rows;
mod rt_detr;
mod rt_detr_ultralytics;
mod segmentation;
mod yolov5;
mod yolov8;

use super::family::{Family, Reader};
use super::model::{MAX_QUERIES, Matrix, Model, list};
use super::reading::Reading;
use crate::values::error::{Result, error};

macro_rules! layouts {
    ($($name:ident = $family:expr,)+) => {
        /// The `decoder` key: a built-in way to read the outputs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Yolov5 = yolov5::FAMILY,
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
    RfDetr = rf_detr::FAMILY,
    Classifier = classifier::FAMILY,
    Segmentation = segmentation::SCORES,
    ClassIndices = segmentation::INDICES,
}

impl Layout {
    /// The outputs that it reads, in words.
    pub fn expects(self) -> &'static str {
        self.family().map_or("any outputs", |family| family.expects)
    }

    pub fn read(self, model: &Model) -> Option<Reading> {
        self.family()?.read(model)
    }

    pub fn recognises(self, model: &Model) -> bool {
        self.family().is_some_and(|it| it.recognises(model))
    }

    pub fn require(self, model: &Model) -> Result<Reading> {
        self.read(model).ok_or_else(|| {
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
