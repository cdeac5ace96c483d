//! What the keys mean, alone and together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use crate::description::config::{
    self, Backend, ClusterMode, Config, ExtraInput, IoFormat, LayerPrecision, Layout, NetworkType,
    Sampling, parse_id_list,
};
use crate::values::tensor::DataType;
use strum::VariantArray;

use crate::description::config::tests::{INI, assert_fails, assert_warns, clean, property};

#[test]
fn the_reference_page_is_in_step_with_the_table() {
    let page = std::fs::read_to_string("docs/configuration.md").unwrap();
    let tables = config::reference();
    assert!(
        page.contains(&format!("\n\n{tables}## ")),
        "docs/configuration.md should hold these tables:\n\n{tables}"
    );
}

#[test]
fn the_page_on_models_has_a_row_for_each_decoder() {
    let page = std::fs::read_to_string("docs/models.md").unwrap();
    for layout in Layout::VARIANTS.iter().filter(|&&it| it != Layout::Auto) {
        assert!(page.contains(&format!("\n| `{layout}` |")), "{layout}");
    }
}

#[test]
fn the_examples_of_the_reference_page_are_valid() {
    let page = std::fs::read_to_string("docs/configuration.md").unwrap();
    let [ini, yaml] = [
        ("```ini\n", INI),
        ("```yaml\n", crate::description::config::tests::YAML),
    ]
    .map(|(fence, name)| {
        let block = page.split(fence).nth(1).unwrap().split("```").next();
        clean(crate::description::config::tests::parse(
            name,
            block.unwrap(),
        ))
    });
    ini.validate().unwrap();
    assert_eq!(ini, yaml);
}

#[test]
fn our_own_keys_reach_their_fields() {
    let found = clean(property(
        "backend=cpu\nlanes=3\ncuda-graphs=0\ngpu-decode=0\nengine-cache=0\nengine-cache-dir=c\n\
         decoder=yolov8-pose\nclass-agnostic-nms=1\nclip-boxes=0\nzero-parser-angle=1\n\
         keypoint-shape=17;3\nclassifier-softmax=1\nsegmentation-probabilities=0\n\
         input-mean=0.5;0.25;1\ninput-std=1;2;4\npad-value=114\nsampling=half-pixel\n\
         extra-inputs=a:0:frame-size;b:network-size;c:1.5;d:1, 2\nmodel-instance-id=one\n\
         batch-timeout=250\nheld-output-limit=64",
    ));
    let mut expected = Config::default();
    expected.engine.backend = Backend::Cpu;
    expected.engine.lanes = 3;
    expected.engine.cuda_graphs = Some(false);
    expected.engine.cache = false;
    expected.engine.cache_dir = Some("/configs/c".into());
    expected.decode.gpu_decode = false;
    expected.decode.layout = Some(Layout::Yolov8Pose);
    expected.decode.class_agnostic_nms = true;
    expected.decode.clip_boxes = false;
    expected.decode.zero_parser_angle = Some(true);
    expected.decode.keypoint_shape = Some([17, 3]);
    expected.decode.row_keys.activation = Some(crate::description::layouts::Activation::Softmax);
    expected.decode.segmentation_probabilities = false;
    expected.input.mean = vec![0.5, 0.25, 1.0];
    expected.input.deviation = vec![1.0, 2.0, 4.0];
    expected.input.pad_value = 114;
    expected.input.sampling = Sampling::HalfPixel;
    expected.input.extra_inputs = BTreeMap::from([
        ("a:0".into(), ExtraInput::FrameSize),
        ("b".into(), ExtraInput::NetworkSize),
        ("c".into(), ExtraInput::Constant(vec![1.5])),
        ("d".into(), ExtraInput::Constant(vec![1.0, 2.0])),
    ]);
    expected.element.model_instance_id = Some("one".into());
    expected.element.batch_timeout = Duration::from_micros(250);
    expected.output.held_limit_mib = 64;
    assert_eq!(found, expected);
}

