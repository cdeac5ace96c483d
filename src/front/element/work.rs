//! What travels through the two queues.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::downstream::Epoch;
use super::held::HeldBatch;
use super::session::Session;
use crate::inference::model::{Item, Pending};
use crate::stream::attach::{Finding, Snapshot, Target};
use crate::stream::select::{Memory, Stamp};
use crate::values::error::Error;
use crate::values::results::Decoded;

/// From the sink pad to the input thread.
pub enum Incoming {
    Buffer(Arrival),
    Event(gst::Event),
}

pub struct Arrival {
    pub buffer: gst::Buffer,
    pub epoch: Epoch,
    pub time: Instant,
}

/// From the input thread to the output thread. A buffer's batches come before the buffer.
pub enum Outgoing {
    Batch(Batch),
    Buffer(Box<SubmittedBuffer>),
    Event(gst::Event),
    /// From here on, results are those of the model at `path`, and nothing needs the `old` one.
    Swapped {
        path: PathBuf,
        old: Arc<Session>,
    },
}

/// The frame, object or region that an item shows.
#[derive(Clone, Copy)]
pub struct Origin {
    pub target: Target,
    /// The index in the snapshot's frames.
    pub frame: usize,
    pub frame_size: [u32; 2],
    pub maintain_aspect_ratio: bool,
}

impl Origin {
    pub fn finding(self, decoded: Decoded) -> Finding {
        Finding {
            target: self.target,
            frame: self.frame,
            frame_size: self.frame_size,
            decoded,
            tensors: None,
            marks_frame: false,
            maintain_aspect_ratio: self.maintain_aspect_ratio,
        }
    }
}

/// Where one item's result goes.
pub struct Subject {
    pub origin: Origin,
    pub stamp: Option<Stamp>,
    /// The number of its buffer, from when it is in a batch.
    pub buffer: u64,
}

/// Items that may share a batch, each with its subject.
#[derive(Default)]
pub struct Selection {
    pub items: Vec<Item>,
    pub subjects: Vec<Subject>,
}

impl Selection {
    pub fn add(&mut self, item: Item, origin: Origin, stamp: Option<Stamp>) {
        self.items.push(item);
        self.subjects.push(Subject {
            origin,
            stamp,
            buffer: 0,
        });
    }
}

/// Items of one buffer or of several in a row, on their way through the model.
pub struct Batch {
    pub pending: Pending,
    pub subjects: Vec<Subject>,
    pub session: Arc<Session>,
    /// For the raw output callback.
    pub buffer_address: usize,
    pub held: Option<HeldBatch>,
    /// When the work on its oldest buffer began.
    pub began: Instant,
}

/// A buffer, with what the input thread has found out about it.
pub struct SubmittedBuffer {
    /// `None` where the buffer passes untouched.
    pub snapshot: Option<Snapshot>,
    /// Objects that get their earlier classification.
    pub recalled: Vec<(Origin, Arc<Memory>)>,
    pub buffer: gst::Buffer,
    pub number: u64,
    /// Why the stream ends at this buffer. It is reported once the earlier ones have left.
    pub failure: Option<Error>,
    pub session: Arc<Session>,
    pub epoch: Epoch,
    pub arrived: Instant,
}
