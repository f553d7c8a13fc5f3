//! The SA's answers in Omni-Path's own dialect. Paths, groups and services are asked for in InfiniBand's.

mod records;
mod subscriptions;
mod summaries;
mod trace;

pub use subscriptions::{subscriptions_reply, subscriptions_request};

use super::request::{Answer, Reply, Request};
use crate::engine::driver::opa::sa_records::Table;
use crate::engine::sa::multicast::tables::MulticastTables;
use crate::wire::Attribute;
use crate::wire::mad::{Method, Status};
use crate::wire::opa::mad::ClassPortInfo;
use crate::wire::opa::sa::*;

/// The table that only the devices hold, if the record is of one.
pub fn device_table(record: u16) -> Option<Table> {
    Some(match record {
        SlToScRecord::ID => Table::SlToSc,
        ScToSlRecord::ID => Table::ScToSl,
        ScToScRecord::ID => Table::ScToSc,
        ScToVltRecord::ID => Table::ScToVlt,
        ScToVlntRecord::ID => Table::ScToVlnt,
        ScToVlrRecord::ID => Table::ScToVlr,
        VlArbitrationRecord::ID => Table::Arbitration,
        BufferControlRecord::ID => Table::BufferControl,
        PKeyTableRecord::ID => Table::PKeys,
        CableInfoRecord::ID => Table::Cable,
        CongestionInfoRecord::ID => Table::CongestionInfo,
        _ => return None,
    })
}

/// Answers a request that needs only what has been published.
pub fn search(request: &Request, multicast_tables: &MulticastTables) -> Answer {
    if request.header.method == Method::GET_TRACE_TABLE {
        return trace::nodes_on_path(request);
    }
    match request.header.attribute {
        ClassPortInfo::ID => summaries::class_port_info(request),
        FabricInfoRecord::ID => summaries::fabric_info(request),
        VirtualFabricRecord::ID => summaries::virtual_fabrics(request),
        NodeRecord::ID => records::nodes(request),
        PortInfoRecord::ID => records::port_infos(request),
        SwitchInfoRecord::ID => records::switch_infos(request, multicast_tables),
        LinkRecord::ID => records::links(request),
        SmInfoRecord::ID => records::sm_infos(request),
        LinearForwardingRecord::ID => records::linear_tables(request),
        MulticastForwardingRecord::ID => records::multicast_tables(request, multicast_tables),
        // fabtop quarantines links and never nodes, and uses no port groups.
        QuarantinedNodeRecord::ID | PORT_GROUP_RECORD | PORT_GROUP_FORWARDING_RECORD => Reply::new(request).finish(),
        _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
    }
}
