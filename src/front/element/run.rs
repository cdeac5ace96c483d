//! One run of the element, from a start to the next stop: what its threads and pads have in common.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use gst::prelude::*;

use super::session::Session;
use super::settings::Values;
use super::state::RunState;
use super::stats::Stats;
use super::{bus, properties};
use crate::foreign::exit::{self, Canceller};
use crate::values::error::{Error, ErrorKind, Result, error};
use crate::values::log::CAT;

pub struct Run {
    element: glib::WeakRef<gst::Element>,
    pub name: CString,
    /// It also stands for the element in the log, which a thread may write after that is gone.
    pub srcpad: gst::Pad,
    pub stats: Arc<Stats>,
    pub state: RunState,
    /// Set by the stop, for work that takes no lock: a load, and the calls of users' code.
    pub cancelled: AtomicBool,
    _at_exit: Canceller,
}

impl Run {
    pub fn new(element: &gst::Element, srcpad: &gst::Pad, session: Session) -> Arc<Self> {
        session.model.expect_items();
        Arc::new_cyclic(|run| Self {
            element: element.downgrade(),
            name: name_of(element),
            srcpad: srcpad.clone(),
            stats: Arc::default(),
            state: RunState::new(session),
            cancelled: AtomicBool::new(false),
            _at_exit: stop_at_exit(run.clone()),
        })
    }

    /// Gives the next buffers the tuning of these settings. Call it with the settings locked.
    pub fn retune(&self, values: &Values) -> Result<()> {
        let tuning = values.tuning(&self.state.next_session().metadata)?;
        gst::debug!(CAT, obj = self.srcpad, "The next buffer gets {tuning:?}");
        self.state.retune(tuning);
        Ok(())
    }

    /// Makes every thread give up its work, and frees a streaming thread that waits for room.
    pub fn begin_stop(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
        self.state.begin_stop();
        self.state.session().model.stop();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    /// Tells the application one thing, unless the stop has begun. Its handler may outlast the
    /// stop, so each message or signal needs a call of its own.
    pub fn post(&self, post: impl FnOnce(&gst::Element)) {
        if self.is_cancelled() {
            return;
        }
        if let Some(element) = self.element.upgrade() {
            // The last reference to the element may be this one.
            exit::aside(move || post(&element));
        }
    }

    pub fn warn(&self, text: &str) {
        self.post(|element| bus::warning(element, text));
    }

    /// Runs a stage. The first failure or panic is posted, and ends the stream.
    pub fn guard(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(cause) = catch_panic(work) {
            self.fail(&cause);
        }
    }

    fn fail(&self, cause: &Error) {
        if cause.kind == ErrorKind::Cancelled || !self.state.begin_failure() {
            gst::debug!(
                CAT,
                obj = self.srcpad,
                "After the end of the stream: {cause}"
            );
            return;
        }
        self.post(|element| bus::stream_error(element, cause));
        self.state.end_failure();
        self.state.session().model.step_back();
    }
}

pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        let text = formatted.or(literal).unwrap_or("no message");
        Err(error!(Runtime, "rsinfer panicked, which is a bug: {text}"))
    })
}

/// An element's name need not be UTF-8.
fn name_of(element: &gst::Element) -> CString {
    let name = element.property_value("name");
    CString::new(properties::bytes(&name)).unwrap_or_default()
}

fn stop_at_exit(run: Weak<Run>) -> Canceller {
    Canceller::new(move || {
        if let Some(run) = run.upgrade() {
            run.begin_stop();
            run.state.session().model.stop_for_all();
        }
    })
}
