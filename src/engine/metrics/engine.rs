//! The series of the fabric as a whole, and of fabtop itself.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::Scrape;
use super::cable_ends::End;
use super::ports::unix_seconds;
use super::text::{Text, labels};
use crate::api::health::{Health, Severity};
use crate::api::hosts::HostCondition;
use crate::model::fabric::Fabric;
use crate::types::{Name, PortId, SmState};

pub fn write(text: &mut Text, scrape: &Scrape, ends: &[End]) -> io::Result<()> {
    let Scrape { fabric, status, summary, .. } = scrape;
    let origin = labels(&[
        ("origin", &status.origin.name),
        ("role", &status.sm.map_or("observer".into(), |state| state.to_string().to_lowercase())),
        ("simulated", &status.origin.simulated),
        ("version", &env!("CARGO_PKG_VERSION")),
    ]);
    text.family("fabtop_info", "What fabtop runs on, and as what.").sample(&origin, 1)?;
    if let Some(sweep) = &status.last_sweep {
        let counts = fabric.counts();
        let masters = fabric.managers.iter().filter(|sm| sm.state == SmState::MASTER);
        text.family("fabtop_switches", "Switches in the fabric.").sample("", counts.switches)?;
        text.family("fabtop_hosts", "Machines with a link that is up.").sample("", fabric.hosts().present())?;
        text.family("fabtop_adapters", "Adapters, less aggregation nodes.").sample("", counts.adapters)?;
        text.family("fabtop_cables", "Cables whose link is up.").sample("", counts.cables)?;
        text.family("fabtop_missing_cables", "Cables that were seen, and are neither up nor forgotten.");
        text.sample("", fabric.missing_cables().count())?;
        text.family("fabtop_masters", "Subnet managers that are master.").sample("", masters.count())?;
        text.family("fabtop_sweep_timestamp_seconds", "When the last good sweep ended.");
        text.sample("", unix_seconds(sweep.started + sweep.took))?;
    }
    if let Some(time) = summary.time {
        text.family("fabtop_round_timestamp_seconds", "When the last round of counters ended.");
        text.sample("", unix_seconds(time))?;
    }
    text.family("fabtop_rounds_total", "Rounds of counters.").sample("", summary.round)?;
    text.family("fabtop_round_packets_per_second", "The packets that reading counters sends, lately.");
    text.sample("", summary.packet_rate)?;
    collectors(text, scrape, ends)?;
    findings(text, scrape)?;
    for (name, help, gauges) in [
        ("fabtop_sm_events_total", "The counts of fabtop stats.", false),
        ("fabtop_sm_level", "The peaks and present values of fabtop stats.", true),
    ] {
        text.family(name, help);
        for row in scrape.stats.iter().filter(|row| row.gauge == gauges) {
            text.sample(&labels(&[("group", &row.group), ("name", &row.name)]), row.total)?;
        }
    }
    Ok(())
}

/// The exporter's account of its collectors. A sweep stands for its ibnetdiscover.
fn collectors(text: &mut Text, Scrape { fabric, status, summary, .. }: &Scrape, ends: &[End]) -> io::Result<()> {
    let devices = |switches: bool, wanted: &dyn Fn(&End) -> bool| {
        let ends = ends.iter().filter(|end| end.own.is_switch() == switches && wanted(end));
        ends.map(|end| end.own.guid).collect::<BTreeSet<_>>().len()
    };
    let round = summary.time.map(|_| summary.round_took);
    let of_devices =
        |switches| (devices(switches, &|end| end.refuses()), devices(switches, &|end| end.is_silent()), round);
    let sweep = status.last_sweep.as_ref().map(|sweep| sweep.took);
    let collectors = [
        ("hca", of_devices(false)),
        ("ibnetdiscover", (status.failure.is_some().into(), fabric.gaps.len(), sweep)),
        ("switch", of_devices(true)),
    ];
    let collectors = collectors.map(|(name, figures)| (labels(&[("collector", &name)]), figures));
    text.family("infiniband_exporter_collect_errors", "Devices that refuse, or 1 if the last sweep failed.");
    collectors.iter().try_for_each(|(labels, (errors, ..))| text.sample(labels, errors))?;
    text.family("infiniband_exporter_collect_timeouts", "Devices that do not answer.");
    collectors.iter().try_for_each(|(labels, (_, timeouts, _))| text.sample(labels, timeouts))?;
    text.family("infiniband_exporter_collector_duration_seconds", "How long the last round or sweep took.");
    let mut durations = collectors.iter().filter_map(|(labels, (.., took))| Some((labels, (*took)?)));
    durations.try_for_each(|(labels, took)| text.sample(labels, took.as_secs_f64()))
}

fn findings(text: &mut Text, Scrape { fabric, health, .. }: &Scrape) -> io::Result<()> {
    // Before the second round, a count of 0 would claim a health that nobody has seen.
    if health.sampled {
        text.family("fabtop_findings", "Findings in the window of the health settings.");
        let counts =
            [(Severity::Error, health.errors), (Severity::Warning, health.warnings), (Severity::Note, health.notes)];
        counts.iter().try_for_each(|(severity, count)| text.sample(&labels(&[("severity", severity)]), count))?;
        text.family("fabtop_muted_findings", "Faults that an operator has muted.").sample("", health.muted)?;
        hosts(text, fabric, health)?;
    }
    let listed = health.findings.iter().map(|finding| {
        let place = finding.ports.first().map(|&id| place(fabric, id));
        labels(&[("kind", &finding.kind), ("place", &place.unwrap_or_default()), ("severity", &finding.severity)])
    });
    text.family("fabtop_finding_info", "One for each of the worst findings.");
    listed.collect::<BTreeSet<_>>().iter().try_for_each(|labels| text.sample(labels, 1))
}

/// A cable, or for a port 0 its switch.
fn place(fabric: &Fabric, port: PortId) -> String {
    match fabric.find(port) {
        _ if port.port == 0 => fabric.node_label_of(port.guid),
        Some(at) => fabric.cable_label(at),
        None => fabric.label_id(port),
    }
}

fn hosts(text: &mut Text, fabric: &Fabric, health: &Health) -> io::Result<()> {
    let rail_count = fabric.hosts().rail_count();
    // Prometheus takes no series twice, and machines may share a name.
    let mut healthy = BTreeMap::<&Name, bool>::new();
    for (_, host) in fabric.hosts().iter() {
        *healthy.entry(&host.name).or_insert(true) &= HostCondition::of(host, rail_count, health).is_healthy();
    }
    text.family("fabtop_host_healthy", "1 if a host has all its links, and no finding about them.");
    healthy.iter().try_for_each(|(host, &healthy)| text.sample(&labels(&[("host", host)]), u8::from(healthy)))
}
