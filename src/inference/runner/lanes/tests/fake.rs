//! A device whose engine multiplies each item, a number, by ten.
//!
//! Queued work runs only when somebody waits for it or the test lets it, so a test decides how slow
//! each queue is, and in which order they finish. Whatever a real device forbids is a panic.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::description::spec::ThresholdOverrides;
use crate::inference::runner::lanes::{Accelerator, Lease, Marker, Queue, Slot};
use crate::inference::runner::{BatchInput, Column, Outputs};
use crate::values::error::{Error, Result, bail};
use crate::values::signature::Batches;
use crate::values::tensor::{DataType, Shared, TensorInfo};

/// A call that a test can count, and make fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    NewQueue,
    NewSlot,
    NewContext,
    Resize,
    Load,
    Run,
    Capture,
    Launch,
    Deliver,
}

/// The engine's work on one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub lane: usize,
    pub batch: usize,
    pub is_graph: bool,
}

pub struct FakeDevice {
    batches: Batches,
    calls: Mutex<BTreeMap<Call, usize>>,
    /// Each fails once, when its count reaches this number.
    failures: Mutex<Vec<(Call, usize)>>,
    streams: Mutex<Vec<Weak<Stream>>>,
    runs: Mutex<Vec<Run>>,
    ordered: Mutex<Vec<(usize, Sender<Result<FakeContext>>)>>,
    is_lost: Arc<AtomicBool>,
    /// As while an engine is being built.
    pub defers_captures: AtomicBool,
}

impl FakeDevice {
    pub fn new(least: usize, most: usize) -> Arc<Self> {
        Arc::new(Self {
            batches: Batches { least, most },
            calls: Mutex::default(),
            failures: Mutex::default(),
            streams: Mutex::default(),
            runs: Mutex::default(),
            ordered: Mutex::default(),
            is_lost: Arc::default(),
            defers_captures: AtomicBool::new(false),
        })
    }

    pub fn count(&self, call: Call) -> usize {
        self.calls.lock().get(&call).copied().unwrap_or_default()
    }

    /// Fails one such call, after `skipped` more have passed.
    pub fn fail(&self, call: Call, skipped: usize) {
        let number = self.count(call) + skipped + 1;
        self.failures.lock().push((call, number));
    }

    /// As after a faulting kernel: queued work never runs, and every wait fails.
    pub fn lose(&self) {
        self.is_lost.store(true, SeqCst);
    }

    /// Lets one lane do all that it has queued.
    pub fn finish(&self, lane: usize) {
        let stream = self.streams.lock()[lane].upgrade().unwrap();
        stream.run_until(|| false).unwrap();
    }

    pub fn is_idle(&self, lane: usize) -> bool {
        let stream = self.streams.lock()[lane].upgrade().unwrap();
        stream.work.lock().is_empty()
    }

    pub fn live_queues(&self) -> usize {
        let streams = self.streams.lock();
        streams.iter().filter(|it| it.strong_count() > 0).count()
    }

    /// What has been queued since the last call of this.
    pub fn take_runs(&self) -> Vec<Run> {
        std::mem::take(&mut self.runs.lock())
    }

    /// Ends the making of the contexts that were ordered for later.
    pub fn deliver_contexts(&self) {
        for (batch, sender) in std::mem::take(&mut *self.ordered.lock()) {
            _ = sender.send(self.context(batch));
        }
    }

    fn enter(&self, call: Call) -> Result<()> {
        let mut calls = self.calls.lock();
        let count = calls.entry(call).or_default();
        *count += 1;
        if self.failures.lock().contains(&(call, *count)) || self.is_lost() {
            bail!(Runtime, "{call:?} failed");
        }
        Ok(())
    }

    fn context(&self, batch: usize) -> Result<FakeContext> {
        assert!((self.batches.least..=self.batches.most).contains(&batch));
        self.enter(Call::NewContext)?;
        Ok(FakeContext {
            batch: Arc::new(AtomicUsize::new(batch)),
            has_run: false,
            is_broken: false,
        })
    }
}

impl Accelerator for FakeDevice {
    type Queue = FakeQueue;
    type Slot = FakeSlot;

    fn batches(&self) -> Batches {
        self.batches
    }

