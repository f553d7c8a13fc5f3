//! Between the model and the stored topology and heading.
//!
//! A new field of the model that the past should show goes into `stored`, with a default, and into both directions here.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::stored::heading::{self, Heading};
use super::stored::topology::{self as stored, NameOrCode};
use crate::api::counters::Summary;
use crate::api::status::Warning;
use crate::engine::counters::timeline::{Moment, micros};
use crate::engine::health::Circumstances;
use crate::engine::health::observed::Observed;
use crate::engine::memory::Unsteady;
use crate::engine::telemetry::{Fault, Verdicts};
use crate::model::event::HistoryError;
use crate::model::fabric::{
    Drain, Duplicate, Exclusion, ExclusionReason, Fabric, Gap, GapReason, KnownEnd, LinkReport, LostCable, LostPeer,
    Manager, Node, NodeId, Port, PortRef,
};
use crate::model::finding::{FindingKind, Severity};
use crate::model::phy::PhyProblem;
use crate::types::faceplate::Faceplate;
use crate::types::link::Abilities;
use crate::types::{
    Guid, Lid, LinkDownReason, NodeType, PhysicalState, PortId, PortNumber, PortState, Rate, SmState, Speed, Width,
};

pub fn pack_fabric(fabric: &Fabric) -> io::Result<Vec<u8>> {
    let gap = |gap: &Gap| stored::Gap { port: store_id(gap.port), why: gap.why.to_string() };
    let duplicate =
        |it: &Duplicate| stored::Duplicate { guid: it.guid.0, first: store_id(it.first), second: store_id(it.second) };
    let subnet = stored::Subnet {
        local: store_index(fabric.local),
        from_sa: fabric.from_sa,
        managers: fabric.managers.iter().map(store_manager).collect(),
        gaps: fabric.gaps.iter().map(gap).collect(),
        duplicates: fabric.duplicates.iter().map(duplicate).collect(),
        lost_cables: fabric.lost_cables.iter().map(store_lost_cable).collect(),
    };
    stored::pack(&subnet, fabric.nodes().map(|(_, node)| store_node(node)))
}

pub fn unpack_fabric(blob: &[u8]) -> Result<Fabric, HistoryError> {
    let (subnet, nodes) = stored::unpack(blob, load_node)?;
    let local = load_index(subnet.local);
    // The model indexes by these without asking.
    let exists = |at: PortRef| nodes.get(at.node.index()).is_some_and(|node| node.ports.len() > at.number.into());
    let is_sound = |node: &Node| !node.ports.is_empty() && node.ports.iter().filter_map(|port| port.peer).all(exists);
    if !exists(local) || !nodes.iter().all(is_sound) {
        return Err(HistoryError::RecordInconsistent);
    }
    let gap = |gap: stored::Gap| Gap { port: load_id(gap.port), why: GapReason::Recorded(gap.why) };
    let duplicate =
        |it: stored::Duplicate| Duplicate { guid: Guid(it.guid), first: load_id(it.first), second: load_id(it.second) };
    let mut fabric = Fabric::new(nodes, local);
    fabric.from_sa = subnet.from_sa;
    fabric.managers = subnet.managers.into_iter().map(load_manager).collect();
    fabric.gaps = subnet.gaps.into_iter().map(gap).collect();
    fabric.duplicates = subnet.duplicates.into_iter().map(duplicate).collect();
    fabric.lost_cables = subnet.lost_cables.into_iter().map(load_lost_cable).collect();
    if fabric.lost_cables.is_empty() {
        fabric.expect(lost_cables_by_ports(&fabric));
    }
    Ok(fabric)
}

/// A record that lists no lost cables may still have ports that know who was at their other ends.
fn lost_cables_by_ports(fabric: &Fabric) -> Vec<LostCable> {
    let mut cables = Vec::new();
    for (near, port) in fabric.ports() {
        if let Some(lost) = &port.lost
            && let Some(far) = fabric.find(lost.port).filter(|&far| near < far)
        {
            cables.push(LostCable::new([near, far].map(|end| KnownEnd::of(&fabric[end.node], end.number)), lost.since));
        }
    }
    cables
}

fn store_lost_cable(cable: &LostCable) -> stored::LostCable {
    let end = |end: &KnownEnd| stored::KnownEnd {
        port: store_id(end.port),
        name: end.name.raw().into(),
        has_namesake: end.has_namesake,
        kind: end.kind.0,
        system_guid: end.system_guid.0,
        faceplate: end.faceplate.map(|faceplate| faceplate.name().into()),
        is_disabled: end.is_disabled,
    };
    stored::LostCable {
        ends: cable.ends.each_ref().map(end),
        last_up: store_time(cable.last_up),
        forgotten: cable.forgotten,
    }
}

