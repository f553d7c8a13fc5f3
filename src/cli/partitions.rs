//! `fabtop partitions`.

use std::io::{self, Write};

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::counters::print;
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::partitions::{Difference, Group, Partition, ReadPartitions, Report, list_hosts, refused_joins};
use crate::api::status::Warning;
use crate::formats::text;
use crate::model::fabric::Fabric;
use crate::types::{PKey, PortId};

/// The overview shows no more groups. IPv6 alone makes one for each interface.
const MOST_GROUPS: usize = 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  fabtop --attach partitions
  fabtop partitions storage
  fabtop partitions --partitions /etc/opensm/partitions.conf

Exit status 1 means that a port differs from the config or could not be read, or that a join is being refused.")]
pub struct Args {
    /// A name or a P_Key such as 0x10: show only this partition, with each member port and every group
    partition: Option<String>,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let options = &session.options;
    ensure!(
        options.attach.is_none() || options.partitions.is_none(),
        "with --attach, the daemon's own partitions count"
    );
    let (engine, fabric) = session.survey().await?;
    let mut report = output::with_progress(&engine, "reading the P_Key tables", engine.ask(ReadPartitions)).await?;
    if report.ports_read == 0
        && let Some(first) = report.unread.first()
    {
        bail!("no port's P_Key table could be read: {}", first.why);
    }
    if let Some(wanted) = &args.partition {
        let pkey = find(&report, wanted)?;
        report.partitions.retain(|partition| partition.pkey == pkey);
        report.groups.retain(|group| group.pkey == pkey);
        let is_member = |port| report.partitions[0].members.iter().any(|member| member.port == port);
        let concerns_it =
            |found: &Difference| found.mismatch.pkey().map_or_else(|| is_member(found.port), |key| key == pkey);
        report.differences = report.differences.iter().copied().filter(concerns_it).collect();
    }
    let status = engine.status.borrow().clone();
    let refused: Vec<&Warning> = refused_joins(&status).collect();
    let listing = Listing { fabric: &fabric, report: &report, refused: &refused, is_whole: args.partition.is_some() };
    if options.json {
        let mut object = listing.to_json();
        object["simulated"] = status.origin.simulated.into();
        output::json(&object)?;
    } else {
        print(&engine, |out| listing.write(out))?;
    }
    report.caveats(&fabric).iter().for_each(output::warn);
    Ok(Outcome::found_if(!report.differences.is_empty() || !report.unread.is_empty() || !refused.is_empty()))
}

fn find(report: &Report, wanted: &str) -> Result<PKey> {
    let key = text::number(wanted).and_then(|number| u16::try_from(number).ok());
    let key = key.map(|key| PKey(key).with_membership(false));
    let is_named =
        |partition: &&Partition| partition.name.as_ref().is_some_and(|name| name.raw().eq_ignore_ascii_case(wanted));
    let by_key = || report.partitions.iter().find(|partition| Some(partition.pkey) == key);
    let found = report.partitions.iter().find(is_named).or_else(by_key);
    found.map(|partition| partition.pkey).ok_or_else(|| {
        let known: Vec<String> = report.partitions.iter().map(|known| report.partition_label(known.pkey)).collect();
        anyhow!("no partition is named {wanted:?}: there are {}", known.join(", "))
    })
}

struct Listing<'a> {
    fabric: &'a Fabric,
    report: &'a Report,
    refused: &'a [&'a Warning],
    /// Every member port and every group is listed.
    is_whole: bool,
}

