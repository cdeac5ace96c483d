//! Runs one of the two elements behind nvstreammux. That happens in a process of its own, so that
//! a crash is a finding, and neither element has the other's leavings.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{PathBufValueParser, TypedValueParser};
use gst::prelude::*;
use parking_lot::Mutex;

use super::record::{Record, Recorder};
use crate::front::command::difference::Finding;
use crate::front::command::{start_gstreamer, terminal};
use crate::front::flow::{decoding, describe};
use crate::front::property_value::path_value;
use crate::stream::attach::{Detail, Scene};
use crate::stream::frames;
use crate::values::results::Rect;

pub const SIDE_COMMAND: &str = "compare-side";

#[derive(clap::Args)]
pub struct Trial {
    /// An nvinfer config, ini or YAML
    pub config: PathBuf,
    /// A video file
    #[arg(value_parser = PathBufValueParser::new().try_map(regular_file))]
    pub video: PathBuf,
    /// For a secondary: its detector's config, which nvinfer runs in front of both elements
    #[arg(long, value_name = "CONFIG")]
    pub after: Option<PathBuf>,
    /// Config keys for rsinfer alone, as in "clip-boxes=0"
    #[arg(long, value_name = "KEYS")]
    keys: Option<String>,
    /// Stops after this many frames
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,
}

fn regular_file(name: PathBuf) -> Result<PathBuf> {
    if !name.metadata()?.is_file() {
        bail!("both elements must get the same frames, so it has to be a file");
    }
    Ok(name)
}

#[derive(clap::Args)]
pub struct SideArguments {
    element: String,
    record: PathBuf,
    width: u32,
    height: u32,
    #[command(flatten)]
    trial: Trial,
}

/// Starts that process, and waits for it. `size` is the video's.
pub fn run(element: &str, trial: &Trial, size: [u32; 2]) -> Result<Record> {
    terminal::tell(format_args!("Running {element}"));
    let record = tempfile::NamedTempFile::new().context("cannot make a file in TMPDIR")?;
    let mut side = Command::new(std::env::current_exe()?);
    side.args([SIDE_COMMAND, element]).arg(record.path());
    side.args(size.map(|length| length.to_string()));
    if let Some(config) = &trial.after {
        side.arg("--after").arg(std::path::absolute(config)?);
    }
    side.args(trial.keys.iter().map(|keys| format!("--keys={keys}")));
    side.args(
        trial
            .frames
            .iter()
            .map(|frames| format!("--frames={frames}")),
    );
    side.arg("--").args([&trial.config, &trial.video]);
    // nvinfer prints its notes there.
    let status = side.stdout(std::io::stderr()).status()?;
    match status.signal() {
        Some(signal) => bail!("{element} has crashed with this config, by signal {signal}"),
        None if !status.success() => bail!("{element} cannot run this config on this video"),
        None => Ok(Record::new(record.into_file())),
    }
}

pub fn run_side(arguments: &SideArguments) -> Result<()> {
    start_gstreamer()?;
    let trial = &arguments.trial;
    let pipeline = gst::Pipeline::new();
    let tested = with_config(&arguments.element, &trial.config)?;
    if let Some(keys) = trial.keys.as_ref().filter(|_| tested.has_property("keys")) {
        tested.set_property("keys", keys);
    }
    let sink = make("fakesink")?;
    sink.set_property("async", false);
    let converter = make("nvvideoconvert")?;
    let filter = make("capsfilter")?;
    filter.set_property_from_str("caps", "video/x-raw(ANY),format=NV12");
    let muxer = muxer([arguments.width, arguments.height])?;
    let detector = trial
        .after
        .as_deref()
        .map(|config| with_config("nvinfer", config));
    let mut batched = vec![muxer.clone()];
    batched.extend(detector.transpose()?);
    batched.extend([tested.clone(), sink.clone()]);
    pipeline.add_many(batched.iter().chain([&converter, &filter]))?;
    gst::Element::link_many(&batched)?;
    filter.link_pads(None, &muxer, Some("sink_0"))?;
    converter.link(&filter)?;
    decoding::add(&pipeline, &decoding::uri(&trial.video)?, &converter, false)?;

    let (ended, ending) = mpsc::channel();
    record(&sink, &tested, arguments, ended.clone())?;
    let bus = pipeline.bus().expect("a pipeline has a bus");
    bus.set_sync_handler(move |_, message| {
        match message.view() {
            gst::MessageView::Error(error) => _ = ended.send(Err(anyhow!(describe(error)))),
            _ => terminal::tell_news(message),
        }
        gst::BusSyncReply::Drop
    });
    let outcome = match pipeline.set_state(gst::State::Playing) {
        Ok(_) => ending.recv()?,
        Err(refusal) => ending.try_recv().unwrap_or(Err(refusal.into())),
    };
    _ = pipeline.set_state(gst::State::Null);
    outcome
}

