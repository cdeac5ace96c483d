//! What is remembered of each tracked object.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::values::results::{Classification, Decoded};

/// Every this many frames, a source forgets the objects it has not seen for `UNUSED_FRAMES`.
const CLEAN_EVERY: u64 = 1800;
const UNUSED_FRAMES: u64 = 150;
/// The most sources and objects together. At that, the history keeps only what it has met lately,
/// since a source that sends no more frames never cleans up.
pub const MOST_ENTRIES: usize = 1 << 18;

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
    pub fn fulfil(mut self, decoded: &Decoded) {
        if let Some(memory) = self.0.take()
            && let Decoded::Classification(result) = decoded
        {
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
    /// On the history's clock.
    met_at: u64,
    area: f32,
    memory: Arc<Memory>,
}

#[derive(Default)]
struct Source {
    frame_num: i32,
    frames: u64,
    met_at: u64,
    objects: HashMap<u64, Entry>,
}

#[derive(Default)]
pub struct History {
    sources: HashMap<u32, Source>,
    /// Counts every meeting with a source or an object.
    clock: u64,
    /// Sources and objects together.
    entries: usize,
}

impl History {
    pub fn forget(&mut self, source: u32) {
        if let Some(source) = self.sources.remove(&source) {
            self.entries -= 1 + source.objects.len();
        }
    }

    pub fn advance(&mut self, source: u32, frame_num: i32) {
        let source = self.meet(source);
        source.frame_num = frame_num;
        source.frames += 1;
        if source.frames.is_multiple_of(CLEAN_EVERY) {
            let before = source.objects.len();
            let is_in_use = |entry: &Entry| source.frames - entry.seen_at <= UNUSED_FRAMES;
            source.objects.retain(|_, entry| is_in_use(entry));
            let removed = before - source.objects.len();
            self.entries -= removed;
        }
    }

    pub fn recall(&mut self, source: u32, track: u64) -> Option<Known> {
        let source = self.meet(source);
        let entry = source.objects.get_mut(&track)?;
        entry.seen_at = source.frames;
        entry.met_at = source.met_at;
        let age = (i64::from(source.frame_num) - i64::from(entry.inferred_at)) as u64;
        let is_abandoned = entry.memory.abandoned.load(Ordering::Relaxed);
        Some(Known {
            age: if is_abandoned { u64::MAX } else { age },
            area: entry.area,
            memory: entry.memory.clone(),
        })
    }

    pub fn stamp(&mut self, source: u32, track: u64, area: f32) -> Stamp {
        let source = self.meet(source);
        let before = source.objects.len();
        let entry = source.objects.entry(track).or_default();
        entry.inferred_at = source.frame_num;
        entry.seen_at = source.frames;
        entry.met_at = source.met_at;
        entry.area = area;
        entry.memory.abandoned.store(false, Ordering::Relaxed);
        let stamp = Stamp(Some(entry.memory.clone()));
        let added = source.objects.len() - before;
        self.entries += added;
        stamp
    }

    /// Finds or adds a source, and leaves room for one more object.
    fn meet(&mut self, source: u32) -> &mut Source {
        if self.entries + 2 > MOST_ENTRIES {
            self.forget_the_oldest();
        }
        self.clock += 1;
        let source = self.sources.entry(source).or_insert_with(|| {
            self.entries += 1;
            Source::default()
        });
        source.met_at = self.clock;
        source
    }

    /// A meeting concerns two entries at most, so this frees half of the room or more.
    fn forget_the_oldest(&mut self) {
        let horizon = self.clock.saturating_sub(MOST_ENTRIES as u64 / 4);
        self.sources.retain(|_, source| source.met_at > horizon);
        for source in self.sources.values_mut() {
            source.objects.retain(|_, entry| entry.met_at > horizon);
            source.objects.shrink_to_fit();
        }
        self.entries = self.count();
    }

    pub fn count(&self) -> usize {
        let sources = self.sources.values();
        sources.map(|source| 1 + source.objects.len()).sum()
    }
}
