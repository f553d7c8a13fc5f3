//! The commands of ibsim's console.

use std::time::Duration;

use super::words::{Place, Words, expected};
use crate::formats::scenario::{Counter, Fault};
use crate::formats::text;
use crate::sim::error::SimError;
use crate::sim::faults::Quirk;
use crate::sim::simulator::Simulator;
use crate::sim::world::{PortIx, World};
use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::mad::{Class, Method};
use crate::wire::opa;

pub const HELP: &str = r#"Unlink "NODE"[PORT]                      pull the cable; without [PORT], all of the node's
ReLink "NODE"[PORT]                      put it back
Link "NODE"[PORT] "NODE"[PORT]           lay a new cable
Error "NODE"[PORT] PERCENT [ATTRIBUTE]   lose packets there, or only requests for one attribute
PerformanceSet "NODE"[PORT] PortCounters.SymbolErrorCounter=7
Baselid "NODE"[PORT] LID [LMC]           change a port's LID
Guid "NODE"[PORT] GUID                   change a port's GUID; without [PORT], the node's
Width "NODE"[PORT] LANES                 narrow a link; on Omni-Path it stays up
Quality "NODE"[PORT] 1..5                set the link quality of an Omni-Path port
Count                                    how many MADs have arrived, by class, method and attribute
Drops                                    how many SMPs have found a VL15 buffer full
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

/// The lines that say what a command did.
type Done = Result<Vec<String>, SimError>;

impl Simulator {
    /// Carries out one line of ibsim's console.
    pub fn command(&self, line: &str) -> Result<Reply, SimError> {
        let line = line.trim();
        let verb_end = line.find(|c: char| c.is_whitespace() || c == '"').unwrap_or(line.len());
        let (verb, rest) = line.split_at(verb_end);
        let mut words = Words(rest);
        let act = match verb.to_lowercase().as_str() {
            "unlink" => unlink,
            "relink" => relink,
            "link" => link,
            "error" => error,
            "performanceset" => performance_set,
            "baselid" => base_lid,
            "guid" => guid,
            "width" => width,
            "quality" => quality,
            "count" => count,
            "drops" => drops,
            "wait" => {
                let seconds: u32 = words.number("a number of seconds")?;
                return Ok(Reply::Wait(Duration::from_secs(seconds.into())));
            }
            "help" | "?" => return Ok(Reply::Done(HELP.lines().map(String::from).collect())),
            "quit" | "q" => return Ok(Reply::Quit),
            // The fabric needs no starting, but scripts for ibsim say so.
            "" | "start" => return Ok(Reply::Done(Vec::new())),
            comment if comment.starts_with('#') => return Ok(Reply::Done(Vec::new())),
            _ => return Err(SimError::Invalid(format!("{} is no command: try Help", text::excerpt(verb)))),
        };
        self.with(|world| act(world, &mut words)).map(Reply::Done)
    }
}

fn unlink(world: &mut World, words: &mut Words<'_>) -> Done {
    let ports = ports_at(world, words.place(world)?);
    words.end()?;
    ports.into_iter().map(|port| world.apply(&Fault::Pull { port: world.port_id(port) })).collect()
}

fn relink(world: &mut World, words: &mut Words<'_>) -> Done {
    let ports = ports_at(world, words.place(world)?);
    words.end()?;
    let mut done = Vec::new();
    for port in ports {
        done.push(world.apply(&Fault::Plug { port: world.port_id(port) })?);
        skip_training(world, port);
    }
    Ok(done)
}

fn link(world: &mut World, words: &mut Words<'_>) -> Done {
    let port = words.port(world)?;
    let peer = words.port(world)?;
    words.end()?;
    let done = world.apply(&Fault::Connect { port: world.port_id(port), peer: world.port_id(peer) })?;
    skip_training(world, port);
    Ok(vec![done])
}

/// Scripts for ibsim do not wait for a link to train.
fn skip_training(world: &mut World, port: PortIx) {
    if world.ports[port].peer.is_none()
        && let Some(cable) = world.ports[port].cable
    {
        world.link_up(cable);
    }
}

