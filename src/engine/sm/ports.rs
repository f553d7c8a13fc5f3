//! What each port should hold, and the stages that bring links up. The defaults are OpenSM's (`osm_base.h`).

use rustc_hash::FxHashSet;

use super::effects;
use super::setter::{Failures, Planned, Setter};
use crate::config::qos::PortKind;
use crate::config::sm::Settings;
use crate::engine::driver::{PortChange, each};
use crate::model::fabric::{DeviceError, Fabric, MKeyState, PortReading, PortRef, PortSetup};
use crate::model::sweep::Work;
use crate::types::{FabricKind, Lid, PortState, SourceLids};

/// About a second. These three are exponents of 4.096 µs.
const SUBNET_TIMEOUT: u8 = 18;
const HEAD_OF_QUEUE_LIFETIME: u8 = 18;
/// A quarter of that toward adapters, so that a stuck host does not hold up a switch for long.
const LEAF_HEAD_OF_QUEUE_LIFETIME: u8 = 16;
const VL_STALL_COUNT: u8 = 7;
/// How many errors in a window make a port send trap 129 or 130.
const ERROR_THRESHOLD: u8 = 8;

/// What holds for the whole subnet in one pass.
pub struct PortPlan<'a> {
    pub settings: &'a Settings,
    pub prefix: u64,
    pub sm_lid: Lid,
    /// The ports of switches whose P_Key tables are in place, and are to be enforced.
    pub enforcing: FxHashSet<PortRef>,
    /// Ports that must not come up in this pass. Their peers do not either.
    pub held_back: FxHashSet<PortRef>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    BetweenSwitches,
    Others,
}

