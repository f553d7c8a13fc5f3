//! InfiniBand's attributes, as the model's nodes and ports last held them.

use crate::model::fabric::{Node, Port};
use crate::types::PortNumber;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{NodeDescription, NodeInfo, SwitchInfo};

/// Less the M_Key.
pub fn port_info(port: &Port) -> PortInfo {
    port.info
}

/// `port_guid` and `local_port` are those of the port by which the node was first reached.
pub fn node_info(node: &Node) -> NodeInfo {
    node.info
}

pub fn node_description(node: &Node) -> NodeDescription {
    node.raw_description
}

pub fn switch_info(node: &Node) -> SwitchInfo {
    node.switch_info
}

/// The modifier of a Get or Set of this port's PortInfo.
pub fn port_modifier(node: &Node, number: PortNumber) -> u32 {
    node.port_modifier(number)
}
