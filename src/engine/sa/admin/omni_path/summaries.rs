//! The records that describe the SA and the fabric as a whole.

use crate::engine::sa::admin::request::{Answer, Request};
use crate::formats::partitions::{Membership, Partition};
use crate::model::fabric::{Cable, Fabric};
use crate::types::PKey;
use crate::wire::mad::base_version;
use crate::wire::opa::mad::{CLASS_VERSION, ClassPortInfo};
use crate::wire::opa::sa::{FabricInfoRecord, VirtualFabricRecord};
use crate::wire::opa::smp::NodeDescription;
use crate::wire::sa::Matcher;

pub fn class_port_info(request: &Request) -> Answer {
    let shared = request.index.driver.sa_class_port_info();
    request.reply_with(&ClassPortInfo {
        base_version: base_version::OMNI_PATH,
        class_version: CLASS_VERSION,
        capability_mask: shared.capability_mask,
        capability_mask2: shared.capability_mask2,
        response_time: shared.response_time,
        redirect_qp: shared.redirect_qp,
        redirect_qkey: shared.redirect_qkey,
        trap_qkey: shared.trap_qkey,
        ..ClassPortInfo::default()
    })
}

pub fn fabric_info(request: &Request) -> Answer {
    let fabric = request.index.fabric();
    let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    let mut info = FabricInfoRecord {
        hfis: count(fabric.counts().adapters),
        switches: count(fabric.counts().switches),
        ..Default::default()
    };
    for cable in fabric.cables() {
        let [a, b] = [&fabric[cable.a.node], &fabric[cable.b.node]];
        let [internal, external, degraded, omitted] = if a.is_switch() && b.is_switch() {
            [
                &mut info.internal_switch_links,
                &mut info.external_switch_links,
                &mut info.degraded_switch_links,
                &mut info.omitted_switch_links,
            ]
        } else {
            [
                &mut info.internal_hfi_links,
                &mut info.external_hfi_links,
                &mut info.degraded_hfi_links,
                &mut info.omitted_hfi_links,
            ]
        };
        *if a.system_guid == b.system_guid { internal } else { external } += 1;
        *degraded += u32::from(is_degraded(fabric, cable));
        *omitted += u32::from(fabric.routable_peer(cable.a).is_none());
    }
    request.reply_with(&info)
}

fn is_degraded(fabric: &Fabric, Cable { a, b }: Cable) -> bool {
    let best = fabric[a].abilities.best_with(fabric[b].abilities);
    let actual = [a, b].into_iter().filter_map(|end| fabric[end].rate?.bits_per_second()).min();
    actual.zip(best.and_then(|rate| rate.bits_per_second())).is_some_and(|(actual, best)| actual < best)
}

/// Each partition is a virtual fabric, on service level 0. Every service and every group may use any of them.
pub fn virtual_fabrics(request: &Request) -> Answer {
    const PKEY_BIT: u8 = 1;
    let wanted: VirtualFabricRecord = request.record()?;
    let mut partitions: Vec<&Partition> = request.index.subnet.partitions.iter().collect();
    // Programs take the first for their default, so that of management goes last.
    partitions.sort_by_key(|partition| (!partition.index0, partition.pkey.base()));
    let fabric = request.index.fabric();
    // Every port of a switch has the same.
    let hoq_life = fabric[fabric.local].peer.map_or(0, |edge| fabric[edge].setup.head_of_queue_lifetime);
    let records = (0..)
        .zip(partitions)
        .map(|(index, partition)| VirtualFabricRecord { hoq_life, ..virtual_fabric(index, partition) });
    let shown = records.filter(|record| {
        let is_asked_for = !request.mask.has(PKEY_BIT) || record.pkey.base() == wanted.pkey.base();
        is_asked_for && request.may_see_partition(record.pkey)
    });
    request.reply_with_matching(&Matcher::new(&wanted, request.mask), shown)
}

fn virtual_fabric(index: u16, partition: &Partition) -> VirtualFabricRecord {
    const SELECTED_BY_PKEY: u8 = 1;
    let is_management = partition.pkey.base() == PKey::DEFAULT.base();
    let security = is_management || partition.members.iter().any(|member| member.membership == Membership::Limited);
    VirtualFabricRecord {
        index,
        pkey: partition.pkey.with_membership(!security),
        name: NodeDescription::new(partition.name.raw().as_bytes()).description,
        select_flags: if index == 0 { 0 } else { SELECTED_BY_PKEY },
        security,
        routing_sls: 1,
        ..VirtualFabricRecord::default()
    }
}
