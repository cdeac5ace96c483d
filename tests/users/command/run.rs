//! `rsinfer run`.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::command::{Outcome, SPOTS};
use crate::support::folder::{Folder, in_reference};
use crate::support::shell::output;

pub const RED: &str = "videotestsrc pattern=red";
pub const SMALL: &str = "video/x-raw,width=160,height=120";

impl Folder {
    /// Runs a pipeline into `file`.
    pub fn make(&self, file: &str, pipeline: &str) -> &Self {
        let line = format!("-q {pipeline} ! filesink location={file}");
        output(&mut self.line("gst-launch-1.0", &line));
        self
    }

    pub fn with_red_picture() -> Self {
        let folder = Self::new();
        folder.make(
            "red.png",
            &format!("{RED} num-buffers=1 ! {SMALL} ! pngenc"),
        );
        folder
    }

    /// A picture of 96x64 in one colour.
    pub fn paint(&self, file: &str, colour: [u8; 3]) {
        let picture = image::RgbImage::from_pixel(96, 64, image::Rgb(colour));
        picture.save(self.write(file, "")).unwrap();
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.rsinfer(&format!("run {SPOTS} {line}"))
    }

    pub fn json(&self, file: &str) -> Vec<Value> {
        let lines = serde_json::Deserializer::from_reader(std::io::Cursor::new(self.read(file)));
        lines.into_iter().map(Result::unwrap).collect()
    }

    /// The RGB of all frames.
    pub fn pixels(&self, file: &str) -> Vec<[u8; 3]> {
        let decode = "decodebin ! videoconvert ! video/x-raw,format=RGBx";
        self.make("pixels", &format!("filesrc location={file} ! {decode}"));
        let bytes = self.read("pixels");
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&[r, g, b, _]| [r, g, b])
            .collect()
    }
}

fn is_red([r, g, b]: [u8; 3]) -> bool {
    r > 200 && g < 50 && b < 50
}

#[test]
fn a_picture_gives_a_line_json_and_the_networks_view() {
    let folder = Folder::with_red_picture();
    let name = "Tom's #1 100%.PNG";
    folder.write(name, folder.read("red.png"));
    folder.write("found.jsonl", "from an earlier run\n");
    let line =
        format!("run {SPOTS} --json found.jsonl --network-input seen.png --letterbox -t 0.7");
    let outcome = Outcome::of(folder.rsinfer_command(&line).arg(name)).succeeded();
    assert!(outcome.stdout.starts_with("frame 0: red 0.8"));

    let [frame] = &folder.json("found.jsonl")[..] else {
        panic!("not one line");
    };
    assert_eq!(frame["size"], json!([160, 120]));
    assert_eq!(frame["objects"][0]["label"], "red");
    let seen = folder.pixels("seen.png");
    assert_eq!((seen.len(), seen[0], seen[8]), (64, [114; 3], [255, 0, 0]));
}

#[test]
fn bgr_swaps_what_the_model_gets() {
    let outcome = Folder::with_red_picture().run("red.png --bgr").succeeded();
    assert_eq!(outcome.stdout, "frame 0: blue 1.00\n");
}

#[test]
fn every_kind_of_output_has_the_frames_with_something_drawn() {
    let folder = Folder::new();
    // Green, as the first class may be drawn in red.
    let video = format!("videotestsrc pattern=green num-buffers=5 ! {SMALL} ! jpegenc ! qtmux");
    folder.make("in.mov", &video);
    let pictures = ["png", "JPG"].map(|suffix| (suffix, 1));
    let videos = ["mp4", "mov", "mkv", "webm"].map(|suffix| (suffix, 5));
    for (suffix, frames) in pictures.into_iter().chain(videos) {
        let outcome = folder.run(&format!("in.mov --quiet --output out.{suffix}"));
        let outcome = outcome.succeeded().tells("green: in 5 of them");
        assert_eq!(outcome.stdout, "");
        let pixels = folder.pixels(&format!("out.{suffix}"));
        assert_eq!(pixels.len(), frames * 160 * 120, "{suffix}");
        let drawn = pixels.iter().filter(|[_, green, _]| *green < 170).count();
        let share = drawn as f64 / pixels.len() as f64;
        assert!((0.001..0.3).contains(&share), "{suffix}: {share}");
    }
}

