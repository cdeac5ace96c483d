//! `results-file`: when the output thread waits for the file's reader, and when it must not.

use std::path::{Path, PathBuf};

use gst::prelude::*;

use super::bus;
use super::queues::Shared;
use crate::error::{Error, Result, error};
use crate::exit;
use crate::report::{Existing, LineWriter};

pub struct ResultsFile {
    writer: LineWriter,
    path: PathBuf,
}

impl ResultsFile {
    pub fn open(path: &Path, shared: &Shared) -> Result<Self> {
        let name = path.display();
        let writer = LineWriter::open(path, Existing::Keep)
            .map_err(|cause| error!(Config, "cannot open results-file {name}: {cause}"))?;
        if writer.lacked_reader() {
            let text = format!("results-file {name} has no reader yet; the results wait for one");
            shared.post(|element| bus::warning(element, &text));
        }
        Ok(Self {
            writer,
            path: path.to_owned(),
        })
    }

    /// A slow reader slows a playing stream. A change of state needs the buffer at the sink.
    pub fn write(&self, lines: Vec<String>, shared: &Shared) -> Result<()> {
        let give_up = || shared.is_discarding() || is_changing_state(&shared.srcpad);
        (lines.into_iter())
            .try_for_each(|line| self.writer.push(line))
            .and_then(|()| exit::aside(|| self.writer.wait_for_room(give_up)))
            .map_err(|cause| self.failure(&cause))
    }

    /// Holds the end of the stream until the reader has every line.
    pub fn finish(&self, shared: &Shared) -> Result<()> {
        let drained = exit::aside(|| self.writer.drain(|| shared.is_discarding()));
        drained.map(drop).map_err(|cause| self.failure(&cause))
    }

    fn failure(&self, cause: &std::io::Error) -> Error {
        error!(Runtime, "cannot write to {}: {cause}", self.path.display())
    }
}

fn is_changing_state(pad: &gst::Pad) -> bool {
    let parents = std::iter::successors(pad.parent(), |object| object.parent());
    let pipeline = parents.last().and_downcast::<gst::Element>();
    pipeline.is_some_and(|pipeline| pipeline.pending_state() != gst::State::VoidPending)
}
