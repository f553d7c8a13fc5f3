//! What each port's PortInfo should hold, and the stages that bring links up.

use std::sync::Arc;

use super::setter::Setter;
use crate::config::sm::Settings;
use crate::engine::agents::each;
use crate::model::fabric::{Fabric, PortRef};
use crate::transport::client::RequestError;
use crate::types::{Key, Lid, PortState};
use crate::wire::Layout;
use crate::wire::field::{Kind, Value};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, VirtualLanes, capability};

/// About a second, as in OpenSM. These are exponents of 4.096 µs.
const SUBNET_TIMEOUT: u8 = 18;
const HEAD_OF_QUEUE_LIFETIME: u8 = 18;
/// A quarter of that toward hosts, so that a stuck host does not hold up a switch for long.
const HEAD_OF_QUEUE_LIFETIME_TO_HOSTS: u8 = 16;
const VL_STALL_COUNT: u8 = 7;
/// How many errors in a window make a port send trap 129 or 130.
const ERROR_THRESHOLD: u8 = 8;
/// Without the M_Key a port then answers Gets, with the key hidden, and no Sets.
const M_KEY_PROTECTION: u8 = 1;

/// What holds for the whole subnet in one sweep.
pub struct Plan<'a> {
    pub settings: &'a Settings,
    pub prefix: u64,
    pub sm_lid: Lid,
    pub m_key: Option<Key>,
    /// Whether we go on to serve as the SA.
    pub serves: bool,
    /// The fabric as our SA last knew it. It knows nothing of what other ports had registered.
    pub served: Option<Arc<Fabric>>,
}

pub type Failures = Vec<(PortRef, RequestError)>;

