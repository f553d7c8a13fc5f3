//! NVIDIA's own SMP attributes. They say whether a feature is on; the feature itself is not simulated.

use super::request::{Request, Served, ensure};
use crate::sim::world::Node;
use crate::wire::Attribute;
use crate::wire::ib::vendor::{AdaptiveRoutingInfo, MellanoxNodeInfo, VendorCapabilities, VirtualizationInfo};
use crate::wire::mad::Status;

const VIRTUAL_PORT_CAPACITY: u16 = 64;
const VIRTUAL_PORTS_IN_USE: u16 = 4;

pub fn serve(node: &Node, request: &mut Request<'_>) -> Served {
    if !node.info.is_nvidia() {
        return Err(Status::UNSUPPORTED_ATTRIBUTE);
    }
    let quirks = &node.quirks;
    match request.header.attribute {
        VendorCapabilities::ID => {
            ensure(request.header.modifier == VendorCapabilities::MODIFIER)?;
            request.answer_read_only(&VendorCapabilities {
                adaptive_routing: node.is_switch(),
                extended_node_info: true,
                virtualization: !node.is_switch(),
            })
        }
        AdaptiveRoutingInfo::ID if node.is_switch() => {
            request.answer_read_only(&AdaptiveRoutingInfo { enabled: quirks.adaptive_routing })
        }
        VirtualizationInfo::ID if !node.is_switch() => request.answer_read_only(&VirtualizationInfo {
            capacity: VIRTUAL_PORT_CAPACITY,
            top_index: if quirks.virtual_ports { VIRTUAL_PORTS_IN_USE } else { 0 },
            enabled: quirks.virtual_ports,
        }),
        MellanoxNodeInfo::ID => {
            let is_multi_plane = quirks.planes > 1 && !node.is_switch();
            request.answer_read_only(&MellanoxNodeInfo {
                node_type_extended: if is_multi_plane { MellanoxNodeInfo::MULTI_PLANE_ADAPTER } else { 0 },
                max_planes: quirks.planes,
            })
        }
        _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
    }
}
