//! Random outputs for every layout that has a device stage, with ties and non-finite values.

use crate::description::config::{NetworkType, TensorOrder};
use crate::description::layouts::{Background, BoxFormat};

use super::*;

pub const STAND_INS: [&str; 10] = [
    "NvDsInferParseYolo",
    "NvDsInferParseYoloCuda",
    "NvDsInferParseCustomNMSTLT",
    "NvDsInferParseCustomBatchedNMSTLT",
    "NvDsInferParseYoloV5CustomBatchedNMSTLT",
    "NvDsInferParseCustomEfficientDetTAO",
    "NvDsInferParseCustomDDETRTAO",
    "NvDsInferParseCustomRTDETRTAO",
    "NvDsInferParseCustomMrcnnTLTV2",
    "NvDsInferParseCustomPeopleSemSegNet",
];

/// A config that names the function as the kind of parser that it is.
pub fn stand_in(function: &str, outputs: Vec<Tensor>) -> Case {
    Case::parsed_by(function, outputs).with(|config| {
        if function.contains("Mrcnn") {
            config.network_type = NetworkType::InstanceSegmentation;
            config.mask_func = config.bbox_func.take();
        } else if function.contains("SemSeg") {
            config.network_type = NetworkType::Segmentation;
            config.segmentation_func = config.bbox_func.take();
        }
    })
}

pub struct Random {
    source: rand_mt::Mt,
    rows: usize,
    data_type: DataType,
}

impl Random {
    pub fn new(seed: u32, rows: usize, data_type: DataType) -> Self {
        Self {
            source: rand_mt::Mt::new(seed),
            rows,
            data_type,
        }
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * (self.source.next_u32() >> 8) as f32 / (1 << 24) as f32
    }

    /// A value for a column: a centre's `x` and `y`, a side `w`, a `n`ear and a `f`ar corner, a
    /// `s`core, a `c`lass, a `l`ogit, or a `u`nit, `i`nner or `o`uter fraction.
    fn value(&mut self, column: u8) -> f32 {
        let odd = [
            f32::NAN,
            f32::INFINITY,
            f32::NEG_INFINITY,
            -0.0,
            3e38,
            -3e38,
        ];
        if let Some(&value) = odd.get(self.source.next_u32() as usize % 1500) {
            return value;
        }
        match column {
            b'x' => self.between(-10.0, 210.0),
            b'y' => self.between(-10.0, 110.0),
            b'w' => self.between(-1.0, 40.0),
            b'n' => self.between(-10.0, 70.0),
            b'f' => self.between(50.0, 110.0),
            b's' => self.between(0.0, 33.0).floor() / 32.0,
            b'c' => self.between(-1.2, 3.2),
            b'l' => self.between(-96.0, 48.0).floor() / 16.0,
            b'i' => self.between(-0.1, 0.6),
            b'o' => self.between(0.5, 1.1),
            _ => self.between(0.0, 1.0),
        }
    }

    fn fill(&mut self, name: &str, dims: &[usize], column: impl Fn(usize) -> u8) -> Tensor {
        let values = (0..dims.iter().product()).map(|index| self.value(column(index)));
        let values: Vec<_> = values.collect();
        typed(name, self.data_type, dims, &values)
    }

    fn by_row(&mut self, name: &str, columns: &str) -> Tensor {
        let columns = columns.as_bytes();
        self.fill(name, &[self.rows, columns.len()], |index| {
            columns[index % columns.len()]
        })
    }

    fn by_column(&mut self, columns: &str) -> Tensor {
        let rows = self.rows.max(columns.len());
        self.fill("output0", &[columns.len(), rows], |index| {
            columns.as_bytes()[index / rows]
        })
    }

    fn integers(&mut self, name: &str, data_type: DataType, count: usize, most: f32) -> Tensor {
        let values: Vec<_> = (0..count).map(|_| self.between(-1.5, most)).collect();
        typed(name, data_type, &[count], &values)
    }

    fn count(&mut self) -> Tensor {
        self.integers("count", DataType::I32, 1, self.rows as f32 * 1.3 + 2.0)
    }

    fn counted(&mut self, corners: &str) -> Vec<Tensor> {
        let classes = self.integers("classes", DataType::I32, self.rows, 3.2);
        vec![
            self.count(),
            self.by_row("boxes", corners),
            self.by_row("scores", "s"),
            classes,
        ]
    }

    fn queries(&mut self, logits: &str) -> Vec<Tensor> {
        vec![
            self.by_row("pred_logits", logits),
            self.by_row("pred_boxes", "uuii"),
        ]
    }

