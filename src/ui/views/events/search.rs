//! What the Events view's filter asks for. Kinds and places are looked up in the history, and words in what it gives.

use std::ops::Range;
use std::time::SystemTime;

use crate::api::history::{ReadEvents, event_kinds};
use crate::model::event::EventKind;
use crate::model::fabric::Fabric;
use crate::model::scope::Scope;
use crate::types::hostlist;

pub const EXAMPLES: &str = "words, gpu[01-32], port=leaf04:30, kind=link,action";

#[derive(Clone, Default, PartialEq)]
pub struct Search {
    /// In lower case.
    pub words: String,
    kinds: Vec<EventKind>,
    /// They stand for all that a job on them depends on.
    hosts: Vec<String>,
    ports: Vec<String>,
}

impl Search {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut search = Self::default();
        for term in text.split_whitespace() {
            match term.split_once('=') {
                Some(("kind" | "host" | "port", "")) => {}
                Some(("kind", kinds)) => {
                    for name in kinds.split(',').filter(|name| !name.is_empty()) {
                        search.kinds.extend(event_kinds(name)?);
                    }
                }
                Some(("host", list)) => search.add_hosts(list)?,
                Some(("port", ports)) => search.ports.push(ports.into()),
                _ if term.contains('[') => search.add_hosts(term)?,
                _ => search.words += &format!("{} ", term.to_lowercase()),
            }
        }
        Ok(search)
    }

    fn add_hosts(&mut self, list: &str) -> Result<(), String> {
        self.hosts.extend(hostlist::expand(list).map_err(|why| why.to_string())?);
        Ok(())
    }

    pub fn read(&self, fabric: &Fabric, span: Range<SystemTime>) -> Result<ReadEvents, String> {
        let mut read = ReadEvents { kinds: self.kinds.clone(), ..ReadEvents::within(span) };
        for word in &self.ports {
            read = read.about(fabric.with_whole_switches(fabric.select_ports(word)?));
        }
        if self.hosts.is_empty() {
            return Ok(read);
        }
        if self.hosts.iter().all(|name| fabric.hosts().named(name).is_empty()) {
            return Err(format!("no host is named {}", hostlist::fold(&self.hosts)));
        }
        // In a mesh, a route between them may take any link.
        Ok(read.about(Scope::of_named(fabric, &self.hosts).ports().unwrap_or_default()))
    }

    /// Whether the history would be asked the same for both.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.kinds == other.kinds && self.hosts == other.hosts && self.ports == other.ports
    }
}
