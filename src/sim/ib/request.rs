//! A request as an agent sees it.

use crate::sim::world::PortIx;
use crate::wire::Layout;
use crate::wire::mad::{Header, Method, Status};

/// An agent's outcome. The error is the reply's status.
pub type Served = Result<(), Status>;

pub struct Request<'a> {
    /// The port by which it came in.
    pub arrival: PortIx,
    pub header: Header,
    /// The attribute, which the agent overwrites with its answer.
    pub data: &'a mut [u8],
}

impl Request<'_> {
    pub fn is_set(&self) -> bool {
        self.header.method == Method::SET
    }

    /// The attribute as it was sent, if this is a Set.
    pub fn new_value<A: Layout>(&self) -> Option<A> {
        self.is_set().then(|| A::decode(self.data).unwrap_or_default())
    }

    pub fn answer(&mut self, value: &impl Layout) -> Served {
        self.data.fill(0);
        value.encode(self.data);
        Ok(())
    }

    /// Answers for an attribute that cannot be set.
    pub fn answer_read_only(&mut self, value: &impl Layout) -> Served {
        if self.is_set() { Err(Status::UNSUPPORTED_ATTRIBUTE) } else { self.answer(value) }
    }
}

/// Refuses a modifier or value that the attribute does not allow.
pub fn ensure(valid: bool) -> Served {
    if valid { Ok(()) } else { Err(Status::INVALID_VALUE) }
}
