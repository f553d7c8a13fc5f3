//! The datagrams that ibsim's client library exchanges with a simulator, as it lays them out on 64-bit Linux.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;

use crate::transport::Packet;
use crate::types::Lid;
use crate::wire::mad::MAD_SIZE;

pub const CONTROL_SIZE: usize = 80;
pub const DATAGRAM_SIZE: usize = MAD_AT + MAD_SIZE;
/// The longest node name that a client can ask for. It cuts longer ones short.
pub const LONGEST_NAME: usize = 31;

const MAGIC: u32 = 0xdead_beef;
const MAD_AT: usize = 32;
const ETIMEDOUT: u32 = 110;

/// The kinds of control message that the client library sends, and the one that refuses any of them.
pub mod kind {
    pub const ERROR: u32 = 0;
    pub const CONNECT: u32 = 1;
    pub const DISCONNECT: u32 = 2;
    pub const GET_VENDOR: u32 = 4;
    pub const GET_NODE_INFO: u32 = 7;
    pub const GET_PORT_INFO: u32 = 8;
    pub const SET_IS_SM: u32 = 9;
    pub const GET_PKEYS: u32 = 10;
}

/// An abstract address. The library counts the final zero byte as part of the name.
pub fn address(base: &str, role: impl std::fmt::Display) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("{base}:{role}\0"))
}

fn word(bytes: &[u8], at: usize) -> [u8; 4] {
    std::array::from_fn(|i| bytes[at + i])
}

/// A control message, which is answered in place. Its numbers are in the host's byte order.
pub struct Control(pub [u8; CONTROL_SIZE]);

impl Control {
    const DATA: usize = 16;
    /// Where the node's name starts in the data of CONNECT, after the process id, a queue pair and a flag.
    const NAME: usize = 12;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Some(Self(bytes.try_into().ok()?)).filter(|control| control.number(0) == MAGIC)
    }

    fn number(&self, at: usize) -> u32 {
        u32::from_ne_bytes(word(&self.0, at))
    }

    pub fn kind(&self) -> u32 {
        self.number(8)
    }

    /// The first number of the data: a process id, or a flag.
    pub fn argument(&self) -> u32 {
        self.number(Self::DATA)
    }

    pub fn node_name(&self) -> String {
        crate::types::Name::from_padded(&self.0[Self::DATA + Self::NAME..][..LONGEST_NAME]).raw().into()
    }

    pub fn refuse(&mut self) {
        self.0[8..12].copy_from_slice(&kind::ERROR.to_ne_bytes());
    }

    /// Replaces the data. What does not fit is cut off.
    pub fn answer(&mut self, data: impl IntoIterator<Item = u8>) {
        let padded = data.into_iter().chain(std::iter::repeat(0));
        self.0[Self::DATA..].iter_mut().zip(padded).for_each(|(slot, byte)| *slot = byte);
    }

    pub fn accept(&mut self, client: u32, node: &str) {
        let numbers = client.to_ne_bytes().into_iter().chain([0; Self::NAME - 4]);
        self.answer(numbers.chain(node.bytes().take(LONGEST_NAME)));
    }
}

/// The destination LID and the MAD of a client's datagram.
pub fn unwrap(datagram: &[u8]) -> Option<(Lid, &[u8])> {
    let (header, mad) = datagram.split_at_checked(MAD_AT).filter(|_| datagram.len() == DATAGRAM_SIZE)?;
    // A big-endian LID sits in a wider number of the host's order.
    let lid = u16::from_be(u32::from_ne_bytes(word(header, 0)) as u16);
    let length = u64::from_be_bytes(header[24..].try_into().ok()?);
    Some((Lid(lid.into()), mad.get(..usize::try_from(length).ok()?)?))
}

pub fn wrap(packet: &Packet) -> [u8; DATAGRAM_SIZE] {
    let mut datagram = [0; DATAGRAM_SIZE];
    let mad = &packet.mad[..packet.mad.len().min(MAD_SIZE)];
    let (status, length) = if packet.timed_out { (ETIMEDOUT, MAD_SIZE) } else { (0, mad.len()) };
    datagram[4..8].copy_from_slice(&u32::from((packet.from.lid.0 as u16).to_be()).to_ne_bytes());
    datagram[8..12].copy_from_slice(&packet.from.qp.to_be_bytes());
    datagram[12..16].copy_from_slice(&packet.from.qp.to_be_bytes());
    datagram[16..20].copy_from_slice(&status.to_be_bytes());
    datagram[24..32].copy_from_slice(&(length as u64).to_be_bytes());
    datagram[MAD_AT..][..mad.len()].copy_from_slice(mad);
    datagram
}