    pub fn detectors(&mut self) -> Vec<Case> {
        use Layout::*;
        let rows = self.rows;
        let prototypes = self.fill("output1", &[2, 7, 11], |_| b'l');
        let grid = [rows.div_ceil(13), 13];
        let coverage = self.fill("cov", &[3, grid[0], grid[1]], |_| b's');
        let distances = self.fill("bbox", &[12, grid[0], grid[1]], |_| b'i');
        let labels = self.integers("labels", DataType::I64, rows, 3.2);
        let masks = self.fill("mask_fcn_logits", &[rows, 3, 2, 2], |_| b'u');
        let layouts = [
            (Detectnet, vec![coverage, distances]),
            (Rows, vec![self.by_row("output", "nnffsc")]),
            (Yolov5, vec![self.by_row("output0", "xywwssss")]),
            (
                Yolov8,
                vec![self.by_column(&format!("xyww{}", "s".repeat(3)))],
            ),
            (
                Yolov8,
                vec![self.by_column(&format!("xyww{}", "u".repeat(37)))],
            ),
            (
                Yolov8Seg,
                vec![self.by_column("xywwsssll"), prototypes.clone()],
            ),
            (Yolov8Pose, vec![self.by_column("xywwsssxyuxyu")]),
            (Yolov8Obb, vec![self.by_column("xywwsssl")]),
            (EndToEnd, vec![self.by_row("output0", "nnffsc")]),
            (
                EndToEndSeg,
                vec![self.by_row("output0", "nnffscll"), prototypes],
            ),
            (EndToEndPose, vec![self.by_row("output0", "nnffscxyu")]),
            (EndToEndObb, vec![self.by_row("output0", "xywwscl")]),
            (EfficientNms, self.counted("nnff")),
            (Detr, self.queries("llll")),
            (
                RtDetr,
                vec![
                    labels,
                    self.by_row("boxes", "nnff"),
                    self.by_row("scores", "s"),
                ],
            ),
            (RtDetrUltralytics, vec![self.by_row("output0", "uuiisss")]),
            (RfDetr, self.queries("lll")),
        ];
        let stand_ins = [
            vec![self.by_row("output", "nnffsc")],
            vec![self.by_row("output", "nnffsc")],
            vec![self.by_row("NMS", "ucsiioo"), self.count()],
            self.counted("iioo"),
            self.counted("nnff"),
            self.counted("nnff"),
            self.queries("lll"),
            self.queries("lll"),
            vec![self.by_row("generate_detections", "nnffcs"), masks],
        ];
        let layouts = layouts.map(|(layout, outputs)| {
            Case::new(layout, outputs)
                .unchecked()
                .with(|config| config.num_classes = 3)
        });
        let stand_ins = STAND_INS
            .into_iter()
            .zip(stand_ins)
            .map(|(function, outputs)| stand_in(function, outputs));
        let all = layouts.into_iter().chain(stand_ins);
        all.chain(self.separate()).chain(self.described()).collect()
    }

    /// Detectors with their boxes and scores in separate outputs, or in an order of their own.
    fn separate(&mut self) -> Vec<Case> {
        let labels = self.integers("labels", DataType::I64, self.rows, 3.2);
        let classes = self.by_row("classes", "c");
        let layouts = [
            (
                Layout::Yolov5Face,
                vec![self.by_row("output", "xywwsxyxyxyxyxys")],
            ),
            (
                Layout::BoxesScores,
                vec![self.by_row("boxes", "nnff"), self.by_row("scores", "sss")],
            ),
            (
                Layout::Ssd,
                vec![self.by_row("scores", "sss"), self.by_row("boxes", "iioo")],
            ),
            (
                Layout::Tensorflow,
                vec![
                    self.by_row("boxes", "iioo"),
                    classes,
                    self.by_row("scores", "s"),
                    self.count(),
                ],
            ),
            (Layout::Mmdeploy, vec![self.by_row("dets", "nnffs"), labels]),
            (
                Layout::Paddle,
                vec![self.by_row("rows", "csnnff"), self.count()],
            ),
            (
                Layout::MovenetMulti,
                vec![self.by_row("output", &format!("{}iioos", "u".repeat(51)))],
            ),
        ];
        let case = |(layout, outputs)| {
            Case::new(layout, outputs)
                .unchecked()
                .with(|config| config.num_classes = 3)
        };
        layouts.map(case).into()
    }

    /// Each box format, activation and background that the keys can ask for.
    fn described(&mut self) -> Vec<Case> {
        let logits = [
            (Activation::Softmax, Background::First),
            (Activation::Softmax, Background::None),
            (Activation::Softmax, Background::Last),
            (Activation::Sigmoid, Background::First),
            (Activation::Sigmoid, Background::Last),
            (Activation::Sigmoid, Background::None),
        ];
        let mut cases = Vec::new();
        for ((_, format), (activation, background)) in BoxFormat::NAMED.into_iter().zip(logits) {
            let outputs = [self.by_row("boxes", "nnff"), self.by_row("scores", "lll")];
            cases.push(
                Case::new(Layout::BoxesScores, outputs)
                    .unchecked()
                    .with(|config| {
                        config.row_keys.format = Some(format);
                        config.row_keys.activation = Some(activation);
                        config.row_keys.background = Some(background);
                    }),
            );
        }
        for (layout, columns) in [(Layout::Yolov5, "xywwllll"), (Layout::Rows, "nnfflc")] {
            let case = Case::new(layout, [self.by_row("output", columns)]).unchecked();
            cases.push(case.with(|config| config.row_keys.activation = Some(Activation::Sigmoid)));
        }
        cases
    }