fn load_lost_cable(cable: stored::LostCable) -> LostCable {
    let end = |end: stored::KnownEnd| KnownEnd {
        port: load_id(end.port),
        name: end.name.into(),
        has_namesake: end.has_namesake,
        kind: NodeType(end.kind),
        system_guid: Guid(end.system_guid),
        faceplate: end.faceplate.as_deref().and_then(Faceplate::from_name),
        is_disabled: end.is_disabled,
    };
    LostCable { ends: cable.ends.map(end), last_up: load_time(cable.last_up), forgotten: cable.forgotten }
}

fn store_manager(manager: &Manager) -> stored::Manager {
    stored::Manager {
        port: store_id(manager.port),
        port_guid: manager.port_guid.0,
        lid: manager.lid.0,
        priority: manager.priority,
        state: manager.state.0,
        activity: manager.activity,
        foreign_key: manager.foreign_key,
    }
}

fn load_manager(manager: stored::Manager) -> Manager {
    Manager {
        port: load_id(manager.port),
        port_guid: Guid(manager.port_guid),
        lid: Lid(manager.lid),
        priority: manager.priority,
        state: SmState(manager.state),
        activity: manager.activity,
        foreign_key: manager.foreign_key,
    }
}

fn store_node(node: &Node) -> stored::Node {
    stored::Node {
        guid: node.guid.0,
        kind: node.kind.0,
        name: node.name.raw().into(),
        description: node.description.raw().into(),
        system_guid: node.system_guid.0,
        vendor_id: node.vendor_id,
        device_id: node.device_id,
        internal: node.internal,
        enhanced_port0: node.enhanced_port0,
        stale: node.stale,
        ports: node.ports.iter().map(store_port).collect(),
    }
}

fn load_node(node: stored::Node) -> Node {
    Node {
        guid: Guid(node.guid),
        kind: NodeType(node.kind),
        name: node.name.into(),
        description: node.description.into(),
        system_guid: Guid(node.system_guid),
        vendor_id: node.vendor_id,
        device_id: node.device_id,
        internal: node.internal,
        enhanced_port0: node.enhanced_port0,
        stale: node.stale,
        ports: (0..=PortNumber::MAX).zip(node.ports).map(|(number, port)| load_port(number, port)).collect(),
        ..Node::default()
    }
}

fn store_port(port: &Port) -> stored::Port {
    let (widths, speeds, fdr10) = port.abilities.parts();
    stored::Port {
        known: port.known,
        guid: port.guid.0,
        lid: port.lid.0,
        lmc: port.lmc,
        state: port.state.0,
        physical_state: port.physical_state.0,
        width: port.rate.map(|rate| match rate.width {
            Width::Unknown(code) => NameOrCode::Code(code.into()),
            known => NameOrCode::Name(known.to_string()),
        }),
        speed: port.rate.map(|rate| match rate.speed {
            Speed::Unknown(code) => NameOrCode::Code(code),
            known => NameOrCode::Name(known.to_string()),
        }),
        widths,
        speeds,
        fdr10,
        mtu_bytes: port.mtu_bytes,
        peer: port.peer.map(store_index),
        lost: port.lost.as_ref().map(|lost| stored::LostPeer {
            port: store_id(lost.port),
            name: lost.name.raw().into(),
            since: store_time(lost.since),
        }),
        link: port.link.map(|link| stored::Link {
            lanes: [link.lanes, link.lanes_sending, link.lanes_receiving],
            down_reasons: [link.down_reason.0, link.neighbor_down_reason.0],
        }),
        drained: port.drain.is_some(),
        still_needed: port.drain == Some(Drain::StillNeeded),
        excluded: port.excluded.as_ref().map(|exclusion| stored::Exclusion {
            until: exclusion.until.map(store_time),
            reason: exclusion.reason.to_string(),
        }),
    }
}

fn load_link(link: stored::Link) -> LinkReport {
    let [lanes, lanes_sending, lanes_receiving] = link.lanes;
    let [down_reason, neighbor_down_reason] = link.down_reasons.map(LinkDownReason);
    LinkReport { lanes, lanes_sending, lanes_receiving, down_reason, neighbor_down_reason }
}