    fn new_queue(self: &Arc<Self>) -> Result<FakeQueue> {
        self.enter(Call::NewQueue)?;
        let stream = Arc::new(Stream {
            work: Mutex::default(),
            is_lost: self.is_lost.clone(),
        });
        let mut streams = self.streams.lock();
        streams.push(Arc::downgrade(&stream));
        let tensor = || Arc::new(Mutex::new(vec![u32::MAX; self.batches.most]));
        Ok(FakeQueue {
            lane: streams.len() - 1,
            device: self.clone(),
            stream,
            input: tensor(),
            output: tensor(),
        })
    }

    fn new_slot(&self) -> Result<FakeSlot> {
        self.enter(Call::NewSlot)?;
        Ok(FakeSlot {
            values: Arc::new(Mutex::new(vec![0; self.batches.most])),
            read: FakeMarker::default(),
            done: FakeMarker::default(),
        })
    }

    unsafe fn outputs(&self, slot: &Arc<Lease<FakeSlot>>, count: usize) -> Outputs {
        assert!(slot.done.is_reached().unwrap());
        let values = slot.values.lock().as_ptr();
        let info = TensorInfo {
            name: "tenfold".into(),
            data_type: DataType::I32,
            dims: vec![1],
            binding: 1,
            most_rows: None,
        };
        // SAFETY: the slot's values never move, and its lease keeps other batches from them.
        let host = unsafe { Shared::from_raw(values, count, slot.clone()) };
        let column = Column {
            info: Arc::new(info),
            host: host.cast(),
            device: 0,
        };
        Outputs {
            count,
            outputs: vec![column],
            inputs: Vec::new(),
            reduced: None,
            decoded: Vec::new(),
        }
    }

    fn explain(failure: Error) -> Error {
        failure.during("explained")
    }

    fn is_lost(&self) -> bool {
        self.is_lost.load(SeqCst)
    }
}

type Work = Box<dyn FnOnce() + Send>;

struct Stream {
    work: Mutex<VecDeque<Work>>,
    is_lost: Arc<AtomicBool>,
}

impl Stream {
    fn queue(&self, work: impl FnOnce() + Send + 'static) {
        self.work.lock().push_back(Box::new(work));
    }

    fn check(&self) -> Result<()> {
        if self.is_lost.load(SeqCst) {
            bail!(Runtime, "an illegal address");
        }
        Ok(())
    }

    fn run_until(&self, is_far_enough: impl Fn() -> bool) -> Result<()> {
        self.check()?;
        let mut work = self.work.lock();
        while !is_far_enough()
            && let Some(next) = work.pop_front()
        {
            next();
        }
        Ok(())
    }
}

/// Like a CUDA event, it counts as reached until it is recorded.
#[derive(Default)]
pub struct FakeMarker(Mutex<Option<(Arc<Stream>, Arc<AtomicBool>)>>);

impl FakeMarker {
    fn record(&self, stream: &Arc<Stream>) {
        let is_reached = Arc::new(AtomicBool::new(false));
        *self.0.lock() = Some((stream.clone(), is_reached.clone()));
        stream.queue(move || is_reached.store(true, SeqCst));
    }
}

impl Marker for FakeMarker {
    fn is_reached(&self) -> Result<bool> {
        let Some((stream, is_reached)) = self.0.lock().clone() else {
            return Ok(true);
        };
        stream.check()?;
        Ok(is_reached.load(SeqCst))
    }

    fn wait(&self) -> Result<()> {
        let Some((stream, is_reached)) = self.0.lock().clone() else {
            return Ok(());
        };
        stream.run_until(|| is_reached.load(SeqCst))
    }
}

pub struct FakeSlot {
    values: Arc<Mutex<Vec<u32>>>,
    read: FakeMarker,
    done: FakeMarker,
}

impl Slot for FakeSlot {
    type Marker = FakeMarker;

    fn read(&self) -> &FakeMarker {
        &self.read
    }

    fn done(&self) -> &FakeMarker {
        &self.done
    }
}

pub struct FakeContext {
    batch: Arc<AtomicUsize>,
    has_run: bool,
    is_broken: bool,
}

pub struct FakeGraph {
    batch: usize,
    contexts_batch: Weak<AtomicUsize>,
}

pub struct FakeQueue {
    lane: usize,
    device: Arc<FakeDevice>,
    stream: Arc<Stream>,
    input: Arc<Mutex<Vec<u32>>>,
    output: Arc<Mutex<Vec<u32>>>,
}

