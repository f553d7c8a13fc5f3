//! The frames between the simulator and the adapters of a guest kernel. tests/kernel/simhca/simhca.h is the other side.
//!
//! | Kind | From | Body |
//! |---|---|---|
//! | `PLUG` | guest | the name of a node, perhaps with a colon and a port |
//! | `UNPLUG` | guest | |
//! | `CAPABILITIES` | guest | [`CapabilityChange`] |
//! | `LOCAL_MAD` | guest | a MAD for the port's own agents |
//! | `ANSWER` | simulator | ends one of the four above: the reply to a MAD, if there is one |
//! | `REFUSED` | simulator | ends one of them too: the reason |
//! | `DATAGRAM` | both | a `DatagramHeader` and the payload |
//! | `STATUS` | simulator | NodeInfo, PortInfo and 128 P_Keys |
//! | `REREGISTER` | simulator | |

use crate::sim::world::HostEvent;
use crate::types::codes::codes;
use crate::wire::Layout;
use crate::wire::layout::layout;

const STATUS_PKEYS: usize = 128;

codes! {
    pub struct GuestFrameKind(u8) {
        PLUG = 1 "PLUG",
        UNPLUG = 2 "UNPLUG",
        CAPABILITIES = 3 "CAPABILITIES",
        LOCAL_MAD = 4 "LOCAL_MAD",
        ANSWER = 5 "ANSWER",
        REFUSED = 6 "REFUSED",
        DATAGRAM = 7 "DATAGRAM",
        STATUS = 8 "STATUS",
        REREGISTER = 9 "REREGISTER",
    }
}

layout! {
    pub struct GuestFrameHeader[8] {
        length: u16 = (0, 16),
        kind: GuestFrameKind = (16, 8),
        /// Which of the guest's adapters.
        slot: u8 = (24, 8),
        /// An answer repeats that of its question.
        tag: u32 = (32, 32),
    }

    /// Bits of the CapabilityMask.
    pub struct CapabilityChange[8] {
        set: u32 = (0, 32),
        clear: u32 = (32, 32),
    }
}

impl GuestFrameHeader {
    /// A whole frame. A body that is too long, as only a reason can be, is cut short.
    pub fn with_body(self, body: &[u8]) -> Vec<u8> {
        let length = u16::try_from(body.len()).unwrap_or(u16::MAX);
        let mut frame = Self { length, ..self }.to_bytes();
        frame.extend(&body[..length.into()]);
        frame
    }
}

pub fn frame_of(slot: u8, event: HostEvent) -> Vec<u8> {
    let (kind, body) = match event {
        HostEvent::Status(status) => {
            let mut body = [status.node.to_bytes(), status.info.to_bytes()].concat();
            let pkeys = (0..STATUS_PKEYS).map(|index| status.pkeys.get(index).copied().unwrap_or_default());
            body.extend(pkeys.flat_map(|key| key.0.to_be_bytes()));
            (GuestFrameKind::STATUS, body)
        }
        HostEvent::Reregister => (GuestFrameKind::REREGISTER, Vec::new()),
        HostEvent::Datagram(datagram) => {
            (GuestFrameKind::DATAGRAM, [datagram.header.to_bytes(), datagram.payload].concat())
        }
    };
    GuestFrameHeader { kind, slot, ..GuestFrameHeader::default() }.with_body(&body)
}
