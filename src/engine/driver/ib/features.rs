//! Asks NVIDIA's devices whether they use adaptive routing, virtual ports or several planes. It sends only Gets.

use super::{InfiniBand, held};
use crate::engine::driver::agent::Agent;
use crate::model::fabric::{Feature, FeatureSet, Node};
use crate::transport::client::RequestError;
use crate::types::PortNumber;
use crate::wire::Attribute;
use crate::wire::ib::port_info::{capability, capability2};
use crate::wire::ib::vendor::{AdaptiveRoutingInfo, MellanoxNodeInfo, VendorCapabilities, VirtualizationInfo};

/// By the device ids in the PCI table of Linux's mlx5 driver.
const CONNECTX_8_AND_LATER: std::ops::RangeInclusive<u16> = 0x1023..=0x10ff;

impl InfiniBand {
    pub async fn read_features(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
    ) -> Result<FeatureSet, RequestError> {
        let mut features = FeatureSet::default();
        // Vendors' attribute ids mean other things on other vendors' devices.
        if !held::node_info(node).is_nvidia() || node.internal {
            return Ok(features);
        }
        // Only a manager turns adaptive routing and virtual ports on, so a device that has met none is not asked.
        let port = &node.ports[usize::from(number)];
        let has_met_a_manager = port.setup.lid.is_assigned();
        if node.is_switch() {
            if has_met_a_manager && self.vendor_capabilities(agent).await?.adaptive_routing {
                let info: AdaptiveRoutingInfo = self.get_if_offered(agent, 0).await?;
                features.set(Feature::AdaptiveRouting, info.enabled);
            }
            return Ok(features);
        }

        let info = held::port_info(port);
        let mask2 = if info.has(capability::MASK2) { info.capability_mask2 } else { 0 };
        if has_met_a_manager && mask2 & capability2::VIRTUALIZATION != 0 {
            let info: VirtualizationInfo = self.get_if_offered(agent, 0).await?;
            features.set(Feature::VirtualPorts, info.enabled);
        }
        // Planes came with XDR. Asking every older adapter too would add a third to the packets of a full sweep.
        let could_have_planes = mask2 & capability2::XDR != 0 || CONNECTX_8_AND_LATER.contains(&node.device_id);
        if could_have_planes && self.vendor_capabilities(agent).await?.extended_node_info {
            let info: MellanoxNodeInfo = self.get_if_offered(agent, 0).await?;
            features.set(Feature::Planes, info.node_type_extended == MellanoxNodeInfo::MULTI_PLANE_ADAPTER);
        }
        Ok(features)
    }

    async fn vendor_capabilities(&self, agent: Agent) -> Result<VendorCapabilities, RequestError> {
        self.get_if_offered(agent, VendorCapabilities::MODIFIER).await
    }

    /// All zero, which means "off", if the device refuses the attribute.
    async fn get_if_offered<A: Attribute>(&self, agent: Agent, modifier: u32) -> Result<A, RequestError> {
        match self.get_from(agent, modifier).await {
            Err(RequestError::Refused(_)) => Ok(A::default()),
            answer => answer,
        }
    }
}
