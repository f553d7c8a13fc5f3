//! The commands of ibsim's console.

use std::time::Duration;

use crate::formats::text;
use crate::sim::fault::require;
use crate::sim::model::{NodeIx, PortIx};
use crate::sim::world::World;
use crate::sim::{Counter, Fault, Quirk, SimError, Simulator};
use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;

pub const HELP: &str = r#"Unlink "NODE"[PORT]                      pull the cable; without [PORT], all of the node's
ReLink "NODE"[PORT]                      put it back
Link "NODE"[PORT] "NODE"[PORT]           lay a new cable
Error "NODE"[PORT] PERCENT [ATTRIBUTE]   lose packets there, or only requests for one attribute
PerformanceSet "NODE"[PORT] PortCounters.SymbolErrorCounter=7
Baselid "NODE"[PORT] LID [LMC]           change a port's LID
Guid "NODE"[PORT] GUID                   change a port's GUID; without [PORT], the node's
Wait SECONDS                             pause before the next command
Help
Quit
NODE is an id such as S-0002c90300a00000, a GUID or a name."#;

#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    /// What was done, in any number of lines.
    Done(Vec<String>),
    Wait(Duration),
    Quit,
}

impl Simulator {
    /// Carries out one line of ibsim's console.
    pub fn command(&self, line: &str) -> Result<Reply, SimError> {
        let line = line.trim();
        let (verb, rest) = line.split_at(line.find(|c: char| c.is_whitespace() || c == '"').unwrap_or(line.len()));
        let mut words = Words(rest);
        let act = match verb.to_lowercase().as_str() {
            "unlink" => World::unlink,
            "relink" => World::relink,
            "link" => World::link,
            "error" => World::error,
            "performanceset" => World::performance_set,
            "baselid" => World::base_lid,
            "guid" => World::change_guid,
            "wait" => return Ok(Reply::Wait(Duration::from_secs(words.number::<u32>("a number of seconds")?.into()))),
            "help" | "?" => return Ok(Reply::Done(HELP.lines().map(String::from).collect())),
            "quit" | "q" => return Ok(Reply::Quit),
            // The fabric needs no starting, but scripts for ibsim say so.
            verb if verb.is_empty() || verb.starts_with('#') || verb == "start" => return Ok(Reply::Done(Vec::new())),
            _ => return Err(SimError::Invalid(format!("{} is no command: try Help", text::excerpt(verb)))),
        };
        self.with(|world| act(world, &mut words)).map(Reply::Done)
    }
}

/// What is left of a line.
struct Words<'a>(&'a str);

fn expected(what: &str, found: &str) -> SimError {
    let found = if found.trim().is_empty() { "nothing".into() } else { text::excerpt(found.trim()) };
    SimError::Invalid(format!("expected {what}, but found {found}"))
}

impl Words<'_> {
    /// `"NODE"` or `"NODE"[PORT]`.
    fn place(&mut self, world: &World) -> Result<(NodeIx, Option<PortIx>), SimError> {
        let quoted = self.0.trim_start().strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (name, rest) = quoted.ok_or_else(|| expected("a node's name in quotes", self.0))?;
        let node = world.node_named(name)?;
        self.0 = rest;
        let Some(rest) = rest.trim_start().strip_prefix('[') else { return Ok((node, None)) };
        let (number, rest) = rest.split_once(']').ok_or_else(|| expected("[PORT]", self.0))?;
        let port = number.trim().parse().ok().and_then(|number| world.nodes[node].port(number));
        self.0 = rest;
        let missing =
            || SimError::Invalid(format!("{} has no port {}", world.nodes[node].label(), text::excerpt(number)));
        Ok((node, Some(port.ok_or_else(missing)?)))
    }

    fn port(&mut self, world: &World) -> Result<PortIx, SimError> {
        self.place(world)?.1.ok_or_else(|| expected("[PORT]", self.0))
    }

    fn number<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T, SimError> {
        let rest = self.0.trim_start();
        let (word, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        self.0 = rest;
        text::number(word).and_then(|number| number.try_into().ok()).ok_or_else(|| expected(what, word))
    }

    fn is_empty(&self) -> bool {
        self.0.trim().is_empty() || self.0.trim_start().starts_with('#')
    }

    /// Something left over may be a mistyped port, without which the command would hit the whole node.
    fn end(&self) -> Result<(), SimError> {
        if self.is_empty() { Ok(()) } else { Err(expected("the end of the line", self.0)) }
    }
}

type Said = Result<Vec<String>, SimError>;

impl World {
    /// The port, or else all of the node's that have cables.
    fn cabled(&self, (node, port): (NodeIx, Option<PortIx>)) -> Vec<PortIx> {
        let all = || self.nodes[node].ports().filter(|&port| self.ports[port].cable.is_some()).collect();
        port.map_or_else(all, |port| vec![port])
    }

