//! A model's elements, for one input after another. No wait holds the GIL, or hides a Ctrl-C.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use gst::prelude::*;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::pictures::Picture;
use super::raise;
use super::results::FrameFields;
use crate::front::flow::{Chain, Ending, Frame, Reader, Step, decoding, properties, secrets};

const POLL: Duration = Duration::from_millis(50);

/// Names and values.
type Settings = Vec<(String, PyBackedBytes)>;
/// Whether it is a warning, and its text.
type News = (bool, String);

#[pyclass(frozen, module = "rsinfer._native")]
pub struct Pipeline {
    /// `None` once it is closed. It is locked only without the GIL.
    state: Mutex<Option<State>>,
    news: Mutex<Receiver<News>>,
    /// Gets each of the news, on the caller's thread.
    listener: Py<PyAny>,
}

struct State {
    reader: Reader,
    models: Vec<gst::Element>,
    /// [`State::losses`] at the end of the last input.
    earlier_losses: u64,
    messenger: Sender<News>,
    input: Input,
}

#[derive(Default)]
struct Input {
    /// The tracker and the zones, which work on the thread that pushes.
    after: Option<(Chain, Receiver<Frame>)>,
    wants_pixels: bool,
    pictures: Vec<Py<Picture>>,
    frames: u64,
}

enum Next {
    Frame(Box<FrameFields>),
    Waiting,
    End(Ending),
}

fn hear(messenger: Sender<News>) -> impl Fn(&gst::Message) + Send + Sync {
    move |message| {
        let news = match message.view() {
            gst::MessageView::Warning(warning) => (true, warning.error().to_string()),
            gst::MessageView::Info(info) => (false, info.error().to_string()),
            gst::MessageView::Progress(progress) => (false, progress.get().2.into()),
            _ => return,
        };
        _ = messenger.send(news);
    }
}

fn configure(element: gst::Element, settings: &Settings) -> Result<gst::Element> {
    let mut settings = Vec::from_iter(settings);
    settings.sort_by_key(|(name, _)| properties::rank(name));
    for (name, value) in settings {
        properties::set(&element, name, value)?;
    }
    Ok(element)
}

fn load(models: &[Settings], messenger: Sender<News>) -> Result<State> {
    let mut elements = Vec::new();
    for (index, settings) in models.iter().enumerate() {
        let element = gst::ElementFactory::make("rsinfer").build()?;
        if !settings.iter().any(|(name, _)| name == "config-file-path") {
            properties::place_in_cascade(&element, index);
        }
        elements.push(configure(element, settings)?);
    }
    properties::require_own_ids(&elements)?;
    Ok(State {
        reader: Reader::start(&elements, hear(messenger.clone()))?,
        models: elements,
        earlier_losses: 0,
        messenger,
        input: Input::default(),
    })
}

impl State {
    fn start_after(
        &self,
        elements: &[(String, Settings)],
    ) -> Result<Option<(Chain, Receiver<Frame>)>> {
        if elements.is_empty() {
            return Ok(None);
        }
        let make = |(name, settings): &(String, _)| {
            configure(gst::ElementFactory::make(name).build()?, settings)
        };
        let elements = elements.iter().map(make).collect::<Result<Vec<_>>>()?;
        let (sender, frames) = mpsc::channel();
        let take = move |frame| _ = sender.send(frame);
        let chain = Chain::start(&elements, hear(self.messenger.clone()), take)?;
        chain.entrance().begin_stream();
        Ok(Some((chain, frames)))
    }

    /// The buffers that have gone with a worker.
    fn losses(&self) -> u64 {
        let stats = (self.models.iter()).map(|model| model.property::<gst::Structure>("stats"));
        stats.flat_map(|it| it.get::<u64>("skipped-worker")).sum()
    }

    /// A video outlives a worker. A picture without its results would seem to be empty.
    fn conclude(&mut self, ending: Ending) -> Ending {
        let input = std::mem::take(&mut self.input);
        let are_pictures = !input.pictures.is_empty() || input.frames == 1;
        let losses = self.losses();
        let has_lost = losses > std::mem::replace(&mut self.earlier_losses, losses);
        if are_pictures && has_lost {
            return Ending::Broken("the model's worker has ended, and results were lost".into());
        }
        ending
    }

