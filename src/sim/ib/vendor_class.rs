//! The agent of NVIDIA's class 0x0A: a device's versions, and the ways to its registers.

use super::request::{Request, Served, ensure};
use crate::sim::phy::Chip;
use crate::sim::world::{PortIx, World};
use crate::wire::ib::vendor_class::{self, AccessRegister, GeneralInfo, UNSUPPORTED_REGISTER, VendorHeader};
use crate::wire::mad::{ClassPortInfo, Header, Status, base_version};
use crate::wire::{Attribute, Layout, bits};

/// Room for the longest register that is answered, and for any block that mstflint asks for.
const REGISTER_ROOM: usize = 16 * BLOCK_SIZE;
const BLOCK_SIZE: usize = 220;

/// Attribute 0xFF52 wraps the register in two TLVs (`packets_layout.c` in mstflint). Offsets are in bytes.
mod tlv {
    pub const STATUS: usize = 2;
    pub const REGISTER_ID: usize = 4;
    pub const METHOD: usize = 6;
    pub const REGISTER: usize = 20;
    pub const QUERY: u8 = 1;
    pub const RESPONSE: u8 = 0x80;
    pub const UNSUPPORTED_REGISTER: u8 = 4;
    pub const UNSUPPORTED_METHOD: u8 = 6;
    pub const BAD_PARAMETER: u8 = 7;
}

/// The words of configuration space that mstflint reads before any register (`mtcr_ul_icmd_cif.c`).
mod config_space {
    pub const HARDWARE_ID: u32 = 0xf_0014;
    /// Where a switch and an adapter have the version and address of their command mailbox.
    pub const MAILBOX_POINTERS: [u32; 2] = [0x10_0000, 0];
    pub const MAILBOX_VERSION: u32 = 1 << 24;
    pub const MAILBOX: u32 = 0x10_1000;
}

impl World {
    /// Gives the reply's status. A request without the device's VS_Key gets none.
    pub fn serve_vendor_class(&mut self, arrival: PortIx, header: Header, mad: &mut [u8]) -> Option<Status> {
        let key = VendorHeader::decode(mad).ok()?.vs_key;
        if self.node_of(arrival).quirks.firmware.vs_key.is_some_and(|wanted| wanted != key) {
            return None;
        }
        let request = &mut Request { arrival, header, data: &mut mad[vendor_class::DATA..] };
        let chip = if self.offers_registers(arrival) { Chip::of(self.node_of(arrival)) } else { None };
        let outcome = match (header.attribute, chip) {
            (ClassPortInfo::ID, _) => {
                let info =
                    ClassPortInfo { base_version: base_version::INFINIBAND, class_version: 1, ..Default::default() };
                request.answer_read_only(&info)
            }
            (GeneralInfo::ID, _) => request.answer_read_only(&self.general_info(arrival)),
            (AccessRegister::ID, Some(_)) => self.serve_register(request),
            (vendor_class::REGISTER_BY_TLV, Some(_)) => self.serve_register_by_tlv(request),
            (vendor_class::CONFIG_SPACE, Some(chip)) => serve_config_space(chip, request),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        };
        Some(outcome.err().unwrap_or(Status::OK))
    }

    pub(super) fn offers_registers(&self, port: PortIx) -> bool {
        let node = self.node_of(port);
        Chip::of(node).is_some() && !node.quirks.firmware.has_no_registers
    }

    pub(super) fn general_info(&self, arrival: PortIx) -> GeneralInfo {
        let node = self.node_of(arrival);
        GeneralInfo {
            hardware_revision: 0xa0,
            device_id: node.info.device_id,
            uptime_seconds: self.uptime(node).as_secs().try_into().unwrap_or(u32::MAX),
            short_version: [0; 3],
            psid: padded(&node.psid(), 0),
            version: node.firmware_version(),
            has_registers: self.offers_registers(arrival),
        }
    }

    fn serve_register(&mut self, request: &mut Request<'_>) -> Served {
        if request.is_set() {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let block = usize::from(AccessRegister::decode(request.data).unwrap_or_default().block);
        ensure(block < REGISTER_ROOM / BLOCK_SIZE)?;
        let id = request.header.modifier.try_into().map_err(|_| UNSUPPORTED_REGISTER)?;
        // The request for every block repeats the register's start.
        let data = &mut request.data[AccessRegister::SIZE..];
        let mut register = [0; REGISTER_ROOM];
        register[..BLOCK_SIZE].copy_from_slice(data);
        self.read_register(request.arrival, id, &mut register)?;
        data.copy_from_slice(&register[block * BLOCK_SIZE..][..BLOCK_SIZE]);
        Ok(())
    }

    /// It comes in class 0x0A, or as an SMP. Its own status tells of a refusal.
    pub(super) fn serve_register_by_tlv(&mut self, request: &mut Request<'_>) -> Served {
        let (tlvs, data) = request.data.split_at_mut(tlv::REGISTER);
        let id = u16::from_be_bytes([tlvs[tlv::REGISTER_ID], tlvs[tlv::REGISTER_ID + 1]]);
        let mut register = [0; REGISTER_ROOM];
        register[..data.len()].copy_from_slice(data);
        if tlvs[tlv::METHOD] == tlv::QUERY {
            match self.read_register(request.arrival, id, &mut register) {
                Ok(()) => data.copy_from_slice(&register[..data.len()]),
                Err(UNSUPPORTED_REGISTER) => tlvs[tlv::STATUS] |= tlv::UNSUPPORTED_REGISTER,
                Err(_) => tlvs[tlv::STATUS] |= tlv::BAD_PARAMETER,
            }
        } else {
            tlvs[tlv::STATUS] |= tlv::UNSUPPORTED_METHOD;
        }
        tlvs[tlv::METHOD] |= tlv::RESPONSE;
        Ok(())
    }
}

/// Writes change nothing, and the mailbox always holds the answer that every register may be read.
fn serve_config_space(chip: Chip, request: &mut Request<'_>) -> Served {
    use config_space::*;
    if request.is_set() {
        return Ok(());
    }
    let [address_high, word_count, address_middle, address_low] = request.header.modifier.to_be_bytes();
    let start = u32::from_be_bytes([0, address_high, address_middle, address_low]);
    let words = request.data.chunks_exact_mut(4).take(usize::from(word_count & 0x3f));
    for (address, word) in (start..).step_by(4).zip(words) {
        let value = match address {
            HARDWARE_ID => chip.hardware_id,
            _ if MAILBOX_POINTERS.contains(&address) => MAILBOX_VERSION | MAILBOX,
            _ if (MAILBOX..MAILBOX + 8).contains(&address) => u32::MAX,
            _ => 0,
        };
        bits::write(word, 0, 32, value.into());
    }
    Ok(())
}

/// As much of `text` as fits, and then `padding`.
pub(super) fn padded<const N: usize>(text: &str, padding: u8) -> [u8; N] {
    let mut bytes = [padding; N];
    for (byte, letter) in bytes.iter_mut().zip(text.bytes()) {
        *byte = letter;
    }
    bytes
}