impl PortPlan<'_> {
    /// Gives each end port its LID, its M_Key and the SM's address.
    pub async fn configure_end_ports(&self, setter: &Setter<'_>, fabric: &mut Fabric) -> Failures {
        let decide = |fabric: &Fabric, at: PortRef| {
            let port = &fabric[at];
            let setup = self.wanted(fabric, at);
            // A link divides its buffers among its VLs as it enters Init. So, as `lid_mgr_set_physp_pi` in OpenSM does,
            // an adapter's port is taken logically Down with a new MTU or number of VLs. It is back in Init at once.
            let needs_down = at.number != 0 && changes_buffers(fabric, &port.setup, &setup);
            let change = PortChange { setup, state: needs_down.then_some(PortState::DOWN) };
            (setup != port.setup || port.m_key == MKeyState::Outdated).then_some(change)
        };
        // Ours goes first and alone, since every other Set would be lost while its link is Down.
        let addressed = fabric.end_ports().filter(|(_, port)| port.lid.is_assigned()).map(|(at, _)| at);
        let (ours, others) = addressed.partition(|&at| at == fabric.local);
        let mut failures = set_ports(setter, fabric, ours, Work::PortsConfigured, decide).await;
        if failures.is_empty() {
            failures = set_ports(setter, fabric, others, Work::PortsConfigured, decide).await;
        }
        failures
    }

    /// Gives the external ports of switches the settings that cannot ride on the Set that arms them: any for a port
    /// that is past Init, and a new MTU or number of VLs, which OpenSM also sets before it arms (`osm_link_mgr.c`).
    pub async fn adjust_switch_ports(&self, setter: &Setter<'_>, fabric: &mut Fabric) -> Failures {
        let mut ports = usable(fabric);
        ports.retain(|at| fabric[at.node].is_switch() && at.number != 0);
        set_ports(setter, fabric, ports, Work::PortsConfigured, |fabric, at| {
            let port = &fabric[at];
            let setup = self.wanted(fabric, at);
            let is_needed = if port.state == PortState::INIT {
                changes_buffers(fabric, &port.setup, &setup)
            } else {
                setup != port.setup
            };
            is_needed.then_some(PortChange { setup, state: None })
        })
        .await
    }

    pub async fn arm(&self, setter: &Setter<'_>, fabric: &mut Fabric) -> Failures {
        set_ports(setter, fabric, self.free_to_come_up(fabric), Work::PortsArmed, |fabric, at| {
            let is_in_init = fabric[at].state == PortState::INIT;
            is_in_init.then(|| PortChange { setup: self.wanted(fabric, at), state: Some(PortState::ARMED) })
        })
        .await
    }

    pub async fn activate(&self, setter: &Setter<'_>, fabric: &mut Fabric, links: Links) -> Failures {
        set_ports(setter, fabric, self.free_to_come_up(fabric), Work::PortsActivated, |fabric, at| {
            let peer = fabric[at].peer.unwrap_or(at);
            let is_ready = fabric[at].state == PortState::ARMED && fabric[peer].state >= PortState::ARMED;
            let between_switches = fabric[at.node].is_switch() && fabric[peer.node].is_switch();
            let is_in_turn = between_switches == (links == Links::BetweenSwitches);
            (is_ready && is_in_turn)
                .then(|| PortChange { setup: self.wanted(fabric, at), state: Some(PortState::ACTIVE) })
        })
        .await
    }

    /// Takes the links of these ports of switches back to Init, where they carry no data.
    pub async fn take_down(&self, setter: &Setter<'_>, fabric: &mut Fabric, ports: Vec<PortRef>) -> Failures {
        set_ports(setter, fabric, ports, Work::PortsConfigured, |fabric, at| {
            Some(PortChange { setup: fabric[at].setup, state: Some(PortState::DOWN) })
        })
        .await
    }

    fn free_to_come_up(&self, fabric: &Fabric) -> Vec<PortRef> {
        let mut ports = usable(fabric);
        if !self.held_back.is_empty() {
            let is_held_back = |at: PortRef| self.held_back.contains(&at);
            ports.retain(|&at| !is_held_back(at) && !fabric[at].peer.is_some_and(is_held_back));
        }
        ports
    }

    fn wanted(&self, fabric: &Fabric, at: PortRef) -> PortSetup {
        let node = &fabric[at.node];
        let port = &fabric[at];
        let mut setup =
            if node.is_switch() && at.number != 0 { self.external_port(fabric, at) } else { self.end_port(fabric, at) };
        // A base port 0 has no link, and none of the fields that follow (`link_mgr_set_physp_pi` in OpenSM).
        if at.number == 0 && !node.enhanced_port0 {
            return setup;
        }
        let high_limit = self.settings.qos.of(PortKind::of(fabric, at)).high_limit;
        setup.vl_high_limit = high_limit.unwrap_or(setup.vl_high_limit);
        // Omni-Path has no such thresholds.
        if fabric.kind() == FabricKind::InfiniBand {
            if port.state == PortState::INIT {
                setup.link_error_threshold = ERROR_THRESHOLD;
                setup.overrun_threshold = ERROR_THRESHOLD;
            }
            setup.link_error_threshold = self.settings.link_error_threshold.unwrap_or(setup.link_error_threshold);
            setup.overrun_threshold = self.settings.overrun_threshold.unwrap_or(setup.overrun_threshold);
        }
        if at.number == 0 {
            setup.data_vls = setup.data_vls.min(vl_limit(self.settings.qos.max_vls));
        }

        // The MTU and VLs of a link that is past Init stay as they are, since a change would take it down.
        if port.state != PortState::INIT {
            return setup;
        }
        if let Some(peer) = port.peer.map(|peer| &fabric[peer]).filter(|peer| peer.known) {
            setup.mtu = port.capabilities.mtu.min(peer.capabilities.mtu);
            let shared_vls = port.capabilities.data_vls.min(peer.capabilities.data_vls);
            setup.data_vls = shared_vls.min(vl_limit(self.settings.qos.max_vls));
        } else if at.number == 0 {
            setup.mtu = port.capabilities.mtu;
        }
        setup
    }

    fn end_port(&self, fabric: &Fabric, at: PortRef) -> PortSetup {
        let port = &fabric[at];
        // Port 0 of a switch may be Active from the moment that the switch boots.
        let is_coming_up = !port.is_active() || (at.number == 0 && port.setup.lid != port.lid);
        let usual_timeout = if is_coming_up { SUBNET_TIMEOUT } else { port.setup.subnet_timeout };
        let mut lifetime = port.setup.head_of_queue_lifetime;
        if fabric[at.node].is_router() {
            let usual_lifetime = if is_coming_up { LEAF_HEAD_OF_QUEUE_LIFETIME } else { lifetime };
            lifetime = self.settings.leaf_head_of_queue_lifetime.unwrap_or(usual_lifetime);
        }
        PortSetup {
            lid: port.lid,
            lmc: port.lmc,
            subnet_prefix: self.prefix,
            sm_lid: self.sm_lid,
            sm_sl: self.settings.sm_sl.unwrap_or(port.setup.sm_sl),
            head_of_queue_lifetime: lifetime,
            subnet_timeout: self.settings.subnet_timeout.unwrap_or(usual_timeout),
            ..port.setup
        }
    }

    /// Defaults go only to a port that is coming up. An Active one keeps what it has unless the config differs.
    fn external_port(&self, fabric: &Fabric, at: PortRef) -> PortSetup {
        let port = &fabric[at];
        let mut setup = port.setup;
        let faces_switch = port.peer.is_some_and(|peer| fabric[peer.node].is_switch());
        let (configured_lifetime, usual_lifetime) = if faces_switch {
            (self.settings.head_of_queue_lifetime, HEAD_OF_QUEUE_LIFETIME)
        } else {
            (self.settings.leaf_head_of_queue_lifetime, LEAF_HEAD_OF_QUEUE_LIFETIME)
        };
        if !port.is_active() {
            setup.head_of_queue_lifetime = usual_lifetime;
            setup.vl_stall_count = VL_STALL_COUNT;
        }
        setup.head_of_queue_lifetime = configured_lifetime.unwrap_or(setup.head_of_queue_lifetime);
        let stall_count = if faces_switch { self.settings.vl_stall_count } else { self.settings.leaf_vl_stall_count };
        setup.vl_stall_count = stall_count.unwrap_or(setup.vl_stall_count);

        // An Omni-Path switch drops what an adapter sends from any LID but its own.
        if fabric.kind() == FabricKind::OmniPath
            && (setup.sources.is_some() || !port.is_active())
            && let Some(peer) = port.peer.map(|peer| &fabric[peer])
        {
            setup.sources = Some(SourceLids { lid: peer.lid, lmc: peer.lmc });
        }

        // Enforcement toward an adapter is turned off only by the config. Between switches it would stop every
        // partition but those of the adapter that was last cabled there.
        if self.enforcing.contains(&at) {
            let enforcement = self.settings.partition_enforcement.unwrap_or_default();
            setup.enforce_inbound = enforcement.inbound() && fabric[at.node].switch.can_enforce_inbound;
            setup.enforce_outbound = enforcement.outbound() && fabric[at.node].switch.can_enforce_outbound;
        } else if faces_switch && (!port.is_active() || !self.settings.partitions.is_empty()) {
            setup.enforce_inbound = false;
            setup.enforce_outbound = false;
        }
        setup
    }
}

