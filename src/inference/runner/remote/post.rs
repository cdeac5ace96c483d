//! Where submitters find the worker of the moment, and the news of its predecessors.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::link::Link;
use super::loans::Loans;
use crate::foreign::exit;
use crate::foreign::process::SharedMemory;
use crate::values::error::{Error, Result};

/// An element that gets no buffer for long hears of no more restarts than these.
const KEPT_CAUSES: usize = 64;

/// What belongs to one worker, and goes with it.
pub struct Connection {
    pub link: Arc<Link>,
    pub process: u32,
    pub loans: Mutex<Loans>,
    pub trays: Mutex<Trays>,
}

/// Shared memory for one batch each.
#[derive(Default)]
pub struct Trays {
    pub made: usize,
    pub free: Vec<(usize, SharedMemory)>,
}

#[derive(Default)]
struct State {
    /// `None` while a worker starts.
    connection: Option<Result<Arc<Connection>>>,
    is_stopping: bool,
    restarts: u64,
    causes: VecDeque<String>,
}

#[derive(Default)]
pub struct Post {
    state: Mutex<State>,
    changed: Condvar,
}

/// The submitters' side.
impl Post {
    /// Waits for a restart that is under way.
    pub fn connection(&self) -> Result<Arc<Connection>> {
        loop {
            if let Some(connection) = self.connection_within(Duration::ZERO) {
                return connection;
            }
            exit::aside(|| self.connection_within(Duration::from_secs(1)).is_some());
        }
    }

    pub fn connection_within(&self, patience: Duration) -> Option<Result<Arc<Connection>>> {
        let mut state = self.state.lock();
        if state.connection.is_none() && !patience.is_zero() {
            self.changed.wait_for(&mut state, patience);
        }
        state.connection.clone()
    }

    pub fn stop(&self) {
        self.state.lock().is_stopping = true;
    }

    /// The number of restarts, and the causes of those after the first `known`.
    pub fn restarts_after(&self, known: u64) -> (u64, Vec<String>) {
        let state = self.state.lock();
        let new = state.restarts.saturating_sub(known) as usize;
        let causes = state
            .causes
            .iter()
            .skip(state.causes.len().saturating_sub(new));
        (state.restarts, causes.cloned().collect())
    }
}

/// The supervisor's side.
impl Post {
    pub fn is_stopping(&self) -> bool {
        self.state.lock().is_stopping
    }

    pub fn open(&self, link: &Arc<Link>, process: u32) {
        self.set(Some(Ok(Arc::new(Connection {
            link: link.clone(),
            process,
            loans: Mutex::new(Loans::new()),
            trays: Mutex::default(),
        }))));
    }

    pub fn suspend(&self) {
        self.set(None);
    }

    pub fn close(&self, cause: Error) {
        self.set(Some(Err(cause)));
    }

    fn set(&self, connection: Option<Result<Arc<Connection>>>) {
        self.state.lock().connection = connection;
        self.changed.notify_all();
    }

    pub fn note_restart(&self, cause: String) {
        let mut state = self.state.lock();
        state.restarts += 1;
        state.causes.push_back(cause);
        if state.causes.len() > KEPT_CAUSES {
            state.causes.pop_front();
        }
    }

    /// Closes stale loans, unless the worker is busy: a send to it must not hold up its watch.
    pub fn sweep(&self) {
        if let Some(Ok(connection)) = self.connection_within(Duration::ZERO)
            && let Some(mut loans) = connection.loans.try_lock()
            && connection.link.silence().is_zero()
        {
            loans.sweep(&connection.link);
        }
    }
}
