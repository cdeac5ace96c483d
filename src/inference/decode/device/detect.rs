//! Launches `detect.cu`.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::{DeviceField, Outputs, Run};
use crate::description::layouts::{Curve, Field, Fit, Form, Scores, Table};
use crate::foreign::cuda::{Kernel, Module, Stream};
use crate::inference::decode::detector::{Detector, Reader};
use crate::inference::decode::survivors::{
    CANDIDATE_WORDS, most_survivors, result_bytes, survivor_words,
};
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
    curve: u32,
    class_columns: [u32; 2],
    y_first: u32,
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
    unused: u32,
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
    parts: Vec<Part>,
    outputs: Outputs,
    /// For one item, with all of its parts.
    scratch_bytes: usize,
    result_bytes: usize,
}

/// One table, which the kernels take on its own.
struct Part {
    table: Table,
    /// Where its memory begins in an item's.
    scratch_offset: u64,
    result_offset: u64,
    /// All but the addresses, and the sizes of an item.
    arguments: Arguments,
}

impl Plan {
    pub(super) fn new(detector: &Arc<Detector>, outputs: Outputs) -> Option<Self> {
        let Reader::Tables(tables) = &detector.reader else {
            return None;
        };
        let score_type = |table: &Table| outputs.score_type(table.scores.field());
        let fits = |table: &Table| {
            table.candidates() <= MAX_CANDIDATES && score_type(table) == score_type(&tables[0])
        };
        if !tables.iter().all(fits) {
            return None;
        }
        let mut plan = Self {
            detector: detector.clone(),
            parts: Vec::new(),
            outputs,
            scratch_bytes: 0,
            result_bytes: 0,
        };
        for table in tables {
            let arguments = arguments(detector, table);
            plan.parts.push(Part {
                table: table.clone(),
                scratch_offset: plan.scratch_bytes as u64,
                result_offset: plan.result_bytes as u64,
                arguments,
            });
            plan.scratch_bytes += arguments.ranks_offset as usize + table.rows * ENTRY_BYTES;
            plan.result_bytes += result_bytes(table);
        }
        Some(plan)
    }

    pub fn mask_output(&self) -> Option<usize> {
        self.parts[0].table.extra.mask_output()
    }

    pub fn defines(&self) -> Vec<String> {
        let scores = self.parts[0].table.scores;
        let kind = match scores {
            Scores::Given { .. } => "Given",
            Scores::Best { .. } => "Best",
            Scores::Softmax { .. } => "Softmax",
            Scores::Each { .. } => "Each",
        };
        vec![
            format!("SCORES={kind}"),
            self.outputs.score_type(scores.field()),
            format!("THREADS={SURVIVOR_THREADS}u"),
        ]
    }

    pub fn parameter_bytes(&self) -> usize {
        (1 + 2 * self.detector.configured.score.len()) * size_of::<f32>()
    }

    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    pub fn result_bytes(&self) -> usize {
        self.result_bytes
    }

    /// A part's arguments for this scratch memory.
    fn placed(&self, part: &Part, scratch: u64) -> Arguments {
        Arguments {
            scratch: scratch + part.scratch_offset,
            item_bytes: self.scratch_bytes as u64,
            result_bytes: self.result_bytes as u64,
            ..part.arguments
        }
    }

    fn bound(&self, part: &Part, run: &Run) -> Result<Arguments> {
        let table = &part.table;
        let bind = |field: Option<Field>| self.outputs.bind(field, run);
        let second = match table.scores {
            Scores::Given { class, .. } => Some(class),
            Scores::Best { objectness, .. } => objectness,
            Scores::Softmax { .. } | Scores::Each { .. } => None,
        };
        Ok(Arguments {
            scores: bind(Some(table.scores.field()))?,
            second: bind(second)?,
            boxes: bind(Some(table.boxes.field))?,
            angle: bind(table.angle)?,
            extra: bind(table.extra.field())?,
            row_count: bind(table.row_count)?,
            thresholds: run.parameters,
            ..self.placed(part, run.scratch)
        })
    }

    /// # Safety
    /// As for [`super::DeviceStage::record`].
    pub(super) unsafe fn record(&self, kernels: &Kernels, run: &Run) -> Result<()> {
        for part in &self.parts {
            let arguments = self.bound(part, run)?;
            // SAFETY: the layout is the kernels', and the caller vouches for the memory.
            let launch = |kernel: &Kernel, blocks: u32, threads: u32| unsafe {
                kernel.launch(
                    run.stream,
                    [blocks, run.batch, 1],
                    [threads, 1, 1],
                    arguments,
                )
            };
            if matches!(
                part.table.scores,
                Scores::Best { .. } | Scores::Softmax { .. }
            ) {
                launch(
                    &kernels.rank_rows,
                    arguments.rows.div_ceil(RANK_THREADS),
                    RANK_THREADS,
                )?;
            }
            launch(&kernels.keep_survivors, 1, SURVIVOR_THREADS)?;
        }
        Ok(())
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
        let blocks = [1, count as u32, 1];
        let threads = [DELIVER_THREADS, 1, 1];
        for part in &self.parts {
            let arguments = Arguments {
                results: results + part.result_offset,
                ..self.placed(part, scratch)
            };
            // SAFETY: the layout is the kernel's, and the caller vouches for the memory.
            unsafe { kernels.deliver.launch(stream, blocks, threads, arguments) }?;
        }
        Ok(())
    }
}

/// The numbers are those of the enums in `detect.cu`.
fn arguments(detector: &Detector, table: &Table) -> Arguments {
    let (form, cells_per_line, stride) = match table.boxes.form {
        Form::Corners => (0, 0, [0; 2]),
        Form::CornerAndSize => (1, 0, [0; 2]),
        Form::Centre => (2, 0, [0; 2]),
        Form::Cell { per_line, stride } => (3, per_line, stride),
        Form::Anchored => (4, 0, [0; 2]),
    };
    let (fit, inset, least) = match table.boxes.fit {
        Fit::Free => (0, 0.0, 0.0),
        Fit::Corners { inset, least } => (1, inset, least),
        Fit::Sides => (2, 0.0, 0.0),
        Fit::LastPixel => (3, 0.0, 0.0),
    };
    let class_columns = match table.scores {
        Scores::Softmax { logits, background } => background.classes(logits.columns),
        other => 0..other.field().columns,
    };
    let size = [detector.network.width, detector.network.height].map(|side| side as f32);
    let nms = detector.suppresses_on_device();
    let keys_offset = result_bytes(table);
    let mut arguments = Arguments {
        keys_offset: keys_offset as u64,
        ranks_offset: (keys_offset + table.candidates().next_power_of_two() * ENTRY_BYTES) as u64,
        rows: table.rows as u32,
        classes: detector.configured.score.len() as u32,
        limit: most_survivors(table) as u32,
        curve: match table.curve {
            Curve::Linear => 0,
            Curve::Sigmoid => 1,
            Curve::Root => 2,
        },
        class_columns: [class_columns.start as u32, class_columns.end as u32],
        y_first: table.boxes.is_y_first.into(),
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
    arguments
}
