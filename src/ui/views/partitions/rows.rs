//! A report as rows of text, less what the filter leaves out. It is made on another thread, since it can be large.

use rustc_hash::FxHashMap;

use crate::api::partitions::{Group, Partition, Report, list_hosts};
use crate::model::fabric::Fabric;
use crate::types::{PKey, PortId};
use crate::ui::text;

#[derive(Default)]
pub struct Rows {
    pub partitions: Vec<Row>,
    pub groups: Vec<Row>,
    pub differences: Vec<Row>,
}

#[derive(Default)]
pub struct Row {
    pub cells: Vec<String>,
    pub port: Option<PortId>,
    pub is_wrong: bool,
    /// What stands above its members, or the whole of a row that has none.
    pub title: String,
    pub summary: Vec<String>,
    pub members: Vec<MemberRow>,
}

pub struct MemberRow {
    pub port: Option<PortId>,
    pub label: String,
    /// The port's, as partitions.conf has it. It also tells apart adapters that have no name of their own.
    pub guid: String,
    pub role: String,
}

struct Maker<'a> {
    report: &'a Report,
    fabric: &'a Fabric,
    /// In lower case.
    filter: &'a str,
    group_counts: FxHashMap<PKey, usize>,
    difference_counts: FxHashMap<PKey, usize>,
}

impl Rows {
    pub fn new(report: &Report, fabric: &Fabric, filter: &str) -> Self {
        let maker = Maker {
            report,
            fabric,
            filter,
            group_counts: counts(report.groups.iter().map(|group| group.pkey)),
            difference_counts: counts(report.differences.iter().filter_map(|found| found.mismatch.pkey())),
        };
        let differences = report.differences.iter().map(|found| {
            let cells = vec![fabric.label_id(found.port), report.describe(found.mismatch)];
            Row { title: cells.join(" "), cells, port: Some(found.port), is_wrong: true, ..Row::default() }
        });
        Self {
            partitions: report.partitions.iter().filter_map(|one| maker.narrow(maker.partition(one))).collect(),
            groups: report.groups.iter().filter_map(|one| maker.narrow(maker.group(one))).collect(),
            differences: differences.filter(|row| text::contains_all(&row.title, filter)).collect(),
        }
    }
}

fn counts(keys: impl Iterator<Item = PKey>) -> FxHashMap<PKey, usize> {
    let mut counts = FxHashMap::default();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

impl Maker<'_> {
    /// A word that is not in the row's title must be in a member, and then only such members stay.
    fn narrow(&self, mut row: Row) -> Option<Row> {
        let of_members: Vec<&str> =
            self.filter.split_whitespace().filter(|word| !text::contains(&row.title, word)).collect();
        if of_members.is_empty() {
            return Some(row);
        }
        let has = |member: &MemberRow, word| {
            [&member.label, &member.guid, &member.role].iter().any(|field| text::contains(field, word))
        };
        row.members.retain(|member| of_members.iter().all(|word| has(member, word)));
        (!row.members.is_empty()).then_some(row)
    }

    fn partition(&self, partition: &Partition) -> Row {
        let pkey = partition.pkey;
        let (full, limited) = partition.split();
        let differences = self.difference_counts.get(&pkey).copied().unwrap_or(0);
        let name = match &partition.name {
            Some(name) => name.to_string(),
            None if self.report.is_configured => "not in the config".into(),
            None if pkey.base() == PKey::DEFAULT.base() => "the default one".into(),
            None => String::new(),
        };
        let group_count = self.group_counts.get(&pkey).copied().unwrap_or(0);
        let figures = [full.len(), limited.len(), partition.absent.len(), group_count, differences];
        let present = partition.members.iter().map(|member| MemberRow {
            port: Some(member.port),
            label: self.fabric.label_id(member.port),
            guid: self.fabric.find(member.port).map(|at| self.fabric[at].guid.to_string()).unwrap_or_default(),
            role: member.membership.to_string(),
        });
        let absent = partition.absent.iter();
        let absent = absent.map(|guid| MemberRow {
            port: None,
            label: "not on the fabric".into(),
            guid: guid.to_string(),
            role: "absent".into(),
        });
        let lists = [("Full", full), ("Limited", limited)].into_iter().filter(|(_, ports)| !ports.is_empty());
        Row {
            cells: [pkey.to_string(), name].into_iter().chain(figures.map(|count| text::count(count as u64))).collect(),
            port: None,
            is_wrong: differences > 0,
            title: self.report.partition_label(pkey),
            summary: lists.map(|(kind, ports)| format!("{kind}: {}", list_hosts(self.fabric, ports))).collect(),
            members: present.chain(absent).collect(),
        }
    }

    fn group(&self, group: &Group) -> Row {
        let partition = self.report.partition_label(group.pkey);
        let purpose = group.purpose.title();
        let mut summary = vec![format!("MTU {}, {}, SL {}", group.mtu, group.rate(), group.sl)];
        if !group.members.is_empty() {
            summary.push(list_hosts(self.fabric, group.members.iter().map(|member| member.port_or_guid())));
        }
        let members = group.members.iter().map(|member| MemberRow {
            port: member.port,
            label: member.label(self.fabric),
            guid: member.guid.to_string(),
            role: member.role().into(),
        });
        Row {
            title: format!("{} in {partition}", group.mgid),
            cells: vec![
                group.mgid.to_string(),
                format!("{:#06x}", group.mlid.0),
                partition,
                purpose.into(),
                self.report.member_count(group),
            ],
            summary,
            members: members.collect(),
            ..Row::default()
        }
    }
}
