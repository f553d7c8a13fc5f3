//! The datagrams that ibsim's client library exchanges with a simulator, as ibsim.h lays them out on 64-bit Linux.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;

use crate::transport::Packet;
use crate::types::{Lid, Name};
use crate::wire::mad::MAD_SIZE;

pub const CONTROL_SIZE: usize = 80;
pub const DATAGRAM_SIZE: usize = request::MAD + MAD_SIZE;
/// The longest node name that a client can ask for. It cuts longer ones short.
pub const LONGEST_NAME: usize = 31;

const MAGIC: u32 = 0xdead_beef;
const ETIMEDOUT: u32 = 110;

/// Where the fields of `struct sim_request` start. They are big-endian, but a LID is 16 such bits in a wider number
/// of the host's order.
mod request {
    pub const DLID: usize = 0;
    pub const SLID: usize = 4;
    pub const DESTINATION_QP: usize = 8;
    pub const SOURCE_QP: usize = 12;
    pub const STATUS: usize = 16;
    pub const LENGTH: usize = 24;
    pub const MAD: usize = 32;
}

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

fn take<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|i| bytes[at + i])
}

/// `struct sim_ctl`: a control message, which is answered in place. Its numbers are in the host's byte order.
pub struct Control(pub [u8; CONTROL_SIZE]);

impl Control {
    const KIND: usize = 8;
    const DATA: usize = 16;
    /// Where the node's name starts in the data of CONNECT, after the process id, a queue pair and a flag.
    const NAME: usize = 12;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let control = Self(bytes.try_into().ok()?);
        (control.number(0) == MAGIC).then_some(control)
    }

    fn number(&self, at: usize) -> u32 {
        u32::from_ne_bytes(take(&self.0, at))
    }

    pub fn kind(&self) -> u32 {
        self.number(Self::KIND)
    }

    /// The first number of the data: a process id, or a flag.
    pub fn argument(&self) -> u32 {
        self.number(Self::DATA)
    }

    pub fn node_name(&self) -> String {
        Name::from_padded(&self.0[Self::DATA + Self::NAME..][..LONGEST_NAME]).raw().into()
    }

    pub fn refuse(&mut self) {
        self.0[Self::KIND..][..4].copy_from_slice(&kind::ERROR.to_ne_bytes());
    }

    /// Replaces the data. What does not fit is cut off.
    pub fn answer(&mut self, data: impl IntoIterator<Item = u8>) {
        let room = &mut self.0[Self::DATA..];
        room.fill(0);
        for (slot, byte) in room.iter_mut().zip(data) {
            *slot = byte;
        }
    }

    /// Answers CONNECT with the client's number and its node.
    pub fn accept(&mut self, client: u32, node: &str) {
        let mut data = client.to_ne_bytes().to_vec();
        data.resize(Self::NAME, 0);
        data.extend(node.bytes().take(LONGEST_NAME));
        self.answer(data);
    }
}

/// The destination LID and the MAD of a client's datagram.
pub fn decode_packet(datagram: &[u8]) -> Option<(Lid, &[u8])> {
    if datagram.len() != DATAGRAM_SIZE {
        return None;
    }
    let lid_field = u32::from_ne_bytes(take(datagram, request::DLID));
    let lid = u16::from_be((lid_field & 0xffff) as u16);
    let length = usize::try_from(u64::from_be_bytes(take(datagram, request::LENGTH))).ok()?;
    Some((Lid(lid.into()), datagram[request::MAD..].get(..length)?))
}

pub fn encode_packet(packet: &Packet) -> [u8; DATAGRAM_SIZE] {
    let mad = &packet.mad[..packet.mad.len().min(MAD_SIZE)];
    let status = if packet.timed_out { ETIMEDOUT } else { 0 };
    let length = if packet.timed_out { MAD_SIZE } else { mad.len() };
    // ibsim's protocol has no room for a large LID, and no LID is better than another port's.
    let lid = u16::try_from(packet.from.lid.0).unwrap_or(0);

    let mut datagram = [0; DATAGRAM_SIZE];
    let mut put = |at: usize, bytes: &[u8]| datagram[at..][..bytes.len()].copy_from_slice(bytes);
    put(request::SLID, &u32::from(lid.to_be()).to_ne_bytes());
    put(request::DESTINATION_QP, &packet.from.qp.to_be_bytes());
    put(request::SOURCE_QP, &packet.from.qp.to_be_bytes());
    put(request::STATUS, &status.to_be_bytes());
    put(request::LENGTH, &(length as u64).to_be_bytes());
    put(request::MAD, mad);
    datagram
}
