//! An element under test, between a pad that feeds it and one that takes its buffers.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use gst::prelude::*;

use super::pattern::{HEIGHT, Packing, WIDTH};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Bench {
    pipeline: gst::Pipeline,
    element: gst::Element,
    feed: gst::Pad,
    _end: gst::Pad,
    arrivals: Receiver<gst::Buffer>,
}

impl Bench {
    /// `before` is a part of a launch line that ends in `!`, or empty.
    pub fn start(before: &str, properties: &[(&str, &str)]) -> Result<Self> {
        let line = format!("identity name=first ! {before} rsinfer name=last");
        let pipeline: gst::Pipeline = gst::parse::launch(&line)?
            .downcast()
            .expect("it has several elements");
        let named = |name| pipeline.by_name(name).expect("the line names it");
        let element = named("last");
        for (name, value) in properties {
            element.set_property_from_str(name, value);
        }
        let (arrived, arrivals) = mpsc::channel();
        let any = gst::Caps::new_any();
        let template = gst::PadTemplate::new(
            "sink",
            gst::PadDirection::Sink,
            gst::PadPresence::Always,
            &any,
        )?;
        let end = gst::Pad::builder_from_template(&template)
            .event_function(|_, _, _| true)
            .chain_function(move |_, _, buffer| {
                _ = arrived.send(buffer);
                Ok(gst::FlowSuccess::Ok)
            })
            .build();
        let feed = gst::Pad::new(gst::PadDirection::Src);
        let unchecked = gst::PadLinkCheck::empty();
        feed.link_full(&named("first").sink_pads()[0], unchecked)?;
        element.src_pads()[0].link_full(&end, unchecked)?;
        feed.set_active(true)?;
        end.set_active(true)?;
        let bench = Self {
            pipeline,
            element,
            feed,
            _end: end,
            arrivals,
        };
        bench
            .pipeline
            .set_state(gst::State::Playing)
            .map_err(|_| bench.failure())?;
        bench
            .feed
            .push_event(gst::event::StreamStart::new("self-test"));
        Ok(bench)
    }

    /// `features` is empty, or as `(memory:NVMM)`.
    pub fn expect(&self, packing: Packing, features: &str) -> Result<()> {
        let colours = match packing {
            Packing::Rgba => "",
            Packing::Nv12 => ",colorimetry=bt601",
        };
        let caps = format!(
            "video/x-raw{features},format={packing},width={WIDTH},height={HEIGHT},framerate=30/1{colours}"
        );
        self.feed.push_event(gst::event::Caps::new(&caps.parse()?));
        let segment = gst::FormattedSegment::<gst::ClockTime>::new();
        self.feed.push_event(gst::event::Segment::new(&segment));
        Ok(())
    }

    pub fn push(&self, buffer: gst::Buffer) -> Result<()> {
        self.feed.push(buffer).map(drop).map_err(|_| self.failure())
    }

    pub fn pull(&self) -> Result<gst::Buffer> {
        let began = std::time::Instant::now();
        let bus = self.pipeline.bus().context("a pipeline has a bus")?;
        loop {
            if let Ok(buffer) = self.arrivals.recv_timeout(PATIENCE / 100) {
                return Ok(buffer);
            }
            if let Some(cause) = error_on(&bus) {
                return Err(cause);
            }
            anyhow::ensure!(
                began.elapsed() < PATIENCE,
                "no buffer came within {PATIENCE:?}"
            );
        }
    }

    pub fn stats(&self) -> gst::Structure {
        self.element.property("stats")
    }

    fn failure(&self) -> anyhow::Error {
        let posted = self.pipeline.bus().and_then(|bus| error_on(&bus));
        posted.unwrap_or_else(|| anyhow!("the stream stopped without an error"))
    }
}

fn error_on(bus: &gst::Bus) -> Option<anyhow::Error> {
    match bus.pop_filtered(&[gst::MessageType::Error])?.view() {
        gst::MessageView::Error(error) => Some(error.error().into()),
        _ => None,
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        _ = self.pipeline.set_state(gst::State::Null);
    }
}
