//! Picks the agent for a request, and makes the reply of its answer.

use super::request::{Request, Served, ensure};
use crate::sim::world::{PortIx, World};
use crate::wire::mad::{Class, Header, Method, OPA_MAD_SIZE, Status};
use crate::wire::opa::cable::CableInfo;
use crate::wire::opa::mad::{CLASS_VERSION, padded, port_in};
use crate::wire::opa::perf;
use crate::wire::opa::port_info::{PortInfo, PortStateInfo};
use crate::wire::opa::smp::{self, Aggregate, LedInfo, NodeDescription, NodeInfo, SmpHeader, SwitchInfo};
use crate::wire::opa::tables::{
    LinearForwardingTable, MulticastForwardingTable, PKeyTable, ScToScMultiSet, ScToScTable,
};
use crate::wire::{Attribute, Layout};

impl World {
    /// Serves a well-formed SMP or request for counters. Gives the whole reply, or None if there is to be none.
    pub fn serve_omni_path(&mut self, arrival: PortIx, header: Header, mad: &[u8]) -> Option<Vec<u8>> {
        let start = if header.class == Class::PERF { perf::DATA } else { smp::data_offset(header.class) };
        let (headers, data) = mad.split_at(start);
        let mut request = Request {
            arrival,
            is_set: header.method == Method::SET,
            m_key: SmpHeader::decode(mad).unwrap_or_default().m_key,
            attribute: header.attribute,
            modifier: header.modifier,
            data,
            room: OPA_MAD_SIZE - start,
            answer: Vec::new(),
        };
        let outcome = match header.method {
            _ if header.class_version != CLASS_VERSION => Err(Status::BAD_VERSION),
            Method::GET | Method::SET => match self.node_of(arrival).quirks.refusal(&header) {
                Some(status) => Err(status),
                None if header.class == Class::PERF => self.serve_counters(&mut request),
                None if header.attribute == Aggregate::ID => self.serve_aggregate(&mut request),
                None => self.serve_attribute(&mut request),
            },
            Method::TRAP => return None,
            _ => Err(Status::UNSUPPORTED_METHOD),
        };
        // A refusal that has no answer of its own repeats the request.
        let answer = if outcome.is_err() && request.answer.is_empty() { data } else { &request.answer };
        let mut reply = [headers, answer].concat();
        reply.resize(padded(reply.len()).min(OPA_MAD_SIZE), 0);
        header.reply(outcome.err().unwrap_or(Status::OK)).encode(&mut reply);
        Some(reply)
    }

    fn serve_attribute(&mut self, request: &mut Request<'_>) -> Served {
        if request.is_set {
            self.disturb_traffic();
        }
        match request.attribute {
            NodeDescription::ID => {
                let description = self.node_of(request.arrival).description.raw();
                request.answer_read_only(&NodeDescription::new(description.as_bytes()))
            }
            NodeInfo::ID => request.answer_read_only(&self.omni_path_node_info(request.arrival)),
            PortInfo::ID => self.serve_omni_path_port_info(request),
            PortStateInfo::ID => self.serve_port_states(request),
            LedInfo::ID => self.serve_led(request),
            CableInfo::ID => self.serve_cable(request),
            PKeyTable::ID => self.serve_omni_path_pkeys(request),
            SwitchInfo::ID => self.serve_switch_info(request),
            LinearForwardingTable::ID => self.serve_linear_table(request),
            MulticastForwardingTable::ID => self.serve_multicast_table(request),
            ScToScTable::ID => self.serve_sc_to_sc(request),
            ScToScMultiSet::ID => self.serve_sc_to_sc_multi_set(request),
            _ => self.serve_table(request),
        }
    }

    /// The parts are carried out in order. The first that fails is marked, and ends the work.
    fn serve_aggregate(&mut self, request: &mut Request<'_>) -> Served {
        let count = port_in(request.modifier);
        ensure((1..=Aggregate::MOST_PARTS).contains(&count))?;
        let mut data = request.data.to_vec();
        data.resize(request.room, 0);
        ensure(Aggregate::parts(&data, request.modifier).count() == usize::from(count))?;
        for (head, data) in Aggregate::parts(&data, request.modifier) {
            let mut part = Request {
                attribute: head.part_attribute,
                modifier: head.part_modifier,
                data,
                room: data.len(),
                answer: Vec::new(),
                ..*request
            };
            let outcome = self.serve_attribute(&mut part).and_then(|()| ensure(part.answer.len() <= part.room));
            part.answer.resize(part.room, 0);
            request.push(&Aggregate { failed: outcome.is_err(), ..head });
            request.push_bytes(&part.answer);
            outcome?;
        }
        Ok(())
    }

    fn omni_path_node_info(&self, arrival: PortIx) -> NodeInfo {
        let info = self.node_info(arrival);
        NodeInfo {
            base_version: info.base_version,
            class_version: info.class_version,
            node_type: info.node_type,
            num_ports: info.num_ports,
            system_guid: info.system_guid,
            node_guid: info.node_guid,
            port_guid: info.port_guid,
            partition_cap: info.partition_cap,
            device_id: info.device_id,
            revision: info.revision,
            local_port: info.local_port,
            vendor_id: info.vendor_id,
        }
    }
}
