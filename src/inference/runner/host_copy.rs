//! Copies a frame on several cores, since one moves less than the bus to the GPU does.

use once_cell::sync::Lazy;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const MOST_THREADS: usize = 4;
/// Of the machine's cores, one in this many may copy.
const CORES_EACH: usize = 4;
/// A smaller part is not worth waking a thread for.
const LEAST_PART: usize = 256 << 10;

/// Not rayon's global pool, which is the application's.
static POOL: Lazy<Option<ThreadPool>> = Lazy::new(|| {
    let cores = std::thread::available_parallelism().ok()?.get();
    let threads = MOST_THREADS.min(cores / CORES_EACH);
    let builder = ThreadPoolBuilder::new().thread_name(|_| "rsinfer-copy".into());
    (threads > 1).then(|| builder.num_threads(threads).build().ok())?
});

pub fn copy_in_parallel(from: &[u8], to: &mut [u8]) {
    if from.len() >= 2 * LEAST_PART
        && let Some(pool) = &*POOL
    {
        let parts = to
            .par_chunks_mut(LEAST_PART)
            .zip(from.par_chunks(LEAST_PART));
        return pool.install(|| parts.for_each(|(to, from)| to.copy_from_slice(from)));
    }
    to.copy_from_slice(from);
}
