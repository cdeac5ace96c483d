//! Launches `detect.cu`.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::{DeviceField, Outputs, Run};
use crate::description::layouts::{Field, Fit, Form, Scores, Table};
use crate::foreign::cuda::{Kernel, Module, Stream};
use crate::inference::decode::detector::{Detector, Reader};
use crate::inference::decode::survivors::{CANDIDATE_WORDS, HEADER_WORDS, survivor_words};
use crate::values::error::Result;

pub const SOURCE: &str = concat!(include_str!("common.cu"), include_str!("detect.cu"));

const RANK_THREADS: u32 = 128;
const SURVIVOR_THREADS: u32 = 1024;
const DELIVER_THREADS: u32 = 256;

/// Of a sort key, and of a row's score with its class.
const ENTRY_BYTES: usize = 8;
/// With more, one block per item is no faster than the host.
const MAX_CANDIDATES: usize = 1 << 22;

#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
struct Arguments {
    scores: DeviceField,
    second: DeviceField,
    boxes: DeviceField,
    angle: DeviceField,
    extra: DeviceField,
    row_count: DeviceField,
    thresholds: u64,
    scratch: u64,
    item_bytes: u64,
    keys_offset: u64,
    ranks_offset: u64,
    results: u64,
    result_bytes: u64,
    rows: u32,
    classes: u32,
    limit: u32,
    sigmoid: u32,
    by_confidence: u32,
    nms: u32,
    across_classes: u32,
    form: u32,
    fit: u32,
    cells_per_line: u32,
    stride: [u32; 2],
    size: [f32; 2],
    scale: [f32; 2],
    inset: f32,
    least: f32,
}

pub struct Kernels {
    rank_rows: Kernel,
    keep_survivors: Kernel,
    deliver: Kernel,
}

impl Kernels {
    pub fn new(module: &Arc<Module>) -> Result<Self> {
        Ok(Self {
            rank_rows: module.kernel(c"rank_rows")?,
            keep_survivors: module.kernel(c"keep_survivors")?,
            deliver: module.kernel(c"deliver")?,
        })
    }
}

pub struct Plan {
    pub detector: Arc<Detector>,
    pub table: Table,
    outputs: Outputs,
    /// All but the addresses.
    arguments: Arguments,
}

impl Plan {
    pub(super) fn new(detector: &Arc<Detector>, outputs: Outputs) -> Option<Self> {
        let Reader::Table(table) = &detector.reader else {
            return None;
        };
        let sigmoid = match table.scores {
            Scores::Each { sigmoid, .. } | Scores::Best { sigmoid, .. } => sigmoid,
            Scores::Given { .. } | Scores::Softmax { .. } => false,
        };
        let candidates = table.candidates();
        if candidates > MAX_CANDIDATES {
            return None;
        }
        let limit = table.limit.unwrap_or(candidates).min(candidates);
        let result_words = HEADER_WORDS + limit * survivor_words(table);
        let result_bytes = (result_words * size_of::<u32>()).next_multiple_of(8);
        let ranks_offset = result_bytes + candidates.next_power_of_two() * ENTRY_BYTES;

        let (form, cells_per_line, stride) = match table.boxes.form {
            Form::Corners => (0, 0, [0; 2]),
            Form::CornersYFirst => (1, 0, [0; 2]),
            Form::Centre => (2, 0, [0; 2]),
            Form::Cell { per_line, stride } => (3, per_line, stride),
        };
        let (fit, inset, least) = match table.boxes.fit {
            Fit::Free => (0, 0.0, 0.0),
            Fit::Corners { inset, least } => (1, inset, least),
            Fit::Sides => (2, 0.0, 0.0),
            Fit::LastPixel => (3, 0.0, 0.0),
        };
        let size = [
            detector.network.width as f32,
            detector.network.height as f32,
        ];
        let nms = detector.clustering.is_plain_nms();
        let mut arguments = Arguments {
            item_bytes: (ranks_offset + table.rows * ENTRY_BYTES) as u64,
            keys_offset: result_bytes as u64,
            ranks_offset: ranks_offset as u64,
            result_bytes: result_bytes as u64,
            rows: table.rows as u32,
            classes: detector.configured.score.len() as u32,
            limit: limit as u32,
            sigmoid: sigmoid.into(),
            by_confidence: (nms || table.limit.is_some()).into(),
            nms: nms.into(),
            across_classes: detector.clustering.across_classes.into(),
            form,
            fit,
            cells_per_line,
            stride,
            size,
            scale: if table.boxes.normalised {
                size
            } else {
                [1.0; 2]
            },
            inset,
            least,
            ..Zeroable::zeroed()
        };
        arguments.extra.columns = (survivor_words(table) - CANDIDATE_WORDS) as u32;
        Some(Self {
            detector: detector.clone(),
            table: Table::clone(table),
            outputs,
            arguments,
        })
    }