/// The ports that should be Active by now, and are not.
pub fn not_yet_active(fabric: &Fabric) -> impl Iterator<Item = PortRef> {
    usable(fabric).into_iter().filter(|&at| !fabric[at].is_active() && !fabric[at.node].stale)
}

/// The ports that can be brought up: both ends known, and the end port, if there is one, with its LID.
fn usable(fabric: &Fabric) -> Vec<PortRef> {
    let is_ready = |end: PortRef| {
        let port = &fabric[end];
        let needs_no_lid = fabric[end.node].is_switch() && end.number != 0;
        port.known && (needs_no_lid || (port.lid.is_assigned() && port.lid == port.setup.lid))
    };
    let ports = fabric.ports().filter(|(at, port)| match port.peer {
        Some(peer) => port.is_up() && is_ready(*at) && is_ready(peer),
        None => at.number == 0 && fabric[at.node].enhanced_port0 && is_ready(*at),
    });
    ports.map(|(at, _)| at).collect()
}

/// On Omni-Path a table of its own divides the buffers, so there the MTU and the VLs can ride on any Set.
fn changes_buffers(fabric: &Fabric, held: &PortSetup, wanted: &PortSetup) -> bool {
    fabric.kind() == FabricKind::InfiniBand && (held.mtu != wanted.mtu || held.data_vls != wanted.data_vls)
}

/// The most data VLs that a link can be given without exceeding `configured`.
fn vl_limit(configured: Option<u8>) -> u8 {
    const POSSIBLE: [u8; 5] = [15, 8, 4, 2, 1];
    POSSIBLE.into_iter().find(|&count| configured.is_none_or(|most| count <= most)).unwrap_or(1)
}

/// Sends each port the change that `decide` gives it, if any, and takes the answers into the model.
async fn set_ports(
    setter: &Setter<'_>,
    fabric: &mut Fabric,
    ports: Vec<PortRef>,
    work: Work,
    decide: impl Fn(&Fabric, PortRef) -> Option<PortChange>,
) -> Failures {
    let answering = ports.into_iter().filter(|&at| fabric[at].known && !fabric[at.node].stale);
    let changes: Vec<(PortRef, PortChange)> = answering.filter_map(|at| Some((at, decide(fabric, at)?))).collect();
    // A node is sent one Set at a time.
    let by_node = changes.chunk_by(|(a, _), (b, _)| a.node == b.node);
    let answers = each(by_node, async |changes| {
        let mut answers = Vec::with_capacity(changes.len());
        for &(at, change) in changes {
            answers.push(set_port(setter, fabric, at, change).await);
        }
        answers
    })
    .await;

    let mut failures = Failures::new();
    for (&(at, _), answer) in changes.iter().zip(answers.into_iter().flatten()) {
        match answer {
            Ok(reading) => fabric[at.node].update_port(at.number, reading),
            Err(why) => failures.push((at, why)),
        }
    }
    setter.journal.did(work, (changes.len() - failures.len()) as u64);
    failures
}

async fn set_port(
    setter: &Setter<'_>,
    fabric: &Fabric,
    at: PortRef,
    change: PortChange,
) -> Result<PortReading, DeviceError> {
    let node = &fabric[at.node];
    let send = async |agent| setter.driver.set_port(agent, node, at.number, change).await;
    let preview = || {
        let preview = setter.driver.preview_port(node, at.number, change);
        let kinds = effects::of_port_change(fabric, at, change);
        Planned { description: preview.description, kinds, outcome: preview.outcome }
    };
    let mut reading = setter.set(fabric, at, send, preview).await?;
    if change.state == Some(PortState::DOWN) {
        // The lanes stay trained, so whatever the answer shows, the link is in Init by the time that it arrives.
        reading.state = PortState::INIT;
        reading.rate = fabric[at].rate;
    }
    Ok(reading)
}
