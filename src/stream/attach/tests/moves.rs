//! Results behind elements that move the picture.

use crate::stream::attach::FrameResults;
use crate::values::results::{Decoded, Detection, Rect};
use gst::prelude::*;
use gst_video::{VideoCropMeta, VideoFormat, VideoFrameFlags, VideoInfo, VideoMeta};

use crate::stream::attach::tests::fixtures::*;
use crate::stream::attach::tests::pipelines::*;
use crate::stream::attach::tests::plain::classes;

const SPOT: [f32; 4] = [20.0, 8.0, 32.0, 16.0];
const SQUARE: &str = "video/x-raw,width=96,height=96,pixel-aspect-ratio=1/1";

/// A blue picture with a red spot, and these objects.
fn picture(found: Vec<Detection>) -> gst::Buffer {
    crate::support::backend::init();
    let is_spot = |x, y| (20..52).contains(&x) && (8..24).contains(&y);
    let places = (0..SIZE[1]).flat_map(|y| (0..SIZE[0]).map(move |x| (x, y)));
    let pixels = places.flat_map(|(x, y)| if is_spot(x, y) { RED } else { [0, 0, 255, 0] });
    let mut buffer = gst::Buffer::from_mut_slice(pixels.collect::<Vec<_>>());
    buffer.make_mut().set_pts(gst::ClockTime::ZERO);
    buffer.make_mut().set_duration(gst::ClockTime::SECOND / 30);
    detect(&mut buffer, found);
    buffer
}

/// Where the red is in an RGBx picture.
fn red_part(buffer: &gst::BufferRef, width: usize) -> Option<Rect> {
    let bytes = buffer.map_readable().unwrap();
    let red = bytes
        .chunks(4)
        .enumerate()
        .filter(|(_, pixel)| pixel[0] > 127);
    let (xs, ys): (Vec<_>, Vec<_>) = red.map(|(at, _)| (at % width, at / width)).unzip();
    let [left, top] = [xs.iter().min()?, ys.iter().min()?];
    let [right, bottom] = [xs.iter().max()?, ys.iter().max()?];
    Some(rect(
        [*left, *top, right + 1 - left, bottom + 1 - top].map(|value| value as f32),
    ))
}

fn sides(rect: Rect) -> [f32; 4] {
    [rect.left, rect.top, rect.width, rect.height]
}

/// Checks that a secondary behind `step` sees the spot or nothing. Returns whether it saw it.
#[track_caller]
fn follows(step: &str) -> bool {
    let to_rgb = "videoconvert ! video/x-raw,format=RGBx";
    let mut harness = harness(
        &format!("videoconvert ! {step} ! {to_rgb} ! {CLASSIFIER}"),
        SIZE,
    );
    harness
        .push(picture(vec![detection(0, "spot", SPOT)]))
        .unwrap();
    harness.push_event(gst::event::Eos::new());
    let buffer = harness.pull().unwrap();
    let info = VideoInfo::from_caps(&harness.sinkpad().unwrap().current_caps().unwrap()).unwrap();
    let results = FrameResults::gather(&buffer, Some([info.width(), info.height()]));
    let [object] = &results.objects[..] else {
        assert_eq!(results.objects, [], "{step}");
        return false;
    };
    let red = red_part(&buffer, info.width() as usize).expect(step);
    let mut pairs = sides(object.rect).into_iter().zip(sides(red));
    assert!(
        pairs.all(|(a, b)| (a - b).abs() <= 1.0),
        "{step}: {object:?} for {red:?}"
    );
    assert_eq!(
        (object.component, classes(object)),
        (1, vec!["red"]),
        "{step}"
    );
    true
}

/// Steps that tell metas of the move from GStreamer 1.28.
fn crops_and_flips() -> impl Iterator<Item = String> {
    let crops = [
        "videocrop left=16 top=4",
        "videocrop left=28 bottom=20",
        "videobox left=-16 top=-8",
        "videobox left=8 right=-8",
        "aspectratiocrop aspect-ratio=1/1",
        "videoscale ! video/x-raw,width=192,height=128 ! videocrop left=10 ! videoflip \
         video-direction=90r",
        "compositor background=black sink_0::xpos=30 sink_0::ypos=10",
        "compositor background=black sink_0::xpos=8 sink_0::width=192 sink_0::height=128",
    ];
    // GStreamer 1.22.0 ignores `method` in a launch line.
    let flips = (1..=7).map(|direction| format!("videoflip video-direction={direction}"));
    flips.chain(crops.map(String::from))
}

#[test]
fn results_follow_the_picture_or_go() {
    for step in crops_and_flips() {
        assert_eq!(follows(&step), gst::version() >= (1, 28, 0, 0), "{step}");
    }
    for step in [
        "rotate angle=1",
        "videocrop left=60",
        "videobox left=60 right=-60",
    ] {
        assert!(!follows(step), "{step}");
    }
}

#[test]
fn results_pass_every_kind_of_scaling() {
    for step in [
        "video/x-raw,format=Y444",
        "videoscale ! video/x-raw,width=192,height=256",
        "videoscale ! video/x-raw,width=300,height=128,pixel-aspect-ratio=1/1",
        &format!("videoscale ! {SQUARE}"),
        &format!("videoscale add-borders=false ! {SQUARE}"),
    ] {
        assert!(follows(step), "{step}");
    }
}

#[test]
fn a_plain_scaler_leaves_the_meta_as_it_is() {
    let buffer = picture(vec![rich_detection()]);
    let before = FrameResults::of(&buffer);
    let scaler = "videoscale ! capsfilter caps=video/x-raw,width=192,height=128";
    assert_eq!(FrameResults::of(&through(scaler, SIZE, buffer)), before);
}

