//! What the master found on the end ports before it configured them. The SA cannot see that in the published subnet,
//! where all of them are Active and ours.

use crate::model::fabric::Fabric;
use crate::types::Guid;

/// By port GUID.
#[derive(Debug, Default)]
pub struct FoundPorts {
    /// Their links have been down, so their hosts have forgotten every group.
    pub below_active: Vec<Guid>,
    /// They are Active under another SM, with which their hosts may have registered things.
    pub with_other_sm: Vec<Guid>,
}

impl FoundPorts {
    /// `fabric` is as discovered. None if there is nothing to tell.
    pub fn of(fabric: &Fabric) -> Option<Self> {
        let own_lid = fabric[fabric.local].lid;
        let mut found = Self::default();
        for (at, port) in fabric.end_ports() {
            let node = &fabric[at.node];
            // A switch's base port 0 has no state of its own, and joins no group.
            if !port.known || node.stale || node.is_switch() && !node.enhanced_port0 {
                continue;
            }
            if !port.is_active() {
                found.below_active.push(port.guid);
            } else if port.setup.sm_lid != own_lid {
                found.with_other_sm.push(port.guid);
            }
        }
        let is_empty = found.below_active.is_empty() && found.with_other_sm.is_empty();
        (!is_empty).then_some(found)
    }
}