#[test]
fn odd_sizes_and_streams_without_times_become_videos() {
    let folder = Folder::new();
    let odd = "video/x-raw,width=101,height=77";
    folder.make("odd.png", &format!("{RED} num-buffers=1 ! {odd} ! pngenc"));
    folder.make(
        "bare.h264",
        &format!(
            "{RED} num-buffers=3 ! {SMALL} ! x264enc ! video/x-h264,stream-format=byte-stream"
        ),
    );
    for input in ["odd.png", "bare.h264"] {
        folder.run(&format!("{input} -o out.mp4")).succeeded();
        let pixels = folder.pixels("out.mp4");
        let red = pixels.iter().filter(|pixel| is_red(**pixel)).count();
        assert!(red > pixels.len() / 2, "{input}");
    }
}

#[test]
fn a_stream_that_changes_size_is_written_at_its_first() {
    let folder = Folder::new();
    let part = |size| {
        let encode = "x264enc ! video/x-h264,stream-format=byte-stream";
        let pipeline = format!("{RED} num-buffers=3 ! {size},format=I420 ! {encode}");
        folder.make("part", &pipeline).read("part")
    };
    let parts = [SMALL, "video/x-raw,width=320,height=180"].map(part);
    folder.write("both.h264", parts.concat());
    folder.run("both.h264 -o out.mp4").succeeded();
    assert_eq!(folder.pixels("out.mp4").len(), 6 * 160 * 120);
}

#[test]
fn what_a_phone_recorded_sideways_is_turned_upright() {
    let folder = Folder::new();
    let sideways = format!(
        "{RED} num-buffers=1 ! {SMALL} ! taginject tags=image-orientation=rotate-90 ! jpegenc"
    );
    folder.make("photo.jpg", &format!("{sideways} ! jifmux"));
    folder.make(
        "clip.mov",
        &format!("audiotestsrc num-buffers=2 ! mux. {sideways} ! qtmux name=mux"),
    );
    // This muxer writes no turn. Each track's matrix starts 44 bytes after its header's name.
    let mut clip = folder.read("clip.mov");
    let quarter_turn = [0i32, 1 << 16, 0, -1 << 16, 0]
        .map(i32::to_be_bytes)
        .concat();
    for at in 0..clip.len() {
        if clip[at..].starts_with(b"tkhd") {
            clip[at + 44..][..quarter_turn.len()].copy_from_slice(&quarter_turn);
        }
    }
    folder.write("clip.mov", clip);
    for input in ["photo.jpg", "clip.mov"] {
        let uri = glib::filename_to_uri(folder.path(input), None).unwrap();
        let outcome = folder.run(&format!("{uri} --json -")).succeeded();
        let frame: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!(frame["size"], json!([120, 160]), "{input}");
    }
}

#[test]
fn a_classifier_runs_from_a_config_and_its_labels_stay_text() {
    let folder = Folder::with_red_picture();
    folder.write("labels.txt", "\u{1b}[2Jred;green;blue");
    let keys = "onnx-file=means.onnx labelfile-path=labels.txt network-type=1 backend=cpu";
    folder.config("config.txt", &[keys]);
    let outcome = folder
        .rsinfer("run --config config.txt red.png")
        .succeeded();
    assert_eq!(outcome.stdout, "frame 0: \u{fffd}[2Jred 255.00\n");
}

#[test]
fn finding_nothing_comes_with_advice() {
    let folder = Folder::with_red_picture();
    let strict = folder.run("red.png --threshold 2").succeeded();
    strict.prints("frame 0: nothing").tells("lower --threshold");
    folder.config("config.txt", &["process-mode=2"]);
    let secondary = folder.run("red.png --config config.txt").succeeded();
    secondary.tells("needs a detector before it");
}

