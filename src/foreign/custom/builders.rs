//! The functions by which a user's library takes part in building an engine.

use std::ffi::c_void;

use super::CustomLibrary;
use crate::values::error::Result;

/// The creator that libraries had before a config could name one.
pub const DEFAULT_CREATOR: &str = "NvDsInferCudaEngineGet";

/// A function that builds a whole engine.
#[derive(Clone, Copy, Debug)]
pub struct EngineCreator {
    address: usize,
    takes_config: bool,
}

impl EngineCreator {
    #[cfg(test)]
    pub fn never_called() -> Self {
        extern "C" fn refuse() -> bool {
            false
        }
        Self {
            address: refuse as *const () as usize,
            takes_config: true,
        }
    }

    pub(in crate::foreign) fn raw(self) -> *mut c_void {
        self.address as *mut c_void
    }

    /// Whether an `IBuilderConfig` is among its arguments.
    pub(in crate::foreign) fn takes_config(self) -> bool {
        self.takes_config
    }
}

/// `NvDsInferCreateModelParser`, which fills a network.
#[derive(Clone, Copy, Debug)]
pub struct ModelParser {
    address: usize,
}

impl ModelParser {
    pub(in crate::foreign) fn raw(self) -> *mut c_void {
        self.address as *mut c_void
    }
}

impl CustomLibrary {
    /// The function that `engine-create-func-name` names.
    pub fn engine_creator(&self, name: &str) -> Result<EngineCreator> {
        Ok(EngineCreator {
            address: self.address(name)?,
            takes_config: true,
        })
    }

    /// The function [`DEFAULT_CREATOR`].
    pub fn default_engine_creator(&self) -> Option<EngineCreator> {
        Some(EngineCreator {
            address: self.address(DEFAULT_CREATOR).ok()?,
            takes_config: false,
        })
    }

    pub fn model_parser(&self) -> Option<ModelParser> {
        let address = self.address("NvDsInferCreateModelParser").ok()?;
        Some(ModelParser { address })
    }
}
