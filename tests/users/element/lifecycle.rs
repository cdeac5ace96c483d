//! Order, flushes, seeks, the end of the stream, caps changes, restarts and queries.

use gst::prelude::*;
use gst::{ClockTime, EventType, FlowError, SeekFlags, State};

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{PATIENCE, Rig, assert_mentions, segment, wait_until};

twins!(
    buffers_and_events_leave_in_order,
    a_flush_drops_only_what_is_queued,
    it_starts_again
);

fn buffers_and_events_leave_in_order(backend: Backend) {
    let mut rig = playing(backend, &[SPOTS], &caps());
    let seen = watch(&rig, |info| match info.buffer() {
        Some(buffer) => Some(number_of(buffer)),
        None => number_of_marker(info.event()?),
    });
    for number in 0..200 {
        match number % 7 {
            2 | 3 => rig.send(marker(number)),
            _ => rig.push(numbered(number)),
        }
    }
    rig.drain();
    assert_eq!(*seen.lock(), Vec::from_iter(0..200));
}

#[test]
fn the_end_of_the_stream_follows_the_last_buffer() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let is_eos = watch(&rig, |info| match info.event() {
        Some(event) => (event.type_() == EventType::Eos).then_some(true),
        None => Some(false),
    });
    let stall = Stall::new(&rig);
    (0..3).for_each(|number| rig.push(numbered(number)));
    rig.send(gst::event::Eos::new());
    assert_eq!(rig.try_push(numbered(3)), Err(FlowError::Eos));
    drop(stall);
    wait_until("the end", || is_eos.lock().len() == 4);
    assert_eq!(*is_eos.lock(), [false, false, false, true]);

    rig.flush();
    rig.pull_all();
    assert_eq!(number_of(&rig.process(numbered(4))), 4);
}

#[test]
fn events_that_are_not_serialized_overtake_buffers() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let _stall = Stall::full(&mut rig);
    let seen = watch(&rig, |info| Some(info.event()?.type_()));
    rig.send(gst::event::CustomDownstreamOob::new(
        gst::Structure::new_empty("urgent"),
    ));
    assert_eq!(*seen.lock(), [EventType::CustomDownstreamOob]);
}

#[test]
fn a_full_queue_holds_up_upstream() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let stall = Stall::full(&mut rig);
    let feeder = feed(&rig, QUEUE_DEPTH..50);
    linger();
    assert!(!feeder.is_finished());
    assert_eq!(rig.stats().get("queue-depth"), Ok(QUEUE_DEPTH as u32));
    assert!(rig.count("items") <= QUEUE_DEPTH);
    drop(stall);
    assert_eq!(feeder.join().unwrap(), Ok(()));
    assert!(rig.pull_all().iter().map(number_of).eq(0..50));
}

fn a_flush_drops_only_what_is_queued(backend: Backend) {
    let mut rig = playing(backend, &[SPOTS], &caps());
    let stall = Stall::full(&mut rig);
    let feeder = feed(&rig, QUEUE_DEPTH..50);
    rig.send(gst::event::FlushStart::new());
    assert_eq!(feeder.join().unwrap(), Err(FlowError::Flushing));
    drop(stall);
    rig.send(gst::event::FlushStop::new(true));
    rig.send(segment());
    (100..120).for_each(|number| rig.push(numbered(number)));
    assert!(rig.pull_all().iter().map(number_of).eq(100..120));
}

fn small_picture() -> gst::Buffer {
    gst::Buffer::from_slice([0, 255, 0, 255].repeat(16 * 16))
}

#[test]
fn new_caps_apply_from_the_next_buffer_on() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let stall = Stall::new(&rig);
    rig.push(numbered(0));
    rig.send(gst::event::Caps::new(&caps_of(16, 16)));
    rig.push(small_picture());
    rig.send(gst::event::Caps::new(&nvmm()));
    rig.push(surfaces(Cpu, &[&[BLUE]]).batch(0));
    drop(stall);
    assert_eq!(results(&rig.pull()).objects[0].rect.width, 48.0);
    assert_eq!(results(&rig.pull()).objects[0].rect.width, 8.0);
    assert_eq!(detected(&rig.pull()), ["blue"]);
}

#[test]
fn caps_that_a_flush_overtakes_still_arrive() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let stall = Stall::new(&rig);
    rig.push(numbered(0));
    rig.send(gst::event::Caps::new(&caps_of(16, 16)));
    stall.wait();
    rig.flush();
    drop(stall);
    assert_eq!(labels(&rig.process(small_picture())), ["green"]);
    assert_eq!(rig.downstream().current_caps(), Some(caps_of(16, 16)));
}

#[test]
fn caps_that_wait_for_room_are_no_error_at_a_flush_or_a_stop() {
    let endings: [fn(&mut Rig); 2] = [|rig| rig.send(gst::event::FlushStart::new()), Rig::stop];
    for end in endings {
        let mut rig = playing(Cpu, &[SPOTS], &caps());
        let _stall = Stall::full(&mut rig);
        let (pad, event) = (rig.upstream(), gst::event::Caps::new(&caps_of(16, 16)));
        pad.store_sticky_event(&event).unwrap();
        let feeder = std::thread::spawn(move || pad.push(small_picture()));
        linger();
        end(&mut rig);
        assert_eq!(feeder.join().unwrap(), Err(FlowError::Flushing));
    }
}