impl Listing<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for partition in &self.report.partitions {
            self.write_partition(out, partition)?;
        }
        self.write_groups(out)?;
        if self.report.differences.is_empty() {
            writeln!(out, "{}", self.report.why_no_difference())?;
        }
        for Difference { port, mismatch } in &self.report.differences {
            writeln!(out, "Differs: {} {}", self.fabric.label_id(*port), self.report.describe(*mismatch))?;
        }
        self.refused.iter().try_for_each(|refusal| writeln!(out, "Refused: {}", refusal.message))
    }

    fn write_partition(&self, out: &mut dyn Write, partition: &Partition) -> io::Result<()> {
        let remark = if partition.name.is_none() && self.report.is_configured { ", not in the config" } else { "" };
        writeln!(out, "Partition {}{remark}", self.report.partition_label(partition.pkey))?;
        let (full, limited) = partition.split();
        for (membership, ports) in [("full", full), ("limited", limited)] {
            if !ports.is_empty() {
                writeln!(
                    out,
                    "  {membership:8}{:>6}  {}",
                    ports.len(),
                    list_hosts(self.fabric, ports.iter().copied())
                )?;
            }
        }
        if !partition.absent.is_empty() {
            let guids: Vec<String> = partition.absent.iter().map(ToString::to_string).collect();
            writeln!(out, "  {:8}{:>6}  {}", "absent", guids.len(), guids.join(" "))?;
        }
        if partition.members.is_empty() {
            writeln!(out, "  no port holds its key")?;
        } else if self.is_whole {
            writeln!(out)?;
            let rows = partition.members.iter().map(|member| {
                let guid = self.fabric.find(member.port).map(|at| self.fabric[at].guid.to_string());
                vec![self.fabric.label_id(member.port), guid.unwrap_or_default(), member.membership.to_string()]
            });
            output::table(out, &["PORT", "PORT GUID", "MEMBERSHIP"], rows)?;
        }
        writeln!(out)
    }

    fn write_groups(&self, out: &mut dyn Write) -> io::Result<()> {
        let groups = &self.report.groups;
        let shown = if self.is_whole { groups.len() } else { groups.len().min(MOST_GROUPS) };
        if shown == 0 {
            return Ok(());
        }
        let rows = groups[..shown].iter().map(|group| {
            vec![
                group.mgid.to_string(),
                format!("{:#06x}", group.mlid.0),
                self.report.partition_label(group.pkey),
                group.mtu.to_string(),
                group.rate(),
                self.report.member_count(group),
                if group.members.is_empty() { String::new() } else { self.hosts_of(group) },
            ]
        });
        output::table(out, &["GROUP", "MLID", "PARTITION", ">MTU", ">RATE", ">MEMBERS", ""], rows)?;
        if shown < groups.len() {
            writeln!(out, "and {} more; name a partition, or add --json", groups.len() - shown)?;
        }
        writeln!(out)
    }

    fn hosts_of(&self, group: &Group) -> String {
        list_hosts(self.fabric, group.members.iter().map(|member| member.port_or_guid()))
    }

    fn to_json(&self) -> Value {
        let report = self.report;
        let unread =
            report.unread.iter().map(|unread| self.port_with(unread.port, json!({"why": unread.why.to_string()})));
        let refused = self.refused.iter().map(|refusal| json!({"message": refusal.message, "ports": refusal.ports}));
        json!({
            "configured": report.is_configured,
            "ports_read": report.ports_read,
            "unread": unread.collect::<Value>(),
            "partitions": report.partitions.iter().map(|partition| self.partition_json(partition)).collect::<Value>(),
            "groups": report.groups.iter().map(|group| self.group_json(group)).collect::<Value>(),
            "differences": report.differences.iter().map(|found| self.difference_json(found)).collect::<Value>(),
            "refused_joins": refused.collect::<Value>(),
            "caveats": report.caveats(self.fabric),
        })
    }

    /// Adds who the port is to an object.
    fn port_with(&self, port: PortId, mut object: Value) -> Value {
        let at = self.fabric.find(port);
        object["guid"] = json!(port.guid);
        object["port"] = port.port.into();
        object["name"] = json!(at.map(|at| &self.fabric[at.node].name));
        object["port_guid"] = json!(at.map(|at| self.fabric[at.node].end_port(at.number).guid));
        object
    }

    fn partition_json(&self, partition: &Partition) -> Value {
        let members = partition.members.iter();
        let members = members.map(|member| self.port_with(member.port, json!({"membership": member.membership})));
        json!({
            "pkey": partition.pkey.to_string(),
            "name": partition.name,
            "members": members.collect::<Value>(),
            "absent": partition.absent,
        })
    }

    fn group_json(&self, group: &Group) -> Value {
        let members = group.members.iter().map(|member| match member.port {
            Some(port) => self.port_with(port, json!({"receives": member.receives})),
            None => {
                json!({"guid": null, "port": null, "name": null, "port_guid": member.guid, "receives": member.receives})
            }
        });
        json!({
            "mgid": group.mgid,
            "mlid": format!("{:#06x}", group.mlid.0),
            "pkey": group.pkey.to_string(),
            "purpose": group.purpose,
            "mtu": group.mtu.bytes(),
            "rate": group.rate(),
            "sl": group.sl,
            "members": self.report.groups_gap.is_none().then(|| members.collect::<Value>()),
        })
    }

    fn difference_json(&self, Difference { port, mismatch }: &Difference) -> Value {
        let mut object = json!(mismatch);
        object["pkey"] = json!(mismatch.pkey().map(|pkey| pkey.to_string()));
        object["message"] = format!("{} {}", self.fabric.label_id(*port), self.report.describe(*mismatch)).into();
        self.port_with(*port, object)
    }
}
