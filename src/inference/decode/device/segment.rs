//! Launches `segment.cu`.

use std::ffi::CStr;
use std::sync::Arc;

use super::{DeviceField, Outputs, Run};
use crate::description::layouts::Grid;
use crate::foreign::cuda::Kernel;
use crate::inference::decode::class_map::{PIXELS_PER_THREAD, THREADS, result_words};
use crate::inference::decode::segmenter::{Reader, Segmenter};
use crate::values::error::Result;

pub const SOURCE: &str = concat!(include_str!("common.cu"), include_str!("segment.cu"));
pub const KERNEL: &CStr = c"best_classes";

#[derive(Clone, Copy)]
#[repr(C)]
struct Arguments {
    scores: DeviceField,
    floor: u64,
    results: u64,
    pixels: u32,
    result_words: u32,
}

pub struct Plan {
    pub segmenter: Arc<Segmenter>,
    grid: Grid,
    outputs: Outputs,
}

impl Plan {
    pub(super) fn new(segmenter: &Arc<Segmenter>, outputs: Outputs) -> Option<Self> {
        let Reader::Scores(grid) = segmenter.reader else {
            return None;
        };
        Some(Self {
            segmenter: segmenter.clone(),
            grid,
            outputs,
        })
    }

    pub fn defines(&self) -> Vec<String> {
        vec![
            self.outputs.score_type(self.grid.field),
            format!("THREADS={THREADS}u"),
            format!("PIXELS={PIXELS_PER_THREAD}u"),
        ]
    }

    pub fn result_bytes(&self) -> usize {
        result_words(&self.grid) * size_of::<i32>()
    }

    /// # Safety
    /// As for [`super::DeviceStage::record`].
    pub(super) unsafe fn record(&self, kernel: &Kernel, run: &Run) -> Result<()> {
        let arguments = Arguments {
            scores: self.outputs.bind(self.grid.field, run)?,
            floor: run.parameters,
            results: run.scratch,
            pixels: self.grid.pixels() as u32,
            result_words: result_words(&self.grid) as u32,
        };
        let blocks = [arguments.result_words - arguments.pixels, run.batch, 1];
        // SAFETY: the layout is the kernel's, and the caller vouches for the memory.
        unsafe { kernel.launch(run.stream, blocks, [THREADS as u32, 1, 1], arguments) }
    }
}
