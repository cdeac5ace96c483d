//! Whether a model's outputs can be in device memory, where nvinfer's always are.

use crate::description::spec::ModelSpec;
use crate::foreign::cuda::Device;
use crate::inference::engine::{Engine, Sources};
use crate::values::error::{Error, Result, bail};

pub enum DeviceTensors {
    /// The engine runs there, or its outputs are uploaded.
    On(Device),
    /// Nobody wants any, or `backend=cpu` has settled for the host's.
    Unneeded,
    /// The model fell to the CPU for this reason, and no GPU can take its outputs.
    Impossible(Error),
}

impl DeviceTensors {
    /// Fails where the spec cannot do without any.
    pub fn of(engine: &Engine, spec: &ModelSpec, sources: &Sources) -> Result<Self> {
        let found = Self::find(engine, spec);
        let has_reader = spec.delivery.tensor_meta || sources.library.is_some();
        if spec.delivery.parser_reads_device && has_reader {
            found.require("disable-output-host-copy")?;
        }
        Ok(found)
    }

    /// The application needs a CUDA context of its own only for tensors that it attaches.
    pub fn of_worker(has_device: Result<bool>, spec: &ModelSpec) -> Result<Self> {
        Ok(match has_device {
            Ok(true) if spec.delivery.tensor_meta => Self::On(Device::open(spec.engine.gpu_id)?),
            Ok(_) => Self::Unneeded,
            Err(obstacle) => Self::Impossible(obstacle),
        })
    }

    pub fn has_device(&self) -> Result<bool> {
        match self {
            Self::On(_) => Ok(true),
            Self::Unneeded => Ok(false),
            Self::Impossible(obstacle) => Err(obstacle.clone()),
        }
    }

    fn find(engine: &Engine, spec: &ModelSpec) -> Self {
        let obstacle = match engine {
            Engine::TensorRt(opened) => return Self::On(opened.engine.device()),
            Engine::Cpu { .. } if !spec.delivery.device_outputs => return Self::Unneeded,
            Engine::Cpu { obstacle, .. } => obstacle,
        };
        match (Device::open(spec.engine.gpu_id), obstacle) {
            (Ok(device), _) => Self::On(device),
            (Err(_), None) => Self::Unneeded,
            (Err(_), Some(obstacle)) => Self::Impossible(obstacle.clone()),
        }
    }

    pub fn device(&self) -> Option<Device> {
        match self {
            Self::On(device) => Some(*device),
            Self::Unneeded | Self::Impossible(_) => None,
        }
    }

    /// Fails where `what` would hand out NULL device pointers that nobody has agreed to.
    pub fn require(&self, what: &str) -> Result<()> {
        if let Self::Impossible(obstacle) = self {
            bail!(
                Library,
                "{what} needs tensors on a GPU, and there is none to use: {obstacle}. If your \
                 code reads only the host's tensors, set backend=cpu"
            );
        }
        Ok(())
    }
}