fn error(world: &mut World, words: &mut Words<'_>) -> Done {
    let place = words.place(world)?;
    let percent: u8 = words.number("a percentage")?;
    if percent > 100 {
        return Err(SimError::invalid("a percentage is at most 100"));
    }
    let attribute: u16 = if words.is_empty() { 0 } else { words.number("an attribute's number")? };
    words.end()?;
    let attribute = (attribute != 0).then_some(attribute);
    let chance = f64::from(percent) / 100.0;

    // A cable cannot tell attributes apart, and a switch's port 0 has none. Then the agent drops the requests.
    let number = place.port.map(|port| world.ports[port].number);
    let at_agent = attribute.is_some() || number == Some(0);
    // Each command replaces the one before, of whichever kind, so both chances are set.
    let arrival = number.filter(|&number| number != 0);
    let flaky = Quirk::Flaky { arrival, attribute, chance: if at_agent { chance } else { 0.0 } };
    world.set_quirk(world.nodes[place.node].guid, flaky)?;
    for port in ports_at(world, place) {
        if world.ports[port].cable.is_some() {
            let chance = if at_agent { 0.0 } else { chance };
            world.apply(&Fault::Loss { port: world.port_id(port), chance, burst: 1 })?;
        }
    }

    let lost = match attribute {
        Some(attribute) => format!("requests for attribute {attribute:#x}"),
        None => "packets".into(),
    };
    Ok(vec![format!("{} loses {percent}% of {lost}", label(world, place))])
}

fn performance_set(world: &mut World, words: &mut Words<'_>) -> Done {
    let port = world.port_id(words.port(world)?);
    let assignment = words.0.split_once('.').and_then(|(_, assignment)| assignment.split_once('='));
    let (name, value) = assignment.ok_or_else(|| expected("ATTRIBUTE.COUNTER=VALUE", words.0))?;
    let counter = Counter::named(name.trim()).ok_or_else(|| expected("a counter as perfquery names it", name))?;
    words.0 = value;
    let value = words.number("a number")?;
    words.end()?;
    Ok(vec![world.apply(&Fault::SetCounter { port, counter, value })?])
}

fn width(world: &mut World, words: &mut Words<'_>) -> Done {
    let port = world.port_id(words.port(world)?);
    let lanes: u8 = words.number("a number of lanes")?;
    words.end()?;
    let width = lanes.to_string().parse().map_err(SimError::Invalid)?;
    Ok(vec![world.apply(&Fault::Degrade { port, width: Some(width), speed: None, until_reset: false })?])
}

fn quality(world: &mut World, words: &mut Words<'_>) -> Done {
    let port = world.port_id(words.port(world)?);
    let quality = words.number("a link quality")?;
    words.end()?;
    Ok(vec![world.apply(&Fault::LinkQuality { port, quality })?])
}

/// One line, so that a script knows when it has all of it.
fn count(world: &mut World, words: &mut Words<'_>) -> Done {
    words.end()?;
    let mut counts: Vec<_> = world.received.iter().collect();
    counts.sort_unstable();
    let entry = |((class, method, attribute), count): (&(Class, Method, u16), &u64)| {
        format!(" {:#04x}/{method}/{attribute:#06x}={count}", class.0)
    };
    Ok(vec![format!("arrived:{}", counts.into_iter().map(entry).collect::<String>())])
}

fn drops(world: &mut World, words: &mut Words<'_>) -> Done {
    words.end()?;
    Ok(vec![format!("dropped: {}", world.vl15_drops)])
}

fn base_lid(world: &mut World, words: &mut Words<'_>) -> Done {
    let place = words.place(world)?;
    let port = world.end_port(place.port.unwrap_or_else(|| world.usual_port(place.node)));
    let lid = Lid(words.number("a LID")?);
    let lmc = if words.is_empty() { world.ports[port].info.lmc } else { words.number("an LMC")? };
    words.end()?;
    let last = if world.is_omni_path() { opa::lids::LAST_UNICAST } else { Lid::LAST_UNICAST };
    if lid > last || lmc > PortInfo::MAX_LMC {
        return Err(SimError::Invalid(format!("a LID is at most {last}, and an LMC at most 7")));
    }
    world.ports[port].info.lid = lid;
    world.ports[port].info.lmc = lmc;
    world.disturb_traffic();
    Ok(vec![format!("{} has LID {lid}", world.label(port))])
}

fn guid(world: &mut World, words: &mut Words<'_>) -> Done {
    let place = words.place(world)?;
    let guid = Guid(words.number("a GUID")?);
    words.end()?;
    match place.port {
        Some(port) => {
            let end = world.end_port(port);
            world.ports[end].guid = guid;
        }
        None => world.nodes[place.node].info.node_guid = guid,
    }
    Ok(vec![format!("{} has GUID {guid}", label(world, place))])
}

/// The port, or else all of the node's that have cables.
fn ports_at(world: &World, place: Place) -> Vec<PortIx> {
    match place.port {
        Some(port) => vec![port],
        None => world.cabled_ports(place.node).collect(),
    }
}

fn label(world: &World, place: Place) -> String {
    match place.port {
        Some(port) => world.label(port),
        None => world.nodes[place.node].label(),
    }
}
