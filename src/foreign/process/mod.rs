//! A worker process, and the ways to it: a socket pair and shared memory. Neither has a name, so
//! nobody else can reach them, and they go with the last process that has them.

mod channel;
mod program;
mod shared_memory;
mod worker;

pub use channel::Channel;
pub use program::{this_is_the_command, worker_program};
pub use shared_memory::SharedMemory;
pub use worker::{WORKER_COMMAND, WorkerProcess, become_worker};
