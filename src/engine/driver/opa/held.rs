//! Omni-Path's attributes, as the model's nodes and ports last held them. All are blank in a model made from a file.

use crate::model::fabric::{Node, Port, Raw};
use crate::wire::Layout;
use crate::wire::opa::port_info::PortInfo;
use crate::wire::opa::smp::{NodeDescription, NodeInfo, SwitchInfo};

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

fn decode<L: Layout>(raw: &Raw) -> L {
    L::decode(raw.bytes()).unwrap_or_default()
}
