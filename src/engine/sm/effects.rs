//! For a dry run: the kinds of change that each Set would make. Port 0 of a switch carries no job's traffic.

use crate::engine::driver::{PortChange, QosTable};
use crate::model::fabric::{Fabric, MKeyState, NodeId, PortRef, PortSetup};
use crate::model::sweep::ChangeKind;
use crate::routing::{NO_ROUTE, Routes};
use crate::types::{Lid, PKey, PortState};

fn carries_data(fabric: &Fabric, at: PortRef) -> bool {
    at.number != 0 && fabric[at].is_active()
}

pub fn of_port_change(fabric: &Fabric, at: PortRef, change: PortChange) -> Vec<ChangeKind> {
    let held = fabric[at].setup;
    let wanted = change.setup;
    let is_in_use = carries_data(fabric, at);
    let address = |setup: PortSetup| (setup.lid, setup.lmc, setup.subnet_prefix);
    let limits = |setup: PortSetup| {
        let times = [setup.subnet_timeout, setup.head_of_queue_lifetime, setup.vl_stall_count];
        (times, setup.link_error_threshold, setup.overrun_threshold)
    };
    let kinds = [
        (is_in_use && change.state == Some(PortState::DOWN), ChangeKind::LinkTakenDown),
        (
            address(held) != address(wanted),
            if is_in_use { ChangeKind::AddressChanged } else { ChangeKind::AddressGiven },
        ),
        (held.sm_lid != wanted.sm_lid || held.sm_sl != wanted.sm_sl, ChangeKind::ManagerNamed),
        (fabric[at].m_key == MKeyState::Outdated, ChangeKind::MKey),
        (held.mtu != wanted.mtu || held.data_vls != wanted.data_vls, ChangeKind::Buffers),
        (limits(held) != limits(wanted), ChangeKind::Timeouts),
        (
            held.vl_high_limit != wanted.vl_high_limit,
            if is_in_use { ChangeKind::SharesChanged } else { ChangeKind::Qos },
        ),
        (
            held.enforce_inbound != wanted.enforce_inbound || held.enforce_outbound != wanted.enforce_outbound,
            ChangeKind::Enforcement,
        ),
        (change.state >= Some(PortState::ARMED), ChangeKind::LinkBroughtUp),
    ];
    kinds.into_iter().filter(|(applies, _)| *applies).map(|(_, kind)| kind).collect()
}

/// `held` and `wanted` are one block of the port's table. A connection names its partition by the slot, but a switch
/// only looks whether it has the key at all.
pub fn of_pkey_block(fabric: &Fabric, at: PortRef, held: &[PKey], wanted: &[PKey], whole: &[PKey]) -> ChangeKind {
    let covers = |new: PKey, old: PKey| old.base() == 0 || new == old || new == old.with_membership(true);
    let setup = fabric[at].setup;
    let loses_key = if fabric[at.node].is_switch() {
        let enforces = setup.enforce_inbound || setup.enforce_outbound;
        enforces && held.iter().any(|&old| !whole.iter().any(|&new| covers(new, old)))
    } else {
        held.iter().zip(wanted).any(|(&old, &new)| !covers(new, old))
    };
    if loses_key && carries_data(fabric, at) { ChangeKind::PKeysTaken } else { ChangeKind::PKeysGiven }
}

pub fn of_qos_table(fabric: &Fabric, at: PortRef, table: &QosTable) -> ChangeKind {
    if !carries_data(fabric, at) {
        ChangeKind::Qos
    } else if table.is_arbitration() {
        ChangeKind::SharesChanged
    } else {
        ChangeKind::LanesChanged
    }
}

/// A route matters if it leads to an adapter's LID, and the switch had one for it.
pub fn of_routes(fabric: &Fabric, switch: NodeId, held: &Routes, wanted: &Routes) -> ChangeKind {
    let guid = fabric[switch].guid;
    let old = held.table(guid).unwrap_or_default();
    let new = wanted.table(guid).unwrap_or_default();
    let has_moved = |(lid, &exit): (Lid, &u8)| {
        let leads_to_adapter = fabric.port_at(lid).is_some_and(|at| at.number != 0);
        exit != NO_ROUTE && new.get(lid.index()) != Some(&exit) && leads_to_adapter
    };
    if (0..).map(Lid).zip(old).any(has_moved) { ChangeKind::RoutesMoved } else { ChangeKind::RoutesAdded }
}