    /// Detectors whose rows the network's size sets, whatever `rows` is.
    pub fn anchored(&mut self) -> Vec<Case> {
        let cells = [8, 16, 32].map(|stride| 200usize.div_ceil(stride) * 100usize.div_ceil(stride));
        let all: usize = cells.iter().sum();
        let mut output = |name: &str, rows: usize, columns: &str| {
            self.rows = rows;
            self.by_row(name, columns)
        };
        let points = "iiiiiiiiii";
        let mut scrfd = Vec::new();
        let mut yunet = Vec::new();
        for (stride, rows) in [8, 16, 32].into_iter().zip(cells) {
            scrfd.extend(["s", "iooo", points].map(|it| output("", 2 * rows, it)));
            let kinds = [
                ("cls", "i"),
                ("obj", "o"),
                ("bbox", "uuil"),
                ("kps", points),
            ];
            yunet.extend(kinds.map(|(kind, it)| output(&format!("{kind}_{stride}"), rows, it)));
        }
        let layouts = [
            (Layout::Yolox, vec![output("output", all, "uuilssss")]),
            (
                Layout::Retinaface,
                ["llll", "ss", points]
                    .map(|it| output("", 2 * all, it))
                    .into(),
            ),
            (Layout::Scrfd, scrfd),
            (Layout::Yunet, yunet),
        ];
        layouts
            .map(|(layout, outputs)| Case::new(layout, outputs).unchecked())
            .into()
    }

    /// Three keypoints, with `rows` scores in a line. Only some have values that are not finite.
    pub fn poses(&mut self) -> Vec<Case> {
        let (rows, data_type) = (self.rows, self.data_type);
        let mut tame = |dims: &[usize]| {
            let values = (0..dims.iter().product()).map(|_| self.between(0.0, 90.0).floor() / 90.0);
            typed("scores", data_type, dims, &values.collect::<Vec<_>>())
        };
        vec![
            Case::new(Layout::HeatMaps, [tame(&[3, 5, rows])]),
            Case::new(Layout::Simcc, [tame(&[3, rows]), tame(&[3, 2 * rows])]),
            Case::new(
                Layout::HeatMaps,
                [self.fill("scores", &[3, 2, rows], |_| b's')],
            ),
        ]
    }

    pub fn texts_and_masks(&mut self) -> Vec<Case> {
        let (rows, data_type) = (self.rows, self.data_type);
        let mut scores = |dims: &[usize], most: f32| {
            let values = (0..dims.iter().product()).map(|_| self.between(0.0, most));
            typed("scores", data_type, dims, &values.collect::<Vec<_>>())
        };
        let mut cases = Vec::new();
        for (most, activation) in [(1.0, Activation::None), (9.0, Activation::Softmax)] {
            cases.push(
                Case::new(Layout::Ctc, [scores(&[13, rows + 1], most)]).with(|config| {
                    config.model_characters = (0..rows).map(|it| format!("{it},")).collect();
                    config.blank = Some(crate::description::layouts::Blank::First);
                    config.row_keys.activation = Some(activation);
                }),
            );
            cases.push(
                Case::new(Layout::Mask, [scores(&[13, rows + 1], most)]).with(|config| {
                    config.segmentation_threshold = 0.8;
                    config.row_keys.activation = Some(activation);
                }),
            );
        }
        cases
    }

    /// Blocks of text among pixels that are too weak, and one NaN.
    pub fn text_maps(&mut self) -> Vec<Case> {
        let (width, data_type) = (self.rows, self.data_type);
        let ranges = [
            (Activation::None, [0.0, 0.25, 1.0]),
            (Activation::Sigmoid, [-9.0, -1.0, 9.0]),
        ];
        let cases = ranges.map(|(activation, [least, middle, most])| {
            let mut values = Vec::from_iter((0..13 * width).map(|pixel| {
                let is_text = pixel / width % 7 < 5 && pixel % width % 40 < 30;
                let (low, high) = if is_text {
                    (middle, most)
                } else {
                    (least, middle)
                };
                self.between(low, high)
            }));
            values[width] = f32::NAN;
            let map = typed("map", data_type, &[13, width], &values);
            Case::new(Layout::DbText, [map])
                .with(|config| config.row_keys.activation = Some(activation))
        });
        cases.into()
    }

    pub fn segmentations(&mut self) -> Vec<Case> {
        let orders = [
            (TensorOrder::Nchw, [19, 3, self.rows]),
            (TensorOrder::Nhwc, [self.rows, 2, 5]),
        ];
        let cases = orders.map(|(order, dims)| {
            Case::new(Layout::Segmentation, [self.fill("scores", &dims, |_| b'l')]).with(|config| {
                config.segmentation_order = order;
                config.segmentation_probabilities = false;
            })
        });
        cases.into()
    }
}