impl FakeQueue {
    fn queue_engine(&self, batch: usize, is_graph: bool, context: Weak<AtomicUsize>) {
        let run = Run {
            lane: self.lane,
            batch,
            is_graph,
        };
        self.device.runs.lock().push(run);
        let input = self.input.clone();
        let output = self.output.clone();
        self.stream.queue(move || {
            assert!(context.strong_count() > 0, "a context went before its run");
            let input = input.lock();
            for (to, from) in output.lock().iter_mut().zip(&input[..batch]) {
                *to = from.checked_mul(10).expect("an input was never written");
            }
        });
    }
}

impl Queue for FakeQueue {
    type Context = FakeContext;
    type Graph = FakeGraph;
    type Slot = FakeSlot;

    fn new_context(&self, batch: usize) -> Result<FakeContext> {
        self.device.context(batch)
    }

    fn new_context_later(&self, batch: usize) -> Receiver<Result<FakeContext>> {
        let (sender, receiver) = mpsc::channel();
        self.device.ordered.lock().push((batch, sender));
        receiver
    }

    fn resize(&self, context: &mut FakeContext, batch: usize) -> Result<()> {
        context.has_run = false;
        context.batch.store(0, SeqCst);
        self.device.enter(Call::Resize)?;
        context.batch.store(batch, SeqCst);
        Ok(())
    }

    fn clear_inputs(&self) -> Result<()> {
        let input = self.input.clone();
        self.stream.queue(move || input.lock().fill(0));
        Ok(())
    }

    unsafe fn load(
        &mut self,
        items: &[BatchInput],
        batch: usize,
        _: ThresholdOverrides,
        slot: &mut FakeSlot,
    ) -> Result<()> {
        assert!(items.len() <= batch);
        assert!(slot.done.is_reached()?, "the slot is still in use");
        for (index, item) in items.iter().enumerate() {
            let BatchInput::Rows(rows, _) = item else {
                panic!("this engine takes numbers");
            };
            let Some(&(_, address)) = rows.first() else {
                continue;
            };
            let input = self.input.clone();
            // SAFETY: by the caller, the item lives until this has run.
            let copy = move || input.lock()[index] = unsafe { *(address as *const u32) };
            self.stream.queue(copy);
        }
        // It fails with its copies under way.
        self.device.enter(Call::Load)?;
        slot.read.record(&self.stream);
        Ok(())
    }

    unsafe fn run(&self, context: &mut FakeContext, batch: usize) -> Result<()> {
        assert!(!context.is_broken, "a failed capture's context ran again");
        assert_eq!(context.batch.load(SeqCst), batch);
        self.device.enter(Call::Run)?;
        context.has_run = true;
        self.queue_engine(batch, false, Arc::downgrade(&context.batch));
        Ok(())
    }

    fn capture(&self, context: &mut FakeContext, batch: usize) -> Option<Result<FakeGraph>> {
        assert!(context.has_run, "a shape's first run cannot be captured");
        if self.device.defers_captures.load(SeqCst) {
            return None;
        }
        let outcome = self.device.enter(Call::Capture);
        context.is_broken = outcome.is_err();
        let graph = FakeGraph {
            batch,
            contexts_batch: Arc::downgrade(&context.batch),
        };
        Some(outcome.map(|()| graph))
    }

    unsafe fn launch(&self, graph: &FakeGraph) -> Result<()> {
        let context = graph.contexts_batch.upgrade();
        let size = context.map(|it| it.load(SeqCst));
        assert_eq!(size, Some(graph.batch), "the graph's context has changed");
        self.device.enter(Call::Launch)?;
        self.queue_engine(graph.batch, true, graph.contexts_batch.clone());
        Ok(())
    }

    unsafe fn deliver(&self, _: &mut FakeContext, count: usize, slot: &mut FakeSlot) -> Result<()> {
        let output = self.output.clone();
        let values = slot.values.clone();
        let copy = move || values.lock()[..count].copy_from_slice(&output.lock()[..count]);
        self.stream.queue(copy);
        self.device.enter(Call::Deliver)?;
        slot.done.record(&self.stream);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.run_until(|| false)
    }
}

impl Drop for FakeQueue {
    fn drop(&mut self) {
        let is_idle = self.stream.work.lock().is_empty();
        let is_excused = self.device.is_lost() || std::thread::panicking();
        assert!(is_idle || is_excused, "a queue went with work under way");
    }
}
