//! Launches `summits.cu`.

use std::ffi::CStr;

use super::{DeviceField, Outputs, Run};
use crate::foreign::cuda::Kernel;
use crate::inference::decode::summit::{Search, Summit};
use crate::values::error::Result;

pub const SOURCE: &str = concat!(include_str!("common.cu"), include_str!("summits.cu"));
pub const KERNEL: &CStr = c"find_summits";

const THREADS: u32 = 128;

#[derive(Clone, Copy)]
#[repr(C)]
struct Arguments {
    scores: DeviceField,
    results: u64,
    result_bytes: u64,
    line: u32,
    unused: u32,
}

pub struct Plan {
    pub search: Search,
    outputs: Outputs,
}

impl Plan {
    pub(super) fn new(search: Search, outputs: Outputs) -> Option<Self> {
        (!search.fields.is_empty()).then_some(Self { search, outputs })
    }

    pub fn defines(&self) -> Vec<String> {
        vec![format!("THREADS={THREADS}u")]
    }

    fn field_bytes(&self) -> usize {
        self.search.rows * size_of::<Summit>()
    }

    pub fn result_bytes(&self) -> usize {
        self.search.fields.len() * self.field_bytes()
    }

    /// # Safety
    /// As for [`super::DeviceStage::record`].
    pub(super) unsafe fn record(&self, kernel: &Kernel, run: &Run) -> Result<()> {
        for (index, &(field, line)) in self.search.fields.iter().enumerate() {
            let arguments = Arguments {
                scores: self.outputs.bind(field, run)?,
                results: run.scratch + (index * self.field_bytes()) as u64,
                result_bytes: self.result_bytes() as u64,
                line: line as u32,
                unused: 0,
            };
            let blocks = [self.search.rows as u32, run.batch, 1];
            // SAFETY: the layout is the kernel's, and the caller vouches for the memory.
            unsafe { kernel.launch(run.stream, blocks, [THREADS, 1, 1], arguments) }?;
        }
        Ok(())
    }
}
