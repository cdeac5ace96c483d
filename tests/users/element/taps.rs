//! The raw output callback and files, tensor dumps and their replay.

use std::ffi::{CStr, c_char, c_void};
use std::process::Command;
use std::time::Duration;

use gst::prelude::*;
use parking_lot::Mutex;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, STOP_LIMIT, assert_mentions, wait_until};

twins!(
    the_callback_gets_every_layer_of_every_batch,
    dumped_tensors_can_be_replayed
);

/// `NvDsInferLayerInfo`
#[repr(C)]
struct Layer {
    data_type: i32,
    dims: [u32; 9],
    elements: u32,
    binding: i32,
    name: *const c_char,
    data: *const f32,
    is_input: i32,
}

type Callback = unsafe extern "C" fn(usize, &[u32; 3], *const Layer, u32, u32, &Calls);
/// The buffer, the network's size, and each layer's name, whether it is an input, and its values.
type Calls = Mutex<Vec<(usize, [u32; 3], Vec<(String, bool, Vec<f32>)>)>>;

unsafe extern "C" fn record(
    buffer: usize,
    network: &[u32; 3],
    layers: *const Layer,
    count: u32,
    batch: u32,
    calls: &Calls,
) {
    // SAFETY: the element passes this many layers, each with a batch of fp32 values.
    let layers = unsafe {
        let layers = std::slice::from_raw_parts(layers, count as usize).iter();
        layers.map(|layer| {
            let values = std::slice::from_raw_parts(layer.data, (layer.elements * batch) as usize);
            (
                CStr::from_ptr(layer.name).to_str().unwrap().into(),
                layer.is_input != 0,
                values.to_vec(),
            )
        })
    };
    calls.lock().push((buffer, *network, layers.collect()));
}

fn call(rig: &Rig, callback: Callback, calls: &'static Calls) {
    rig.element
        .set_property("raw-output-generated-callback", callback as *mut c_void);
    rig.element.set_property(
        "raw-output-generated-userdata",
        std::ptr::from_ref(calls) as *mut c_void,
    );
}

fn the_callback_gets_every_layer_of_every_batch(backend: Backend) {
    static CALLS: [Calls; 2] = [const { Mutex::new(Vec::new()) }; 2];
    let (folder, calls) = (Folder::new(), &CALLS[backend as usize]);
    let mut rig = Rig::new(
        backend,
        &folder,
        &[MEANS, "batch-size=2 output-tensor-meta=0"],
    );
    call(&rig, record, calls);
    rig.play(&nvmm());
    let buffer = rig.process(surfaces(backend, &[&[RED], &[GREEN], &[BLUE]]).batch(0));
    let calls = calls.lock();
    assert_eq!(calls.len(), 2);
    for ((address, network, layers), colours) in calls.iter().zip(RGB.chunks(2)) {
        assert_eq!((*address, *network), (buffer.as_ptr() as usize, [8, 8, 3]));
        let means: Vec<_> = colours
            .as_flattened()
            .iter()
            .map(|&level| f32::from(level))
            .collect();
        let input = means.iter().flat_map(|&level| [level; 64]).collect();
        assert_eq!(
            *layers,
            [
                ("input".into(), true, input),
                ("output".into(), false, means)
            ]
        );
    }
}

#[test]
fn an_async_classifier_gives_the_callback_no_buffer() {
    static CALLS: Calls = Mutex::new(Vec::new());
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[COLOURS, "classifier-async-mode=1"]);
    call(&rig, record, &CALLS);
    rig.play(&nvmm());
    let object = crate::support::nvds::Object {
        track: Some(1),
        ..in_stripe(0)
    };
    rig.process(with_objects(&surfaces(Cpu, &[&RGB]), 0, &[object]));
    assert_eq!(CALLS.lock()[0].0, 0);
}

#[test]
fn a_callback_that_hangs_does_not_hold_up_the_stop() {
    static CALLS: Calls = Mutex::new(Vec::new());
    extern "C" fn hang(
        buffer: usize,
        network: &[u32; 3],
        _: *const Layer,
        _: u32,
        _: u32,
        calls: &Calls,
    ) {
        calls.lock().push((buffer, *network, Vec::new()));
        std::thread::sleep(STOP_LIMIT + Duration::from_millis(500));
    }
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS]);
    call(&rig, hang, &CALLS);
    rig.play(&caps());
    rig.push(numbered(0));
    wait_until("the call", || !CALLS.lock().is_empty());
    rig.stop();
}