impl Plan<'_> {
    /// The Set that would leave the port as we want it, short of a change of state.
    fn wanted(&self, fabric: &Fabric, at: PortRef) -> PortInfo {
        let (node, port, settings) = (&fabric[at.node], &fabric[at], self.settings);
        let mut info = port.info.unchanged();
        // Defaults go only to a port that is coming up. An Active one keeps what it has unless the config differs.
        let fresh = !port.is_active() || port.info.lid != port.lid && at.number == 0;
        let or_default = |set: Option<u8>, default, held| set.unwrap_or(if fresh { default } else { held });

        if node.is_switch() && at.number != 0 {
            let to_host = port.peer.is_some_and(|peer| !fabric[peer.node].is_switch());
            let lifetime = if to_host { HEAD_OF_QUEUE_LIFETIME_TO_HOSTS } else { HEAD_OF_QUEUE_LIFETIME };
            info.hoq_life = or_default(settings.head_of_queue_lifetime, lifetime, info.hoq_life);
            info.vl_stall_count = or_default(None, VL_STALL_COUNT, info.vl_stall_count);
            // Enforcement follows the table: on where we have filled it, off between switches.
            if !settings.partitions.is_empty() || fresh && !to_host {
                let enforce = to_host && port.pkeys.is_some();
                info.enforce_inbound = enforce && node.switch_info.inbound_enforcement_cap;
                info.enforce_outbound = enforce && node.switch_info.outbound_enforcement_cap;
            }
        } else {
            (info.lid, info.lmc, info.gid_prefix, info.sm_lid) = (port.lid, port.lmc, self.prefix, self.sm_lid);
            info.subnet_timeout = or_default(settings.subnet_timeout, SUBNET_TIMEOUT, info.subnet_timeout);
            if let Some(key) = self.m_key {
                info.m_key = key;
                info.m_key_protect = if key == Key::default() { 0 } else { info.m_key_protect.max(M_KEY_PROTECTION) };
            }
        }
        info.vl_high_limit = settings.qos.high_limit.unwrap_or(info.vl_high_limit);
        if at.number == 0 && node.enhanced_port0 && port.state == PortState::INIT {
            info.neighbor_mtu = info.mtu_cap;
        }
        if let Some(peer) = port.peer.filter(|_| port.state == PortState::INIT).map(|peer| &fabric[peer]) {
            info.neighbor_mtu = info.mtu_cap.min(peer.info.mtu_cap);
            info.operational_vls = info.vl_cap.min(peer.info.vl_cap).min(most_lanes(settings.qos.max_vls));
            (info.local_phy_errors, info.overrun_errors) = (ERROR_THRESHOLD, ERROR_THRESHOLD);
        }
        info
    }

    fn differs(&self, fabric: &Fabric, at: PortRef, wanted: &PortInfo) -> bool {
        PortInfo { m_key: Key::default(), ..*wanted } != fabric[at].info.unchanged()
    }

    /// Gives each end port its LID and the SM's address.
    pub async fn configure(&self, setter: &Setter<'_>, fabric: &mut Fabric) -> Failures {
        let ports = fabric.end_ports().filter(|(_, port)| port.lid.is_unicast()).map(|(at, _)| at).collect();
        self.set_all(setter, fabric, ports, "ports configured", |fabric, at| {
            let (held, mut wanted) = (&fabric[at].info, self.wanted(fabric, at));
            let known = |served: &Arc<Fabric>| served.find(fabric.id(at)).is_some_and(|at| served[at].lid.is_unicast());
            let new_master = self.serves && !self.served.as_ref().is_some_and(known) || held.sm_lid != self.sm_lid;
            wanted.client_reregister = new_master && fabric[at].is_active() && held.has(capability::CLIENT_REREGISTER);
            self.differs(fabric, at, &wanted).then_some(wanted)
        })
        .await
    }

    /// Gives switch ports the settings that cannot ride on the Set that arms them. A new MTU or number of lanes makes
    /// a port divide its buffers anew, which no SM is known to ask for together with a change of state.
    pub async fn adjust(&self, setter: &Setter<'_>, fabric: &mut Fabric) -> Failures {
        self.set_all(setter, fabric, usable(fabric), "ports configured", |fabric, at| {
            let (held, wanted) = (&fabric[at].info, self.wanted(fabric, at));
            let new_buffers =
                (held.neighbor_mtu, held.operational_vls) != (wanted.neighbor_mtu, wanted.operational_vls);
            let needed = if held.state == PortState::INIT { new_buffers } else { self.differs(fabric, at, &wanted) };
            (needed && fabric[at.node].is_switch() && at.number != 0).then_some(wanted)
        })
        .await
    }

    pub async fn arm(&self, setter: &Setter<'_>, fabric: &mut Fabric) -> Failures {
        self.set_all(setter, fabric, usable(fabric), "ports armed", |fabric, at| {
            (fabric[at].state == PortState::INIT)
                .then(|| PortInfo { state: PortState::ARMED, ..self.wanted(fabric, at) })
        })
        .await
    }

    /// Activates the armed links between switches, or else all the others.
    pub async fn activate(&self, setter: &Setter<'_>, fabric: &mut Fabric, between_switches: bool) -> Failures {
        self.set_all(setter, fabric, usable(fabric), "ports activated", |fabric, at| {
            let peer = fabric[at].peer.unwrap_or(at);
            let ready = fabric[at].state == PortState::ARMED && fabric[peer].state >= PortState::ARMED;
            let in_turn = between_switches == (fabric[at.node].is_switch() && fabric[peer.node].is_switch());
            (ready && in_turn).then(|| PortInfo { state: PortState::ACTIVE, ..self.wanted(fabric, at) })
        })
        .await
    }

    async fn set_all(
        &self,
        setter: &Setter<'_>,
        fabric: &mut Fabric,
        mut ports: Vec<PortRef>,
        what: &str,
        decide: impl Fn(&Fabric, PortRef) -> Option<PortInfo>,
    ) -> Failures {
        ports.retain(|&at| fabric[at].known && !fabric[at.node].stale && decide(fabric, at).is_some());
        let answers = each(ports.chunk_by(|a, b| a.node == b.node), async |ports| {
            let mut answers = Vec::with_capacity(ports.len());
            for (at, wanted) in ports.iter().filter_map(|&at| Some((at, decide(fabric, at)?))) {
                answers.push((at, set_port(setter, fabric, at, wanted).await));
            }
            answers
        });
        let mut failures = Failures::new();
        for (at, answer) in answers.await.into_iter().flatten() {
            match answer {
                Ok(info) => fabric[at.node].set_port_info(at.number, info),
                Err(why) => failures.push((at, why)),
            }
        }
        setter.journal.did(what, (ports.len() - failures.len()) as u64);
        failures
    }
}