fn load_port(number: PortNumber, port: stored::Port) -> Port {
    let width = port.width.map(|width| match width {
        NameOrCode::Name(name) => name.parse().unwrap_or(Width::Unknown(0)),
        NameOrCode::Code(code) => Width::Unknown(code.try_into().unwrap_or(0)),
    });
    let speed = port.speed.map(|speed| match speed {
        NameOrCode::Name(name) => name.parse().unwrap_or(Speed::Unknown(0)),
        NameOrCode::Code(code) => Speed::Unknown(code),
    });
    let lost = port.lost.map(|lost| LostPeer {
        port: load_id(lost.port),
        name: lost.name.into(),
        since: load_time(lost.since),
    });
    let excluded = port
        .excluded
        .map(|it| Exclusion { until: it.until.map(load_time), reason: ExclusionReason::Recorded(it.reason) });
    Port {
        number,
        known: port.known,
        guid: Guid(port.guid),
        lid: Lid(port.lid),
        lmc: port.lmc,
        state: PortState(port.state),
        physical_state: PhysicalState(port.physical_state),
        rate: width.zip(speed).map(|(width, speed)| Rate { width, speed }),
        abilities: Abilities::new(port.widths, port.speeds).with_fdr10(port.fdr10),
        mtu_bytes: port.mtu_bytes,
        peer: port.peer.map(load_index),
        lost: lost.map(Box::new),
        excluded: excluded.map(Box::new),
        link: port.link.map(load_link),
        drain: port.drained.then_some(if port.still_needed { Drain::StillNeeded } else { Drain::RoutesOff }),
        ..Port::default()
    }
}

/// `to_history` takes a moment from the engine's timeline to the history's.
pub fn store_heading(
    summary: &Summary,
    circumstances: &Circumstances,
    fabric: &Fabric,
    to_history: impl Fn(Moment) -> Moment,
) -> Heading {
    let Circumstances { managing, warnings, observed, is_first_run, unsteady, physical } = circumstances;
    let warning = |warning: &Warning| heading::Warning {
        kind: warning.kind.name().into(),
        message: warning.message.clone(),
        ports: warning.ports.iter().copied().map(store_id).collect(),
    };
    let gone_switches = observed.switches.iter().filter(|&&guid| fabric.node_id(guid).is_none());
    Heading {
        round: summary.round,
        round_micros: micros(summary.round_took).cast_unsigned(),
        packet_rate: summary.packet_rate,
        packet_cap: summary.packet_cap,
        managing: *managing,
        first_run: *is_first_run,
        physical: physical.faults.iter().map(store_fault).collect(),
        warnings: warnings.iter().map(warning).collect(),
        inactive: observed.inactive_since.iter().map(|(&port, &since)| (store_id(port), to_history(since).0)).collect(),
        switches: gone_switches.map(|guid| guid.0).collect(),
        unsteady: unsteady
            .iter()
            .map(|link| (link.ends.map(store_id), link.downs.iter().copied().map(store_time).collect()))
            .collect(),
    }
}

/// A warning of a kind that only a newer fabtop knows is left out.
pub fn load_circumstances(heading: Heading) -> Circumstances {
    let warning = |warning: heading::Warning| {
        let ports = warning.ports.into_iter().map(load_id).collect();
        Some(Warning { kind: FindingKind::from_name(&warning.kind)?, message: warning.message, ports })
    };
    Circumstances {
        managing: heading.managing,
        is_first_run: heading.first_run,
        physical: Arc::new(Verdicts {
            faults: heading.physical.into_iter().filter_map(load_fault).collect(),
            unseen: Vec::new(),
        }),
        warnings: heading.warnings.into_iter().filter_map(warning).collect(),
        unsteady: heading
            .unsteady
            .into_iter()
            .map(|(ends, downs)| Unsteady {
                ends: ends.map(load_id),
                downs: downs.into_iter().map(load_time).collect(),
            })
            .collect(),
        observed: Observed {
            inactive_since: heading.inactive.into_iter().map(|(port, since)| (load_id(port), Moment(since))).collect(),
            switches: heading.switches.into_iter().map(Guid).collect(),
        },
    }
}

fn store_fault(fault: &Fault) -> heading::PhyFault {
    heading::PhyFault {
        kind: fault.problem.kind().name().into(),
        is_severe: fault.problem.severity() == Severity::Error,
        message: fault.problem.to_string(),
        ports: fault.ports.iter().copied().map(store_id).collect(),
        weight: fault.weight,
    }
}

fn load_fault(heading::PhyFault { kind, is_severe, message, ports, weight }: heading::PhyFault) -> Option<Fault> {
    let problem = PhyProblem::Recorded { kind: FindingKind::from_name(&kind)?, is_severe, message };
    Some(Fault { problem, ports: ports.into_iter().map(load_id).collect(), weight })
}

fn store_time(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn load_time(since_1970: Duration) -> SystemTime {
    UNIX_EPOCH.checked_add(since_1970).unwrap_or(UNIX_EPOCH)
}

fn store_id(id: PortId) -> stored::PortId {
    (id.guid.0, id.port)
}

fn load_id((guid, port): stored::PortId) -> PortId {
    PortId { guid: Guid(guid), port }
}

fn store_index(at: PortRef) -> stored::PortIndex {
    (at.node.index(), at.number)
}

fn load_index((node, number): stored::PortIndex) -> PortRef {
    PortRef::new(NodeId::new(node), number)
}
