//! What travels through the two queues.

use std::path::PathBuf;
use std::sync::Arc;

use super::gate::Permit;
use super::session::Session;
use crate::inference::model::Pending;
use crate::stream::attach::{Snapshot, Target};
use crate::stream::select::{Memory, Stamp};
use crate::values::error::Error;

/// A buffer's or event's place in the element.
pub struct Ticket {
    pub _permit: Permit,
    /// Tells whether downstream's answer to it still holds.
    pub epoch: u64,
}

/// From the sink pad to the input thread.
pub enum Incoming {
    Buffer(gst::Buffer, Ticket),
    Event(gst::Event, Ticket),
}

/// From the input thread to the output thread. A buffer's chunks come before the buffer.
pub enum Outgoing {
    Chunk(Chunk),
    Buffer(Box<Job>),
    Event(gst::Event, Ticket),
    /// From here on, results are those of the model at this path.
    Swapped(PathBuf),
}

/// Where one item's result belongs.
#[derive(Clone, Copy)]
pub struct Place {
    pub target: Target,
    /// The index in the snapshot's frames.
    pub frame: usize,
    pub frame_size: [u32; 2],
    pub maintain_aspect_ratio: bool,
}

pub struct Subject {
    pub place: Place,
    pub stamp: Option<Stamp>,
}

/// One batch of one buffer's items.
pub struct Chunk {
    pub pending: Pending,
    pub subjects: Vec<Subject>,
    pub session: Arc<Session>,
    /// The address of the buffer, for the raw output callback.
    pub buffer: usize,
    pub in_flight: Option<Permit>,
    pub held: Option<Permit>,
}

/// A buffer, with what is known of it.
pub struct Job {
    /// `None` where the buffer passes untouched.
    pub snapshot: Option<Snapshot>,
    /// Objects that get their earlier classification.
    pub recalled: Vec<(Place, Arc<Memory>)>,
    pub buffer: gst::Buffer,
    pub number: u64,
    /// Why the stream ends at this buffer. It is reported once the earlier ones have left.
    pub failure: Option<Error>,
    pub session: Arc<Session>,
    pub ticket: Ticket,
}