/// The ports that should be Active by now, and are not.
pub fn laggards(fabric: &Fabric) -> impl Iterator<Item = PortRef> {
    usable(fabric).into_iter().filter(|&at| !fabric[at].is_active() && !fabric[at.node].stale)
}

/// The ports that can be brought up: both ends known, and the end port, if there is one, with a LID.
fn usable(fabric: &Fabric) -> Vec<PortRef> {
    let ready = |end: PortRef| {
        let addressed = fabric[end].lid.is_unicast() && fabric[end].lid == fabric[end].info.lid;
        fabric[end].known && (addressed || fabric[end.node].is_switch() && end.number != 0)
    };
    let ports = fabric.ports().filter(|(at, port)| match port.peer {
        Some(peer) => port.is_up() && ready(*at) && ready(peer),
        None => at.number == 0 && fabric[at.node].enhanced_port0 && ready(*at),
    });
    ports.map(|(at, _)| at).collect()
}

async fn set_port(
    setter: &Setter<'_>,
    fabric: &Fabric,
    at: PortRef,
    wanted: PortInfo,
) -> Result<PortInfo, RequestError> {
    let (held, modifier) = (fabric[at].info, fabric[at.node].port_modifier(at.number));
    match setter.set(fabric, at, modifier, &wanted, || describe(&held, &wanted)).await {
        Ok(_) if setter.dry_run => {
            let PortInfo { physical_state, link_down_default, width_enabled, speed_enabled, .. } = held;
            let (state, PortInfo { ext_speed_enabled, ext2_speed_enabled, .. }) = (wanted.state.max(held.state), held);
            let enabled = PortInfo { width_enabled, speed_enabled, ext_speed_enabled, ext2_speed_enabled, ..wanted };
            Ok(PortInfo { state, physical_state, link_down_default, ..enabled })
        }
        // A port refuses a state that it has already reached: by a try whose reply was lost, or by receiving data.
        Err(RequestError::Refused(status)) if wanted.state != PortState::NO_CHANGE => {
            let now: PortInfo = setter.get(fabric, at, modifier).await?;
            if now.state >= wanted.state { Ok(now) } else { Err(RequestError::Refused(status)) }
        }
        answer => answer,
    }
}

/// The fields that a Set changes, such as `lid 0 -> 7, state Init -> Armed`.
fn describe(held: &PortInfo, wanted: &PortInfo) -> String {
    let [before, unchanged, after] = [*held, held.unchanged(), *wanted].map(|info| info.to_bytes());
    let fields = PortInfo::fields().iter().filter(|field| field.kind != Kind::Secret);
    let changed = fields.filter(|field| field.code(&unchanged) != field.code(&after));
    let shown = |field: &crate::wire::field::Field| -> [Value; 2] { [field.value(&before), field.value(&after)] };
    let parts: Vec<String> =
        changed.map(|field| format!("{} {} -> {}", field.name, shown(field)[0], shown(field)[1])).collect();
    parts.join(", ")
}

fn most_lanes(limit: Option<u8>) -> VirtualLanes {
    let codes = (VirtualLanes::ONE.0..=VirtualLanes::FIFTEEN.0).map(VirtualLanes);
    codes.rev().find(|lanes| limit.is_none_or(|limit| lanes.count() <= limit)).unwrap_or(VirtualLanes::ONE)
}
