//! Which of a module's lanes belong to a port. A twin-port OSFP or a splitter serves several ports.

use crate::wire::layout::layout;

layout! {
    /// The InfiniBand port number of one of the chip's local ports.
    pub struct Plib[4] = 0x500a {
        local_port: u8 = (8, 8),
        ib_port: u16 = (22, 10),
    }

    pub struct ModuleLane[4] {
        receiving: u8 = (4, 4),
        sending: u8 = (12, 4),
        module: u8 = (24, 8),
    }

    /// The module's lane for each lane of a local port.
    pub struct Pmlp[0x24] = 0x5002 {
        /// Otherwise `sending` holds for both directions.
        directions_differ: bool = (0, 1),
        local_port: u8 = (8, 8),
        width: u8 = (24, 8),
        lanes: [ModuleLane; 8] = (32, 256),
    }
}
