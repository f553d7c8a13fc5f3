//! Directed routes: the exit port at each hop, which work before any LID is set.

use std::fmt;

use super::PortNumber;

/// The ports that a packet leaves by, starting at our own node. No hops means our own node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DirectedRoute {
    hops: u8,
    ports: [PortNumber; Self::MAX_HOPS],
}

impl DirectedRoute {
    /// An SMP's path has 64 bytes, of which the first is not used (`IB_SMP_MAX_PATH_HOPS` in the kernel).
    pub const MAX_HOPS: usize = 63;
    pub const LOCAL: Self = Self { hops: 0, ports: [0; Self::MAX_HOPS] };

    /// None if there are too many hops.
    pub fn new(ports: &[PortNumber]) -> Option<Self> {
        let mut route = Self::LOCAL;
        route.ports.get_mut(..ports.len())?.copy_from_slice(ports);
        route.hops = u8::try_from(ports.len()).ok()?;
        Some(route)
    }

    /// One hop further. None if the route is already as long as the standard allows.
    pub fn then(mut self, port: PortNumber) -> Option<Self> {
        *self.ports.get_mut(usize::from(self.hops))? = port;
        self.hops += 1;
        Some(self)
    }

    pub fn hops(&self) -> u8 {
        self.hops
    }

    pub fn ports(&self) -> &[PortNumber] {
        &self.ports[..usize::from(self.hops)]
    }
}

impl Default for DirectedRoute {
    fn default() -> Self {
        Self::LOCAL
    }
}

/// As infiniband-diags write it: `0,1,17`.
impl fmt::Display for DirectedRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0")?;
        self.ports().iter().try_for_each(|port| write!(f, ",{port}"))
    }
}

impl fmt::Debug for DirectedRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