    fn next(&mut self) -> Result<Next> {
        let mut frame = match self.reader.next()? {
            Step::Frame(frame) => frame,
            Step::Waiting => return Ok(Next::Waiting),
            Step::End(ending) => return Ok(Next::End(self.conclude(ending))),
        };
        self.input.frames += 1;
        if let Some((chain, frames)) = &self.input.after {
            _ = chain.entrance().push_frame(frame);
            frame = frames.try_recv().map_err(|_| chain.explain_failure())?;
        }
        let pixels = self.input.wants_pixels.then(|| frame.rgb()).transpose()?;
        Ok(Next::Frame(Box::new(FrameFields::new(
            &frame.scene()?,
            pixels,
        )?)))
    }
}

impl Pipeline {
    fn with_state<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut State) -> Result<T> + Send,
    ) -> PyResult<T> {
        let outcome =
            py.detach(|| work(self.state.lock().as_mut().context("the model is closed")?));
        outcome.map_err(raise)
    }

    /// Passes on the news, and lets Python's signal handlers run.
    fn attend(&self, py: Python<'_>) -> PyResult<()> {
        let news = Vec::from_iter(self.news.lock().try_iter());
        for (is_warning, text) in news {
            self.listener
                .call1(py, (is_warning, secrets::hide(&text)))?;
        }
        py.check_signals()
    }
}

#[pymethods]
impl Pipeline {
    /// A load that is interrupted ends by itself, on its own thread.
    #[new]
    fn new(py: Python<'_>, models: Vec<Settings>, listener: Py<PyAny>) -> PyResult<Self> {
        let (messenger, news) = mpsc::channel();
        let (loaded, loading) = mpsc::channel();
        let thread = std::thread::Builder::new().name("rsinfer-load".into());
        thread.spawn(move || _ = loaded.send(load(&models, messenger)))?;
        let pipeline = Self {
            state: Mutex::new(None),
            news: Mutex::new(news),
            listener,
        };
        let loading = Mutex::new(loading);
        loop {
            let outcome = py.detach(|| loading.lock().recv_timeout(POLL));
            pipeline.attend(py)?;
            let state = match outcome {
                Err(mpsc::RecvTimeoutError::Timeout) => continue,
                outcome => outcome.unwrap_or(Err(anyhow!("the load has panicked"))),
            };
            *pipeline.state.lock() = Some(state.map_err(raise)?);
            return Ok(pipeline);
        }
    }

    /// Begins to read a file or an address, or gives the reason why it cannot.
    fn open(
        &self,
        py: Python<'_>,
        location: PathBuf,
        timeout: Option<Duration>,
        wants_pixels: bool,
        after: Vec<(String, Settings)>,
    ) -> PyResult<Option<String>> {
        secrets::learn_address(&location.to_string_lossy());
        self.with_state(py, |state| {
            state.input = Input {
                after: state.start_after(&after)?,
                wants_pixels,
                ..Input::default()
            };
            let opened = decoding::uri(&location)
                .and_then(|uri| state.reader.open(&uri, wants_pixels, timeout));
            Ok(opened
                .err()
                .map(|cause| secrets::hide(&format!("{cause:#}"))))
        })
    }

    fn feed(&self, py: Python<'_>, pictures: Vec<Py<Picture>>) -> PyResult<()> {
        let frames = pictures
            .iter()
            .map(|picture| picture.get().frame())
            .collect();
        self.with_state(py, |state| {
            state.input = Input {
                pictures,
                ..Input::default()
            };
            state.reader.feed(frames)
        })
    }

    /// The input's next frame, or `None` at its end. A bad input ends with the cause as text.
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        loop {
            let next = self.with_state(py, State::next);
            self.attend(py)?;
            let cause = match next? {
                Next::Waiting => continue,
                Next::Frame(fields) => return Ok(Some(fields.into_pyobject(py)?.into_any())),
                Next::End(Ending::Complete) => return Ok(None),
                Next::End(Ending::Broken(cause)) => cause,
                Next::End(Ending::Frozen(cause)) => cause + ". If it is only slow, raise timeout",
            };
            return Ok(Some(cause.into_pyobject(py)?.into_any()));
        }
    }

    /// Ends the input early. The frames that are on their way still come.
    fn stop(&self, py: Python<'_>) -> PyResult<()> {
        self.with_state(py, |state| {
            state.reader.stop();
            Ok(())
        })
    }

    /// Stops at once, and frees the models.
    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.state.lock().take()));
    }
}
