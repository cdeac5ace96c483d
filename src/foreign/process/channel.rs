//! Messages over a socket, each perhaps with a file descriptor.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, send, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Large data goes through shared memory. The longest message is a model's description.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

/// Any thread may send. One thread receives.
pub struct Channel {
    socket: UnixStream,
    sending: Mutex<()>,
}

impl Channel {
    pub(super) fn new(socket: UnixStream) -> Self {
        Self {
            socket,
            sending: Mutex::new(()),
        }
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, None)
    }

    /// A closed socket is an error here, and never a signal.
    pub fn send_with(&self, message: &impl Serialize, file: Option<BorrowedFd>) -> io::Result<()> {
        let mut bytes = vec![0; size_of::<u32>()];
        rmp_serde::encode::write(&mut bytes, message).map_err(io::Error::other)?;
        let length = (bytes.len() - size_of::<u32>()) as u32;
        bytes[..size_of::<u32>()].copy_from_slice(&length.to_ne_bytes());

        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if file.is_some() {
            control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
        }
        let _turn = self.sending.lock();
        let flags = SendFlags::NOSIGNAL;
        let whole = [IoSlice::new(&bytes)];
        let mut sent = retry_on_intr(|| sendmsg(&self.socket, &whole, &mut control, flags))?;
        while sent < bytes.len() {
            sent += retry_on_intr(|| send(&self.socket, &bytes[sent..], flags))?;
        }
        Ok(())
    }

    /// Whether a message or the end has come within this time.
    pub fn is_ready_within(&self, patience: Duration) -> io::Result<bool> {
        let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
        match poll(
            &mut [PollFd::new(&self.socket, PollFlags::IN)],
            Some(&patience),
        ) {
            Err(Errno::INTR) => Ok(false),
            ready => Ok(ready? > 0),
        }
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Option<OwnedFd>)> {
        let mut file = None;
        let mut length = [0; size_of::<u32>()];
        self.fill(&mut length, &mut file)?;
        let length = u32::from_ne_bytes(length) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(io::Error::other(format!("a message of {length} bytes")));
        }
        let mut bytes = vec![0; length];
        self.fill(&mut bytes, &mut file)?;
        Ok((
            rmp_serde::from_slice(&bytes).map_err(io::Error::other)?,
            file,
        ))
    }

    fn fill(&self, mut bytes: &mut [u8], file: &mut Option<OwnedFd>) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::CMSG_CLOEXEC;
            let read = || {
                recvmsg(
                    &self.socket,
                    &mut [IoSliceMut::new(bytes)],
                    &mut control,
                    flags,
                )
            };
            let count = retry_on_intr(read)?.bytes;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next() {
                *file = files.next();
            }
            bytes = &mut bytes[count..];
        }
        Ok(())
    }

    /// The other side reads the end after the messages so far, and every send fails.
    pub fn stop_sending(&self) {
        _ = self.socket.shutdown(std::net::Shutdown::Write);
    }
}
