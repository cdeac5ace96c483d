//! One item's candidates from all of a detector's tables, and the way back to their rows.

use super::Counts;
use super::candidate::Candidate;
use super::scan::scan;
use super::survivors::Survivors;
use super::thresholds::Thresholds;
use crate::description::layouts::Table;
use crate::values::error::Result;
use crate::values::results::Rect;
use crate::values::tensor::{NetworkSize, Tensor};

struct Part<'a> {
    table: &'a Table,
    /// `None` where the table was read on the host.
    survivors: Option<Survivors<'a>>,
    /// The `source` of its first row or survivor.
    first_source: u32,
}

impl Part<'_> {
    fn row(&self, source: u32) -> usize {
        let place = (source - self.first_source) as usize;
        self.survivors.as_ref().map_or(place, |it| it.row(place))
    }
}

/// Where a candidate came from.
pub struct Row<'a> {
    pub table: &'a Table,
    pub index: usize,
    /// Its keypoints or mask coefficients.
    pub extras: Vec<f32>,
}

pub struct Origins<'a> {
    parts: Vec<Part<'a>>,
    outputs: &'a [Tensor],
}

impl<'a> Origins<'a> {
    /// `reduced` is the device stage's result, if that ran.
    pub fn new(
        tables: &'a [Table],
        outputs: &'a [Tensor],
        mut reduced: Option<&'a [u8]>,
    ) -> Result<Self> {
        let mut parts = Vec::with_capacity(tables.len());
        let mut first_source = 0;
        for table in tables {
            let survivors = reduced.as_mut().map(|rest| Survivors::take(table, rest));
            parts.push(Part {
                table,
                survivors: survivors.transpose()?,
                first_source,
            });
            first_source += table.candidates() as u32;
        }
        Ok(Self { parts, outputs })
    }

    /// Those that reach their thresholds, in network pixels.
    pub fn candidates(
        &self,
        network: NetworkSize,
        thresholds: &Thresholds,
        counts: &mut Counts,
    ) -> Result<Vec<Candidate>> {
        let mut all = Vec::new();
        for part in &self.parts {
            let found = match &part.survivors {
                Some(survivors) => survivors.candidates(thresholds.score.len(), counts)?,
                None => scan(part.table, self.outputs, network, thresholds, counts)?,
            };
            all.reserve(found.len());
            for mut candidate in found {
                candidate.source += part.first_source;
                if let Some(anchors) = &part.table.anchors {
                    let Rect {
                        left,
                        top,
                        width,
                        height,
                    } = candidate.rect;
                    candidate.rect =
                        anchors.rect(part.row(candidate.source), [left, top, width, height]);
                }
                if !candidate.rect.is_finite() {
                    counts.non_finite += 1;
                } else if candidate.rect.width >= 0.0 && candidate.rect.height >= 0.0 {
                    all.push(candidate);
                }
            }
        }
        Ok(all)
    }

    pub fn row(&self, candidate: &Candidate) -> Result<Row<'a>> {
        let after = (self.parts).partition_point(|it| it.first_source <= candidate.source);
        let part = &self.parts[after - 1];
        let index = part.row(candidate.source);
        let extras = match (&part.survivors, part.table.extra.field()) {
            (Some(survivors), _) => survivors
                .extra((candidate.source - part.first_source) as usize)
                .to_vec(),
            (None, Some(field)) => field.read(self.outputs)?.row(index).collect(),
            (None, None) => Vec::new(),
        };
        Ok(Row {
            table: part.table,
            index,
            extras,
        })
    }
}
