//! The application's end of one worker: its channel, and the requests that wait for an answer.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::messages::ToWorker;
use crate::foreign::exit;
use crate::foreign::process::Channel;
use crate::values::error::{Error, Result};

/// Once it has its answer, the worker reads nothing of its request any more.
#[derive(Clone)]
pub struct Ticket {
    pub number: u64,
    answer: Arc<OnceCell<Result<usize>>>,
}

impl Ticket {
    pub fn is_answered(&self) -> bool {
        self.answer.get().is_some()
    }

    pub fn wait(&self) -> Result<usize> {
        let wait = || exit::aside(|| self.answer.wait());
        self.answer.get().unwrap_or_else(wait).clone()
    }
}

struct Requests {
    issued: u64,
    waiting: BTreeMap<u64, Ticket>,
    /// The last answer, or the first request after a rest.
    busy_since: Instant,
    /// The answer to everything, once the worker is gone.
    end: Option<Error>,
}

pub struct Link {
    pub channel: Channel,
    requests: Mutex<Requests>,
}

impl Link {
    pub fn new(channel: Channel) -> Self {
        let requests = Requests {
            issued: 0,
            waiting: BTreeMap::new(),
            busy_since: Instant::now(),
            end: None,
        };
        Self {
            channel,
            requests: Mutex::new(requests),
        }
    }

    /// Where a send fails, the worker is gone or going, and [`Self::end`] tells of that.
    pub fn tell(&self, message: &ToWorker, file: Option<BorrowedFd>) {
        if self.channel.send_with(message, file).is_err() {
            self.channel.stop_sending();
        }
    }

    /// Sends the message that is made for a new ticket's number.
    pub fn ask(&self, message: impl FnOnce(u64) -> ToWorker) -> Ticket {
        let mut requests = self.requests.lock();
        requests.issued += 1;
        let ticket = Ticket {
            number: requests.issued,
            answer: Arc::default(),
        };
        if let Some(end) = &requests.end {
            _ = ticket.answer.set(Err(end.clone()));
            return ticket;
        }
        if requests.waiting.is_empty() {
            requests.busy_since = Instant::now();
        }
        requests.waiting.insert(ticket.number, ticket.clone());
        drop(requests);
        self.tell(&message(ticket.number), None);
        ticket
    }

    pub fn answer(&self, number: u64, answer: Result<usize>) {
        let mut requests = self.requests.lock();
        requests.busy_since = Instant::now();
        if let Some(ticket) = requests.waiting.remove(&number) {
            _ = ticket.answer.set(answer);
        }
    }

    /// How long the worker has owed an answer without giving any.
    pub fn silence(&self) -> Duration {
        let requests = self.requests.lock();
        if requests.waiting.is_empty() {
            return Duration::ZERO;
        }
        requests.busy_since.elapsed()
    }

    /// Call it only once the worker is gone.
    pub fn end(&self, cause: Error) {
        let mut requests = self.requests.lock();
        for ticket in std::mem::take(&mut requests.waiting).into_values() {
            _ = ticket.answer.set(Err(cause.clone()));
        }
        requests.end = Some(cause);
    }
}
