//! Links that change while the element plays.

use gst::prelude::*;
use gst::{EventType, FlowError, MessageType, PadProbeReturn, PadProbeType, State};
use gst_app::AppSink;

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{PATIENCE, Rig, assert_mentions, segment, wait_for, wait_until};

fn source_pad(rig: &Rig) -> gst::Pad {
    rig.element.static_pad("src").unwrap()
}

#[test]
fn a_new_link_ends_any_refusal() {
    for flow in [
        FlowError::NotLinked,
        FlowError::NotNegotiated,
        FlowError::Flushing,
        FlowError::Eos,
    ] {
        let mut rig = playing(Cpu, &[SPOTS], &caps());
        let probe = answer(&rig, flow);
        assert_eq!(feed(&rig, 0..100).join().unwrap(), Err(flow));
        rig.drain();
        source_pad(&rig).unlink(&rig.downstream()).unwrap();
        rig.downstream().remove_probe(probe);
        source_pad(&rig).link(&rig.downstream()).unwrap();
        assert_eq!(number_of(&rig.process(numbered(200))), 200);
        rig.send(gst::event::Eos::new());
        wait_until("the end", || rig.stats().get("queue-depth") == Ok(0u32));
    }
}

#[test]
fn a_refusal_that_upstream_cannot_hear_any_more_is_an_error() {
    for flow in [FlowError::NotLinked, FlowError::NotNegotiated] {
        let mut rig = playing(Cpu, &[SPOTS], &caps());
        let stall = Stall::new(&rig);
        answer(&rig, flow);
        (0..3).for_each(|number| rig.push(numbered(number)));
        rig.send(segment());
        rig.send(gst::event::Eos::new());
        drop(stall);
        let error = rig.only_error();
        assert_mentions(error.message(), &["downstream refused", &flow.to_string()]);
    }
}

#[test]
fn a_refusal_that_upstream_has_heard_is_left_to_it() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    source_pad(&rig).unlink(&rig.downstream()).unwrap();
    assert_eq!(
        feed(&rig, 0..100).join().unwrap(),
        Err(FlowError::NotLinked)
    );
    rig.harness.push_event(gst::event::Eos::new());
    wait_until("the end", || rig.stats().get("queue-depth") == Ok(0u32));
    assert!(!rig.has(MessageType::Error));
}

/// A pipeline with an `rsinfer` named `infer` in place of `INFER`.
struct Pipeline {
    pipeline: gst::Pipeline,
    infer: gst::Element,
    _folder: Folder,
}

impl Pipeline {
    fn play(description: &str) -> Self {
        crate::support::backend::init();
        let folder = Folder::new();
        let config = folder.config("config.txt", &[SPOTS]);
        let infer = format!("rsinfer name=infer backend=cpu config-file-path=\"{config}\"");
        let pipeline = gst::parse::launch(&description.replace("INFER", &infer)).unwrap();
        let pipeline: gst::Pipeline = pipeline.downcast().unwrap();
        pipeline.set_state(State::Playing).unwrap();
        Self {
            infer: pipeline.by_name("infer").unwrap(),
            pipeline,
            _folder: folder,
        }
    }

    fn error(&self) -> Option<gst::Message> {
        self.pipeline.bus()?.pop_filtered(&[MessageType::Error])
    }

    /// Links a new sink to the element.
    fn add_sink(&self, width: i32) -> AppSink {
        let caps = gst_video::VideoCapsBuilder::new().width(width).build();
        let sink = AppSink::builder().caps(&caps).sync(false).async_(false);
        let sink = sink.max_buffers(1).drop(true).build();
        self.pipeline.add(&sink).unwrap();
        sink.sync_state_with_parent().unwrap();
        self.infer.link(&sink).unwrap();
        sink
    }

    fn remove(&self, element: &gst::Element) {
        self.pipeline.remove(element).unwrap();
        element.set_state(State::Null).unwrap();
    }

