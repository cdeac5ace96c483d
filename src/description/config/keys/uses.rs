//! The uses of an element to which a key may be confined.

use crate::description::config::{
    ClusterMode, Config, DecodeConfig, Layout, NetworkType, ProcessMode,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Frames,
    Objects,
    Tiles,
    Boxes,
    Nms,
    Dbscan,
    Keypoints,
    Classes,
    Pixels,
    PixelsOrMasks,
    BuiltInBoxes,
    BuiltInClasses,
    BuiltInScores,
    CustomRows,
    CustomRowsOrText,
    Decoder(Layout),
    /// The model is read as the network type that the config names.
    OwnType,
    BoxParser,
    Parser(NetworkType),
}

impl Use {
    /// `asked` is the file with the properties over it, and `decode` what the model made of that.
    pub fn holds(self, asked: &Config, decode: &DecodeConfig) -> bool {
        let kind = decode.network_type;
        let holds = |other: Self| other.holds(asked, decode);
        let is_in_mode = |mode| asked.select.mode == mode || asked.element.input_tensor_from_meta;
        let has_parser = decode.parser_name().is_some();
        let clustering = decode.cluster_mode.unwrap_or(ClusterMode::Nms);
        match self {
            Self::Frames => is_in_mode(ProcessMode::Primary),
            Self::Objects => is_in_mode(ProcessMode::Secondary),
            Self::Tiles => holds(Self::Frames) && asked.select.tiling.tile_size.is_some(),
            Self::Boxes => matches!(
                kind,
                NetworkType::Detector | NetworkType::InstanceSegmentation
            ),
            Self::Nms => {
                holds(Self::Boxes) && !matches!(clustering, ClusterMode::None | ClusterMode::Dbscan)
            }
            Self::Dbscan => {
                holds(Self::Boxes)
                    && matches!(clustering, ClusterMode::Dbscan | ClusterMode::Hybrid)
            }
            Self::Keypoints => matches!(
                decode.layout,
                Some(Layout::Yolov8Pose | Layout::EndToEndPose | Layout::Custom)
            ),
            Self::Classes => kind == NetworkType::Classifier,
            Self::Pixels => kind == NetworkType::Segmentation,
            Self::PixelsOrMasks => {
                holds(Self::Pixels)
                    || kind == NetworkType::InstanceSegmentation
                    || holds(Self::Decoder(Layout::DbText))
            }
            Self::BuiltInBoxes => holds(Self::Boxes) && decode.layout.is_some(),
            Self::BuiltInClasses => {
                holds(Self::Classes) && !has_parser && !holds(Self::Decoder(Layout::Ctc))
            }
            Self::BuiltInScores => {
                holds(Self::BuiltInBoxes)
                    || holds(Self::BuiltInClasses)
                    || !decode.rules.scorings.is_empty()
            }
            Self::CustomRows => decode.layout == Some(Layout::Custom),
            Self::CustomRowsOrText => holds(Self::CustomRows) || holds(Self::Decoder(Layout::Ctc)),
            Self::Decoder(layout) => decode.layout == Some(layout),
            Self::OwnType => kind == asked.decode.network_type,
            Self::BoxParser => holds(Self::Boxes) && has_parser,
            // Without a library, reading the file has already warned.
            Self::Parser(own) => asked.engine.custom_lib.is_none() || (kind == own && has_parser),
        }
    }

    /// What it takes, after "has no effect: it is for".
    pub fn words(self) -> String {
        let words = match self {
            Self::Decoder(layout) => return format!("decoder={layout}"),
            Self::CustomRowsOrText => "the decoders custom and ctc",
            Self::Tiles => "a primary with tile-size",
            Self::Frames => "process-mode=1",
            Self::Objects => "process-mode=2",
            Self::Boxes => "detectors",
            Self::Nms => "detectors whose boxes go through NMS",
            Self::Dbscan => "cluster-mode 1 and 3",
            Self::Keypoints => "the decoders yolov8-pose, end-to-end-pose and custom",
            Self::Classes => "classifiers",
            Self::Pixels => "segmentation",
            Self::PixelsOrMasks => "segmentation and masks",
            Self::BuiltInBoxes => "detectors with a `decoder`",
            Self::BuiltInClasses => "classifiers without a custom parser",
            Self::BuiltInScores => "models with scores, and without a custom parser",
            Self::CustomRows => "decoder=custom",
            Self::OwnType => "configs without a `decoder`, which decides the type",
            Self::BoxParser => "custom box parsers",
            Self::Parser(_) => "its own network-type, without a named `decoder`",
        };
        words.into()
    }
}