#[test]
fn a_pipeline_seeks_while_paused_playing_and_at_its_end() {
    let folder = Folder::new();
    let config = folder.config("config.txt", &[SPOTS]);
    let element = Cpu.element(&[("config-file-path", &config)]);
    let source = gst::ElementFactory::make("videotestsrc").property_from_str("pattern", "blue");
    let (source, pipeline) = (source.build().unwrap(), gst::Pipeline::new());
    let sink = gst_app::AppSink::builder()
        .sync(false)
        .max_buffers(2)
        .build();
    let chain = [&source, &element, sink.upcast_ref()];
    pipeline.add_many(chain).unwrap();
    gst::Element::link_many(chain).unwrap();

    let patience = ClockTime::try_from(PATIENCE).unwrap();
    let settle = |state| {
        pipeline.set_state(state).unwrap();
        pipeline.state(patience).0.unwrap();
    };
    for (state, second, wanted) in [
        (State::Paused, 5, 3),
        (State::Playing, 2, 99),
        (State::Playing, 9, 99),
    ] {
        settle(state);
        let [start, end] = [second, second + 1].map(ClockTime::from_seconds);
        let (flags, set) = (SeekFlags::FLUSH | SeekFlags::ACCURATE, gst::SeekType::Set);
        pipeline.seek(1.0, flags, set, start, set, end).unwrap();
        settle(State::Playing);
        let samples = std::iter::from_fn(|| sink.try_pull_sample(patience)).take(wanted);
        let buffers: Vec<_> = samples
            .map(|sample| sample.buffer_owned().unwrap())
            .collect();
        assert!(buffers.len() >= wanted.min(30));
        for (frame, buffer) in (second * 30..).zip(&buffers) {
            assert_eq!(
                (buffer.offset(), labels(buffer)),
                (frame, vec!["blue".into()])
            );
        }
    }
    assert!(sink.is_eos());
    assert!(
        pipeline
            .bus()
            .unwrap()
            .pop_filtered(&[gst::MessageType::Error])
            .is_none()
    );
    pipeline.set_state(State::Null).unwrap();
}

fn it_starts_again(backend: Backend) {
    let folder = Folder::new();
    let mut rig = Rig::new(backend, &folder, &[SPOTS]);
    for (number, state) in (0..).zip([State::Ready, State::Null, State::Null]) {
        rig.play(&caps());
        assert_eq!(rig.update(), (0, folder.path("config.txt")));
        assert_eq!(number_of(&rig.process(numbered(number))), number);
        rig.send(gst::event::Eos::new());
        rig.element.set_state(state).unwrap();
        assert_eq!(rig.count("buffers"), 1);
    }
}

#[test]
fn it_starts_again_after_an_error() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS]).playing(&caps());
    rig.push(gst::Buffer::from_slice([0; 5]));
    rig.only_error();
    rig.play(&caps());
    assert_eq!(number_of(&rig.process(numbered(1))), 1);
}

#[test]
fn latency_adds_a_batch_and_the_wait_for_others() {
    let upstream = ClockTime::from_mseconds(40);
    let latency = |keys| {
        let mut rig = playing(Cpu, &[SPOTS, keys], &caps());
        rig.harness.set_upstream_latency(upstream);
        rig.harness.query_latency().unwrap()
    };
    assert!(latency("") > upstream);
    assert!(
        latency("model-instance-id=latency batch-timeout=9000000")
            > upstream + ClockTime::from_seconds(9)
    );
}

#[test]
fn downstream_chooses_the_caps() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    rig.harness.set_sink_caps(caps());
    assert_eq!(rig.upstream().peer_query_caps(None), caps());
    assert!(!rig.upstream().peer_query_accept_caps(&nvmm()));
}

#[test]
fn upstream_may_use_downstreams_strides_but_must_crop_by_itself() {
    use gst_video::{VideoCropMeta, VideoMeta};
    let rig = playing(Cpu, &[SPOTS], &caps());
    rig.downstream()
        .add_probe(gst::PadProbeType::QUERY_DOWNSTREAM, |_, info| {
            let gst::QueryViewMut::Allocation(query) = info.query_mut().unwrap().view_mut() else {
                return gst::PadProbeReturn::Ok;
            };
            query.add_allocation_meta::<VideoCropMeta>(None);
            query.add_allocation_meta::<VideoMeta>(None);
            gst::PadProbeReturn::Handled
        });
    let mut query = gst::query::Allocation::new(Some(&caps()), false);
    assert!(rig.upstream().peer_query(&mut query));
    assert!(query.find_allocation_meta::<VideoMeta>().is_some());
    assert!(query.find_allocation_meta::<VideoCropMeta>().is_none());
}

#[test]
fn auto_says_why_it_runs_on_the_cpu_or_else_uses_tensorrt() {
    let folder = Folder::new();
    let rig = Rig::new(Cpu, &folder, &[SPOTS]).with("engine-cache-dir", &folder.path("cache"));
    let mut rig = rig.with("backend", "auto").playing(&caps());
    assert_eq!(number_of(&rig.process(numbered(0))), 0);
    if rig
        .stats()
        .get::<&str>("backend")
        .unwrap()
        .contains("TensorRT")
    {
        return assert!(!rig.warnings().concat().contains("CPU"));
    }
    let warning = rig.warning_about("Running on the CPU, as TensorRT cannot be used: ");
    assert_mentions(&warning, &["backend=cpu"]);
    rig.stop();
    rig.set("backend", "tensorrt");
    assert_mentions(&warning, &[rig.refusal().message()]);
}

#[test]
fn a_track_of_an_earlier_stream_lends_no_label() {
    let mut rig = playing(Cpu, &[COLOURS], &nvmm());
    let object = crate::support::nvds::Object {
        track: Some(1),
        ..in_stripe(0)
    };
    for (colour, name) in RGB.into_iter().zip(NAMES) {
        let buffer = with_objects(&surfaces(Cpu, &[&[colour]]), 0, &[object]);
        assert_eq!(classified(&rig.process(buffer)), [name]);
        rig.send(gst::event::Eos::new());
        rig.begin_stream(&nvmm());
    }
}
