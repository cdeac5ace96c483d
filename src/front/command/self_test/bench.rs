//! An element under test, with the way in and out.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gst::prelude::*;

use super::pattern::{HEIGHT, Packing, WIDTH};
use crate::front::flow::{Chain, Frame, decoding, properties};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Bench {
    chain: Chain,
    element: gst::Element,
    arrivals: Receiver<Frame>,
}

impl Bench {
    /// `before` is a part of a launch line, or empty.
    pub fn start(before: &str, settings: &[(&str, &str)]) -> Result<Self> {
        let element = gst::ElementFactory::make("rsinfer").build()?;
        for (name, text) in settings {
            properties::set(&element, name, text)?;
        }
        let mut elements = vec![element.clone()];
        if !before.is_empty() {
            elements.insert(0, decoding::bin(before)?);
        }
        let (arrived, arrivals) = mpsc::channel();
        let chain = Chain::start(&elements, |_| {}, move |frame| _ = arrived.send(frame))?;
        chain.entrance().begin_stream();
        Ok(Self {
            chain,
            element,
            arrivals,
        })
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
        self.chain.entrance().expect(&caps.parse()?);
        Ok(())
    }

    pub fn push(&self, buffer: gst::Buffer) -> Result<()> {
        let pushed = self.chain.entrance().push(buffer);
        pushed.map(drop).map_err(|_| self.chain.explain_failure())
    }

    pub fn pull(&self) -> Result<gst::Buffer> {
        let began = Instant::now();
        while self.chain.failure().is_none() {
            if let Ok(frame) = self.arrivals.recv_timeout(PATIENCE / 100) {
                return Ok(frame.buffer);
            }
            ensure!(
                began.elapsed() < PATIENCE,
                "no buffer came within {PATIENCE:?}"
            );
        }
        Err(self.chain.explain_failure())
    }

    pub fn stats(&self) -> gst::Structure {
        self.element.property("stats")
    }
}
