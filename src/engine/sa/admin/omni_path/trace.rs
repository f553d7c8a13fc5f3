//! GetTraceTable: the nodes that a path leads through.

use crate::engine::sa::admin::request::{Answer, Reply, Request, ensure};
use crate::engine::sa::admin::subnet_index::EndPort;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{DirectedRoute, Gid, Guid, Lid, PortNumber};
use crate::wire::mad::Status;
use crate::wire::opa::sa::TraceRecord;
use crate::wire::sa::{PathRecord, path::bit};

pub fn nodes_on_path(request: &Request) -> Answer {
    let wanted: PathRecord = request.record()?;
    let from = end(request, request.mask.given(bit::SLID, wanted.slid), request.mask.given(bit::SGID, wanted.sgid))?;
    let to = end(request, request.mask.given(bit::DLID, wanted.dlid), request.mask.given(bit::DGID, wanted.dgid))?;
    let dlid = request.mask.given(bit::DLID, wanted.dlid).unwrap_or(to.lid);
    let subnet = &request.index.subnet;
    let fabric = request.index.fabric();

    let mut reply = Reply::new(request);
    let mut entry = None;
    let mut at = from.at;
    for _ in 0..=DirectedRoute::MAX_HOPS {
        let node = &fabric[at.node];
        let has_arrived = at.node == to.at.node && (node.is_switch() || at == to.at);
        if has_arrived {
            reply.push(&record(fabric, at, entry, None))?;
            return reply.finish();
        }
        let exit =
            if node.is_switch() { subnet.routes.port(node.guid, dlid) } else { entry.is_none().then_some(at.number) };
        let Some(next) = exit.and_then(|exit| node.ports.get(usize::from(exit))?.peer) else { break };
        reply.push(&record(fabric, at, entry, exit))?;
        entry = Some(next.number);
        at = next;
    }
    Err(Status::SA_NO_RECORDS)
}

fn end(request: &Request, lid: Option<Lid>, gid: Option<Gid>) -> Result<&EndPort, Status> {
    ensure(lid.is_some() || gid.is_some(), Status::SA_INSUFFICIENT_COMPONENTS)?;
    let port = match lid {
        Some(lid) => request.index.at_lid(lid),
        None => gid.and_then(|gid| request.port_with_gid(gid)),
    };
    port.filter(|port| request.may_see(port)).ok_or(Status::SA_NO_RECORDS)
}

/// A switch is told by its ports' numbers, and an HFI by its port's GUID.
fn record(fabric: &Fabric, at: PortRef, entry: Option<PortNumber>, exit: Option<PortNumber>) -> TraceRecord {
    let node = &fabric[at.node];
    let number = |port: Option<PortNumber>| if node.is_switch() { port.unwrap_or(0) } else { 0 };
    TraceRecord {
        generation: 0xff,
        node_type: node.kind,
        entry_port: number(entry),
        exit_port: number(exit),
        // `BSWAP_STL_TRACE_RECORD` skips this field, so the tools expect it in their own byte order.
        node_id: Guid(TraceRecord::disguised(node.guid).0.swap_bytes()),
        chassis_id: TraceRecord::disguised(node.system_guid),
        entry_port_id: TraceRecord::disguised(if node.is_switch() { Guid(0) } else { fabric[at].guid }),
        exit_port_id: TraceRecord::disguised(Guid(0)),
    }
}
