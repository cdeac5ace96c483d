//! Puts one line into a file, a pipe or a device, whole or not at all.

use std::fs::{File, FileType};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// What becomes of the lines that a file already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Keep,
    Replace,
}

pub(super) enum Destination {
    Open(Stream),
    /// A FIFO cannot be opened before it has a reader.
    Unread(PathBuf),
}

impl Destination {
    pub fn open(path: &Path, existing: Existing) -> io::Result<Self> {
        if let Some(file) = standard_stream_at(path) {
            return Stream::new(file).map(Self::Open);
        }
        let Some(stream) = Stream::open(path)? else {
            return Ok(Self::Unread(std::path::absolute(path)?));
        };
        if existing == Existing::Replace && stream.kind.is_file() {
            stream.file.set_len(0)?;
        }
        Ok(Self::Open(stream))
    }

    pub fn standard_output() -> io::Result<Self> {
        let file = io::stdout().as_fd().try_clone_to_owned()?;
        Stream::new(file.into()).map(Self::Open)
    }

    pub fn is_regular(&self) -> bool {
        matches!(self, Self::Open(stream) if stream.kind.is_file())
    }

    pub fn lacks_reader(&self) -> bool {
        matches!(self, Self::Unread(_))
    }

    /// Gives up once `is_closed`, unless a part of the line has gone out.
    pub fn write(&mut self, line: &[u8], is_closed: &dyn Fn() -> bool) -> io::Result<()> {
        match self {
            Self::Open(stream) => stream.write(line, is_closed),
            Self::Unread(path) => {
                *self = Self::Open(retry(is_closed, || Stream::open(path))?);
                self.write(line, is_closed)
            }
        }
    }
}

/// Standard output or error, if `path` is one of them. Opened anew, a file would have two
/// positions that write over each other, and a socket would refuse.
fn standard_stream_at(path: &Path) -> Option<File> {
    let named = path.metadata().ok()?;
    let is_named = |file: &File| {
        let found = file.metadata();
        found.is_ok_and(|found| (found.dev(), found.ino()) == (named.dev(), named.ino()))
    };
    let streams = [
        io::stdout().as_fd().try_clone_to_owned(),
        io::stderr().as_fd().try_clone_to_owned(),
    ];
    streams.into_iter().flatten().map(File::from).find(is_named)
}

pub(super) struct Stream {
    file: File,
    kind: FileType,
    /// The same file, opened again. Its lock also excludes writers who inherited `file` with us.
    twin: Option<File>,
}

impl Stream {
    /// `None` for a FIFO without a reader.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let is_fifo = (path.metadata()).is_ok_and(|found| found.file_type().is_fifo());
        let opened = File::options()
            .create(true)
            .append(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(path);
        match opened {
            Ok(file) => Self::new(file).map(Some),
            Err(cause) if is_fifo && cause.raw_os_error() == Some(libc::ENXIO) => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    fn new(file: File) -> io::Result<Self> {
        let kind = file.metadata()?.file_type();
        let twin = File::options()
            .read(kind.is_file())
            .write(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(format!("/proc/self/fd/{}", file.as_raw_fd()))
            .ok();
        Ok(Self { file, kind, twin })
    }

    fn write(&self, line: &[u8], is_closed: &dyn Fn() -> bool) -> io::Result<()> {
        /// A socket has no twin, and its writers share one lock on the file.
        static SOCKET_TURN: Mutex<()> = Mutex::new(());
        let _turn = if self.kind.is_socket() {
            Some(retry(is_closed, || Ok(SOCKET_TURN.try_lock()))?)
        } else {
            None
        };
        let lock = self.twin.as_ref().unwrap_or(&self.file);
        retry(
            is_closed,
            || Ok(set_lock(lock, libc::F_WRLCK).then_some(())),
        )?;
        let outcome = if self.kind.is_file() {
            self.append(line)
        } else {
            self.send(line, is_closed)
        };
        set_lock(lock, libc::F_UNLCK);
        outcome
    }

    /// Takes back what a full disk or a size limit has cut short.
    fn append(&self, line: &[u8]) -> io::Result<()> {
        let mut file = &self.file;
        let start = file.seek(SeekFrom::End(0))?;
        let outcome = if self.has_open_line(start) {
            file.write_all(&[b"\n", line].concat())
        } else {
            file.write_all(line)
        };
        if outcome.is_err() && file.stream_position()? > start {
            _ = file.set_len(start);
            _ = file.seek(SeekFrom::Start(start));
        }
        outcome
    }

    /// Whether somebody left half a line at the end of the file's `length` bytes.
    fn has_open_line(&self, length: u64) -> bool {
        let mut last = [b'\n'];
        if let Some(twin) = &self.twin
            && length > 0
        {
            _ = twin.read_at(&mut last, length - 1);
        }
        last != [b'\n']
    }

    /// Nothing can be taken back here, so it begins only when there is room.
    fn send(&self, line: &[u8], is_closed: &dyn Fn() -> bool) -> io::Result<()> {
        let may_be_split = self.kind.is_fifo() && line.len() > libc::PIPE_BUF;
        if may_be_split {
            self.widen_pipe(line.len());
        }
        retry(is_closed, || {
            let events = self.poll(Duration::ZERO);
            let is_broken = events & (libc::POLLERR | libc::POLLHUP) != 0;
            let has_room = if may_be_split {
                self.is_pipe_empty()
            } else {
                events & libc::POLLOUT != 0
            };
            Ok((has_room || is_broken).then_some(()))
        })?;
        let mut rest = line;
        while !rest.is_empty() {
            match (&self.file).write(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => rest = &rest[written..],
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => _ = self.poll(LONGEST_PAUSE),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    /// Where the system refuses, the line goes out in parts, under the lock.
    fn widen_pipe(&self, bytes: usize) {
        let descriptor = self.file.as_raw_fd();
        let wanted = i32::try_from(bytes).unwrap_or(i32::MAX);
        // SAFETY: both requests take only numbers, and the descriptor is open.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETPIPE_SZ) < wanted {
                libc::fcntl(descriptor, libc::F_SETPIPE_SZ, wanted);
            }
        }
    }

    fn is_pipe_empty(&self) -> bool {
        let mut unread: libc::c_int = 0;
        // SAFETY: this request writes one int.
        unsafe { libc::ioctl(self.file.as_raw_fd(), libc::FIONREAD, &mut unread) };
        unread == 0
    }

    fn poll(&self, patience: Duration) -> libc::c_short {
        let mut request = libc::pollfd {
            fd: self.file.as_raw_fd(),
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: it gets one request, which is a local.
        unsafe { libc::poll(&mut request, 1, patience.as_millis() as i32) };
        request.revents
    }
}

/// Returns false while another writer has the lock. A file system without locks still takes each
/// line in one write.
///
/// `flock` would wait for ever in a program that `flock FILE` has started, so this locks a byte
/// that no file reaches.
fn set_lock(file: &File, kind: libc::c_int) -> bool {
    let request = libc::flock {
        l_type: kind as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: libc::off_t::MAX - 1,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and the request is only read.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &request) };
    status == 0 || io::Error::last_os_error().kind() != ErrorKind::WouldBlock
}

/// Repeats `attempt`, ever more slowly, until it gives something.
fn retry<T>(
    is_closed: &dyn Fn() -> bool,
    mut attempt: impl FnMut() -> io::Result<Option<T>>,
) -> io::Result<T> {
    let mut pause = FIRST_PAUSE;
    while !is_closed() {
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Err(ErrorKind::Interrupted.into())
}
