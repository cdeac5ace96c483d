//! What Jetson's deep learning accelerators ask of TensorRT's users.

use parking_lot::{Mutex, MutexGuard};

use super::library::TensorRt;
use super::setup::Setup;
use crate::foreign::cuda::Device;
use crate::values::error::{Result, bail};

pub fn cores(device: Device) -> Result<u32> {
    let tensorrt = TensorRt::get()?;
    let factory = tensorrt.factory("createInferRuntime_INTERNAL")?;
    let _setup = Setup::begin();
    let _current = device.enter()?;
    // SAFETY: the factory is that of a runtime.
    Ok(unsafe { (tensorrt.api.dla_cores)(factory) }.max(0) as u32)
}

/// Whether an engine runs on this core of a machine with so many. Without any, the GPU stands in.
pub fn is_usable(core: u32, cores: i32) -> Result<bool> {
    if cores > 0 && core >= cores as u32 {
        bail!(
            Config,
            "use-dla-core is {core}, but this machine has {cores} DLA cores, numbered from 0"
        );
    }
    Ok(cores > 0)
}

/// Held while a DLA engine is enqueued, as two enqueues at once fail.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_core_that_a_dla_lacks_is_an_error() {
        assert_eq!(is_usable(1, 2), Ok(true));
        assert_eq!(is_usable(1, 0), Ok(false));
        assert!(is_usable(2, 2).unwrap_err().message.contains("2 DLA cores"));
    }
}
