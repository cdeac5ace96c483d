//! Outputs that are relative to the cells of grids, one grid for each stride.

use crate::values::results::Rect;
use crate::values::tensor::NetworkSize;

/// The strides of the usual feature pyramids.
pub const PYRAMIDS: [&[u32]; 4] = [&[8, 16, 32], &[8, 16, 32, 64], &[4, 8, 16, 32], &[16, 32]];

/// The variances with which SSD's and RetinaFace's priors scale an offset and a size.
const PRIOR_VARIANCES: [f32; 2] = [0.1, 0.2];

/// The cells in each line of the grid at this stride, and its lines.
fn grid(network: NetworkSize, stride: u32) -> [usize; 2] {
    [network.width, network.height].map(|side| side.div_ceil(stride) as usize)
}

/// The cells of all these grids.
pub fn cells(network: NetworkSize, strides: &[u32]) -> usize {
    let grids = strides.iter().map(|&stride| grid(network, stride));
    grids.map(|[across, down]| across * down).sum()
}

/// How four values and an anchor give a box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coding {
    /// The centre's offset from the cell's corner, and the logarithms of the sides.
    Offsets,
    /// The distances of the left, top, right and bottom from the cell's corner.
    Distances,
    /// As `Offsets`, but from the cell's centre and with variances.
    Priors,
}

/// One grid. Its rows go line by line, and each cell has a row for each of its anchors.
#[derive(Clone, Debug, PartialEq)]
pub struct Level {
    stride: u32,
    grid: [usize; 2],
    /// For each anchor of a cell, the pixels that a value of 1 stands for.
    units: Vec<f32>,
}

impl Level {
    pub fn new(network: NetworkSize, stride: u32, units: Vec<f32>) -> Self {
        Self {
            stride,
            grid: grid(network, stride),
            units,
        }
    }

    /// With so many anchors in each cell, whose unit is the stride.
    pub fn in_strides(network: NetworkSize, stride: u32, anchors: usize) -> Self {
        Self::new(network, stride, vec![stride as f32; anchors])
    }

    fn rows(&self) -> usize {
        self.grid[0] * self.grid[1] * self.units.len()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Anchors {
    pub coding: Coding,
    /// In the order of the table's rows.
    pub levels: Vec<Level>,
}

impl Anchors {
    pub fn rows(&self) -> usize {
        self.levels.iter().map(Level::rows).sum()
    }

    /// A row's anchor in network pixels, and its unit.
    fn anchor(&self, mut row: usize) -> ([f32; 2], f32) {
        let within_cell = if self.coding == Coding::Priors {
            0.5
        } else {
            0.0
        };
        for level in &self.levels {
            if row < level.rows() {
                let cell = row / level.units.len();
                let place = [cell % level.grid[0], cell / level.grid[0]];
                let origin = place.map(|it| (it as f32 + within_cell) * level.stride as f32);
                return (origin, level.units[row % level.units.len()]);
            }
            row -= level.rows();
        }
        ([f32::NAN; 2], f32::NAN)
    }

    /// A row's point in network pixels.
    pub fn point(&self, row: usize, [x, y]: [f32; 2]) -> [f32; 2] {
        let ([left, top], mut unit) = self.anchor(row);
        if self.coding == Coding::Priors {
            unit *= PRIOR_VARIANCES[0];
        }
        [left + x * unit, top + y * unit]
    }

    /// A row's box in network pixels. It may be inverted, or not finite.
    pub fn rect(&self, row: usize, [a, b, c, d]: [f32; 4]) -> Rect {
        let (_, unit) = self.anchor(row);
        let centred = |variance: f32| {
            let size = [c, d].map(|side| (side * variance).exp() * unit);
            Rect::around(self.point(row, [a, b]), size)
        };
        match self.coding {
            Coding::Offsets => centred(1.0),
            Coding::Priors => centred(PRIOR_VARIANCES[1]),
            Coding::Distances => {
                Rect::at(self.point(row, [-a, -b]), [(a + c) * unit, (b + d) * unit])
            }
        }
    }
}
