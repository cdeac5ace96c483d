//! What `rsinferoverlay` draws, and the caps that it takes.

use std::f32::consts::FRAC_PI_2;

use crate::stream::attach::Wanted;
use crate::values::results::{Decoded, Detection, Keypoint};
use gst::prelude::*;

use crate::stream::attach::tests::fixtures::*;
use crate::stream::attach::tests::pipelines::*;

/// Four times the size at which results are attached, as behind a scaler.
const FRAME: [u32; 2] = [384, 256];
const GREY: [u8; 4] = [40, 40, 40, 0];
const OVERLAY: &str = "rsinferoverlay ! capsfilter caps=video/x-raw,format=RGBx";

struct Picture(Vec<[u8; 3]>);

impl Picture {
    fn of(buffer: &gst::BufferRef) -> Self {
        let bytes = buffer.map_readable().unwrap();
        Self(bytes.chunks(4).map(|it| [it[0], it[1], it[2]]).collect())
    }

    fn showing(decoded: Decoded) -> Self {
        Self::styled(decoded, "")
    }

    fn styled(decoded: Decoded, properties: &str) -> Self {
        let overlay = OVERLAY.replacen('!', &format!("{properties} !"), 1);
        let mut buffer = filled(FRAME, GREY);
        attach_to(&mut buffer, &config(1), Wanted::Frames, |snapshot| {
            vec![on_frame(snapshot, 0, decoded)]
        });
        Self::of(&through(&overlay, FRAME, buffer))
    }

    fn with(found: impl Into<Vec<Detection>>) -> Self {
        Self::showing(Decoded::Detections(found.into()))
    }

    fn at(&self, x: u32, y: u32) -> [u8; 3] {
        self.0[(y * FRAME[0] + x) as usize]
    }

    fn is_drawn(&self, x: u32, y: u32) -> bool {
        self.at(x, y) != GREY[..3]
    }

    fn drawn_in_row(&self, y: u32) -> usize {
        (0..FRAME[0]).filter(|&x| self.is_drawn(x, y)).count()
    }

    fn is_blank(&self) -> bool {
        (0..FRAME[1]).all(|y| self.drawn_in_row(y) == 0)
    }
}

/// From (40, 80) to (200, 200) in the frame.
fn labelled(label: &str) -> Detection {
    detection(0, label, [10.0, 20.0, 40.0, 30.0])
}

#[test]
fn a_frame_without_results_is_unchanged() {
    assert!(Picture::of(&through(OVERLAY, FRAME, filled(FRAME, GREY))).is_blank());
}

#[test]
fn a_box_is_an_outline_in_the_colour_of_its_class() {
    let other = detection(1, "bee", [60.0, 20.0, 20.0, 30.0]);
    let picture = Picture::with([labelled("cat"), other]);
    let colour = picture.at(40, 140);
    for (x, y) in [(200, 140), (120, 80), (120, 200)] {
        assert_eq!(picture.at(x, y), colour);
    }
    assert_eq!(picture.drawn_in_row(140), 4 * 2);
    assert!(colour[1] > 200 && picture.at(240, 140) != colour);
}

#[test]
fn a_box_turns_clockwise_about_its_centre() {
    let turned = |angle| {
        Picture::with([Detection {
            angle,
            ..labelled("cat")
        }])
    };
    let upright = turned(FRAC_PI_2);
    assert!(upright.is_drawn(60, 140) && upright.is_drawn(120, 220) && !upright.is_drawn(40, 140));
    // The middle of the right edge has moved down.
    let tilted = turned(0.5);
    assert!(tilted.is_drawn(190, 178) && !tilted.is_drawn(190, 102));
}

#[test]
fn a_mask_tints_its_part_of_the_box() {
    let picture = Picture::with([Detection {
        mask: rich_detection().mask,
        ..labelled("cat")
    }]);
    let quarters = [(50, 90), (190, 90), (50, 190), (190, 190)];
    let tinted = quarters.map(|(x, y)| picture.is_drawn(x, y));
    assert_eq!(tinted, [false, true, true, false]);
    assert!(!picture.is_drawn(210, 90));
}

#[test]
fn a_class_map_tints_all_but_the_background() {
    let picture = Picture::showing(segmentation().0);
    assert!(picture.is_drawn(0, 0) && picture.is_drawn(90, 255) && !picture.is_drawn(300, 128));
}

