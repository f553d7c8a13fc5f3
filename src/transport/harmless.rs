//! Which of NVIDIA's own requests may leave the port, whatever the role.
//!
//! In that vendor's classes a Get can write: one bit of PPCNT clears a port's counters, and one of MTMP forgets the
//! peak temperature. So a request passes only if it names a listed register, and sets no bit beyond its index.

use crate::wire::Attribute;
use crate::wire::ib::vendor_class::{self, AccessRegister, GeneralInfo};
use crate::wire::mad::{Class, Header, Method, base_version};

/// The vendor's other class, which reaches configuration space (`mtcr_ib_ofed.c` in mstflint).
const CONFIG_SPACE_CLASS: Class = Class(0x09);

/// Each register, with the bits that a request may set in its first bytes. The masks are written out, and not taken
/// from the layouts, so that a mistake in a layout cannot open the guard.
const HARMLESS: &[(u32, &[u8])] = &[
    // PMLP and PLIB: the local port.
    (0x5002, &[0, 0xff]),
    (0x500a, &[0, 0xff]),
    // PPCNT: the port, how it is numbered, and the group.
    (0x5008, &[0, 0xff, 0x40, 0x3f]),
    // PDDR: the port, how it is numbered, the unit of light, and the page.
    (0x5031, &[0, 0xff, 0x40, 0, 0x20, 0, 0, 0xff]),
    // PPHCR: the port, and how it is numbered.
    (0x503e, &[0, 0xff, 0x40]),
    // MFSM: the tachometer.
    (0x9003, &[0x0f]),
    // MTMP: the sensor.
    (0x900a, &[0, 0, 0x0f, 0xff]),
    // MFCR, FORE, MSPS and MSGI have no index.
    (0x9001, &[]),
    (0x9007, &[]),
    (0x900d, &[]),
    (0x9021, &[]),
];

/// True also for a MAD that is not the vendor's.
pub fn is_harmless(header: &Header, mad: &[u8]) -> bool {
    match header.class {
        Class::VENDOR => is_harmless_read(header, mad),
        CONFIG_SPACE_CLASS => false,
        class if class.is_smp() && !header.method.is_response() => {
            ![vendor_class::CONFIG_SPACE_SMP, vendor_class::REGISTER_BY_TLV].contains(&header.attribute)
        }
        _ => true,
    }
}

fn is_harmless_read(header: &Header, mad: &[u8]) -> bool {
    let is_known_dialect = header.base_version == base_version::INFINIBAND && header.class_version == 1;
    if !is_known_dialect || header.method != Method::GET {
        return false;
    }
    let Some((before, register)) = mad.split_at_checked(vendor_class::REGISTER) else { return false };
    let index_bits: &[u8] = match header.attribute {
        GeneralInfo::ID if header.modifier == 0 => &[],
        AccessRegister::ID => match HARMLESS.iter().find(|(id, _)| *id == header.modifier) {
            Some((_, index_bits)) => index_bits,
            None => return false,
        },
        _ => return false,
    };
    let is_first_block = before[vendor_class::DATA..].iter().all(|&byte| byte == 0);
    let allowed = index_bits.iter().chain(std::iter::repeat(&0));
    is_first_block && register.iter().zip(allowed).all(|(byte, allowed)| byte & !allowed == 0)
}
