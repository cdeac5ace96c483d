//! Reads the candidates that `device/detect.cu` has kept.

use super::Counts;
use super::candidate::Candidate;
use crate::description::layouts::Table;
use crate::values::error::{Error, Result, error};
use crate::values::results::Rect;

const HEADER_WORDS: usize = 4;
pub const CANDIDATE_WORDS: usize = 8;

/// The room for one table's result, a multiple of 8. An item's tables follow each other.
pub fn result_bytes(table: &Table) -> usize {
    let words = HEADER_WORDS + most_survivors(table) * survivor_words(table);
    (words * size_of::<u32>()).next_multiple_of(8)
}

pub fn most_survivors(table: &Table) -> usize {
    table.limit.unwrap_or(usize::MAX).min(table.candidates())
}

pub fn survivor_words(table: &Table) -> usize {
    CANDIDATE_WORDS + table.extra.field().map_or(0, |field| field.columns)
}

/// One item's result. A candidate's `source` is its slot here.
pub struct Survivors<'a> {
    records: &'a [u32],
    words: usize,
    rows: usize,
    non_finite: u32,
    unknown_class: u32,
    fractional_class: u32,
}

impl<'a> Survivors<'a> {
    /// Takes this table's result off the front of `results`.
    pub fn take(table: &Table, results: &mut &'a [u8]) -> Result<Self> {
        let result = results
            .split_off(..result_bytes(table))
            .ok_or_else(damaged)?;
        let result: &[u32] = bytemuck::try_cast_slice(result).map_err(|_| damaged())?;
        let (&[survivors, non_finite, unknown_class, fractional_class], rest) = result
            .split_first_chunk::<HEADER_WORDS>()
            .ok_or_else(damaged)?;
        let words = survivor_words(table);
        Ok(Self {
            records: rest.get(..survivors as usize * words).ok_or_else(damaged)?,
            words,
            rows: table.rows,
            non_finite,
            unknown_class,
            fractional_class,
        })
    }

    pub fn candidates(&self, classes: usize, counts: &mut Counts) -> Result<Vec<Candidate>> {
        counts.non_finite += u64::from(self.non_finite);
        counts.unknown_class += u64::from(self.unknown_class);
        counts.fractional_class += u64::from(self.fractional_class);
        let mut found = Vec::with_capacity(self.records.len() / self.words);
        for (source, record) in (0..).zip(self.records.chunks_exact(self.words)) {
            let (row, class_id) = (record[0], record[1]);
            if row as usize >= self.rows || class_id as usize >= classes {
                return Err(damaged());
            }
            let [confidence, left, top, width, height, angle] =
                std::array::from_fn(|word| f32::from_bits(record[2 + word]));
            found.push(Candidate {
                source,
                class_id,
                confidence,
                rect: Rect {
                    left,
                    top,
                    width,
                    height,
                },
                angle,
            });
        }
        Ok(found)
    }

    pub fn row(&self, slot: usize) -> usize {
        self.records[slot * self.words] as usize
    }

    pub fn extra(&self, slot: usize) -> &[f32] {
        bytemuck::cast_slice(&self.records[slot * self.words..][CANDIDATE_WORDS..self.words])
    }
}

fn damaged() -> Error {
    error!(
        Runtime,
        "the detections from the GPU are damaged. Try gpu-decode=0"
    )
}
