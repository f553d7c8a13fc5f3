//! A request as an Omni-Path agent sees it, and the answer that grows for it.

use crate::sim::world::{PortIx, World};
use crate::types::{Key, PortNumber};
use crate::wire::Layout;
use crate::wire::mad::Status;
use crate::wire::opa::mad::{count_in, padded};

/// An agent's outcome. The error is the reply's status.
pub type Served<T = ()> = Result<T, Status>;

pub struct Request<'a> {
    /// The port by which it came in.
    pub arrival: PortIx,
    pub is_set: bool,
    pub m_key: Key,
    pub attribute: u16,
    pub modifier: u32,
    /// It may end early. The rest counts as zeros.
    pub data: &'a [u8],
    /// How many bytes the answer may have.
    pub room: usize,
    pub answer: Vec<u8>,
}

impl Request<'_> {
    /// How many ports or blocks the modifier asks for. There must be room for that many answers of `size` bytes.
    pub fn count(&self, size: usize) -> Served<u8> {
        let count = count_in(self.modifier);
        ensure(count > 0 && usize::from(count - 1) * padded(size) + size <= self.room)?;
        Ok(count)
    }

    /// The bytes of one of the request's blocks.
    pub fn block(&self, index: usize, size: usize) -> Vec<u8> {
        let rest = self.data.get(index * padded(size)..).unwrap_or_default();
        let mut block = rest[..rest.len().min(size)].to_vec();
        block.resize(size, 0);
        block
    }

    pub fn value<L: Layout>(&self, index: usize) -> L {
        L::decode(&self.block(index, L::SIZE)).unwrap_or_default()
    }

    /// One of the blocks as it was sent, if this is a Set.
    pub fn new_value<L: Layout>(&self, index: usize) -> Option<L> {
        self.is_set.then(|| self.value(index))
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.answer.extend(bytes);
        self.answer.resize(padded(self.answer.len()), 0);
    }

    pub fn push(&mut self, value: &impl Layout) {
        self.push_bytes(&value.to_bytes());
    }

    /// Answers for an attribute that cannot be set.
    pub fn answer_read_only(&mut self, value: &impl Layout) -> Served {
        if self.is_set {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        self.push(value);
        Ok(())
    }
}

impl World {
    /// The ports that a modifier names. An HFI takes one at a time, and that is the one which the request came in by.
    pub(super) fn named_ports(&self, arrival: PortIx, first: PortNumber, count: u8) -> Served<Vec<PortIx>> {
        let node = self.node_of(arrival);
        if !node.is_switch() {
            return ensure(count == 1).map(|()| vec![arrival]);
        }
        let ports: Option<Vec<PortIx>> = (0..count).map(|step| node.port(first.checked_add(step)?)).collect();
        ports.filter(|ports| !ports.is_empty()).ok_or(Status::INVALID_VALUE)
    }
}

/// Refuses a modifier or value that the attribute does not allow.
pub fn ensure(valid: bool) -> Served {
    if valid { Ok(()) } else { Err(Status::INVALID_VALUE) }
}