#[test]
fn no_output_overwrites_an_input() {
    let folder = Folder::with_red_picture();
    std::fs::hard_link(folder.path("red.png"), folder.path("twin.png")).unwrap();
    std::os::unix::fs::symlink("red.png", folder.path("link.png")).unwrap();
    let kept = || ["red.png", "spots.onnx", "spot-labels.txt"].map(|name| folder.read(name));
    let before = kept();
    for (outputs, role) in [
        ("--output ./red.png", "the input"),
        ("--json twin.png", "the input"),
        ("--network-input link.png", "the input"),
        ("--json spots.onnx", "the model"),
        ("--json spot-labels.txt", "the label file"),
        ("--output new.png --network-input ./new.png", "--output"),
    ] {
        let outcome = folder.run(&format!("red.png {outputs}"));
        outcome.failed(&format!("would overwrite {role}"));
    }
    assert_eq!(kept(), before);
}

#[test]
fn bad_input_names_its_cause_and_leaves_earlier_outputs_alone() {
    let folder = Folder::with_red_picture();
    folder.make("sound.wav", "audiotestsrc num-buffers=2 ! wavenc");
    folder.write("empty.mp4", "");
    folder.write("noise.mp4", [0xa5; 3000]);
    folder.write("cut.png", &folder.read("red.png")[..60]);
    let earlier = ["out.mp4", "out.jsonl"];
    _ = earlier.map(|name| folder.write(name, "precious"));
    let files = folder.list("");
    for (input, cause) in [
        ("absent.mp4", "cannot read absent.mp4: No such file"),
        ("empty.mp4", "it is empty"),
        ("noise.mp4", "Could not determine type"),
        ("cut.png", "error: "),
        ("sound.wav", "no video"),
        ("unheard-of://camera", "No URI handler"),
    ] {
        folder
            .run(&format!("{input} -o out.mp4 -j out.jsonl"))
            .failed(cause);
        assert_eq!(earlier.map(|name| folder.read(name)), [b"precious"; 2]);
        assert_eq!(folder.list(""), files);
    }
}

#[test]
fn an_output_that_cannot_be_written_is_an_error() {
    let folder = Folder::with_red_picture();
    for (outputs, cause) in [
        ("--output out.gif", "must end in .png"),
        ("--network-input out.mp4", "must end in .png"),
        ("--output absent/out.png", "cannot write absent/out.png"),
        ("--json .", "is a folder"),
        ("--json /dev/full", "No space left"),
    ] {
        folder.run(&format!("red.png {outputs}")).failed(cause);
    }
}

/// Starts a run on a camera that sends 50 frames and stalls, and waits for the first results.
fn run_on_stalled_camera(folder: &Folder, options: &str) -> Child {
    let stream = "jpegenc ! matroskamux streamable=true";
    folder.make(
        "camera.mkv",
        &format!("{RED} num-buffers=50 ! {SMALL} ! {stream}"),
    );
    let mut command = folder.rsinfer_command(&format!(
        "run {SPOTS} fd://0 -o out.mp4 -j out.jsonl {options}"
    ));
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let camera = child.stdin.as_mut().unwrap();
    camera.write_all(&folder.read("camera.mkv")).unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("frame 9:")));
    child
}

#[test]
fn ctrl_c_finishes_the_files() {
    let folder = Folder::new();
    let mut child = run_on_stalled_camera(&folder, "--timeout 0");
    // `wait` would close it, and end the stream.
    let _camera = child.stdin.take();
    // SAFETY: the process is our child, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    assert!(child.wait().unwrap().success());
    let frames = folder.json("out.jsonl").len();
    assert!(frames >= 10);
    assert_eq!(folder.pixels("out.mp4").len(), frames * 160 * 120);
}

