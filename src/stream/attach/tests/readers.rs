//! Applications' ways to the results: the C header and the Python example.

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::foreign::library::Library;
use crate::stream::attach::Wanted;
use crate::values::results::Decoded;
use glib::translate::from_glib_full;

use crate::stream::attach::tests::fixtures::*;
use crate::support::nvds;

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {complaints}");
    String::from_utf8(output.stdout).unwrap()
}

/// Builds a file of this folder against a pkg-config package, and loads it.
pub fn compile(compiler: &str, file: &str, package: &str) -> Library {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("library.so");
    let flags = output_of(Command::new("pkg-config").args(["--cflags", "--libs", package]));
    output_of(
        Command::new(compiler)
            .args("-shared -fPIC -Wall -Wextra -Werror -Iinclude -o".split(' '))
            .args([&library, &Path::new("tests/libraries").join(file)])
            .args(flags.split_whitespace()),
    );
    Library::open(&library).unwrap()
}

/// Calls the library's `describe_buffer`.
pub fn describe(library: &Library, buffer: &gst::BufferRef) -> String {
    type Describe = unsafe extern "C" fn(*const gst::ffi::GstBuffer) -> *mut c_char;
    // SAFETY: that is its signature. It only reads the buffer, and its text is ours to free.
    unsafe {
        let describe: Describe = library.symbol("describe_buffer").unwrap();
        from_glib_full(describe(buffer.as_ptr()))
    }
}

static READER: LazyLock<Library> = LazyLock::new(|| compile("gcc", "reader.c", "gstreamer-1.0"));

#[test]
fn c_reads_objects_masks_and_tensors() {
    let mut buffer = plain_buffer();
    assert_eq!(describe(&READER, &buffer), "");
    attach_to(&mut buffer, &config(1), Wanted::Frames, |snapshot| {
        let found = vec![rich_detection(), detection(0, "bee", [1.0, 2.0, 3.0, 4.5])];
        let finding = on_frame(snapshot, 0, Decoded::Detections(found));
        vec![with_tensor(finding, tensor().0)]
    });
    let expected = "current\n\
        cat 10 20 40 30 0.5, 2 keypoints, mask 0 1 0.75 0.25\n\
        bee 1 2 3 4.5 0, 0 keypoints, mask\n\
        scores 1 2 3.5";
    assert_eq!(describe(&READER, &buffer), expected);
}

#[test]
fn the_header_is_valid_cpp() {
    compile("g++", "reader.c", "gstreamer-1.0");
}

#[test]
fn c_reads_the_keypoints_of_a_deepstream_object() {
    type Describe = unsafe extern "C" fn(usize, i32, *const c_void) -> *mut c_char;
    let mut buffer = surfaces(1).batch(0);
    detect(&mut buffer, vec![rich_detection()]);
    let (meta_type, data) = nvds::first_object_user_meta(&buffer);
    let deepstream = Library::find("DeepStream", &["libnvds_meta.so"]).unwrap();
    // SAFETY: the signature is that of reader.c, and the buffer keeps the data alive.
    let text: String = unsafe {
        let type_of = deepstream.symbol("nvds_get_user_meta_type").unwrap();
        let describe: Describe = READER.symbol("describe_keypoints").unwrap();
        from_glib_full(describe(type_of, meta_type, data))
    };
    assert_eq!(text, "(20 30 1)(40 35.5 0.25)");
}
