//! Which hosts the view has, and how each stands. It is made on another thread.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use crate::api::health::Health;
use crate::api::hosts::{Condition, HostCondition};
use crate::model::fabric::Fabric;
use crate::model::hosts::{Host, HostId};
use crate::types::hostlist;
use crate::ui::text;

#[derive(Clone, Default, PartialEq)]
pub struct Choice {
    pub wanted: Vec<Wanted>,
    pub faults_only: bool,
    pub by_name: bool,
}

/// A word of the filter, in lower case.
#[derive(Clone, PartialEq)]
pub enum Wanted {
    Listed(BTreeSet<String>),
    Word(String),
}

impl Wanted {
    pub fn parse(word: &str) -> Result<Self, String> {
        let word = word.to_lowercase();
        if !hostlist::is_list(&word) {
            return Ok(Self::Word(word));
        }
        Ok(Self::Listed(hostlist::expand(&word).map_err(|why| why.to_string())?.into_iter().collect()))
    }

    fn admits(&self, host: &Host, condition: &HostCondition) -> bool {
        match self {
            Self::Listed(names) => names.contains(&host.name.raw().to_lowercase()),
            Self::Word(word) => text::contains(host.name.raw(), word) || text::contains(&condition.summary(), word),
        }
    }
}

pub struct Row {
    pub host: HostId,
    pub condition: HostCondition,
}

#[derive(Default)]
pub struct Listing {
    pub choice: Choice,
    fabric: Arc<Fabric>,
    /// Those that pass the filter's words, by name. The grid shows these.
    pub rows: Vec<Row>,
    /// Places in `rows`, in the list's order.
    order: Vec<usize>,
    pub rail_count: usize,
    pub widest_name: usize,
    /// Some host has a link on no rail, so the grid has a line for those.
    pub has_other_links: bool,
}

impl Listing {
    pub fn new(fabric: Arc<Fabric>, health: &Health, choice: Choice) -> Self {
        let hosts = fabric.hosts();
        let rail_count = hosts.rail_count();
        let mut rows = Vec::new();
        let mut widest_name = 0;
        let mut has_other_links = rail_count == 0;
        for (id, host) in hosts.iter() {
            let condition = HostCondition::of(host, rail_count, health);
            if choice.wanted.iter().all(|wanted| wanted.admits(host, &condition)) {
                widest_name = widest_name.max(host.name.to_string().width());
                has_other_links |= host.links.iter().any(|link| link.rail.is_none());
                rows.push(Row { host: id, condition });
            }
        }
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.retain(|&index| !choice.faults_only || !rows[index].condition.is_healthy());
        if !choice.by_name {
            order.sort_by_key(|&index| Reverse(rows[index].condition.worst));
        }
        Self { choice, fabric, rows, order, rail_count, widest_name, has_other_links }
    }

    pub fn host(&self, row: &Row) -> &Host {
        &self.fabric.hosts()[row.host]
    }

    pub fn listed(&self) -> impl ExactSizeIterator<Item = &Row> {
        self.order.iter().map(|&index| &self.rows[index])
    }

    pub fn listed_row(&self, index: usize) -> Option<&Row> {
        self.rows.get(self.place_in_grid(index)?)
    }

    pub fn place_in_grid(&self, index: usize) -> Option<usize> {
        self.order.get(index).copied()
    }

    /// How a host stands on a line of the grid. The line after the last rail is for its links on none.
    pub fn cell(&self, row: &Row, line: usize) -> Option<Condition> {
        if let Some(&rail) = row.condition.rails.get(line) {
            return rail;
        }
        let host = self.host(row);
        if host.unit.is_none() && row.condition.worst == Condition::Missing {
            return Some(Condition::Missing);
        }
        let links = host.links.iter().zip(&row.condition.links);
        links.filter(|(link, _)| link.rail.is_none()).map(|(_, &condition)| condition).max()
    }
}