#[test]
fn bad_values_are_refused_with_line_key_and_cause() {
    for (line, cause) in [
        ("gie-unique-id=0", "must not be 0"),
        ("batch-size=1025", "1025 is outside 1 to 1024"),
        ("batch-size=1.5", "'1.5' is not a 32-bit whole number"),
        ("process-mode=", "has no value"),
        ("interval=-1", "-1 is below 0"),
        ("lanes=17", "17 is outside 0 to 16"),
        ("network-type=4", "'4' is not one of 0, 1, 2, 3, 100"),
        ("decoder=yolo", "'yolo' is not one of auto, detectnet"),
        ("enable-dla=2", "'2' is not 0, 1, true or false"),
        ("net-scale-factor=1/255", "'1/255' is not a number"),
        ("net-scale-factor=0,5", "'0,5' is not a number"),
        ("net-scale-factor=nan", "'nan' is not a number"),
        ("net-scale-factor=1e39", "'1e39' is not a number"),
        ("offsets=1;2;3;4;5", "takes at most 4 values"),
        ("infer-dims=640;640", "takes 3 values (C;H;W), not 2"),
        ("input-std=1;0;1", "every value must be above 0"),
        ("keypoint-shape=17;4", "takes 1 to 10000 keypoints"),
        ("extra-inputs=size", "'size' is not name:frame-size"),
        ("infer-dims=3;99999;99999", "29999400003 values are above"),
        ("num-detected-classes=100001", "100001 is outside"),
        ("classifier-threshold=-0.5", "-0.5 is negative"),
    ] {
        let key = line.split('=').next().unwrap();
        assert_fails(property(line), &format!("a.txt:2: {key}: {cause}"));
    }
}

#[test]
fn keys_without_effect_say_so() {
    for lines in [
        "dynamic-properties=a=1;b=2",
        "symmetric-padding=1",
        "parse-bbox-func-name=Parse",
        "offsets=1;2;3\nnet-scale-factor=0",
        "offsets=1;2;3\nmean-file=m.ppm",
        "scaling-filter=2\nsampling=half-pixel",
        "filter-out-class-ids=1;-1",
        "operate-on-class-ids=0;-2",
    ] {
        assert_warns(property(lines), "has no effect");
    }
}

#[test]
fn the_filter_that_rsinfer_lacks_says_so() {
    assert_warns(
        property("scaling-filter=5"),
        "results differ from nvinfer's",
    );
}

#[test]
fn older_keys_yield_to_their_successors_wherever_they_stand() {
    let loaded = property("is-classifier=1\nenable-dbscan=1\ninput-dims=3;4;5;1").unwrap();
    assert!(loaded.sets("infer-dims") && !loaded.sets("batch-size"));
    let config = loaded.config;
    assert_eq!(config.decode.network_type, NetworkType::Classifier);
    assert_eq!(config.decode.cluster_mode, Some(ClusterMode::Dbscan));
    assert_eq!(config.input.infer_dims, Some([3, 4, 5]));
    assert_eq!(config.engine.legacy.uff_input_order, 1);
    assert_eq!(config.input.order, None);

    for (old, new) in [
        ("is-classifier=1", "network-type=2"),
        ("enable-dbscan=1", "cluster-mode=2"),
        ("uff-input-dims=3;4;5;1", "infer-dims=3;8;8"),
    ] {
        for lines in [format!("{old}\n{new}"), format!("{new}\n{old}")] {
            let config = assert_warns(property(&lines), "ignored");
            assert_eq!(config, clean(property(new)));
        }
    }
}

#[test]
fn layer_lists_split_from_the_right() {
    let engine = clean(property(
        "output-io-formats=out:0:fp16:chw4\nlayer-device-precision=/a/b:1:int8:dla;",
    ))
    .engine;
    let format = IoFormat {
        tensor: "out:0".into(),
        data_type: DataType::F16,
        format: 3,
    };
    let precision = LayerPrecision {
        layer: "/a/b:1".into(),
        data_type: DataType::I8,
        on_dla: true,
    };
    assert_eq!(engine.output_io_formats, [format]);
    assert_eq!(engine.layer_precisions, [precision]);
    assert_warns(property("output-io-formats=a:fp8:chw"), "fp32 is used");
    assert_warns(property("output-io-formats=a"), "'a' is not tensor:type");
}

