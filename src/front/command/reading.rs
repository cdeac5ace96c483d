//! Takes one input after another through a row of elements. A bad input spoils only itself.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::terminal;
use crate::front::flow::{Ending, Frame, Reader, Step, decoding};

/// How long an input may send no frame, for a command that has no `--timeout`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

type Hear = Arc<dyn Fn(&gst::Message) + Send + Sync>;

/// What the taker of frames wants next.
#[derive(Clone, Copy, PartialEq)]
pub enum Wish {
    More,
    /// Those that are on their way still come.
    Enough,
}

/// What was wrong with an input, if anything. Its frames up to there have been taken.
pub type Verdict = Result<()>;

pub struct Reading {
    elements: Vec<gst::Element>,
    hear: Hear,
    /// `None` after a bad frame has stopped the elements.
    reader: Option<Reader>,
    /// Whether frames must be in system memory.
    pub on_host: bool,
    /// That of `--timeout`. Zero waits for ever.
    pub timeout: Option<Duration>,
}

impl Reading {
    /// Loads the models. Until then there is nothing to finish, and Ctrl-C ends the process.
    pub fn start(
        elements: Vec<gst::Element>,
        hear: impl Fn(&gst::Message) + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut reading = Self {
            elements,
            hear: Arc::new(hear),
            reader: None,
            on_host: false,
            timeout: None,
        };
        reading.reader()?;
        Ok(reading)
    }

    /// For the pixels alone.
    pub fn without_model() -> Result<Self> {
        let filter = gst::ElementFactory::make("capsfilter");
        let filter = filter.property("caps", gst::Caps::new_empty_simple("video/x-raw"));
        let mut reading = Self::start(vec![filter.build()?], terminal::tell_news)?;
        reading.on_host = true;
        Ok(reading)
    }

    fn reader(&mut self) -> Result<&mut Reader> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => {
                let hear = self.hear.clone();
                Reader::start(&self.elements, move |message| hear(message))?
            }
        };
        Ok(self.reader.insert(reader))
    }

    /// Gives `take` each frame, with the part of the input that is done. Ctrl-C ends the input. An
    /// error is one of the models or of `take`, which would be the same for the next input.
    pub fn read(
        &mut self,
        input: &Path,
        mut take: impl FnMut(Frame, f64) -> Result<Wish>,
    ) -> Result<Verdict> {
        let timeout = self.timeout.unwrap_or(USUAL_TIMEOUT);
        let (on_host, patience) = (self.on_host, Some(timeout).filter(|it| !it.is_zero()));
        let reader = self.reader()?;
        let opened = decoding::uri(input).and_then(|uri| reader.open(&uri, on_host, patience));
        if opened.is_err() {
            return Ok(opened);
        }
        let mut first_time = None;
        let ending = loop {
            if terminal::is_interrupted() {
                reader.stop();
            }
            match reader.next() {
                Ok(Step::Waiting) => {}
                Ok(Step::End(ending)) => break ending,
                Ok(Step::Frame(frame)) => {
                    let time = frame.buffer.pts().unwrap_or_default();
                    let played = time.saturating_sub(*first_time.get_or_insert(time));
                    if take(frame, share(played, reader.duration()))? == Wish::Enough {
                        reader.stop();
                    }
                }
                Err(cause) if reader.has_choked() => {
                    self.reader = None;
                    return Ok(Err(cause));
                }
                Err(cause) => return Err(cause),
            }
        };
        Ok(match ending {
            Ending::Frozen(cause) if self.timeout.is_some() => {
                Err(anyhow!("{cause}. If it is only slow, raise --timeout"))
            }
            Ending::Broken(cause) | Ending::Frozen(cause) => Err(anyhow!(cause)),
            Ending::Complete if first_time.is_none() => {
                Err(anyhow!("no frame came from {}", input.display()))
            }
            Ending::Complete => Ok(()),
        })
    }

    /// The first frame of an input.
    pub fn read_picture(&mut self, input: &Path) -> Result<Result<Frame>> {
        let mut first = None;
        let verdict = self.read(input, |frame, _| {
            first.get_or_insert(frame);
            Ok(Wish::Enough)
        })?;
        Ok(verdict.map(|()| first.expect("an input without frames is a bad one")))
    }
}

fn share(played: gst::ClockTime, whole: Option<gst::ClockTime>) -> f64 {
    let whole = whole.filter(|whole| !whole.is_zero());
    whole.map_or(0.0, |whole| {
        (played.seconds_f64() / whole.seconds_f64()).min(1.0)
    })
}

/// Tells of a bad input, among others that go on.
pub fn report_bad(input: &Path, cause: &anyhow::Error) {
    let (name, cause) = (input.display().to_string(), format!("{cause:#}"));
    if cause.contains(&name) {
        terminal::tell(format_args!("error: {cause}"));
    } else {
        terminal::tell(format_args!("error: {name}: {cause}"));
    }
}
