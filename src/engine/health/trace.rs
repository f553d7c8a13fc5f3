//! Why one port can or cannot reach another, from what the devices hold right now.

use crate::api::Failure;
use crate::api::counters::ReadPorts;
use crate::api::health::{Hop, Path, Trace, Verdict};
use crate::engine::{Context, counters};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Lid, PKey, PortId, PortNumber, PortState};
use crate::wire::Attribute;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{LinearForwardingTable, NO_ROUTE, PKeyTable, SwitchInfo};
use crate::wire::sa::{LinearForwardingRecord, Mask, PathRecord};

pub async fn run(cx: &Context, counters: &counters::Service, trace: Trace) -> Result<Path, Failure> {
    let fabric = cx.handle.surveyed().await?;
    let mut tracer = Tracer { cx, fabric: &fabric, checks: Vec::new(), cables: Default::default() };
    tracer.check(trace.from, trace.to).await;

    let cables = tracer.cables.iter().flatten();
    let ports: Vec<PortId> = cables.flat_map(|cable| [cable.from, cable.to]).map(|end| fabric.id(end)).collect();
    // A continuous engine has counters already, and a hop that does not answer must not hold up the rest.
    if !cx.options.continuous {
        counters.collect(ports.clone()).await;
    }
    let mut read = counters.ports(&ReadPorts { ports, window: trace.window, watch: true, charts: 0 })?.into_iter();
    let mut hop = |cable: Cable| {
        Some(Hop { from: read.next()?, to: read.next()?, state: cable.state, rate: fabric[cable.from].rate })
    };
    let [forward, back] = tracer.cables.map(|cables| cables.into_iter().filter_map(&mut hop).collect());
    Ok(Path { checks: tracer.checks, forward, back })
}

struct Cable {
    from: PortRef,
    to: PortRef,
    state: PortState,
}

/// Why a check did not pass.
enum Stop {
    Failed(PortId, String),
    Unknown(String),
}

struct Tracer<'a> {
    cx: &'a Context,
    fabric: &'a Fabric,
    checks: Vec<Verdict>,
    /// There and back.
    cables: [Vec<Cable>; 2],
}