#[test]
fn all_classes_applies_first_wherever_it_stands() {
    let classes = clean(property(
        "num-detected-classes=2\n[class-attrs-1]\ntopk=5\n\
         [class-attrs-all]\ntopk=9\npre-cluster-threshold=0.1\nthreshold=0.5",
    ))
    .decode
    .classes;
    let of = |class| (classes.get(class).topk, classes.get(class).pre_threshold);
    assert_eq!([of(0), of(1)], [(Some(9), 0.5), (Some(5), 0.5)]);
}

#[test]
fn class_groups_are_checked() {
    for (group, fault) in [
        ("[class-attrs-2]", "below num-detected-classes, 2"),
        ("[class-attrs-99999999999]", "below num-detected-classes"),
        ("[class-attrs-car]", "end in 'all' or a class number"),
        ("[class-attrs-0]\nnms-iou-threshold=1.5", "outside 0 to 1"),
        ("[class-attrs-0]\nbg-color=1;0;0", "takes 4 values"),
        ("[class-attrs-0]\ntopk=-1", ":4: topk: -1 is below 0"),
    ] {
        assert_fails(property(&format!("num-detected-classes=2\n{group}")), fault);
    }
}

#[test]
fn class_groups_count_only_for_detectors_and_decoders() {
    let group = "network-type=1\n[class-attrs-7]\ntopk=3";
    let config = assert_warns(property(group), "only network types 0 and 3");
    assert_eq!(config.decode.classes.get(7).topk, None);
    let config = clean(property(&format!("decoder=auto\n{group}")));
    assert_eq!(config.decode.classes.get(7).topk, Some(3));
    config.validate().unwrap();
}

#[test]
fn a_file_leaves_the_rest_of_its_base_alone() {
    let mut expected = Config::for_model(Path::new("m.onnx"));
    let text = b"[property]\nclip-boxes=0\n[class-attrs-all]\ntopk=7";
    let found = clean(config::parse(expected.clone(), text, Path::new(INI)));
    expected.decode.clip_boxes = false;
    expected.decode.classes.all.topk = Some(7);
    assert_eq!(found, expected);
}

#[test]
fn keys_are_checked_against_each_other() {
    let validate = |lines: &str| property(lines).unwrap().config.validate();
    assert_fails(validate(""), "a detector needs num-detected-classes");
    for (lines, fault) in [
        ("network-type=3", "need cluster-mode=4"),
        ("output-instance-mask=1", "need cluster-mode=4"),
        ("infer-dims=224;224;3", "infer-dims is C;H;W"),
        ("infer-dims=3;20000;20000", "above a picture's limit"),
        ("offsets=1", "offsets needs a value for each"),
        ("model-color-format=2\ninput-std=1;1;1", "input-std needs"),
        ("overwrite-input-tensor=1", "needs ip-tensor-file"),
    ] {
        assert_fails(validate(&format!("num-detected-classes=1\n{lines}")), fault);
    }
    for lines in [
        "network-type=100\nuff-file=a.uff",
        "network-type=1\ninput-tensor-from-meta=1\ninfer-dims=96;224;224",
        "decoder=yolov8-seg\noutput-instance-mask=1",
    ] {
        assert_eq!(validate(lines), Ok(()));
    }
}

#[test]
fn id_lists_take_any_separator() {
    for text in [
        "0:2:",
        "0;2;",
        "2,0",
        " 0, 2 ",
        "0 2",
        "-1:0:2",
        "0;-1;2;-1",
    ] {
        assert_eq!(parse_id_list(text).unwrap(), BTreeSet::from([0, 2]));
    }
    for text in ["", "-1", "-1:", "-1;"] {
        assert_eq!(parse_id_list(text).unwrap(), BTreeSet::new());
        let lines = format!("operate-on-class-ids={text}\nfilter-out-class-ids={text}");
        assert_eq!(clean(property(&lines.replace(':', ""))), Config::default());
    }
    for text in ["car", "-", "0:--1", "99999999999"] {
        assert_fails(parse_id_list(text), "not a list of class ids");
    }
}