#[test]
fn a_stream_that_breaks_fails_but_keeps_its_frames() {
    let folder = Folder::new();
    let mut child = run_on_stalled_camera(&folder, "--timeout 0");
    // The header of a block of 2 GiB, and some of its data.
    let absurd = [&[0xa3, 1, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff][..], &[0; 100]].concat();
    child.stdin.as_mut().unwrap().write_all(&absurd).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let frames = folder.json("out.jsonl").len();
    assert_eq!(folder.pixels("out.mp4").len(), frames * 160 * 120);
}

#[test]
fn a_camera_that_freezes_fails_but_keeps_its_frames() {
    let folder = Folder::new();
    let mut child = run_on_stalled_camera(&folder, "--timeout 4");
    let _camera = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let frames = folder.json("out.jsonl").len();
    assert_eq!(folder.pixels("out.mp4").len(), frames * 160 * 120);
}

#[test]
fn a_source_that_never_opens_or_never_sends_is_an_error() {
    let folder = Folder::new();
    let fifo = folder.fifo("camera");
    let fails = || folder.run("camera --timeout 1").failed("no frame for 1 s");
    fails();
    let _writer = File::options().read(true).write(true).open(fifo).unwrap();
    fails();
}

#[test]
fn names_need_not_be_utf_8() {
    let folder = Folder::with_red_picture();
    let odd = |suffix: &str| OsString::from_vec([b"caf\xe9.", suffix.as_bytes()].concat());
    let home = Path::new(&folder.path("")).join(odd("d"));
    std::fs::create_dir(&home).unwrap();
    for (name, suffix) in [
        ("spots.onnx", "onnx"),
        ("spot-labels.txt", "txt"),
        ("red.png", "png"),
    ] {
        std::fs::write(home.join(odd(suffix)), folder.read(name)).unwrap();
    }
    std::fs::write(home.join(odd("mp4")), [0xa5; 3000]).unwrap();
    let run = |input| {
        let mut run = folder.rsinfer_command("run --decoder rows --backend cpu --scale 0.004");
        run.current_dir(&home).env("TMPDIR", &home).arg(odd(input));
        for (option, suffix) in [
            ("--model", "onnx"),
            ("--labels", "txt"),
            ("--json", "jsonl"),
            ("--output", "out.png"),
            ("--network-input", "seen.png"),
        ] {
            run.arg(option).arg(odd(suffix));
        }
        Outcome::of(&mut run)
    };
    run("png").succeeded().prints("frame 0: red");
    for suffix in ["jsonl", "out.png", "seen.png"] {
        assert!(home.join(odd(suffix)).metadata().unwrap().len() > 0);
    }
    run("mp4").failed("Could not determine type");
}

#[test]
fn an_output_follows_its_link_and_stays_private() {
    let folder = Folder::with_red_picture();
    let private = folder.write("private.png", "");
    std::fs::set_permissions(&private, Permissions::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink("private.png", folder.path("link.png")).unwrap();
    folder.run("red.png -o link.png").succeeded();
    assert_eq!(folder.pixels("private.png").len(), 160 * 120);
    let mode = std::fs::metadata(private).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
#[ignore = "needs the reference data"]
fn reference_the_people_in_the_shop_are_found() {
    let folder = Folder::empty();
    let mut run = folder.rsinfer_command("run --bgr --threshold 0.5 --quiet --json shop.jsonl");
    run.arg("--model")
        .arg(in_reference("models/coco-channels.onnx"));
    run.arg("--labels")
        .arg(in_reference("models/coco-labels.txt"));
    Outcome::of(run.arg(in_reference("media/shop-1080p-h265.mp4"))).succeeded();
    let frames = folder.json("shop.jsonl");
    let has_person = |frame: &&Value| {
        let mut objects = frame["objects"].as_array().unwrap().iter();
        objects.any(|object| object["label"] == "person")
    };
    assert_eq!(frames.len(), 603);
    assert!(frames.iter().filter(has_person).count() > 590);
}
