//! Where values lie in an output, and how they are read as `f32` whatever their type.

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::values::error::{Result, error};
use crate::values::tensor::{DataType, Tensor};

#[derive(Clone, Copy)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
    I8(&'a [i8]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    U8(&'a [u8]),
}

impl<'a> Values<'a> {
    pub fn new(tensor: &'a Tensor) -> Result<Self> {
        use bytemuck::try_cast_slice as cast;
        let info = &tensor.info;
        let bytes = (tensor.host.get(..info.bytes()))
            .ok_or_else(|| error!(Runtime, "output {info} is not on the host"))?;
        match info.data_type {
            // An output without rows has no address to be aligned.
            _ if bytes.is_empty() => Ok(Self::F32(&[])),
            DataType::F32 => cast(bytes).map(Self::F32),
            DataType::F16 => cast(bytes).map(Self::F16),
            DataType::I8 => cast(bytes).map(Self::I8),
            DataType::I32 => cast(bytes).map(Self::I32),
            DataType::I64 => cast(bytes).map(Self::I64),
            DataType::U8 | DataType::Bool => Ok(Self::U8(bytes)),
        }
        .map_err(|_| error!(Runtime, "output {info} is not aligned"))
    }

    #[inline]
    pub fn get(&self, index: usize) -> f32 {
        match *self {
            Self::F32(values) => values[index],
            Self::F16(values) => values[index].to_f32(),
            Self::I8(values) => values[index].into(),
            Self::I32(values) => values[index] as f32,
            Self::I64(values) => values[index] as f32,
            Self::U8(values) => values[index].into(),
        }
    }

    /// As many values from `start` on as `buffer` holds, which is used if they need converting.
    #[inline]
    pub fn run<'b>(&self, start: usize, buffer: &'b mut [f32]) -> &'b [f32]
    where
        'a: 'b,
    {
        let range = start..start + buffer.len();
        match *self {
            Self::F32(values) => return &values[range],
            Self::F16(values) => values[range].convert_to_f32_slice(buffer),
            _ => (buffer.iter_mut().zip(range)).for_each(|(value, index)| *value = self.get(index)),
        }
        buffer
    }
}

/// All of a tensor's values.
pub fn floats(tensor: &Tensor) -> Result<Vec<f32>> {
    let mut buffer = vec![0.0; tensor.info.elements()];
    match Values::new(tensor)? {
        Values::F32(values) => buffer.copy_from_slice(values),
        values => _ = values.run(0, &mut buffer),
    }
    Ok(buffer)
}

/// Where a table's column, or a group of columns, lies in an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub output: usize,
    pub offset: usize,
    /// Elements from one row to the next.
    pub row_step: usize,
    /// Elements from one column to the next.
    pub step: usize,
    pub columns: usize,
}

impl Field {
    /// A whole output that keeps each row together.
    pub fn by_row(output: usize, columns: usize) -> Self {
        Self {
            output,
            offset: 0,
            row_step: columns,
            step: 1,
            columns,
        }
    }

    /// A whole output that keeps each column together.
    pub fn by_column(output: usize, columns: usize, rows: usize) -> Self {
        Self {
            output,
            offset: 0,
            row_step: 1,
            step: rows,
            columns,
        }
    }

    /// `columns` of these columns, from `first` on.
    #[must_use]
    pub fn part(self, first: usize, columns: usize) -> Self {
        Self {
            offset: self.offset + first * self.step,
            columns,
            ..self
        }
    }

    pub fn read(self, outputs: &[Tensor]) -> Result<Columns<'_>> {
        Ok(Columns {
            values: Values::new(&outputs[self.output])?,
            field: self,
        })
    }
}

/// A field with one item's data.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub values: Values<'a>,
    pub field: Field,
}

impl Columns<'_> {
    #[inline]
    pub fn index(&self, row: usize, column: usize) -> usize {
        self.field.offset + row * self.field.row_step + column * self.field.step
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f32 {
        self.values.get(self.index(row, column))
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> + Clone {
        (0..self.field.columns).map(move |column| self.get(row, column))
    }
}