#[test]
fn files_have_nvinfers_names_and_stay_in_the_working_directory() {
    let folder = Folder::new();
    let keys = "onnx-file=spots-escaping.onnx raw-output-file-write=1 dump-input-tensor=1 dump-output-tensor=1 batch-size=2";
    let _directory = folder.work_in("a/b/work");
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS, keys]).playing(&nvmm());
    rig.process(surfaces(Cpu, &[&[RED], &[GREEN], &[BLUE]]).batch(0));
    let files = folder.list("a/b/work").into_iter();
    let files: Vec<_> = files
        .map(|name| {
            format!(
                "{name} {}",
                folder.read(&format!("a/b/work/{name}")).len() / 4
            )
        })
        .collect();
    let expected = [
        "..-..-out_op_tensor.bin 54",
        "gstnvdsinfer_uid-01_layer-.._.._out_batch-0000000000_batchsize-02.bin 36",
        "gstnvdsinfer_uid-01_layer-.._.._out_batch-0000000001_batchsize-01.bin 18",
        "gstnvdsinfer_uid-01_layer-.._in_batch-0000000000_batchsize-02.bin 384",
        "gstnvdsinfer_uid-01_layer-.._in_batch-0000000001_batchsize-01.bin 192",
        "ip_tensor_dump.bin 384",
    ];
    assert_eq!(files, expected);
    assert_eq!([folder.list("a"), folder.list("a/b")], [["b"], ["work"]]);
}

fn dumped_tensors_can_be_replayed(backend: Backend) {
    let folder = Folder::new();
    let directory = folder.work_in("work");
    let mut rig = Rig::new(
        backend,
        &folder,
        &[SPOTS, "dump-input-tensor=1 dump-output-tensor=1"],
    )
    .playing(&caps());
    (0..3).for_each(|number| drop(rig.process(numbered(number))));
    drop((rig, directory));
    for (keys, file) in [
        (
            "overwrite-input-tensor=1 ip-tensor-file",
            "ip_tensor_dump.bin",
        ),
        (
            "overwrite-output-tensor=1 op-tensor-files",
            "output_op_tensor.bin",
        ),
    ] {
        let mut rig =
            Rig::new(backend, &folder, &[SPOTS, &format!("{keys}=work/{file}")]).playing(&caps());
        for name in NAMES {
            assert_eq!(labels(&rig.process(picture(&[[0; 3]]))), [name]);
        }
        rig.push(numbered(0));
        assert_mentions(rig.only_error().message(), &["cannot read a further", file]);
    }
}

#[test]
fn a_dump_that_cannot_be_written_is_an_error() {
    let folder = Folder::new();
    folder.write("work/ip_tensor_dump.bin/in the way", "");
    let _directory = folder.work_in("work");
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS, "dump-input-tensor=1"]).playing(&caps());
    rig.push(numbered(0));
    assert_mentions(
        rig.only_error().message(),
        &["cannot write ip_tensor_dump.bin"],
    );
}

#[test]
fn a_fifo_is_refused_without_a_wait() {
    let folder = Folder::new();
    let _directory = folder.work_in("work");
    let fifos = ["work/ip_tensor_dump.bin", "work/output_op_tensor.bin"];
    crate::support::shell::output(Command::new("mkfifo").args(fifos.map(|name| folder.path(name))));
    for keys in ["dump-input-tensor=1", "dump-output-tensor=1"] {
        let mut rig = Rig::new(Cpu, &folder, &[SPOTS, keys]).playing(&caps());
        rig.push(numbered(0));
        assert_mentions(rig.only_error().message(), &["not a regular file"]);
    }
    for keys in [
        "overwrite-input-tensor=1 ip-tensor-file=work/ip_tensor_dump.bin",
        "overwrite-output-tensor=1 op-tensor-files=work/output_op_tensor.bin",
    ] {
        let refusal = Rig::new(Cpu, &folder, &[SPOTS, keys]).refusal();
        assert_mentions(refusal.message(), &["not a regular file"]);
    }
}

#[test]
fn a_dump_that_reaches_the_file_size_limit_ends_with_a_whole_tensor() {
    let folder = Folder::new().with_plugin();
    folder.config("config.txt", &[SPOTS, "dump-input-tensor=1"]);
    let script = "gst-inspect-1.0 rsinfer && ulimit -f 100 && gst-launch-1.0 videotestsrc \
                  ! rsinfer backend=cpu config-file-path=config.txt ! fakesink";
    let mut shell = folder.command("bash");
    shell.current_dir(folder.path("")).args(["-c", script]);
    let outcome = shell.output().unwrap();
    assert_eq!(outcome.status.code(), Some(1), "{outcome:?}");
    assert_mentions(
        &String::from_utf8_lossy(&outcome.stderr),
        &["cannot write ip_tensor_dump.bin"],
    );
    let tensor_bytes = 3 * 8 * 8 * 4;
    assert_eq!(
        folder.read("ip_tensor_dump.bin").len(),
        102_400 / tensor_bytes * tensor_bytes
    );
}