#[test]
fn a_secondary_looks_through_a_crop_meta() {
    let outside = detection(1, "outside", [0.0, 0.0, 16.0, 16.0]);
    let mut buffer = picture(vec![outside, detection(0, "spot", SPOT)]);
    VideoMeta::add(
        buffer.make_mut(),
        VideoFrameFlags::empty(),
        VideoFormat::Rgbx,
        96,
        64,
    )
    .unwrap();
    VideoCropMeta::add(buffer.make_mut(), (20, 8, 64, 48));
    let buffer = through(CLASSIFIER, [64, 48], buffer);
    for (size, expected) in [([64, 48], [0.0, 0.0, 32.0, 16.0]), (SIZE, SPOT)] {
        let objects = FrameResults::gather(&buffer, Some(size)).objects;
        let found: Vec<_> = objects
            .iter()
            .map(|it| (sides(it.rect), classes(it)))
            .collect();
        assert_eq!(found, [(expected, vec!["red"])]);
    }
}

/// A filter that, like `cudadownload`, copies only metas without tags.
#[test]
fn results_survive_the_way_out_of_cuda_memory() {
    let filter = "videoconvert ! gaussianblur";
    let passes = |memory_type: &'static std::ffi::CStr| {
        let mut buffer = picture(vec![rich_detection()]);
        let system = gst::Allocator::find(None::<&str>).unwrap();
        let allocator = glib::Object::with_type(system.type_());
        // SAFETY: the allocator is new, and works as the system's does. The memory is the buffer's
        // alone, and takes the reference.
        unsafe {
            let allocator: *mut gst::ffi::GstAllocator =
                std::mem::ManuallyDrop::new(allocator).as_ptr().cast();
            (*allocator).mem_type = memory_type.as_ptr();
            glib::gobject_ffi::g_object_ref_sink(allocator.cast());
            let memory = gst::Memory::with_size(buffer.size());
            (*memory.as_mut_ptr()).allocator = allocator;
            buffer.make_mut().replace_all_memory(memory);
        }
        let mut harness = gst_check::Harness::new_parse(filter);
        harness.set_src_caps_str("video/x-raw,format=AYUV,width=96,height=64,framerate=30/1");
        FrameResults::of(&harness.push_and_pull(buffer).unwrap()).is_some()
    };
    assert!(passes(c"gst.cuda.memory"));
    assert!(!passes(c"other"));
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_masks_keypoints_angles_and_maps_turn_too() {
    let mut buffer = picture(vec![rich_detection()]);
    attach_to(
        &mut buffer,
        &config(2),
        crate::stream::attach::Wanted::Frames,
        |snapshot| vec![on_frame(snapshot, 0, segmentation().0)],
    );
    let after = |step| FrameResults::of(&through(step, SIZE, buffer.copy())).unwrap();

    let turned = after("videoflip method=counterclockwise");
    let object = &turned.objects[0];
    assert_eq!(
        (sides(object.rect), object.angle),
        ([20.0, 46.0, 30.0, 40.0], 0.5)
    );
    assert_eq!((object.keypoints[0].x, object.keypoints[0].y), (30.0, 76.0));
    assert_eq!(
        object.mask.as_ref().unwrap().values(),
        [1.0, 0.25, 0.0, 0.75]
    );
    let map = &turned.outputs.class_maps[0];
    assert_eq!((map.width, map.height, map.values()), (1, 2, &[-1, 1][..]));
    assert_eq!(
        after("videoflip method=horizontal-flip").objects[0].angle,
        -0.5
    );
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_a_crop_cuts_masks_and_renumbers_parents() {
    let outside = detection(1, "outside", [0.0, 0.0, 16.0, 16.0]);
    let upright = Detection {
        angle: 0.0,
        ..rich_detection()
    };
    let mut buffer = picture(vec![outside, upright]);
    let eye = Decoded::Detections(vec![detection(0, "eye", [40.0, 22.0, 4.0, 4.0])]);
    attach_to(
        &mut buffer,
        &config(2),
        crate::stream::attach::Wanted::Objects,
        |snapshot| vec![on_object(snapshot, 1, eye)],
    );
    let objects = FrameResults::gather(&through("videocrop left=30", SIZE, buffer), None).objects;
    let [cat, eye] = &objects[..] else {
        panic!("{objects:#?}")
    };
    assert_eq!(
        (sides(cat.rect), eye.parent),
        ([0.0, 20.0, 20.0, 30.0], Some(0))
    );
    assert_eq!(cat.mask.as_ref().unwrap().values(), [1.0, 0.25]);
    assert_eq!(cat.keypoints[0].confidence, 0.0);
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_a_mixer_joins_the_results_of_its_pictures() {
    let mixer = "tee name=both ! queue ! mix. both. ! queue ! mix. \
        compositor name=mix sink_1::xpos=96 ! capsfilter caps=video/x-raw,format=RGBx";
    let mut harness = harness(mixer, SIZE);
    harness
        .push(picture(vec![detection(0, "spot", SPOT)]))
        .unwrap();
    harness.push_event(gst::event::Eos::new());
    let objects = FrameResults::gather(&harness.pull().unwrap(), None).objects;
    let found: Vec<_> = objects
        .iter()
        .map(|it| (it.component, it.rect.left))
        .collect();
    assert_eq!(found, [(1, 20.0), (1, 116.0)]);
}