#[test]
fn confident_keypoints_are_dots_and_seventeen_are_a_skeleton() {
    let point = |x, y, confidence| Keypoint { x, y, confidence };
    let mut keypoints = vec![point(30.0, 45.0, 0.25); 17];
    keypoints[..2].copy_from_slice(&[point(20.0, 30.0, 1.0), point(40.0, 30.0, 1.0)]);
    for (count, has_limb) in [(17, true), (3, false)] {
        let picture = Picture::with([Detection {
            keypoints: keypoints[..count].into(),
            ..labelled("cat")
        }]);
        assert_eq!([picture.at(80, 120), picture.at(160, 120)], [[255; 3]; 2]);
        assert_eq!(picture.is_drawn(120, 120), has_limb);
        assert!(!picture.is_drawn(120, 180));
    }
}

#[test]
fn a_label_is_one_line_of_plain_text() {
    let strip = |label| Picture::with([labelled(label)]).drawn_in_row(78);
    assert!(strip("<b>cat</b>") > strip("cat") + 30);
    assert!(Picture::with([labelled("cat")]).0 != Picture::with([labelled("dog")]).0);
    assert!(Picture::with([labelled("a\nb")]).0 == Picture::with([labelled("a b")]).0);
    assert!(strip(&"%s&é".repeat(10_000)) > 300);
}

/// The box that stands for a missing glyph has two bars of its whole height, and these have none.
#[test]
fn labels_in_other_scripts_are_glyphs() {
    let tall_bars = |label: &str| {
        let picture = Picture::with([labelled(label)]);
        let is_ink = |x, y| picture.at(x, y)[1] < 170 && picture.is_drawn(x, y);
        let ink_in_column = |x| (58..79).filter(|&y| is_ink(x, y)).count();
        let inks: Vec<_> = (41..52).map(ink_in_column).collect();
        assert!(inks.iter().any(|&ink| ink > 0), "{label} is blank");
        inks.iter().filter(|&&ink| ink >= 9).count()
    };
    assert!(tall_bars("\u{10fffd}") > 0);
    for label in ["二", "へ", "으", "ـ"] {
        assert_eq!(tall_bars(label), 0, "{label}");
    }
}

#[test]
fn a_frames_class_is_written_in_its_corner() {
    let picture = Picture::showing(classification("indoors"));
    assert_eq!((picture.at(0, 0), picture.drawn_in_row(40)), ([255; 3], 0));
}

#[test]
fn unusable_boxes_and_masks_spoil_nothing_else() {
    let mut found: Vec<_> = [f32::NAN, f32::INFINITY, 3e38, -5.0]
        .map(|width| detection(0, "odd", [1.0, 1.0, width, 9.0]))
        .into();
    assert!(Picture::with(found.clone()).is_blank());
    let mut mask = rich_detection().mask.unwrap();
    mask.width = u32::MAX;
    found.push(Detection {
        mask: Some(mask),
        ..labelled("cat")
    });
    assert!(Picture::with(found).0 == Picture::with([labelled("cat")]).0);
}

#[test]
fn a_detectors_boxes_are_drawn_once_on_yuv_video() {
    let through_format = |format| {
        let caps = format!("video/x-raw,format={format}");
        let description = format!("videoconvert ! {caps} ! {DETECTOR} ! {OVERLAY}");
        Picture::of(&through(&description, FRAME, filled(FRAME, RED)))
    };
    // A second box, from the region of interest, would cover this one in another colour.
    for format in ["BGRx", "NV12", "I420"] {
        assert_eq!(through_format(format).at(192, 40)[1], 255, "{format}");
    }
}

#[test]
fn cuda_memory_is_taken_where_it_can_be_downloaded() {
    let system = caps(FRAME);
    let mut cuda = system.clone();
    (cuda.make_mut()).set_features_simple(Some(gst::CapsFeatures::new(["memory:CUDAMemory"])));
    let mut harness = harness(OVERLAY, FRAME);
    let pad = harness.srcpad().unwrap();
    let has_downloader = gst::ElementFactory::find("cudadownload").is_some();
    assert_eq!(pad.peer_query_accept_caps(&cuda), has_downloader);

    downloader::register();
    let offered = pad.peer_query_caps(None);
    assert!(offered.can_intersect(&cuda));
    assert!(offered.features(0).unwrap().contains("memory:SystemMemory"));
    for caps in [&cuda, &system, &cuda] {
        assert!(harness.push_event(gst::event::Caps::new(caps)));
        let mut buffer = filled(FRAME, GREY);
        detect(&mut buffer, vec![labelled("cat")]);
        let picture = Picture::of(&harness.push_and_pull(buffer).unwrap());
        assert!(picture.is_drawn(40, 140));
    }
}