fn make(name: &str) -> Result<gst::Element> {
    let element = gst::ElementFactory::make(name).build();
    element.with_context(|| format!("{name} is not installed, or does not load"))
}

fn with_config(name: &str, config: &Path) -> Result<gst::Element> {
    let element = make(name)?;
    element.set_property_from_value("config-file-path", &path_value(Some(config)));
    Ok(element)
}

fn muxer([width, height]: [u32; 2]) -> Result<gst::Element> {
    let muxer = make("nvstreammux")?;
    // The new muxer has no size of its own.
    for (name, value) in [("batch-size", 1), ("width", width), ("height", height)] {
        if muxer.has_property(name) {
            muxer.set_property_from_str(name, &value.to_string());
        }
    }
    Ok(muxer)
}

/// Writes down what reaches `sink`, and tells `ended` when that is all.
fn record(
    sink: &gst::Element,
    tested: &gst::Element,
    arguments: &SideArguments,
    ended: mpsc::Sender<Result<()>>,
) -> Result<()> {
    let component = tested.property::<u32>("unique-id") as i32;
    let video_size = [arguments.width, arguments.height];
    let wanted = arguments.trial.frames.unwrap_or(u64::MAX);
    let state = Mutex::new((Recorder::create(&arguments.record)?, wanted));
    let kinds = gst::PadProbeType::BUFFER | gst::PadProbeType::EVENT_DOWNSTREAM;
    sink.sink_pads()[0].add_probe(kinds, move |pad, probe| {
        let (recorder, wanted) = &mut *state.lock();
        let mut outcome = Ok(());
        if let Some(buffer) = probe.buffer() {
            let size = pad.current_caps().and_then(|caps| frames::size_in(&caps));
            outcome = findings(buffer, size, video_size, component).and_then(|it| recorder.add(it));
            *wanted -= 1;
        }
        let is_end = probe
            .event()
            .is_some_and(|it| it.type_() == gst::EventType::Eos);
        if outcome.is_ok() && *wanted > 0 && !is_end {
            return gst::PadProbeReturn::Ok;
        }
        _ = ended.send(outcome.and_then(|()| recorder.finish()));
        gst::PadProbeReturn::Remove
    });
    Ok(())
}

/// In the video's pixels, as the old muxer may round its size.
fn findings(
    buffer: &gst::Buffer,
    size: Option<[u32; 2]>,
    video_size: [u32; 2],
    component: i32,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for scene in Scene::read(buffer, size, Detail::Everything)? {
        let own = scene.results.size;
        let [x, y] = [0, 1].map(|axis| video_size[axis] as f32 / own[axis].max(1) as f32);
        for mut finding in Finding::all_in(&scene.results, component) {
            let Rect {
                left,
                top,
                width,
                height,
            } = finding.rect;
            finding.rect = Rect::new(left * x, top * y, width * x, height * y);
            findings.push(finding);
        }
    }
    Ok(findings)
}
