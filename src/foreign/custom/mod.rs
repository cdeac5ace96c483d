//! Users' compiled libraries (`custom-lib-path`): parsers, initialisers and engine builders.

mod builders;
mod image;
mod loader;
mod objects;
mod parser;
mod shim;

use std::path::Path;
use std::sync::Arc;

pub use builders::{DEFAULT_CREATOR, EngineCreator, ModelParser};
pub use objects::Object;
pub use parser::Parser;

use crate::foreign::library::Library;
use crate::values::error::Result;
use crate::values::tensor::{NetworkSize, TensorInfo};
use shim::Function;

const INITIALISER: &str = "NvDsInferInitializeInputLayers";

#[derive(Debug)]
pub struct CustomLibrary {
    library: Arc<Library>,
    has_angle: bool,
}

impl CustomLibrary {
    /// `has_angle` says that the library was built for DeepStream 9, whose objects have one.
    pub fn open(path: &Path, has_angle: bool) -> Result<Arc<Self>> {
        let library =
            loader::load(path).map_err(|cause| cause.during("loading custom-lib-path"))?;
        Ok(Arc::new(Self { library, has_angle }))
    }

    #[cfg(test)]
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Lets the library fill the inputs other than the picture; each buffer is first grown to
    /// `max_batch` items. Returns false where the library has no initialiser.
    pub fn initialise_inputs(
        &self,
        inputs: &mut [(Arc<TensorInfo>, Vec<u8>)],
        network: NetworkSize,
        max_batch: u32,
    ) -> Result<bool> {
        let Ok(address) = self.address(INITIALISER) else {
            return Ok(false);
        };
        let function = Function {
            name: INITIALISER.into(),
            address,
            network,
            layers: Function::name_layers(inputs.iter().map(|(info, _)| info))?,
            takes_inputs: true,
        };
        let buffers = inputs.iter_mut().map(|(info, data)| {
            data.resize(data.len().max(info.bytes() * max_batch as usize), 0);
            data.as_mut_ptr().cast()
        });
        let infos = function.layers.iter().map(|(info, _)| &**info);
        // SAFETY: the symbol's name fixes its signature, and each buffer holds a whole batch.
        function.call(infos.zip(buffers), |call| unsafe {
            shim::rsinfer_initialise_inputs(call, max_batch)
        })?;
        Ok(true)
    }

    /// Fails where the library has no such symbol.
    pub fn check_symbol(&self, name: &str) -> Result<()> {
        self.address(name).map(drop)
    }

    fn address(&self, name: &str) -> Result<usize> {
        // SAFETY: any symbol can be read as an address.
        unsafe { self.library.symbol::<*const ()>(name) }.map(|address| address as usize)
    }
}