    #[track_caller]
    fn assert_flows(&self, sink: &AppSink, label: &str) {
        let patience = gst::ClockTime::try_from(PATIENCE).unwrap();
        let mut samples = (0..1000).map_while(|_| sink.try_pull_sample(patience));
        let has_label = |sample: &gst::Sample| labels(&sample.buffer_owned().unwrap()) == [label];
        assert!(samples.by_ref().filter(has_label).nth(20).is_some());
        assert!(self.error().is_none());
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        _ = self.pipeline.set_state(State::Null);
    }
}

const CAMERA: &str =
    "videotestsrc is-live=true pattern=red ! video/x-raw,height=48,framerate=100/1";

#[test]
fn a_branch_of_a_tee_may_be_linked_late_and_again() {
    let branches = "tee name=tee ! queue ! fakesink async=false tee. ! queue ! INFER";
    let pipeline = Pipeline::play(&format!("{CAMERA},width=96 ! {branches}"));
    for _ in 0..3 {
        linger();
        let sink = pipeline.add_sink(96);
        pipeline.assert_flows(&sink, "red");
        pipeline.remove(sink.upcast_ref());
    }
}

#[test]
fn a_sink_behind_a_blocking_probe_may_give_way_to_one_of_another_size() {
    let pipeline = Pipeline::play(&format!(
        "{CAMERA} ! INFER ! fakesink name=first async=false"
    ));
    let pad = pipeline.infer.static_pad("src").unwrap();
    let mut old = pipeline.pipeline.by_name("first").unwrap();
    for width in [96, 96, 32] {
        let probe = pad.add_probe(PadProbeType::BLOCK | PadProbeType::BUFFER, |_, _| {
            PadProbeReturn::Ok
        });
        wait_until("the block", || pad.is_blocking());
        linger();
        pipeline.remove(&old);
        let sink = pipeline.add_sink(width);
        pad.remove_probe(probe.unwrap());
        pipeline.assert_flows(&sink, "red");
        old = sink.upcast();
    }
}

#[test]
fn a_source_that_has_ended_may_give_way_to_another() {
    let pipeline = Pipeline::play("INFER ! fakesink name=first async=false");
    pipeline.remove(&pipeline.pipeline.by_name("first").unwrap());
    for name in NAMES {
        let sink = pipeline.add_sink(96);
        let source = gst::ElementFactory::make("videotestsrc").property("is-live", true);
        let source = source.property_from_str("pattern", name).build().unwrap();
        pipeline.pipeline.add(&source).unwrap();
        source.link(&pipeline.infer).unwrap();
        source.sync_state_with_parent().unwrap();
        pipeline.assert_flows(&sink, name);
        source.send_event(gst::event::Eos::new());
        wait_until("the end", || {
            sink.try_pull_sample(gst::ClockTime::ZERO).is_none() && sink.is_eos()
        });
        pipeline.remove(&source);
        pipeline.remove(sink.upcast_ref());
    }
}

#[test]
fn a_pipeline_that_is_never_linked_ends_in_an_error() {
    for count in [1, 5, -1] {
        let pipeline = Pipeline::play(&format!("videotestsrc num-buffers={count} ! INFER"));
        wait_for("an error", || pipeline.error());
    }
}

#[test]
fn a_probe_may_stop_the_element_once_it_is_drained() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let (sender, durations) = std::sync::mpsc::channel();
    source_pad(&rig).add_probe(PadProbeType::EVENT_DOWNSTREAM, move |pad, info| {
        if info.event().unwrap().type_() == EventType::Eos {
            let began = std::time::Instant::now();
            pad.parent_element()
                .unwrap()
                .set_state(State::Null)
                .unwrap();
            sender.send(began.elapsed()).unwrap();
        }
        PadProbeReturn::Ok
    });
    rig.push(numbered(0));
    rig.send(gst::event::Eos::new());
    assert!(durations.recv_timeout(PATIENCE).unwrap().as_millis() < 1400);
}
