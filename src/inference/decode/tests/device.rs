//! The device stage gives exactly what the host gives.

use std::time::{Duration, Instant};

use crate::description::config::ClassAttrs;
use crate::foreign::cuda::{Device, DeviceBuffer, Graph, PinnedBuffer, Stream};
use crate::inference::decode::DeviceStage;

use super::samples::Random;
use super::*;

#[test]
fn every_kernel_compiles() {
    use DataType::*;
    // The kernels vary with the kind of scores and their type.
    let variants = [
        Layout::Rows,
        Layout::Yolov5,
        Layout::Detr,
        Layout::RfDetr,
        Layout::Segmentation,
    ];
    for data_type in [F32, F16, I8, I32, I64, U8] {
        let mut random = Random::new(1, 7, data_type);
        let cases = [random.detectors(), random.segmentations()].concat();
        for layout in variants {
            let case = cases
                .iter()
                .find(|case| case.config.layout == Some(layout))
                .unwrap();
            for capability in [75, 90] {
                assert!(case.decoder().compile_kernels(capability).unwrap());
            }
        }
    }
}

#[test]
fn poses_lines_of_text_and_anchored_detectors_have_a_device_stage() {
    let mut random = Random::new(1, 7, DataType::F32);
    for case in [
        random.poses().remove(0),
        random.text_maps().remove(0),
        random.anchored().remove(3),
    ] {
        assert!(case.decoder().compile_kernels(75).unwrap());
    }
}

/// The comparisons with the GPU would prove nothing otherwise.
#[test]
fn the_samples_give_objects_on_the_host() {
    let mut random = Random::new(1, 65, DataType::F32);
    let poses = random.poses()[..2].to_vec();
    for case in [random.detectors(), poses, random.anchored()].concat() {
        let is_counted = case.outputs.iter().any(|it| it.info.name == "count");
        assert!(
            is_counted || !case.detections().is_empty(),
            "{}",
            case.decoder().describe()
        );
    }
}

#[test]
fn the_device_stage_can_be_switched_off() {
    let case = Random::new(1, 7, DataType::F32).detectors().remove(0);
    assert!(
        !case
            .with(|config| config.gpu_decode = false)
            .decoder()
            .compile_kernels(75)
            .unwrap()
    );
}

/// Follows each buffer that the kernels write.
const GUARD: [u8; 64] = [0xa5; 64];

/// One batch on the GPU, with its work captured in a graph.
struct Batch<'a> {
    stream: &'a Stream,
    items: &'a [Case],
    decoder: Decoder,
    stage: DeviceStage,
    thresholds: ThresholdOverrides,
    graph: Graph,
    _outputs: Vec<DeviceBuffer>,
    parameters: DeviceBuffer,
    scratch: DeviceBuffer,
    results: PinnedBuffer,
}

impl<'a> Batch<'a> {
    /// The first item's config serves all.
    fn new(stream: &'a Stream, items: &'a [Case]) -> Self {
        let decoder = items[0].decoder();
        let stage = decoder.on_device(stream, None).unwrap().unwrap();
        let upload = |output: usize| {
            let parts: Vec<_> = items
                .iter()
                .map(|item| &item.outputs[output].host[..])
                .collect();
            stream.upload(&parts.concat()).unwrap()
        };
        let outputs: Vec<_> = (0..items[0].outputs.len()).map(upload).collect();
        let addresses: Vec<_> = outputs.iter().map(DeviceBuffer::address).collect();
        let parameters = DeviceBuffer::new(stream.device(), stage.parameter_bytes()).unwrap();
        let scratch = vec![GUARD[0]; stage.scratch_bytes(items.len()) + GUARD.len()];
        let scratch = stream.upload(&scratch).unwrap();
        let result_bytes = stage.result_bytes() * items.len() + GUARD.len();
        let mut results = PinnedBuffer::new(stream.device(), result_bytes).unwrap();
        results.fill(GUARD[0]);
        // SAFETY: the buffers have the sizes that the stage asks for, and outlive the graph.
        let graph = stream.capture(|| unsafe {
            stage.record(
                stream,
                &addresses,
                items.len(),
                parameters.address(),
                scratch.address(),
            )
        });
        let graph = graph.unwrap();
        Self {
            stream,
            items,
            decoder,
            stage,
            thresholds: ThresholdOverrides::default(),
            graph,
            _outputs: outputs,
            parameters,
            scratch,
            results,
        }
    }

