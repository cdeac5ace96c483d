//! What is remembered of each tracked object.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::values::results::Classification;

/// Every this many frames, a source forgets the objects it has not seen for `UNUSED_FRAMES`.
const CLEAN_EVERY: u64 = 1800;
const UNUSED_FRAMES: u64 = 150;

/// An object's latest classification. The input thread hands it out; the output thread fills it
/// and reads it, in the order of the frames.
#[derive(Default)]
pub struct Memory {
    result: Mutex<Classification>,
    abandoned: AtomicBool,
}

impl Memory {
    pub fn read(&self) -> Classification {
        self.result.lock().clone()
    }
}

/// An inference under way. Dropped unfulfilled, as in a flush, it makes the object due again.
pub struct Stamp(Option<Arc<Memory>>);

impl Stamp {
    pub fn fulfil(mut self, result: Option<&Classification>) {
        if let Some((memory, result)) = self.0.take().zip(result) {
            memory.result.lock().clone_from(result);
        }
    }
}

impl Drop for Stamp {
    fn drop(&mut self) {
        if let Some(memory) = &self.0 {
            memory.abandoned.store(true, Ordering::Relaxed);
        }
    }
}

pub struct Known {
    /// Frames since the last inference. A rewind makes it huge.
    pub age: u64,
    pub area: f32,
    pub memory: Arc<Memory>,
}

#[derive(Default)]
struct Entry {
    inferred_at: i32,
    /// In the source's own count of frames, which never runs backwards.
    seen_at: u64,
    area: f32,
    memory: Arc<Memory>,
}

#[derive(Default)]
struct Source {
    frame_num: i32,
    frames: u64,
    objects: HashMap<u64, Entry>,
}

#[derive(Default)]
pub struct History(HashMap<u32, Source>);

impl History {
    pub fn forget(&mut self, source: u32) {
        self.0.remove(&source);
    }

    pub fn advance(&mut self, source: u32, frame_num: i32) {
        let source = self.0.entry(source).or_default();
        source.frame_num = frame_num;
        source.frames += 1;
        if source.frames.is_multiple_of(CLEAN_EVERY) {
            source
                .objects
                .retain(|_, entry| source.frames - entry.seen_at <= UNUSED_FRAMES);
        }
    }

    pub fn recall(&mut self, source: u32, track: u64) -> Option<Known> {
        let source = self.0.get_mut(&source)?;
        let entry = source.objects.get_mut(&track)?;
        entry.seen_at = source.frames;
        let age = (i64::from(source.frame_num) - i64::from(entry.inferred_at)) as u64;
        let age = if entry.memory.abandoned.load(Ordering::Relaxed) {
            u64::MAX
        } else {
            age
        };
        Some(Known {
            age,
            area: entry.area,
            memory: entry.memory.clone(),
        })
    }

    pub fn stamp(&mut self, source: u32, track: u64, area: f32) -> Stamp {
        let source = self.0.entry(source).or_default();
        let entry = source.objects.entry(track).or_default();
        (entry.inferred_at, entry.seen_at, entry.area) = (source.frame_num, source.frames, area);
        entry.memory.abandoned.store(false, Ordering::Relaxed);
        Stamp(Some(entry.memory.clone()))
    }
}
