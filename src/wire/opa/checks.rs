//! What can be told of an Omni-Path MAD by looking at it alone.

use super::mad::{count_in, padded};
use super::perf::{self, ClearPortStatus, DataPortCounters, ErrorPortCounters, PortStatus, VlCounters};
use super::port_info::{PortInfo, PortStateInfo, START_CONFIGURATION};
use super::smp::{self, Aggregate};
use super::tables::{LinearForwardingTable, MulticastForwardingTable, PKeyTable, id};
use crate::wire::mad::{Class, Header, Method, Status};
use crate::wire::{Attribute, Layout};

/// Whether a request changes the device whatever its method is, so that a Get is not safe either.
pub fn has_side_effect(header: &Header, mad: &[u8]) -> bool {
    if header.class == Class::PERF {
        return header.attribute == ClearPortStatus::ID && header.method != Method::SET;
    }
    if !header.class.is_smp() {
        return false;
    }
    if header.attribute != Aggregate::ID {
        return changes_on_reading(header.attribute, header.modifier);
    }
    // An agent reads a part that is cut short as if zeros followed.
    let mut data = smp::data(mad).unwrap_or_default().to_vec();
    data.resize(2 * smp::MOST_DATA, 0);
    let mut parts = Aggregate::parts(&data, header.modifier);
    parts.any(|(part, _)| {
        part.part_attribute == Aggregate::ID || changes_on_reading(part.part_attribute, part.part_modifier)
    })
}

fn changes_on_reading(attribute: u16, modifier: u32) -> bool {
    match attribute {
        PortInfo::ID | PortStateInfo::ID => modifier & START_CONFIGURATION != 0,
        id::SWITCH_CONGESTION_LOG | id::HFI_CONGESTION_LOG => true,
        _ => false,
    }
}

/// Whether a reply holds as many ports or blocks as it says, and as `request` asked for.
pub fn counts_rightly(request: &Header, reply: &Header, mad: &[u8]) -> bool {
    if reply.status != Status::OK || !(reply.class.is_smp() || reply.class == Class::PERF) {
        return true;
    }
    let count = usize::from(count_in(request.modifier));
    let needed = if reply.class == Class::PERF {
        counters_size(reply.attribute, count, &mad[perf::DATA..]).map(|size| perf::DATA + size)
    } else {
        let Some(block) = block_size(reply.attribute) else { return true };
        // The last block need not be padded.
        Some(smp::data_offset(reply.class) + padded(block) * count.saturating_sub(1) + block)
    };
    count_in(reply.modifier) == count_in(request.modifier) && needed.is_some_and(|needed| mad.len() >= needed)
}

/// For the attributes that fabtop asks for several of at once.
pub fn block_size(attribute: u16) -> Option<usize> {
    Some(match attribute {
        PortInfo::ID => PortInfo::SIZE,
        PortStateInfo::ID => PortStateInfo::SIZE,
        PKeyTable::ID => PKeyTable::SIZE,
        LinearForwardingTable::ID => LinearForwardingTable::SIZE,
        MulticastForwardingTable::ID => MulticastForwardingTable::SIZE,
        _ => return None,
    })
}

/// None if the reply's mask has another number of ports.
fn counters_size(attribute: u16, count: usize, data: &[u8]) -> Option<usize> {
    let (ports, record_size) = match attribute {
        DataPortCounters::ID => DataPortCounters::decode(data).ok().map(|head| (head.ports, head.record_size()))?,
        ErrorPortCounters::ID => ErrorPortCounters::decode(data).ok().map(|head| (head.ports, head.record_size()))?,
        PortStatus::ID => {
            let vls = PortStatus::decode(data).ok()?.vl_mask.count_ones() as usize;
            return Some(PortStatus::SIZE + vls * VlCounters::SIZE);
        }
        _ => return Some(0),
    };
    (ports.ports().count() == count).then_some(DataPortCounters::SIZE + count * record_size)
}
