//! Reads the class map that `device/segment.cu` has made.

use super::Counts;
use crate::description::layouts::Grid;
use crate::values::error::{Result, error};
use crate::values::tensor::Shared;

pub const THREADS: usize = 256;
pub const PIXELS_PER_THREAD: usize = 4;

/// A word for each pixel and each block. A spare block makes the number even.
pub fn result_words(grid: &Grid) -> usize {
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
