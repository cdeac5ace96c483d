//! The settings that say how outputs become results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::class_filter::ClassFilter;
use super::paths;
pub use crate::description::layouts::Layout;
use crate::description::layouts::{Blank, Evidence, Model, Reading, RowKeys, Scoring};
use crate::values::signature::TensorOrder;
use crate::values::tensor::{NetworkSize, TensorInfo};

/// The IoU threshold of a config that sets neither it nor a cluster mode.
const DEFAULT_IOU: f32 = 0.5;
/// The threshold of a built-in decoder's masks, where the config has none.
const DEFAULT_MASK_THRESHOLD: f32 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NetworkType {
    #[default]
    Detector,
    Classifier,
    Segmentation,
    InstanceSegmentation,
    Other,
}

impl NetworkType {
    pub fn of(reading: &Reading) -> Self {
        match reading {
            Reading::Objects(tables) if tables[0].extra.mask_output().is_some() => {
                Self::InstanceSegmentation
            }
            Reading::Objects(_) | Reading::Pose(_) | Reading::TextLines(_) => Self::Detector,
            Reading::Attributes | Reading::Text(_) => Self::Classifier,
            Reading::Values(..) | Reading::Embedding(_) | Reading::Raw => Self::Other,
            Reading::Scores(_) | Reading::Indices(_) => Self::Segmentation,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClusterMode {
    /// NMS with `topk` 20 and IoU 0.5, whatever the classes say.
    #[default]
    GroupRectangles,
    Dbscan,
    Nms,
    Hybrid,
    None,
}

/// `[class-attrs-*]`.
#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault, Serialize, Deserialize)]
pub struct ClassAttrs {
    #[default = 0.2]
    pub pre_threshold: f32,
    pub post_threshold: f32,
    /// `None` leaves it to the cluster mode.
    pub nms_iou: Option<f32>,
    /// `None` is unlimited.
    pub topk: Option<u32>,
    pub eps: f32,
    pub dbscan_min_score: f32,
    pub min_boxes: u32,
    pub group_threshold: u32,
    pub roi_top_offset: u32,
    pub roi_bottom_offset: u32,
    /// Width and height.
    pub min_size: [u32; 2],
    /// Width and height; 0 is unlimited.
    pub max_size: [u32; 2],
    #[default([1.0, 0.0, 0.0, 1.0])]
    pub border_colour: [f64; 4],
    pub bg_colour: Option<[f64; 4]>,
}

impl ClassAttrs {
    /// The IoU threshold beside a `cluster-mode`, with nvinfer's default.
    pub fn max_iou(&self) -> f32 {
        self.nms_iou.unwrap_or(0.3)
    }
}

/// The attributes of every class: numbered groups are complete, with `all` already applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Classes {
    pub all: ClassAttrs,
    pub numbered: BTreeMap<u32, ClassAttrs>,
}

impl Classes {
    pub fn get(&self, class_id: u32) -> &ClassAttrs {
        self.numbered.get(&class_id).unwrap_or(&self.all)
    }
}

#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault, Serialize, Deserialize)]
pub struct DecodeConfig {
    /// With a `layout`, the layout decides the type.
    pub network_type: NetworkType,
    /// `None` is nvinfer's choice: the custom parser, else the default for the network type.
    pub layout: Option<Layout>,
    /// With a `layout`, 0 takes the number from the model.
    pub num_classes: u32,
    #[serde(with = "paths::optional")]
    pub label_file: Option<PathBuf>,
    /// Class names from the model's own metadata, used without a label file.
    pub model_labels: Vec<String>,
    /// The same for a reader of text.
    pub model_characters: Vec<String>,
    /// `None` is NMS, unless a `layout` needs no clustering.
    pub cluster_mode: Option<ClusterMode>,
    pub classes: Classes,
    pub class_agnostic_nms: bool,
    pub filter_out_class_ids: BTreeSet<u32>,
    pub class_filter: ClassFilter,
    pub crop_to_roi_boundary: bool,
    /// Cuts boxes at the edge of the frame, where nvinfer shifts or drops them.
    #[default = true]
    pub clip_boxes: bool,
    /// Ignores the angle that a custom parser reports. `None` checks it against the outputs.
    pub zero_parser_angle: Option<bool>,
    /// Keypoints per object, and values per keypoint.
    pub keypoint_shape: Option<[u32; 2]>,
    pub classifier_threshold: f32,
    /// `None` leaves it to each output's activation.
    pub multi_label: Option<bool>,
    /// `None` is the best class, or with several labels all that hold.
    pub top_classes: Option<u32>,
    pub row_keys: RowKeys,
    /// `None` leaves it to the trial run.
    pub blank: Option<Blank>,
    /// How far a line of text reaches beyond its core, as DB's `unclip_ratio`.
    #[default = 1.5]
    pub text_growth: f32,
    pub normalises_embedding: bool,
    pub segmentation_threshold: f32,
    pub segmentation_order: TensorOrder,
    #[default = true]
    pub segmentation_probabilities: bool,
    pub bbox_func: Option<String>,
    pub mask_func: Option<String>,
    pub classifier_func: Option<String>,
    pub segmentation_func: Option<String>,
    #[default = true]
    pub gpu_decode: bool,
    /// No key sets these: [`Self::settle`] does, and the model.
    pub rules: DecodeRules,
}

/// Where a built-in decoder departs from nvinfer. `Default` is nvinfer's way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecodeRules {
    /// A mask's values above it belong to the object.
    pub mask_threshold: f32,
    /// Whether masks are attached whatever `output-instance-mask` says.
    pub attaches_masks: bool,
    /// Whether a classifier's list of names may be longer than its classes.
    pub allows_spare_labels: bool,
    /// Whether, without a threshold, a pixel's best class wins even if its score is negative.
    pub allows_negative_scores: bool,
    /// Whether values that cannot be right are an error.
    pub checks_values: bool,
    /// Whether `auto` has given way to a parser, and comes back if that cannot be had.
    pub auto_stands_by: bool,
    /// Once the model is known: for each output of a built-in classifier, or for the one output
    /// of a mask, a matte or a reader of text.
    pub scorings: Vec<Scoring>,
}

impl DecodeConfig {
    /// Whether each result is a grid over its whole frame or object.
    pub fn gives_maps(&self) -> bool {
        self.network_type == NetworkType::Segmentation
            || matches!(self.layout, Some(Layout::Depth | Layout::Matte))
    }

