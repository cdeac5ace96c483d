//! Turns the limits that `ulimit` sets into errors. The command owns its process, so unlike the
//! element it may handle signals.

const OUT_OF_MEMORY: &[u8] =
    b"\nerror: a library gave up, most likely for lack of memory. Raise `ulimit -v` or `ulimit -d`\n";

pub fn report_as_errors() {
    // SAFETY: a write past the limit on file size then fails like any other.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    if !is_memory_limited() {
        return;
    }
    // Large buffers are reserved with a check. When a small allocation fails, Rust and C++ abort,
    // and GLib traps.
    for signal in [libc::SIGABRT, libc::SIGTRAP] {
        // SAFETY: the handler makes only calls that are safe in one.
        unsafe { libc::signal(signal, give_up as *const () as usize) };
    }
}

fn is_memory_limited() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA]
        .into_iter()
        .any(|resource| {
            let mut limit = libc::rlimit {
                rlim_cur: libc::RLIM_INFINITY,
                rlim_max: libc::RLIM_INFINITY,
            };
            // SAFETY: it writes one `rlimit`.
            unsafe { libc::getrlimit(resource, &mut limit) };
            limit.rlim_cur != libc::RLIM_INFINITY
        })
}

extern "C" fn give_up(_: libc::c_int) {
    let text = OUT_OF_MEMORY;
    // SAFETY: the text is static, and both calls are safe in a handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        libc::_exit(libc::EXIT_FAILURE);
    }
}