    /// Runs the graph so many times, each time with the delivery if asked, and gives the mean time.
    fn run(&self, times: u32, deliver: bool) -> Duration {
        let (stream, count) = (self.stream, self.items.len());
        let mut parameters = vec![0; self.stage.parameter_bytes()];
        self.stage
            .write_parameters(self.thresholds, &mut parameters);
        let (scratch, results) = (self.scratch.address(), self.results.address());
        // SAFETY: all buffers outlive the waits.
        unsafe {
            stream
                .copy(
                    self.parameters.address(),
                    parameters.as_ptr() as u64,
                    parameters.len(),
                )
                .unwrap();
            stream.synchronize().unwrap();
            let start = Instant::now();
            for _ in 0..times {
                self.graph.launch(stream).unwrap();
                if deliver {
                    self.stage
                        .deliver(stream, count, count, scratch, results)
                        .unwrap();
                }
            }
            stream.synchronize().unwrap();
            start.elapsed() / times
        }
    }

    /// Returns the number of objects.
    #[track_caller]
    fn assert_equals_host(&self) -> usize {
        self.run(1, true);
        assert!(self.results.ends_with(&GUARD));
        assert!(
            self.stream
                .download(&self.scratch)
                .unwrap()
                .ends_with(&GUARD)
        );
        let mut objects = 0;
        for (item, result) in self
            .items
            .iter()
            .zip(self.results.chunks(self.stage.result_bytes()))
        {
            let mut outputs = item.outputs.clone();
            for (index, output) in outputs.iter_mut().enumerate() {
                if !self.stage.needs_host(index) {
                    output.host = aligned(&[]);
                }
            }
            let mut counts = Counts::default();
            let found = self.decoder.decode(
                &outputs,
                Some(&aligned(result)),
                &item.mapping,
                self.thresholds,
                &mut counts,
            );
            let (expected, expected_counts) =
                item.run_with(&self.decoder, self.thresholds).unwrap();
            let what = format!("{} on {}", self.decoder.describe(), outputs[0].info);
            match (found.unwrap(), expected) {
                (Decoded::Detections(found), Decoded::Detections(expected)) => {
                    for (found, expected) in found.iter().zip(&expected) {
                        assert_eq!(found, expected, "{what}");
                    }
                    assert_eq!(found.len(), expected.len(), "{what}");
                    objects += found.len();
                }
                (found, expected) => {
                    assert_eq!(found, expected, "{what}");
                    objects += usize::from(found != Decoded::Classification(Default::default()));
                }
            }
            assert_eq!(counts, expected_counts, "{what}");
        }
        objects
    }
}

fn stream() -> Stream {
    Stream::new(Device::open(0).unwrap()).unwrap()
}

