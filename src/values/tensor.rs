//! Tensor descriptions, and views of tensor data that keep their memory alive.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The largest tensor, in bytes for a whole batch, that a model may have.
pub const MAX_TENSOR_BYTES: usize = 8 << 30;

/// Stands for a number of rows that the data decides. It is as many as finished results come in,
/// and no other size of a model is likely to be the same.
pub const NOMINAL_ROWS: usize = 293;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DataType {
    F32,
    F16,
    I8,
    I32,
    I64,
    U8,
    Bool,
}

impl DataType {
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bool => 1,
            Self::F16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::I64 => 8,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "fp32",
            Self::F16 => "fp16",
            Self::I8 => "int8",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::U8 => "uint8",
            Self::Bool => "bool",
        }
    }
}

/// One item's part of a model's input or output: dense, row-major, without the batch dimension.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorInfo {
    pub name: String,
    pub data_type: DataType,
    /// Never empty: a tensor of one value per item is `[1]`.
    pub dims: Vec<usize>,
    /// The position among all of the engine's inputs and outputs.
    pub binding: usize,
    /// Where the data decides the first of `dims`: the most that it can be. A signature then has
    /// [`NOMINAL_ROWS`] there, and each result has its own number.
    pub most_rows: Option<usize>,
}

impl TensorInfo {
    pub fn varies(&self) -> bool {
        self.most_rows.is_some()
    }

    fn row_bytes(&self) -> usize {
        self.dims[1..].iter().product::<usize>() * self.data_type.size()
    }

    /// The memory that any one item fits in.
    pub fn room(&self) -> usize {
        match self.most_rows {
            Some(rows) => rows * self.row_bytes(),
            None => self.bytes(),
        }
    }

    /// Whether `result` is this tensor, but for any rows that vary.
    pub fn describes(&self, result: &Self) -> bool {
        if !self.varies() {
            return self == result;
        }
        self.binding == result.binding
            && self.data_type == result.data_type
            && self.dims.get(1..) == result.dims.get(1..)
    }

    pub fn elements(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.elements() * self.data_type.size()
    }
}

impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut dims = Vec::from_iter(self.dims.iter().map(usize::to_string));
        if self.varies() {
            dims[0] = "any".into();
        }
        let data_type = self.data_type.name();
        write!(f, "'{}' {data_type} [{}]", self.name, dims.join(", "))
    }
}

/// The size of the picture that a network takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct NetworkSize {
    pub width: u32,
    pub height: u32,
    pub channels: u32,
}

/// One item's data of one tensor.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub info: Arc<TensorInfo>,
    /// Aligned for the data type, and pinned on the GPU backend. Empty where nothing needs the
    /// data on the host. It also keeps `device` alive.
    pub host: Shared<u8>,
    /// The device address, or 0 where there is no device copy.
    pub device: u64,
}

impl Tensor {
    /// Whether `next` is the following item of the same batch.
    pub(crate) fn precedes(&self, next: &Self) -> bool {
        let is_next = if self.host.is_empty() {
            self.device + self.info.bytes() as u64 == next.device
        } else {
            self.host.as_ptr_range().end == next.host.as_ptr()
        };
        is_next && Arc::ptr_eq(&self.host.owner, &next.host.owner)
    }
}

/// A slice that keeps the owner of its memory alive. Cloning copies no data.
pub struct Shared<T> {
    data: *const [T],
    owner: Arc<dyn Send + Sync>,
}

// SAFETY: the slice is only read, and its owner is `Send + Sync`.
unsafe impl<T: Sync> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Shared<T> {}

impl<T: Pod + Send + Sync> Shared<T> {
    /// # Safety
    /// `data` must be aligned and non-null, and stay valid and unchanged while `owner` lives.
    pub unsafe fn from_raw(data: *const T, len: usize, owner: Arc<dyn Send + Sync>) -> Self {
        Self {
            data: std::ptr::slice_from_raw_parts(data, len),
            owner,
        }
    }

    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            data: &raw const self[range],
            owner: self.owner.clone(),
        }
    }

    /// The same memory as another type. Panics where size or alignment do not fit.
    pub fn cast<U: Pod>(&self) -> Shared<U> {
        let data: &[U] = if self.is_empty() {
            &[]
        } else {
            bytemuck::cast_slice(self)
        };
        Shared {
            data,
            owner: self.owner.clone(),
        }
    }

    /// The same slice, keeping `other` alive too.
    #[must_use]
    pub fn holding(self, other: impl Send + Sync + 'static) -> Self {
        Self {
            data: self.data,
            owner: Arc::new((self.owner, other)),
        }
    }
}

impl Shared<u8> {
    /// A copy of `bytes` that is aligned for every data type.
    pub fn aligned(bytes: &[u8]) -> Self {
        Shared::from(bytemuck::pod_collect_to_vec::<u8, u64>(bytes))
            .cast()
            .slice(0..bytes.len())
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for Shared<T> {
    fn from(values: Vec<T>) -> Self {
        Self {
            data: values.as_slice(),
            owner: Arc::new(values),
        }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self {
            data: self.data,
            owner: self.owner.clone(),
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: every constructor ties the slice to `owner`.
        unsafe { &*self.data }
    }
}

impl<T: PartialEq> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared({} values)", self.len())
    }
}

/// As bytes, which cost one copy.
impl<T: Pod> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytemuck::cast_slice(self))
    }
}

impl<'de, T: Pod + Send + Sync> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(from)?;
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(serde::de::Error::custom("the last value is incomplete"));
        }
        Ok(Shared::aligned(bytes).cast())
    }
}
