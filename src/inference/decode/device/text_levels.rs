//! Launches `text_levels.cu`.

use std::ffi::CStr;

use super::{DeviceField, Outputs, Run};
use crate::foreign::cuda::Kernel;
use crate::inference::decode::text_levels::{CERTAIN, IMPROBABLE, Leveller, NOT_FINITE};
use crate::values::error::Result;

pub const SOURCE: &str = concat!(include_str!("common.cu"), include_str!("text_levels.cu"));
pub const KERNEL: &CStr = c"text_levels";

const THREADS: u32 = 256;

#[derive(Clone, Copy)]
#[repr(C)]
struct Arguments {
    scores: DeviceField,
    results: u64,
    result_bytes: u64,
    pixels: u32,
    are_logits: u32,
    threshold: f32,
    lowest: f32,
    highest: f32,
    unused: u32,
}

pub struct Plan {
    leveller: Leveller,
    outputs: Outputs,
}

impl Plan {
    pub(super) fn new(leveller: Leveller, outputs: Outputs) -> Self {
        Self { leveller, outputs }
    }

    pub fn defines(&self) -> Vec<String> {
        vec![
            format!("CERTAIN={CERTAIN}.0f"),
            format!("NOT_FINITE={NOT_FINITE}"),
            format!("IMPROBABLE={IMPROBABLE}"),
        ]
    }

    pub fn result_bytes(&self) -> usize {
        self.leveller.grid.pixels().next_multiple_of(8)
    }

    /// # Safety
    /// As for [`super::DeviceStage::record`].
    pub(super) unsafe fn record(&self, kernel: &Kernel, run: &Run) -> Result<()> {
        let leveller = &self.leveller;
        let arguments = Arguments {
            scores: self.outputs.bind(leveller.grid.field, run)?,
            results: run.scratch,
            result_bytes: self.result_bytes() as u64,
            pixels: leveller.grid.pixels() as u32,
            are_logits: leveller.are_logits.into(),
            threshold: leveller.threshold,
            lowest: *leveller.scores.start(),
            highest: *leveller.scores.end(),
            unused: 0,
        };
        let blocks = [(self.result_bytes() as u32).div_ceil(THREADS), run.batch, 1];
        // SAFETY: the layout is the kernel's, and the caller vouches for the memory.
        unsafe { kernel.launch(run.stream, blocks, [THREADS, 1, 1], arguments) }
    }
}
