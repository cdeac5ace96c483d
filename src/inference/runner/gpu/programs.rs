//! A lane's execution contexts and CUDA graphs, one pair for each batch size in use.
//!
//! A captured graph is valid only while its context keeps its shapes, so each graph has its own
//! context. To bound their number, a batch is padded to the next of a few sizes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};

use crate::foreign::cuda::{self, Graph, Stream};
use crate::foreign::tensorrt::{Bindings, Context, between_setups};
use crate::values::error::{Error, Result};
use crate::values::log::CAT;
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

struct Program {
    graph: Option<Graph>,
    context: Context,
    /// Runs still to go without a graph, before one is captured.
    plain_runs: u32,
}

impl Program {
    fn new(context: Context) -> Self {
        Self {
            graph: None,
            context,
            plain_runs: 1,
        }
    }
}

pub struct Programs {
    /// The first has the largest batch, unless it is the only one and changes its shape.
    list: Vec<Program>,
    bindings: Arc<Bindings>,
    batches: Batches,
    graphs: bool,
    /// Whether further contexts are cheap.
    can_grow: bool,
    requests: BTreeMap<usize, u32>,
    /// Contexts that another thread is making.
    coming: Vec<Receiver<Result<Context>>>,
    pub graph_failure: Option<Error>,
}

impl Programs {
    pub fn new(
        bindings: Arc<Bindings>,
        batches: Batches,
        graphs: bool,
        can_grow: bool,
    ) -> Result<Self> {
        Ok(Self {
            list: vec![Program::new(bindings.context(batches.most)?)],
            bindings,
            batches,
            graphs,
            can_grow,
            requests: BTreeMap::new(),
            coming: Vec::new(),
            graph_failure: None,
        })
    }

    /// Gives every size that a batch can be padded to, each with its context where that is cheap.
    pub fn add_every_size(&mut self) -> Result<Vec<usize>> {
        let sizes = (1..self.batches.most).map(|count| padded(count, self.batches));
        let mut sizes: Vec<_> = sizes.filter(|&size| size < self.batches.most).collect();
        sizes.dedup();
        for &size in sizes.iter().filter(|_| self.graphs && self.can_grow) {
            self.list.push(Program::new(self.bindings.context(size)?));
        }
        Ok(sizes)
    }

    pub fn has_new_shapes(&self) -> bool {
        !self.requests.is_empty()
    }

    /// Picks the program for `count` items, and gives its index and batch size.
    pub fn choose(&mut self, count: usize) -> Result<(usize, usize)> {
        self.coming.retain(|coming| match coming.try_recv() {
            Ok(Ok(context)) => {
                self.list.push(Program::new(context));
                false
            }
            Ok(Err(cause)) => {
                gst::warning!(CAT, "Short batches stay padded to a larger size: {cause}");
                false
            }
            Err(cause) => cause == TryRecvError::Empty,
        });
        let batch = if self.graphs {
            padded(count, self.batches)
        } else {
            count.max(self.batches.least)
        };
        if let Some(index) = self
            .list
            .iter()
            .position(|program| program.context.batch() == batch)
        {
            return Ok((index, batch));
        }
        let requests = self.requests.entry(batch).or_default();
        *requests = requests.saturating_add(1);
        if !(self.graphs && self.can_grow) {
            let only = &mut self.list[0];
            (only.graph, only.plain_runs) = (None, EARNED_AFTER);
            only.context.set_batch(batch)?;
            return Ok((0, batch));
        }
        if *requests == EARNED_AFTER {
            self.coming.push(self.bindings.context_later(batch));
        }
        let sizes = self
            .list
            .iter()
            .map(|program| program.context.batch())
            .enumerate();
        Ok(sizes
            .filter(|(_, size)| *size >= batch)
            .min_by_key(|(_, size)| *size)
            .unwrap_or((0, self.batches.most)))
    }

    /// Queues a program: as its graph, or through `record`, which queues all of its work.
    ///
    /// # Safety
    /// What `record` uses must be the same on every call, and live until the stream is idle.
    pub unsafe fn run(
        &mut self,
        index: usize,
        stream: &Stream,
        record: impl Fn(&mut Context) -> Result<()>,
    ) -> Result<()> {
        let program = &mut self.list[index];
        if let Some(graph) = &program.graph {
            // SAFETY: by the caller.
            return unsafe { graph.launch(stream) };
        }
        // TensorRT finishes setting up a shape in the first run, which therefore cannot be captured.
        record(&mut program.context)?;
        program.plain_runs = program.plain_runs.saturating_sub(1);
        if self.graphs && program.plain_runs == 0 {
            match between_setups(|| stream.capture(|| record(&mut program.context))) {
                // A later batch tries again.
                None => {}
                Some(Ok(graph)) => program.graph = Some(graph),
                Some(Err(cause)) if cuda::is_lost() => return Err(cause),
                Some(Err(cause)) => {
                    gst::warning!(CAT, "A lane runs without CUDA graphs from now on: {cause}");
                    // The context was stopped half-way through a run, so it is replaced.
                    stream.synchronize()?;
                    program.context = self.bindings.context(program.context.batch())?;
                    (self.graphs, self.graph_failure) = (false, Some(cause));
                }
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
