//! The machines behind the adapters, and the rails that they are cabled in.
//!
//! `grouping` puts adapters into hosts by their names, and `rails` numbers the leaves that the hosts share.

mod grouping;
mod host;
mod rails;

use rustc_hash::FxHashMap;

use super::fabric::lost::LostCable;
use super::fabric::node::Node;
use crate::types::Guid;
pub use host::{Host, HostId, HostLink, Rail, Unit};

#[derive(Debug, Default)]
pub struct Hosts {
    /// The named ones in the order of their names, then the others. Those that are off are here while they are expected.
    hosts: Vec<Host>,
    pub units: Vec<Unit>,
    /// By name in lower case. Several machines may have been given one name.
    by_name: FxHashMap<String, Vec<HostId>>,
    by_adapter: FxHashMap<Guid, HostId>,
}

impl Hosts {
    /// `nodes` are all of one snapshot's, in their order.
    pub(super) fn new(nodes: &[&Node], lost: &[LostCable]) -> Self {
        let mut hosts = grouping::group(nodes, lost);
        let units = rails::find_units(nodes, &mut hosts);
        let mut all = Self { units, ..Self::default() };
        for (index, host) in hosts.iter().enumerate() {
            all.by_name.entry(host.name.raw().to_lowercase()).or_default().push(HostId(index));
            all.by_adapter.extend(host.links.iter().map(|link| (link.port.guid, HostId(index))));
        }
        Self { hosts, ..all }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (HostId, &Host)> + Clone {
        self.hosts.iter().enumerate().map(|(index, host)| (HostId(index), host))
    }

    /// How many have a link that is up.
    pub fn present(&self) -> usize {
        self.hosts.iter().filter(|host| host.is_present()).count()
    }

    /// Neither case nor a domain matters.
    pub fn named(&self, name: &str) -> &[HostId] {
        let name = name.trim().to_lowercase();
        let without_domain = || self.by_name.get(name.split_once('.')?.0);
        self.by_name.get(&name).or_else(without_domain).map_or(&[], Vec::as_slice)
    }

    pub fn of_adapter(&self, adapter: Guid) -> Option<&Host> {
        Some(&self[*self.by_adapter.get(&adapter)?])
    }

    /// One more than the highest rail.
    pub fn rail_count(&self) -> usize {
        let rails = self.units.iter().flat_map(|unit| &unit.leaves);
        rails.map(|(rail, _)| usize::from(rail.0) + 1).max().unwrap_or(0)
    }
}

impl std::ops::Index<HostId> for Hosts {
    type Output = Host;

    fn index(&self, host: HostId) -> &Host {
        &self.hosts[host.0]
    }
}