    fn unlink(&mut self, words: &mut Words<'_>) -> Said {
        let ports = self.cabled(words.place(self)?);
        words.end()?;
        ports.into_iter().map(|port| self.apply(&Fault::Pull { port: self.port_id(port) })).collect()
    }

    fn relink(&mut self, words: &mut Words<'_>) -> Said {
        let ports = self.cabled(words.place(self)?);
        words.end()?;
        ports.into_iter().map(|port| self.plug_at_once(port, &Fault::Plug { port: self.port_id(port) })).collect()
    }

    fn link(&mut self, words: &mut Words<'_>) -> Said {
        let (port, peer) = (words.port(self)?, words.port(self)?);
        words.end()?;
        Ok(vec![self.plug_at_once(port, &Fault::Connect { port: self.port_id(port), peer: self.port_id(peer) })?])
    }

    /// Scripts for ibsim do not wait for a link to train.
    fn plug_at_once(&mut self, port: PortIx, fault: &Fault) -> Result<String, SimError> {
        let said = self.apply(fault)?;
        if let Some(cable) = self.ports[port].cable.filter(|_| self.ports[port].peer.is_none()) {
            self.link_up(cable);
        }
        Ok(said)
    }

    fn error(&mut self, words: &mut Words<'_>) -> Said {
        let (node, port) = words.place(self)?;
        let percent: u8 = words.number("a percentage")?;
        require(percent <= 100, || "a percentage is at most 100".into())?;
        let attribute: u16 = if words.is_empty() { 0 } else { words.number("an attribute's number")? };
        words.end()?;
        let chance = f64::from(percent) / 100.0;
        let number = port.map(|port| self.ports[port].number).filter(|&number| number != 0);
        let on_cables = attribute == 0 && (port.is_none() || number.is_some());
        // Each command replaces the one before, of whichever kind.
        let (at_agent, on_cable) = if on_cables { (0.0, chance) } else { (chance, 0.0) };
        let flaky =
            Quirk::Flaky { arrival: number, attribute: Some(attribute).filter(|&id| id != 0), chance: at_agent };
        self.set_quirk(self.nodes[node].guid, flaky)?;
        for port in
            self.cabled((node, port)).into_iter().filter(|&port| self.ports[port].cable.is_some()).collect::<Vec<_>>()
        {
            self.apply(&Fault::Loss { port: self.port_id(port), chance: on_cable, burst: 1 })?;
        }
        let place = port.map_or_else(|| self.nodes[node].label(), |port| self.label(port));
        let what = if attribute == 0 { "packets".into() } else { format!("requests for attribute {attribute:#x}") };
        Ok(vec![format!("{place} loses {percent}% of {what}")])
    }

    fn performance_set(&mut self, words: &mut Words<'_>) -> Said {
        let port = self.port_id(words.port(self)?);
        let parts = words.0.split_once('.').and_then(|(_, assignment)| assignment.split_once('='));
        let (name, value) = parts.ok_or_else(|| expected("ATTRIBUTE.COUNTER=VALUE", words.0))?;
        let counter = Counter::named(name.trim()).ok_or_else(|| expected("a counter as perfquery names it", name))?;
        words.0 = value;
        let value = words.number("a number")?;
        words.end()?;
        Ok(vec![self.apply(&Fault::SetCounter { port, counter, value })?])
    }

    fn base_lid(&mut self, words: &mut Words<'_>) -> Said {
        let (node, port) = words.place(self)?;
        let port = self.end_port(port.unwrap_or_else(|| self.usual_port(&self.nodes[node])));
        let lid = Lid(words.number("a LID")?);
        let lmc = if words.is_empty() { self.ports[port].info.lmc } else { words.number("an LMC")? };
        words.end()?;
        require(lid <= Lid::LAST_UNICAST && lmc <= 7, || "a LID is at most 49151, and an LMC at most 7".into())?;
        (self.ports[port].info.lid, self.ports[port].info.lmc) = (lid, lmc);
        self.disturb_traffic();
        Ok(vec![format!("{} has LID {lid}", self.label(port))])
    }

    fn change_guid(&mut self, words: &mut Words<'_>) -> Said {
        let (node, port) = words.place(self)?;
        let guid = Guid(words.number("a GUID")?);
        words.end()?;
        match port.map(|port| self.end_port(port)) {
            Some(port) => self.ports[port].guid = guid,
            None => self.nodes[node].info.node_guid = guid,
        }
        Ok(vec![format!("{} has GUID {guid}", port.map_or_else(|| self.nodes[node].label(), |port| self.label(port)))])
    }
}
