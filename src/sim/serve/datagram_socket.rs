//! A client's socket, made to cost few system calls and wake-ups for each MAD.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixDatagram;

use nix::sys::socket::{MsgFlags, MultiHeaders, recvmmsg, sendmmsg};
use tokio::net::unix::pipe;

use super::protocol::DATAGRAM_SIZE;
use crate::transport::inbox::BATCH;

pub type Datagram = [u8; DATAGRAM_SIZE];

/// The extra byte shows a datagram that is too long.
const ROOM: usize = DATAGRAM_SIZE + 1;

pub struct DatagramSocket {
    /// tokio's own socket would also listen for room to write, and be woken by each reply that the client reads. Its
    /// pipes listen for one direction only.
    socket: pipe::Receiver,
    headers: MultiHeaders<()>,
    buffers: Box<[[u8; ROOM]; BATCH]>,
}

impl DatagramSocket {
    /// `socket` is connected, and does not block.
    pub fn new(socket: UnixDatagram) -> io::Result<Self> {
        Ok(Self {
            socket: pipe::Receiver::from_owned_fd_unchecked(socket.into())?,
            headers: MultiHeaders::preallocate(BATCH, None),
            buffers: Box::new([[0; ROOM]; BATCH]),
        })
    }

    pub async fn readable(&self) -> io::Result<()> {
        self.socket.readable().await
    }

    /// At most a batch of what waits, which may be nothing.
    pub fn receive(&mut self) -> io::Result<impl ExactSizeIterator<Item = &[u8]>> {
        let mut lengths = Vec::new();
        let received = self.socket.try_io(|| {
            let mut slices = self.buffers.each_mut().map(|buffer| [IoSliceMut::new(buffer)]);
            let messages = recvmmsg(self.socket.as_raw_fd(), &mut self.headers, &mut slices, MsgFlags::empty(), None)?;
            lengths.extend(messages.map(|message| message.bytes));
            // The call stops short only where it would block. Saying so saves one that finds nothing.
            if lengths.len() < BATCH { Err(ErrorKind::WouldBlock.into()) } else { Ok(()) }
        });
        match received {
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
            _ => Ok(self.buffers.iter().zip(lengths).map(|(buffer, length)| &buffer[..length])),
        }
    }

    /// Waits while the client leaves too many unread.
    pub async fn send(&mut self, mut datagrams: &[Datagram]) -> io::Result<()> {
        while !datagrams.is_empty() {
            match self.try_send(datagrams) {
                Ok(sent) => datagrams = &datagrams[sent..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.writable().await?,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn try_send(&mut self, datagrams: &[Datagram]) -> io::Result<usize> {
        let slices: Vec<[IoSlice<'_>; 1]> = datagrams.iter().map(|datagram| [IoSlice::new(datagram)]).collect();
        let sent =
            sendmmsg(self.socket.as_raw_fd(), &mut self.headers, &slices, [None; BATCH], [], MsgFlags::MSG_NOSIGNAL)?;
        Ok(sent.count())
    }

    async fn writable(&self) -> io::Result<()> {
        pipe::Sender::from_owned_fd_unchecked(self.socket.as_fd().try_clone_to_owned()?)?.writable().await
    }
}
