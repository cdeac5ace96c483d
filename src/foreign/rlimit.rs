//! The limits that the process runs under.

/// A write beyond this size raises `SIGXFSZ`.
pub fn largest_file() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` is valid to write to.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// Fails where writing a file of this size would raise `SIGXFSZ`, which ends the process.
pub fn check_file_size(bytes: u64) -> std::io::Result<()> {
    let limit = largest_file();
    if bytes > limit {
        let fault = format!("it has {bytes} bytes, and `ulimit -f` allows {limit}");
        return Err(std::io::Error::other(fault));
    }
    Ok(())
}
