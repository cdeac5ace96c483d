//! Starts every thread of rsinfer's own.

use std::mem::MaybeUninit;
use std::thread::{Builder, JoinHandle};

use crate::values::error::{Result, error};

const LEAST_STACK_BYTES: usize = 8 << 20;

/// What GStreamer's own threads get.
fn default_stack_bytes() -> usize {
    let mut attributes = MaybeUninit::uninit();
    let mut bytes = 0;
    // SAFETY: the attributes are used only between their initialisation and their destruction.
    unsafe {
        if libc::pthread_attr_init(attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    bytes
}

/// Starts a thread on which parsers, probes and plugins find the stack that they are used to.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    Builder::new()
        .name(name.into())
        .stack_size(default_stack_bytes().max(LEAST_STACK_BYTES))
        .spawn(work)
        .map_err(|cause| error!(Runtime, "cannot start a thread: {cause}"))
}