    /// The kernel's name for the kind of scores, its `scores` and its `second`.
    fn scores(&self) -> (&'static str, Field, Option<Field>) {
        match self.table.scores {
            Scores::Given { score, class } => ("Given", score, Some(class)),
            Scores::Best {
                scores, objectness, ..
            } => ("Best", scores, objectness),
            Scores::Softmax { logits } => ("Softmax", logits, None),
            Scores::Each { scores, .. } => ("Each", scores, None),
        }
    }

    pub fn defines(&self) -> Vec<String> {
        let (kind, scores, _) = self.scores();
        vec![
            format!("SCORES={kind}"),
            self.outputs.score_type(scores),
            format!("THREADS={SURVIVOR_THREADS}u"),
        ]
    }

    pub fn parameter_bytes(&self) -> usize {
        (1 + 2 * self.arguments.classes as usize) * size_of::<f32>()
    }

    pub fn scratch_bytes(&self) -> usize {
        self.arguments.item_bytes as usize
    }

    pub fn result_bytes(&self) -> usize {
        self.arguments.result_bytes as usize
    }

    /// # Safety
    /// As for [`super::DeviceStage::record`].
    pub(super) unsafe fn record(&self, kernels: &Kernels, run: &Run) -> Result<()> {
        let (table, outputs) = (&self.table, &self.outputs);
        let (_, scores, second) = self.scores();
        let arguments = Arguments {
            scores: outputs.bind(scores, run)?,
            second: outputs.bind(second, run)?,
            boxes: outputs.bind(table.boxes.field, run)?,
            angle: outputs.bind(table.angle, run)?,
            extra: outputs.bind(table.extra.field(), run)?,
            row_count: outputs.bind(table.row_count, run)?,
            thresholds: run.parameters,
            scratch: run.scratch,
            ..self.arguments
        };
        // SAFETY: the layout is the kernels', and the caller vouches for the memory.
        let launch = |kernel: &Kernel, blocks: u32, threads: u32| unsafe {
            kernel.launch(
                run.stream,
                [blocks, run.batch, 1],
                [threads, 1, 1],
                arguments,
            )
        };
        if matches!(table.scores, Scores::Best { .. } | Scores::Softmax { .. }) {
            launch(
                &kernels.rank_rows,
                arguments.rows.div_ceil(RANK_THREADS),
                RANK_THREADS,
            )?;
        }
        launch(&kernels.keep_survivors, 1, SURVIVOR_THREADS)
    }

    /// # Safety
    /// As for [`super::DeviceStage::deliver`].
    pub unsafe fn deliver(
        &self,
        kernels: &Kernels,
        stream: &Stream,
        count: usize,
        scratch: u64,
        results: u64,
    ) -> Result<()> {
        let arguments = Arguments {
            scratch,
            results,
            ..self.arguments
        };
        let (blocks, threads) = ([1, count as u32, 1], [DELIVER_THREADS, 1, 1]);
        // SAFETY: the layout is the kernel's, and the caller vouches for the memory.
        unsafe { kernels.deliver.launch(stream, blocks, threads, arguments) }
    }
}
