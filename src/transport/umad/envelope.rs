//! The kernel's `ib_user_mad_hdr`, which precedes each MAD on a umad device.

use crate::transport::{Address, GlobalRoute};
use crate::types::{Gid, Lid};

/// Its length once P_Key indices are enabled, which libibumad does as it opens a port.
pub const ENVELOPE: usize = 64;

// The status and the P_Key index are in the host's byte order, the other numbers in the network's.
const STATUS: usize = 4;
const QP: usize = 20;
const QKEY: usize = 24;
const LID: usize = 28;
const SL: usize = 30;
const PATH_BITS: usize = 31;
const HAS_GRH: usize = 32;
const GID_INDEX: usize = 33;
const HOP_LIMIT: usize = 34;
const TRAFFIC_CLASS: usize = 35;
const GID: usize = 36;
const FLOW_LABEL: usize = 52;
const PKEY_INDEX: usize = 56;

/// Replaces the contents of `message` with `mad` in an envelope addressed `to`.
pub fn wrap(message: &mut Vec<u8>, to: &Address, mad: &[u8]) {
    let mut envelope = [0; ENVELOPE];
    let mut put = |at: usize, bytes: &[u8]| envelope[at..][..bytes.len()].copy_from_slice(bytes);
    put(QP, &to.qp.to_be_bytes());
    put(QKEY, &to.qkey.to_be_bytes());
    put(LID, &(to.lid.0 as u16).to_be_bytes());
    put(SL, &[to.sl, to.path_bits]);
    put(PKEY_INDEX, &to.pkey_index.to_ne_bytes());
    if let Some(grh) = &to.grh {
        put(HAS_GRH, &[1, grh.gid_index, grh.hop_limit, grh.traffic_class]);
        put(GID, &grh.gid.0.to_be_bytes());
        put(FLOW_LABEL, &grh.flow_label.to_be_bytes());
    }
    message.clear();
    message.extend_from_slice(&envelope);
    message.extend_from_slice(mad);
}

/// Who sent the message, in the form that a reply needs.
pub fn sender(message: &[u8]) -> Address {
    let qp = u32::from_be_bytes(take(message, QP));
    Address {
        lid: Lid(u16::from_be_bytes(take(message, LID)).into()),
        qp,
        // The kernel does not report the key, and a reply with none would be dropped.
        qkey: if qp == 0 { 0 } else { Address::GSI_QKEY },
        sl: message[SL],
        path_bits: message[PATH_BITS],
        pkey_index: u16::from_ne_bytes(take(message, PKEY_INDEX)),
        grh: (message[HAS_GRH] != 0).then(|| GlobalRoute {
            gid: Gid(u128::from_be_bytes(take(message, GID))),
            gid_index: message[GID_INDEX],
            hop_limit: message[HOP_LIMIT],
            traffic_class: message[TRAFFIC_CLASS],
            flow_label: u32::from_be_bytes(take(message, FLOW_LABEL)),
        }),
    }
}

/// Whether it is one of our own requests, handed back unanswered.
pub fn timed_out(message: &[u8]) -> bool {
    take(message, STATUS) != [0; 4]
}

fn take<const N: usize>(message: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|i| message[at + i])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_survives_the_envelope_and_regains_its_qkey() {
        let grh =
            GlobalRoute { gid: Gid(0xfe80 << 112 | 7), gid_index: 1, hop_limit: 2, traffic_class: 3, flow_label: 4 };
        let to = Address { sl: 5, path_bits: 1, grh: Some(grh), ..Address::service(Lid(0x1234), 2) };
        let mut message = vec![9; 500];
        wrap(&mut message, &to, &[0xaa; 256]);
        assert_eq!(message[20..36], [0, 0, 0, 1, 0x80, 1, 0, 0, 0x12, 0x34, 5, 1, 1, 1, 2, 3]);
        assert_eq!(message[ENVELOPE..], [0xaa; 256]);
        message[QKEY..][..4].fill(0);
        assert_eq!((sender(&message), timed_out(&message)), (to, false));
    }
}
