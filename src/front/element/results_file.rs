//! `results-file`: when the output thread waits for the file's reader, and when it must not.

use std::path::{Path, PathBuf};

use gst::prelude::*;

use super::run::Run;
use crate::foreign::exit;
use crate::stream::report::{Existing, LineWriter};
use crate::values::error::{Error, Result, error};

pub struct ResultsFile {
    writer: LineWriter,
    path: PathBuf,
}

impl ResultsFile {
    pub fn open(path: &Path, run: &Run) -> Result<Self> {
        let name = path.display();
        let writer = LineWriter::open(path, Existing::Keep)
            .map_err(|cause| error!(Config, "cannot open results-file {name}: {cause}"))?;
        if writer.lacked_reader() {
            let text = format!("results-file {name} has no reader yet; the results wait for one");
            run.warn(&text);
        }
        Ok(Self {
            writer,
            path: path.to_owned(),
        })
    }

    /// A slow reader slows a playing stream. A change of state needs the buffer at the sink.
    pub fn write(&self, lines: Vec<String>, run: &Run) -> Result<()> {
        let is_changing_state = || pending_state(&run.srcpad) != gst::State::VoidPending;
        let give_up = || run.state.is_discarding() || is_changing_state();
        (lines.into_iter())
            .try_for_each(|line| self.writer.push(line))
            .and_then(|()| exit::aside(|| self.writer.wait_for_room(give_up)))
            .map_err(|cause| self.failure(&cause))
    }

    /// Holds the end of the stream until the reader has every line, or a pause needs it to go on.
    pub fn finish(&self, run: &Run) -> Result<()> {
        let is_pausing = || pending_state(&run.srcpad) == gst::State::Paused;
        let drained = exit::aside(|| {
            self.writer
                .drain(|| run.state.is_discarding() || is_pausing())
        });
        let is_drained = drained.map_err(|cause| self.failure(&cause))?;
        if !is_drained && !run.state.is_discarding() {
            let name = self.path.display();
            let text = format!("The reader of {name} has results left to take, until the stop");
            run.warn(&text);
        }
        Ok(())
    }

    fn failure(&self, cause: &std::io::Error) -> Error {
        error!(Runtime, "cannot write to {}: {cause}", self.path.display())
    }
}

/// The state that the whole pipeline is on its way to.
fn pending_state(pad: &gst::Pad) -> gst::State {
    let parents = std::iter::successors(pad.parent(), |object| object.parent());
    let pipeline = parents.last().and_downcast::<gst::Element>();
    pipeline.map_or(gst::State::VoidPending, |pipeline| pipeline.pending_state())
}
