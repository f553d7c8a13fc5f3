//! The kernel's `ib_user_mad_hdr`, which precedes each MAD on a umad device.

use std::io;

use crate::transport::{Address, GlobalRoute};
use crate::types::{Gid, Guid, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::mad::base_version;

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

/// The envelope has 16 bits for a LID. A larger one of Omni-Path travels in a global route, as an interface id that
/// starts with this OUI (`OPA_MAKE_ID` in the kernel's `opa_addr.h`).
const LARGE_LID_ID: u64 = 0x0006_6a00_0000_0000;
const OPA_PERMISSIVE: Lid = Lid(0xffff_ffff);

/// Replaces the contents of `message` with `mad` in an envelope addressed `to`.
pub fn wrap(message: &mut Vec<u8>, to: &Address, mad: &[u8]) -> io::Result<()> {
    let (lid, grh) = destination(to, mad.first() == Some(&base_version::OMNI_PATH))?;
    let mut envelope = [0; ENVELOPE];
    let mut put = |at: usize, bytes: &[u8]| envelope[at..][..bytes.len()].copy_from_slice(bytes);
    put(QP, &to.qp.to_be_bytes());
    put(QKEY, &to.qkey.to_be_bytes());
    put(LID, &lid.to_be_bytes());
    put(SL, &[to.sl, to.path_bits]);
    put(PKEY_INDEX, &to.pkey_index.to_ne_bytes());
    if let Some(grh) = grh {
        put(HAS_GRH, &[1, grh.gid_index, grh.hop_limit, grh.traffic_class]);
        put(GID, &grh.gid.0.to_be_bytes());
        put(FLOW_LABEL, &grh.flow_label.to_be_bytes());
    }
    message.clear();
    message.extend_from_slice(&envelope);
    message.extend_from_slice(mad);
    Ok(())
}

/// The LID and the global route as the envelope holds them.
fn destination(to: &Address, is_omni_path: bool) -> io::Result<(u16, Option<GlobalRoute>)> {
    if to.lid == OPA_PERMISSIVE {
        return Ok((u16::MAX, to.grh));
    }
    // What InfiniBand uses for multicast is unicast on Omni-Path, and so counts as large there.
    let looks_like_multicast = is_omni_path && to.lid.is_multicast();
    if !looks_like_multicast && let Ok(lid) = u16::try_from(to.lid.0) {
        return Ok((lid, to.grh));
    }
    let id = Guid(LARGE_LID_ID | u64::from(to.lid.0));
    let grh = to.grh.unwrap_or(GlobalRoute {
        gid: Gid::new(Gid::DEFAULT_PREFIX, id),
        hop_limit: 1,
        ..GlobalRoute::default()
    });
    if grh.gid.guid() != id {
        let why = format!("LID {} needs the global route for itself, so it cannot go with another GID", to.lid);
        return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    }
    // The short LID stays 0, so that an adapter which knows no large LIDs cannot deliver to another port.
    Ok((0, Some(grh)))
}

/// The large LID that a sender's global route carries. InfiniBand GUIDs with the same OUI exist, but they do not end
/// in the short LID.
fn large_lid(short_lid: u16, grh: &GlobalRoute) -> Option<Lid> {
    let lid = u32::try_from(grh.gid.guid().0 ^ LARGE_LID_ID).ok()?;
    (lid & 0xffff == u32::from(short_lid)).then_some(Lid(lid))
}

/// Who sent the message, in the form that a reply needs.
pub fn sender(message: &[u8]) -> Address {
    let qp = u32::from_be_bytes(take(message, QP));
    let short_lid = u16::from_be_bytes(take(message, LID));
    let grh = (message[HAS_GRH] != 0).then(|| GlobalRoute {
        gid: Gid(u128::from_be_bytes(take(message, GID))),
        gid_index: message[GID_INDEX],
        hop_limit: message[HOP_LIMIT],
        traffic_class: message[TRAFFIC_CLASS],
        flow_label: u32::from_be_bytes(take(message, FLOW_LABEL)),
    });
    Address {
        lid: grh.and_then(|grh| large_lid(short_lid, &grh)).unwrap_or(Lid(short_lid.into())),
        qp,
        // The kernel does not report the key, and a reply with none would be dropped.
        qkey: if qp == 0 { 0 } else { Address::GSI_QKEY },
        sl: message[SL],
        path_bits: message[PATH_BITS],
        pkey_index: u16::from_ne_bytes(take(message, PKEY_INDEX)),
        grh,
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
        wrap(&mut message, &to, &[0xaa; 256]).unwrap();
        assert_eq!(message[20..36], [0, 0, 0, 1, 0x80, 1, 0, 0, 0x12, 0x34, 5, 1, 1, 1, 2, 3]);
        assert_eq!(message[ENVELOPE..], [0xaa; 256]);
        message[QKEY..][..4].fill(0);
        assert_eq!(sender(&message), to);
        assert!(!timed_out(&message));
    }

    fn wrapped(to: &Address, base_version: u8) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        wrap(&mut message, to, &[base_version])?;
        Ok(message)
    }

    #[test]
    fn a_large_lid_travels_in_the_global_route_and_is_never_cut() {
        let to = Address::smp(Lid(0x0012_3456));
        let mut message = wrapped(&to, base_version::INFINIBAND).unwrap();
        assert_eq!(message[LID..=HAS_GRH], [0, 0, 0, 0, 1]);
        assert_eq!(message[GID + 8..][..8], [0x00, 0x06, 0x6a, 0x00, 0x00, 0x12, 0x34, 0x56]);

        // An arrival also has the low bits in the short field.
        message[LID..][..2].copy_from_slice(&[0x34, 0x56]);
        let from = sender(&message);
        assert_eq!(from.lid, to.lid);
        assert!(wrapped(&from, base_version::OMNI_PATH).is_ok());
        assert!(wrapped(&Address { grh: Some(GlobalRoute::default()), ..to }, base_version::OMNI_PATH).is_err());

        message[LID..][..2].copy_from_slice(&[0, 7]);
        assert_eq!(sender(&message).lid, Lid(7), "that is a GUID with the same OUI");
    }

    #[test]
    fn which_lids_are_large_depends_on_the_dialect() {
        let short_fields = |lid, version| wrapped(&Address::smp(Lid(lid)), version).unwrap()[LID..=HAS_GRH].to_vec();
        assert_eq!(short_fields(0xc001, base_version::INFINIBAND), [0xc0, 0x01, 0, 0, 0]);
        assert_eq!(short_fields(0xc001, base_version::OMNI_PATH), [0, 0, 0, 0, 1]);
        assert_eq!(short_fields(0xffff, base_version::OMNI_PATH), [0xff, 0xff, 0, 0, 0]);
        assert_eq!(short_fields(0xffff_ffff, base_version::OMNI_PATH), [0xff, 0xff, 0, 0, 0]);
    }
}