/// A `cudadownload` that changes only the caps, for machines without CUDA.
mod downloader {
    use std::sync::LazyLock;

    use gst::prelude::*;
    use gst_base::subclass::BaseTransformMode;
    use gst_base::subclass::prelude::*;

    glib::wrapper! {
        pub struct Downloader(ObjectSubclass<State>)
            @extends gst_base::BaseTransform, gst::Element, gst::Object;
    }

    pub fn register() {
        let name = "cudadownload";
        let kind = Downloader::static_type();
        gst::Element::register(None, name, gst::Rank::NONE, kind).unwrap();
    }

    #[derive(Default)]
    pub struct State;

    #[glib::object_subclass]
    impl ObjectSubclass for State {
        const NAME: &'static str = "TestDownloader";
        type Type = Downloader;
        type ParentType = gst_base::BaseTransform;
    }

    impl ObjectImpl for State {}
    impl GstObjectImpl for State {}

    impl ElementImpl for State {
        fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
            static METADATA: LazyLock<gst::subclass::ElementMetadata> =
                LazyLock::new(|| gst::subclass::ElementMetadata::new("a", "b", "c", "d"));
            Some(&METADATA)
        }

        fn pad_templates() -> &'static [gst::PadTemplate] {
            static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
                let sink = ("sink", gst::PadDirection::Sink, "(memory:CUDAMemory)");
                [sink, ("src", gst::PadDirection::Src, "")].map(|(name, direction, memory)| {
                    let caps = format!("video/x-raw{memory}").parse().unwrap();
                    gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps).unwrap()
                })
            });
            &*TEMPLATES
        }
    }

    impl BaseTransformImpl for State {
        const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
        const PASSTHROUGH_ON_SAME_CAPS: bool = false;
        const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

        fn transform_caps(
            &self,
            direction: gst::PadDirection,
            caps: &gst::Caps,
            filter: Option<&gst::Caps>,
        ) -> Option<gst::Caps> {
            let mut caps = caps.clone();
            let to_sink = direction == gst::PadDirection::Src;
            let features = to_sink.then(|| gst::CapsFeatures::new(["memory:CUDAMemory"]));
            caps.make_mut().set_features_simple(features);
            Some(filter.map_or(caps.clone(), |filter| caps.intersect(filter)))
        }

        fn transform_ip(&self, _: &mut gst::BufferRef) -> Result<gst::FlowSuccess, gst::FlowError> {
            Ok(gst::FlowSuccess::Ok)
        }
    }
}

#[test]
fn each_property_hides_its_part() {
    let layers = ["boxes", "labels", "confidences", "masks", "keypoints"];
    let with_only = |shown: &str| {
        let settings = layers.map(|layer| format!("{layer}={}", layer == shown));
        Picture::styled(
            Decoded::Detections(vec![rich_detection()]),
            &settings.join(" "),
        )
    };
    assert!(with_only("nothing").is_blank());
    for layer in layers {
        assert!(!with_only(layer).is_blank(), "{layer}");
    }
    assert!(Picture::styled(classification("cat"), "attributes=false").is_blank());
    assert!(Picture::styled(depth(), "maps=false").is_blank());
}

#[test]
fn lines_and_letters_have_the_sizes_that_are_set() {
    let drawn = |properties, row| {
        let found = Decoded::Detections(vec![labelled("cat")]);
        Picture::styled(found, properties).drawn_in_row(row)
    };
    assert_eq!([drawn("", 150), drawn("line-width=6", 150)], [4, 12]);
    assert_eq!(drawn("", 45), 0);
    assert!(drawn("font-size=40", 45) > 100);
}

#[test]
fn depth_runs_from_blue_to_red() {
    let picture = Picture::showing(depth());
    let [near, far] = [10, FRAME[0] - 10].map(|x| picture.at(x, 100));
    assert!(
        near[2] > 200 && near[0] < 20 && far[0] > 200 && far[2] < 20,
        "{near:?} {far:?}"
    );
}
