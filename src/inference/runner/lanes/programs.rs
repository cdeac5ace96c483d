//! A lane's execution contexts and CUDA graphs, one pair for each batch size in use.
//!
//! A captured graph is valid only while its context keeps its shapes, so each graph has its own
//! context. To bound their number, a batch is padded to the next of a few sizes.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, TryRecvError};

use super::{Policy, Queue};
use crate::values::error::{Error, Result};
use crate::values::log::RUN;
use crate::values::signature::Batches;

/// A batch size earns a graph once it has come this often. It borrows a larger one until its own
/// is ready, so the stream never waits for TensorRT to set up a shape.
const EARNED_AFTER: u32 = 4;

/// The next of 1, 2, 3, 4, 6, 8, 12, 16 and so on: at most a third of a batch is padding.
fn padded(count: usize, batches: Batches) -> usize {
    let power = count.next_power_of_two();
    let between = power / 4 * 3;
    (if count <= between { between } else { power }).clamp(batches.least, batches.most)
}

struct Program<Q: Queue> {
    graph: Option<Q::Graph>,
    /// `None` from a failed capture until another can be made.
    context: Option<Q::Context>,
    batch: usize,
    /// Runs still to go without a graph, before one is captured.
    plain_runs: u32,
}

impl<Q: Queue> Program<Q> {
    fn new(context: Q::Context, batch: usize) -> Self {
        Self {
            graph: None,
            context: Some(context),
            batch,
            plain_runs: 1,
        }
    }

    fn context(&mut self, queue: &Q) -> Result<&mut Q::Context> {
        let context = match self.context.take() {
            Some(context) => context,
            None => queue.new_context(self.batch)?,
        };
        Ok(self.context.insert(context))
    }

    fn resize(&mut self, queue: &Q, batch: usize) -> Result<()> {
        self.graph = None;
        self.plain_runs = EARNED_AFTER;
        // A context that fails here has no size that a batch could count on.
        self.batch = 0;
        if let Some(context) = &mut self.context {
            queue.resize(context, batch)?;
        }
        self.batch = batch;
        Ok(())
    }
}

pub struct Programs<Q: Queue> {
    /// The first has the largest batch, unless it is the only one and changes its shape.
    list: Vec<Program<Q>>,
    batches: Batches,
    graphs: bool,
    can_grow: bool,
    /// How often each size has come without finding a program of its own.
    requests: BTreeMap<usize, u32>,
    /// Sizes whose contexts another thread is making.
    coming: Vec<(usize, Receiver<Result<Q::Context>>)>,
    graph_failure: Option<Error>,
}

impl<Q: Queue> Programs<Q> {
    pub fn new(queue: &Q, batches: Batches, policy: &Policy) -> Result<Self> {
        Ok(Self {
            list: vec![Program::new(queue.new_context(batches.most)?, batches.most)],
            batches,
            graphs: policy.graphs,
            can_grow: policy.can_grow,
            requests: BTreeMap::new(),
            coming: Vec::new(),
            graph_failure: None,
        })
    }

    fn grows(&self) -> bool {
        self.graphs && self.can_grow
    }

    /// Gives every size that a batch can be padded to, each with its context where that is cheap.
    pub fn add_every_size(&mut self, queue: &Q) -> Result<Vec<usize>> {
        let sizes = (1..self.batches.most).map(|count| padded(count, self.batches));
        let mut sizes: Vec<_> = sizes.filter(|&size| size < self.batches.most).collect();
        sizes.dedup();
        if self.grows() {
            for &size in &sizes {
                self.list.push(Program::new(queue.new_context(size)?, size));
            }
        }
        Ok(sizes)
    }

    pub fn has_graphs(&self) -> bool {
        self.graphs
    }

    pub fn graph_failure(&self) -> Option<&Error> {
        self.graph_failure.as_ref()
    }

    pub fn have_met_new_sizes(&self) -> bool {
        !self.requests.is_empty()
    }

    pub fn in_preparation(&mut self) -> usize {
        self.take_arrivals();
        self.coming.len()
    }