impl Tracer<'_> {
    /// Stops at the first check that fails.
    async fn check(&mut self, from: PortId, to: PortId) -> Option<()> {
        let links = async { Ok((self.link(from).await?, self.link(to).await?)) }.await;
        let ((from, from_lid), (to, to_lid)) = self.note("link", links, |_| "both ports are Active".into())??;
        let lids = self.lid(from, from_lid).and(self.lid(to, to_lid));
        self.note("lid", lids, |()| format!("from LID {from_lid} to LID {to_lid}"))?;
        let ways = [("route", from, to, to_lid), ("return_route", to, from, from_lid)];
        for (way, (check, from, to, lid)) in ways.into_iter().enumerate() {
            let arrived = self.walk(way, from, to, lid).await;
            let (hops, goal) = (self.cables[way].len(), self.fabric.label(to));
            self.note(check, arrived, |()| {
                format!("reaches {goal} in {hops} hop{}", if hops == 1 { "" } else { "s" })
            })?;
        }
        let shared = self.partition(from, to).await;
        self.note("partition", shared, |key| format!("both are in partition {key}")).map(drop)
    }

    /// Records a check. None if it failed; Some(None) if it could not be told.
    fn note<T>(&mut self, check: &str, result: Result<T, Stop>, say: impl FnOnce(&T) -> String) -> Option<Option<T>> {
        let (passed, message, port, value) = match result {
            Ok(value) => (Some(true), say(&value), None, Some(Some(value))),
            Err(Stop::Unknown(why)) => (None, why, None, Some(None)),
            Err(Stop::Failed(port, why)) => (Some(false), why, Some(port), None),
        };
        self.checks.push(Verdict { check: check.into(), passed, message, port });
        value
    }

    fn fail<T>(&self, at: PortRef, why: String) -> Result<T, Stop> {
        Err(Stop::Failed(self.fabric.id(at), why))
    }

    async fn get<A: Attribute>(&self, port: PortRef, modifier: u32) -> Option<A> {
        let route = self.fabric.route_to(port).filter(|_| !self.fabric.from_sa)?;
        self.cx.client.get(route, modifier).await.ok()
    }

    async fn port_info(&self, port: PortRef) -> Option<PortInfo> {
        self.get(port, self.fabric[port.node].port_modifier(port.number)).await
    }

    /// Checks that a port's link is Active, and gives its end port with the LID.
    async fn link(&self, id: PortId) -> Result<(PortRef, Lid), Stop> {
        let fabric = self.fabric;
        let Some(at) = fabric.find(id) else {
            let mut ports = fabric.ports().filter_map(|(at, port)| Some((at, port.lost.as_deref()?)));
            return match ports.find(|(_, lost)| lost.port == id) {
                Some((at, _)) => self.fail(at, format!("the link {} is down", fabric.cable_label(at))),
                None => Err(Stop::Failed(id, format!("{id} is not on this fabric"))),
            };
        };
        if fabric[at.node].is_switch() {
            let end = PortRef::new(at.node, 0);
            return Ok((end, self.port_info(end).await.map_or(fabric[end].lid, |info| info.lid)));
        }
        let info = self.port_info(at).await;
        let state = match (info, fabric[at].peer) {
            (Some(info), _) => info.state,
            (None, Some(peer)) => self.port_info(peer).await.map_or(fabric[at].state, |info| info.state),
            (None, None) => PortState::DOWN,
        };
        match state {
            PortState::DOWN => self.fail(at, format!("the link {} is down", fabric.cable_label(at))),
            _ if state < PortState::ACTIVE => {
                self.fail(at, format!("the link {} is in {state}, not Active", fabric.cable_label(at)))
            }
            _ if info.is_none() && !fabric.from_sa => {
                self.fail(at, format!("{} does not answer, though its link is Active", fabric.label(at)))
            }
            _ => Ok((at, info.map_or(fabric[at].lid, |info| info.lid))),
        }
    }

    fn lid(&self, at: PortRef, lid: Lid) -> Result<(), Stop> {
        let fabric = self.fabric;
        if !lid.is_assigned() {
            return self.fail(at, format!("{} has no LID", fabric.label(at)));
        }
        match fabric.end_ports().find(|&(other, port)| other != at && port.lid.range(port.lmc).any(|own| own == lid)) {
            Some((other, _)) => {
                self.fail(at, format!("{} and {} both have LID {lid}", fabric.label(at), fabric.label(other)))
            }
            None => Ok(()),
        }
    }

    async fn walk(&mut self, way: usize, from: PortRef, to: PortRef, lid: Lid) -> Result<(), Stop> {
        let (fabric, mut at) = (self.fabric, from);
        let goal = format!("{} (LID {lid})", fabric.label(to));
        while at != to {
            let (node, name) = (&fabric[at.node], fabric.node_label(at.node));
            let number = match node.is_switch() {
                true => self.exit(at, lid).await?,
                false if self.cables[way].is_empty() => at.number,
                false => return self.fail(at, format!("the route to {goal} ends at {}", fabric.label(at))),
            };
            let out = PortRef::new(at.node, number);
            match number {
                NO_ROUTE => return self.fail(at, format!("{name} has no route to {goal}")),
                0 => return self.fail(at, format!("{name} keeps packets for {goal} to itself")),
                _ if usize::from(number) >= node.ports.len() => {
                    return self.fail(at, format!("{name} routes {goal} to port {number}, which it does not have"));
                }
                _ if self.cables[way].iter().any(|cable| cable.from == out) => {
                    return self.fail(out, format!("the route to {goal} circles back to {name}"));
                }
                _ => {}
            }
            let state = self.port_info(out).await.map_or(fabric[out].state, |info| info.state);
            if let Some(peer) = fabric[out].peer {
                self.cables[way].push(Cable { from: out, to: peer, state });
            }
            let via = fabric.cable_label(out);
            if state < PortState::ACTIVE {
                return self.fail(out, format!("the route to {goal} takes {via}, which is {state}"));
            }
            let peer = fabric[out].peer.ok_or_else(|| Stop::Unknown(format!("what lies behind {via} is unknown")))?;
            at = PortRef::new(peer.node, fabric[peer.node].end_port(peer.number).number);
        }
        Ok(())
    }

    /// The entry of a switch's forwarding table.
    async fn exit(&self, switch: PortRef, lid: Lid) -> Result<PortNumber, Stop> {
        let (block, entry) = (lid.index() / LinearForwardingTable::LIDS, lid.index() % LinearForwardingTable::LIDS);
        let unread = || {
            Stop::Unknown(format!("the forwarding table of {} could not be read", self.fabric.node_label(switch.node)))
        };
        if self.fabric.from_sa {
            let template =
                LinearForwardingRecord { lid: self.fabric.lid(switch), block: block as u16, ..Default::default() };
            let mask = Mask::named::<LinearForwardingRecord>(&["lid", "block"]);
            let records = self.cx.driver.sa_table(&self.cx.settings(), &template, mask).await.unwrap_or_default();
            return records.first().map(|record| record.ports[entry]).ok_or_else(unread);
        }
        // A switch drops what is above its top LID, whatever its table holds there.
        if lid > self.get::<SwitchInfo>(switch, 0).await.ok_or_else(unread)?.linear_top {
            return Ok(NO_ROUTE);
        }
        Ok(self.get::<LinearForwardingTable>(switch, block as u32).await.ok_or_else(unread)?.ports[entry])
    }

    async fn partition(&self, from: PortRef, to: PortRef) -> Result<PKey, Stop> {
        if self.fabric.from_sa {
            return self.partition_by_path(from, to).await;
        }
        let (ours, theirs) = (self.pkeys(from).await?, self.pkeys(to).await?);
        if let Some(key) = ours.iter().find(|key| theirs.iter().any(|&other| key.admits(other))) {
            return Ok(key.with_membership(false));
        }
        let pair = format!("{} and {}", self.fabric.label(from), self.fabric.label(to));
        let list = |keys: &[PKey]| keys.iter().map(PKey::to_string).collect::<Vec<_>>().join(" ");
        let keys = format!("keys [{}] and [{}]", list(&ours), list(&theirs));
        match ours.iter().any(|key| theirs.iter().any(|other| other.base() == key.base())) {
            true => self.fail(from, format!("{pair} share only partitions in which both are limited members: {keys}")),
            false => self.fail(from, format!("{pair} share no partition: {keys}")),
        }
    }

    /// The SA shows P_Key tables only to those who have its key, but it gives a path only within a shared partition.
    async fn partition_by_path(&self, from: PortRef, to: PortRef) -> Result<PKey, Stop> {
        let template = PathRecord { slid: self.fabric.lid(from), dlid: self.fabric.lid(to), ..Default::default() };
        let paths =
            self.cx.driver.sa_table(&self.cx.settings(), &template, Mask::named::<PathRecord>(&["slid", "dlid"])).await;
        let why = "the SA gives no path: the two share no partition, or none with our port";
        let first = paths.unwrap_or_default().first().map(|path| path.pkey.with_membership(false));
        first.ok_or_else(|| Stop::Unknown(why.into()))
    }

    async fn pkeys(&self, port: PortRef) -> Result<Vec<PKey>, Stop> {
        let unread = || Stop::Unknown(format!("the P_Key table of {} could not be read", self.fabric.label(port)));
        let mut keys = Vec::new();
        for block in 0..usize::from(self.fabric[port.node].info.partition_cap).div_ceil(PKeyTable::KEYS).max(1) {
            let table: PKeyTable = self.get(port, PKeyTable::modifier(0, block)).await.ok_or_else(unread)?;
            keys.extend(table.pkeys.into_iter().filter(|key| key.base() != 0));
        }
        Ok(keys)
    }
}
