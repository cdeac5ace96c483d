//! The worker's start and end, from both sides.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Signal, getppid, set_parent_process_death_signal};

use super::Channel;

/// The subcommand, which `--help` does not list.
pub const WORKER_COMMAND: &str = "worker";
const EXIT_POLL: Duration = Duration::from_millis(2);

/// The kernel kills it when the thread that started it ends.
pub struct WorkerProcess(Child);

impl WorkerProcess {
    /// It gets a process group of its own, so that Ctrl-C reaches only the application.
    pub fn start(program: &Path, folder: Option<&Path>) -> io::Result<(Self, Channel)> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(program);
        command
            .args([WORKER_COMMAND, env!("CARGO_PKG_VERSION")])
            .stdin(OwnedFd::from(theirs))
            .env("GST_REGISTRY_DISABLE", "yes")
            .env_remove("GST_DEBUG_FILE")
            .process_group(0);
        if let Some(folder) = folder {
            command.current_dir(folder);
        }
        Ok((Self(command.spawn()?), Channel::new(ours)))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Gives it `grace` to end by itself, then kills it. Says how it ended.
    pub fn end(mut self, grace: Duration) -> String {
        let began = Instant::now();
        while matches!(self.0.try_wait(), Ok(None)) {
            if began.elapsed() >= grace {
                _ = self.0.kill();
                break;
            }
            std::thread::sleep(EXIT_POLL);
        }
        // An application that reaps every child has taken the status.
        self.0.wait().map_or_else(|_| "it ended".into(), describe)
    }
}

fn describe(status: ExitStatus) -> String {
    let name = match status.signal() {
        None => {
            return format!(
                "it exited with status {}",
                status.code().unwrap_or_default()
            );
        }
        Some(libc::SIGSEGV) => "a segmentation fault (SIGSEGV)".into(),
        Some(libc::SIGABRT) => "an abort (SIGABRT)".into(),
        Some(libc::SIGKILL) => "a kill (SIGKILL), perhaps for lack of memory".into(),
        Some(_) => status.to_string(),
    };
    format!("it ended with {name}")
}

/// Ties this process to its parent's life, and gives the channel to it. Call it before any thread
/// starts.
pub fn become_worker() -> io::Result<Channel> {
    let parent = getppid();
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if getppid() != parent {
        return Err(io::Error::other("the application has ended"));
    }
    close_inherited_files()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    // A parser that reads its input must not take our messages.
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(Channel::new(socket))
}

/// The application's sockets and pipes must close when it closes them. What this process has opened
/// itself, as a preloaded library may, is marked to close at an `exec`, and stays.
fn close_inherited_files() -> io::Result<()> {
    let entries = std::fs::read_dir("/proc/self/fd")?.flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for number in numbers.collect::<Vec<i32>>() {
        // SAFETY: nothing in this process owns what it has inherited.
        unsafe {
            if number > libc::STDERR_FILENO && libc::fcntl(number, libc::F_GETFD) == 0 {
                libc::close(number);
            }
        }
    }
    Ok(())
}