    pub fn largest_context(&mut self, queue: &Q) -> Result<&mut Q::Context> {
        let (index, _) = self.choose(queue, self.batches.most)?;
        self.context(queue, index)
    }

    pub fn context(&mut self, queue: &Q, index: usize) -> Result<&mut Q::Context> {
        self.list[index].context(queue)
    }

    fn take_arrivals(&mut self) {
        for (batch, coming) in std::mem::take(&mut self.coming) {
            match coming.try_recv() {
                Ok(Ok(context)) => {
                    gst::debug!(RUN, "Batches of {batch} have their own context");
                    self.list.push(Program::new(context, batch));
                }
                Ok(Err(cause)) => {
                    gst::warning!(RUN, "Short batches stay padded to a larger size: {cause}");
                }
                Err(TryRecvError::Empty) => self.coming.push((batch, coming)),
                Err(TryRecvError::Disconnected) => {}
            }
        }
    }

    /// Picks the program for `count` items, and gives its index and batch size.
    pub fn choose(&mut self, queue: &Q, count: usize) -> Result<(usize, usize)> {
        self.take_arrivals();
        let batch = if self.graphs {
            padded(count, self.batches)
        } else {
            count.max(self.batches.least)
        };
        if let Some(index) = self.list.iter().position(|it| it.batch == batch) {
            return Ok((index, batch));
        }
        let grows = self.grows();
        let requests = self.requests.entry(batch).or_default();
        *requests = requests.saturating_add(1);
        if !grows {
            self.list[0].resize(queue, batch)?;
            return Ok((0, batch));
        }
        if *requests == EARNED_AFTER {
            self.coming.push((batch, queue.new_context_later(batch)));
        }
        let sizes = self.list.iter().map(|program| program.batch).enumerate();
        let larger = sizes.filter(|&(_, size)| size >= batch);
        let nearest = larger.min_by_key(|&(_, size)| size);
        Ok(nearest.unwrap_or((0, self.batches.most)))
    }

    /// Queues a program: as its graph where it has one, and otherwise call by call.
    ///
    /// # Safety
    /// The programs must live until the queue is idle.
    pub unsafe fn run(
        &mut self,
        queue: &Q,
        index: usize,
        is_lost: impl Fn() -> bool,
    ) -> Result<()> {
        let program = &mut self.list[index];
        if let Some(graph) = &program.graph {
            // SAFETY: by the caller.
            return unsafe { queue.launch(graph) };
        }
        let batch = program.batch;
        let context = program.context(queue)?;
        // SAFETY: by the caller.
        unsafe { queue.run(context, batch) }?;
        // TensorRT finishes setting up a shape in its first run, which cannot be captured.
        program.plain_runs = program.plain_runs.saturating_sub(1);
        if !self.graphs || program.plain_runs > 0 {
            return Ok(());
        }
        match queue.capture(program.context(queue)?, batch) {
            // A later batch tries again.
            None => {}
            Some(Ok(graph)) => {
                gst::debug!(RUN, "Batches of {batch} run as a graph");
                program.graph = Some(graph);
            }
            Some(Err(cause)) if is_lost() => return Err(cause),
            Some(Err(cause)) => {
                gst::warning!(RUN, "A lane runs without CUDA graphs from now on: {cause}");
                self.graphs = false;
                self.graph_failure = Some(cause);
                // The context was stopped half-way through a run, so it is replaced.
                queue.synchronize()?;
                program.context = None;
                program.context(queue)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_bounded_and_stays_in_the_profile() {
        let sizes = |least, most| {
            let mut sizes: Vec<_> = (1..=most)
                .map(|count| padded(count, Batches { least, most }))
                .collect();
            assert!(sizes.iter().zip(1..).all(|(size, count)| *size >= count));
            sizes.dedup();
            sizes
        };
        assert_eq!(sizes(1, 80), [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 80]);
        assert_eq!(sizes(5, 7), [5, 6, 7]);
        assert_eq!(sizes(4, 4), [4]);
    }
}
