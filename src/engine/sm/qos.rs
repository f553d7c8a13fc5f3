//! The tables that map service levels to lanes and share a link among the lanes.

use super::ports::Failures;
use super::setter::Setter;
use crate::config::sm::Qos;
use crate::engine::agents::each;
use crate::model::fabric::{Fabric, PortRef};
use crate::transport::client::RequestError;
use crate::wire::Attribute;
use crate::wire::ib::port_info::capability;
use crate::wire::ib::smp::{SlToVlTable, VlArbitrationTable};

/// The lane that drops a service level.
const DROP: u8 = 15;
/// In the modifier of a Set(SLtoVLMappingTable), where the switch offers it.
const ALL_INPUT_PORTS: u32 = 1 << 17;

/// Writes the configured tables of the ports that are coming up, or with `all` of every linked port.
pub async fn apply(setter: &Setter<'_>, fabric: &Fabric, qos: &Qos, all: bool) -> Failures {
    if qos.sl_to_vl.is_none() && qos.arbitration_high.is_none() && qos.arbitration_low.is_none() {
        return Failures::new();
    }
    let linked = fabric.ports().filter(|(at, port)| port.peer.is_some() && port.is_up() && !fabric[at.node].stale);
    let ports: Vec<PortRef> = linked.filter(|(_, port)| all || !port.is_active()).map(|(at, _)| at).collect();
    let failures = each(ports.chunk_by(|a, b| a.node == b.node), async |ports| {
        let mut failures = Failures::new();
        for &at in ports {
            failures.extend(set_port(setter, fabric, qos, at).await.err().map(|why| (at, why)));
        }
        failures
    });
    failures.await.into_iter().flatten().collect()
}

async fn set_port(setter: &Setter<'_>, fabric: &Fabric, qos: &Qos, at: PortRef) -> Result<(), RequestError> {
    let (node, info) = (&fabric[at.node], &fabric[at].info);
    // A link with fewer lanes than the config names folds the others onto those it has.
    let lanes = info.operational_vls.count();
    let port = if node.is_switch() { u32::from(at.number) } else { 0 };

    if let Some(vls) = qos.sl_to_vl.filter(|_| node.is_switch() || info.has(capability::SL_MAPPING)) {
        let table = SlToVlTable { vls: vls.map(|lane| if lane == DROP { lane } else { lane % lanes }) };
        let inputs = 0..=if node.is_switch() { u32::from(node.info.num_ports) } else { 0 };
        if node.switch_info.optimized_sl_to_vl & 1 != 0 {
            write(setter, fabric, at, port, ALL_INPUT_PORTS | port, &table).await?;
        } else {
            for modifier in inputs.map(|input| input << 8 | port) {
                write(setter, fabric, at, modifier, modifier, &table).await?;
            }
        }
    }
    let tables = [
        (1, &qos.arbitration_low, info.vl_arbitration_low_cap),
        (3, &qos.arbitration_high, info.vl_arbitration_high_cap),
    ];
    for (first_block, weights, capacity) in tables {
        let Some(weights) = weights.as_ref().filter(|_| lanes > 1) else { continue };
        let weights = &weights[..weights.len().min(capacity.into())];
        for block in 0..usize::from(capacity.min(64)).div_ceil(32) {
            let entry =
                |i| weights.get(block * 32 + i).map_or(0, |&(lane, weight)| u16::from_be_bytes([lane % lanes, weight]));
            let modifier = (first_block + block as u32) << 16 | port;
            write(setter, fabric, at, modifier, modifier, &VlArbitrationTable { entries: std::array::from_fn(entry) })
                .await?;
        }
    }
    Ok(())
}

/// An Active port is read first, so that a restart sets nothing that is already right.
async fn write<A: Attribute + Copy + PartialEq>(
    setter: &Setter<'_>,
    fabric: &Fabric,
    at: PortRef,
    get_modifier: u32,
    set_modifier: u32,
    table: &A,
) -> Result<(), RequestError> {
    if !fabric[at].is_active() || setter.get::<A>(fabric, at, get_modifier).await? != *table {
        setter.set(fabric, at, set_modifier, table, || format!("{} {set_modifier:#x}", A::NAME)).await?;
        setter.journal.did("QoS tables written", 1);
    }
    Ok(())
}
