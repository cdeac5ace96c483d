//! Lends upstream's device memory to a worker. Each allocation is opened once, and stays open.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::Link;
use super::messages::ToWorker;
use crate::foreign::cuda::{Allocation, Device};
use crate::values::error::Result;
use crate::values::log::RUN;

/// Upstream does not say when it frees its memory, which the worker then keeps from the GPU. So
/// what no batch has used for this long is closed.
const STALE_AFTER: Duration = Duration::from_secs(5);

/// An allocation that the worker has open. A batch holds a clone for as long as it reads it.
pub type Loan = Arc<Allocation>;

struct Entry {
    loan: Loan,
    is_open: bool,
    used: Instant,
}

pub struct Loans {
    /// By the start of each allocation.
    entries: BTreeMap<u64, Entry>,
    swept: Instant,
}

impl Loans {
    pub fn new() -> Self {
        Self {
            entries: BTreeMap::new(),
            swept: Instant::now(),
        }
    }

    /// `None` where this memory cannot be lent, and must be copied.
    ///
    /// # Safety
    /// The range must be valid.
    pub unsafe fn lend(
        &mut self,
        link: &Link,
        device: Device,
        range: Range<u64>,
    ) -> Result<Option<Loan>> {
        let found = Allocation::holding(device, range.start)?;
        let Some(allocation) = found.filter(|it| range.end <= it.range.end) else {
            return Ok(None);
        };
        let start = allocation.range.start;
        let known = self.entries.get(&start);
        if known.is_none_or(|entry| entry.loan.id != allocation.id) {
            // What overlaps a live allocation has been freed.
            let end = allocation.range.end;
            self.close(link, |entry| {
                entry.loan.range.start < end && start < entry.loan.range.end
            });
            // SAFETY: by the caller.
            let entry = unsafe { open(link, allocation) };
            self.entries.insert(start, entry);
        }
        let entry = self.entries.get_mut(&start).expect("it is there by now");
        entry.used = Instant::now();
        Ok(entry.is_open.then(|| entry.loan.clone()))
    }

    /// Closes what is stale. It looks only now and then.
    pub fn sweep(&mut self, link: &Link) {
        if self.swept.elapsed() < STALE_AFTER {
            return;
        }
        self.swept = Instant::now();
        self.close(link, |entry| {
            entry.used.elapsed() > STALE_AFTER && Arc::strong_count(&entry.loan) == 1
        });
    }

    fn close(&mut self, link: &Link, is_over: impl Fn(&Entry) -> bool) {
        for (_, entry) in self.entries.extract_if(.., |_, entry| is_over(entry)) {
            if entry.is_open {
                link.tell(&ToWorker::Close { id: entry.loan.id }, None);
            }
        }
    }
}

/// # Safety
/// The memory must still be allocated.
unsafe fn open(link: &Link, allocation: Allocation) -> Entry {
    let id = allocation.id;
    // SAFETY: by the caller.
    let opened = unsafe { allocation.export() }.and_then(|handle| {
        link.ask(|ticket| ToWorker::Open { ticket, id, handle })
            .wait()
    });
    match &opened {
        Ok(_) => gst::debug!(RUN, "The worker has opened {allocation:?}"),
        Err(cause) => gst::info!(RUN, "{allocation:?} crosses through the host: {cause}"),
    }
    Entry {
        loan: Arc::new(allocation),
        is_open: opened.is_ok(),
        used: Instant::now(),
    }
}
