//! Launches `segment.cu`, and reads its result.

use std::ffi::CStr;
use std::sync::Arc;

use super::{DeviceField, Outputs, Run};
use crate::foreign::cuda::Kernel;
use crate::inference::decode::Counts;
use crate::inference::decode::segmenter::{Grid, Reader, Segmenter};
use crate::values::error::{Result, error};
use crate::values::tensor::Shared;

pub const SOURCE: &str = concat!(include_str!("common.cu"), include_str!("segment.cu"));
pub const KERNEL: &CStr = c"best_classes";

const THREADS: usize = 256;
const PIXELS_PER_THREAD: usize = 4;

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

/// A word for each pixel and each block. A spare block makes the number even.
fn result_words(grid: &Grid) -> usize {
    let blocks = grid.pixels().div_ceil(THREADS * PIXELS_PER_THREAD);
    (grid.pixels() + blocks).next_multiple_of(2)
}

/// The class map in one item's result.
pub fn class_map(grid: &Grid, result: &Shared<u8>, counts: &mut Counts) -> Result<Shared<i32>> {
    let words = (result.get(..result_words(grid) * size_of::<i32>()))
        .and_then(|bytes| bytemuck::try_cast_slice::<_, u32>(bytes).ok())
        .ok_or_else(|| error!(Runtime, "the class map from the GPU is incomplete"))?;
    counts.non_finite += words[grid.pixels()..]
        .iter()
        .map(|&count| u64::from(count))
        .sum::<u64>();
    Ok(result.slice(0..grid.pixels() * size_of::<i32>()).cast())
}