    /// The custom function that the config names for its network type.
    pub fn parser_name(&self) -> Option<&str> {
        match self.network_type {
            NetworkType::Detector => self.bbox_func.as_deref(),
            NetworkType::InstanceSegmentation => self.mask_func.as_deref(),
            NetworkType::Classifier => self.classifier_func.as_deref(),
            NetworkType::Segmentation => self.segmentation_func.as_deref(),
            NetworkType::Other => None,
        }
    }

    /// These outputs, with what the config says about them.
    pub fn model<'a>(
        &'a self,
        outputs: &'a [Arc<TensorInfo>],
        network: NetworkSize,
        evidence: Evidence<'a>,
    ) -> Model<'a> {
        let counts = [self.num_classes as usize, self.model_labels.len()];
        Model {
            outputs,
            network,
            evidence,
            keys: &self.row_keys,
            classes: counts.into_iter().find(|&count| count > 0),
            keypoints: (self.keypoint_shape).map(|shape| shape.map(|size| size as usize)),
            order: self.segmentation_order,
        }
    }

    /// Whether `auto` gives way to a custom parser or to `network-type=100`.
    pub(super) fn is_overruled(&self) -> bool {
        let has_other_reader =
            self.network_type == NetworkType::Other || self.parser_name().is_some();
        has_other_reader && self.layout == Some(Layout::Auto)
    }

    /// Decides between a built-in decoder and nvinfer's way, and writes down what follows.
    pub fn settle(&mut self) {
        if self.is_overruled() {
            self.layout = None;
            self.rules.auto_stands_by = self.parser_name().is_some();
        }
        if self.cluster_mode.is_none() {
            let classes = &mut self.classes;
            for attrs in classes.numbered.values_mut().chain([&mut classes.all]) {
                attrs.nms_iou.get_or_insert(DEFAULT_IOU);
            }
        }
        if self.layout.is_some() {
            self.settle_for_decoder();
        } else {
            self.settle_as_nvinfer();
        }
    }

    /// Takes back what [`Self::settle`] decided for a parser.
    pub fn return_to_auto(&mut self) {
        self.layout = Some(Layout::Auto);
        self.settle_for_decoder();
    }

    fn settle_for_decoder(&mut self) {
        self.bbox_func = None;
        self.mask_func = None;
        self.classifier_func = None;
        self.segmentation_func = None;
        if self.network_type == NetworkType::Other {
            self.network_type = NetworkType::default();
        }
        self.rules = DecodeRules {
            mask_threshold: match self.segmentation_threshold {
                0.0 => DEFAULT_MASK_THRESHOLD,
                threshold => threshold,
            },
            attaches_masks: true,
            allows_spare_labels: true,
            allows_negative_scores: true,
            checks_values: true,
            ..DecodeRules::default()
        };
    }

    fn settle_as_nvinfer(&mut self) {
        if self.network_type == NetworkType::InstanceSegmentation {
            self.cluster_mode = Some(ClusterMode::None);
        }
        self.rules.mask_threshold = self.segmentation_threshold;
    }
}