/// A batch of three items for each of the cases.
fn batches(
    rows: usize,
    data_type: DataType,
    cases: fn(&mut Random) -> Vec<Case>,
) -> Vec<[Case; 3]> {
    let [first, second, third] =
        [1, 2, 3].map(|seed| cases(&mut Random::new(seed, rows, data_type)));
    (first.into_iter().zip(second).zip(third))
        .map(|((a, b), c)| [a, b, c])
        .collect()
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_every_layout_equals_the_host() {
    let stream = stream();
    for data_type in [DataType::F32, DataType::F16] {
        for rows in [1, 7, 65, 1031] {
            for items in batches(rows, data_type, Random::detectors) {
                let objects = Batch::new(&stream, &items).assert_equals_host();
                assert!(
                    objects > 0 || rows < 65,
                    "{}",
                    items[0].decoder().describe()
                );
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_anchored_detectors_equal_the_host() {
    let stream = stream();
    for data_type in [DataType::F32, DataType::F16] {
        for items in batches(0, data_type, Random::anchored) {
            assert!(Batch::new(&stream, &items).assert_equals_host() > 0);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_texts_and_masks_equal_the_host() {
    let stream = stream();
    for data_type in [DataType::F32, DataType::F16] {
        for rows in [7, 131, 6624] {
            for batch in batches(rows, data_type, Random::texts_and_masks) {
                assert_eq!(
                    Batch::new(&stream, &batch).assert_equals_host(),
                    3,
                    "{rows}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_lines_of_text_equal_the_host() {
    let stream = stream();
    for data_type in [DataType::F32, DataType::F16] {
        for width in [7, 131, 256] {
            for batch in batches(width, data_type, Random::text_maps) {
                assert!(
                    Batch::new(&stream, &batch).assert_equals_host() >= 3,
                    "{width}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_poses_equal_the_host() {
    let stream = stream();
    for data_type in [DataType::F32, DataType::F16] {
        for rows in [1, 7, 48, 131, 1031] {
            let batches = batches(rows, data_type, Random::poses);
            let found = batches
                .iter()
                .map(|it| Batch::new(&stream, it).assert_equals_host());
            assert!(found.sum::<usize>() >= 3, "{rows}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_every_cluster_mode_equals_the_host() {
    use ClusterMode::*;
    let stream = stream();
    let modes = [
        (GroupRectangles, false),
        (Dbscan, false),
        (Nms, false),
        (Nms, true),
        (Hybrid, true),
        (None, false),
    ];
    for (mode, across_classes) in modes {
        for mut items in batches(211, DataType::F32, Random::detectors) {
            let config = &mut items[0].config;
            (config.cluster_mode, config.class_agnostic_nms) = (Some(mode), across_classes);
            let all = ClassAttrs {
                eps: 0.7,
                min_boxes: 2,
                ..ClassAttrs::default()
            };
            let strict = ClassAttrs {
                pre_threshold: 0.5,
                post_threshold: 0.625,
                nms_iou: Some(0.1),
                topk: Some(5),
                ..all.clone()
            };
            (config.classes.all, config.classes.numbered) = (all, [(1, strict)].into());
            Batch::new(&stream, &items).assert_equals_host();
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_follows_thresholds_from_no_survivors_to_all() {
    let stream = stream();
    for mut items in batches(4099, DataType::F32, Random::detectors) {
        if !matches!(
            items[0].config.layout,
            Some(Layout::Yolov8Pose | Layout::EndToEnd)
        ) {
            continue;
        }
        items[0].config.classes.all.post_threshold = -1.0;
        let mut batch = Batch::new(&stream, &items);
        let found = [(2.0, 0.3), (0.0, 0.2), (-1.0, 1.0)].map(|(score, iou)| {
            batch.thresholds.score = Some(score);
            batch.thresholds.iou = Some(iou);
            batch.assert_equals_host()
        });
        assert!(
            found[0] < 30 && found[1] > 100 && found[2] > 3 * 2500,
            "{found:?}"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_keeps_a_whole_crowd_by_default() {
    let rows = (0..5000u16).map(|object| {
        let [x, y] = [object % 100 * 2, object / 100 * 2].map(f32::from);
        [x, y, x + 1.5, y + 1.5, 0.9, 0.0]
    });
    let outputs = [by_row("output", &Vec::from_iter(rows))];
    let case = Case::parsed_by("NvDsInferParseYolo", outputs);
    let items = [case.with(|config| config.cluster_mode = None)];
    assert_eq!(Batch::new(&stream(), &items).assert_equals_host(), 5000);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_class_maps_equal_the_host() {
    let stream = stream();
    for data_type in [DataType::F32, DataType::F16, DataType::I8] {
        for rows in [1, 7, 341, 512, 1031] {
            for items in batches(rows, data_type, Random::segmentations) {
                let mut batch = Batch::new(&stream, &items);
                batch.assert_equals_host();
                batch.thresholds.score = Some(2.0);
                batch.assert_equals_host();
            }
        }
    }
}

fn print_times(what: &str, stream: &Stream, item: &Case, count: usize) {
    let items = vec![item.clone(); count];
    let batch = Batch::new(stream, &items);
    let objects = batch.assert_equals_host() / count;
    let (kernels, delivered) = (batch.run(100, false), batch.run(100, true));
    let start = Instant::now();
    for _ in 0..10 {
        item.run(&batch.decoder).unwrap();
    }
    let host = start.elapsed() / 10 * count as u32;
    println!(
        "{what}, batch {count}, {objects} objects each: kernels {kernels:.1?}, with delivery \
         {delivered:.1?}; host {host:.1?} without its copy"
    );
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_times_of_decoding() {
    let stream = stream();
    let mut random = Random::new(1, 0, DataType::F32);
    // A busy scene: 30 objects, each seen by 10 candidates.
    let mut rows = vec![[0.01; 84]; 8400];
    for (index, row) in rows.iter_mut().step_by(28).enumerate() {
        let object = index % 30;
        row[..4].copy_from_slice(&[
            object as f32 * 6.0 + random.between(5.0, 6.0),
            50.0,
            5.0,
            30.0,
        ]);
        row[4 + object % 4] = random.between(0.3, 0.9);
    }
    let values: Vec<_> = (0..84 * 8400)
        .map(|index| rows[index % 8400][index / 8400])
        .collect();
    for data_type in [DataType::F32, DataType::F16] {
        let case = Case::new(
            Layout::Yolov8,
            [typed("output0", data_type, &[84, 8400], &values)],
        );
        assert_eq!(case.detections().len(), 30);
        for count in [1, 8, 32] {
            print_times(
                &format!("84x8400 {}", data_type.name()),
                &stream,
                &case,
                count,
            );
        }
    }
    let scores: Vec<_> = (0..19 * 512 * 512)
        .map(|_| random.between(0.0, 1.0))
        .collect();
    let case = Case::new(
        Layout::Segmentation,
        [tensor("scores", &[19, 512, 512], &scores)],
    );
    print_times(
        "19x512x512 fp32",
        &stream,
        &case.with(|config| config.segmentation_probabilities = false),
        8,
    );
}
