//! One stream's copier of opaque surfaces. Its libraries load when the first such surface comes.

use crate::foreign::deepstream::Copier;
use crate::values::error::Result;
use crate::values::image::Hardware;

pub struct Copies {
    gpu_id: u32,
    hardware: Hardware,
    copier: Option<Copier>,
}

impl Copies {
    pub fn new(gpu_id: u32, hardware: Hardware) -> Self {
        Self {
            gpu_id,
            hardware,
            copier: None,
        }
    }

    pub(super) fn copier(&mut self) -> Result<&mut Copier> {
        let copier = match self.copier.take() {
            Some(copier) => copier,
            None => Copier::new(self.gpu_id, self.hardware).map_err(|cause| {
                cause.during("a surface array or a block-linear surface needs a copy")
            })?,
        };
        Ok(self.copier.insert(copier))
    }
}
