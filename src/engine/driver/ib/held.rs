//! InfiniBand's attributes, as the model's nodes and ports last held them. All are blank in a model made from a file.

use crate::model::fabric::{Node, Port, Raw};
use crate::types::PortNumber;
use crate::wire::Layout;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{NodeDescription, NodeInfo, SwitchInfo};

/// Less the M_Key.
pub fn port_info(port: &Port) -> PortInfo {
    decode(&port.raw)
}

/// `port_guid` and `local_port` are those of the port by which the node was first reached.
pub fn node_info(node: &Node) -> NodeInfo {
    decode(&node.raw.identity)
}

pub fn node_description(node: &Node) -> NodeDescription {
    decode(&node.raw.description)
}

pub fn switch_info(node: &Node) -> SwitchInfo {
    decode(&node.raw.switch)
}

/// The modifier of a Get or Set of this port's PortInfo.
pub fn port_modifier(node: &Node, number: PortNumber) -> u32 {
    PortInfo::modifier(number, Some(&port_info(node.end_port(number))))
}

pub(super) fn decode<L: Layout>(raw: &Raw) -> L {
    L::decode(raw.bytes()).unwrap_or_default()
}
