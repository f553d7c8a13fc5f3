//! `fabtop inventory`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};

use super::counters::print;
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::telemetry::{CollectPhy, DeviceReport, ReadDevices};
use crate::model::fabric::{Fabric, Node};
use crate::model::phy::{Concern, Known, Unavailable};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn run(_: Args, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    output::with_progress(&engine, "reading devices", engine.ask(CollectPhy::Devices)).await?;
    let reports = engine.ask(ReadDevices { nodes: None }).await?;
    let devices = in_order(&fabric, &reports);
    if session.options.json {
        output::json(
            &json!({"nodes": devices.iter().map(|&(node, report)| to_json(node, report)).collect::<Vec<_>>()}),
        )?;
    } else {
        print(&engine, |out| write_table(out, &devices))?;
    }
    Ok(Outcome::Done)
}

/// Switches first.
fn in_order<'a>(fabric: &'a Fabric, reports: &'a [DeviceReport]) -> Vec<(&'a Node, &'a DeviceReport)> {
    let mut devices: Vec<_> =
        reports.iter().filter_map(|report| Some((&fabric[fabric.node_id(report.guid)?], report))).collect();
    devices.sort_by_key(|&(node, _)| (!node.is_switch(), &node.name));
    devices
}

/// What is missing, with the reason.
fn unavailable(DeviceReport { device, .. }: &DeviceReport) -> impl Iterator<Item = (&'static str, Unavailable)> {
    let chassis = device.chassis.as_ref();
    let parts = [
        ("firmware", device.firmware.as_ref().err()),
        ("serial", device.label.as_ref().err()),
        ("celsius", device.temperature.as_ref().err()),
        ("fans", chassis.and_then(|chassis| chassis.fans.as_ref().err())),
        ("supplies", chassis.and_then(|chassis| chassis.supplies.as_ref().err())),
    ];
    parts.into_iter().filter_map(|(part, why)| Some((part, *why?)))
}

fn write_table(out: &mut dyn Write, devices: &[(&Node, &DeviceReport)]) -> io::Result<()> {
    const HEADINGS: [&str; 10] =
        ["NAME", "GUID", "MODEL", "SERIAL", "FIRMWARE", "PSID", ">°C", "FANS", "SUPPLIES", "NOTE"];
    let shown = |cell: Option<String>| cell.unwrap_or_else(|| "n/a".into());
    let of_switch = |cell: Option<Known<String>>| cell.map(|known| shown(known.ok())).unwrap_or_default();
    let row = |&(node, report): &(&Node, &DeviceReport)| {
        let label = report.device.label.as_ref().ok();
        let firmware = report.device.firmware.as_ref().ok();
        vec![
            node.label(),
            node.guid.to_string(),
            shown(label.map(|label| label.part.to_string())),
            shown(label.map(|label| label.serial.to_string())),
            shown(firmware.map(|firmware| firmware.version.to_string())),
            shown(firmware.map(|firmware| firmware.psid.to_string())),
            shown(report.device.temperature.ok().map(|temperature| format!("{:.0}", temperature.celsius))),
            of_switch(report.fans()),
            of_switch(report.supplies()),
            report.concerns.iter().map(Concern::in_short).collect::<Vec<_>>().join(", "),
        ]
    };
    output::table(out, &HEADINGS, devices.iter().map(row))?;

    let mut reasons: BTreeMap<Unavailable, usize> = BTreeMap::new();
    for (_, report) in devices {
        let mut own: Vec<Unavailable> = unavailable(report).map(|(_, why)| why).collect();
        own.sort_unstable();
        own.dedup();
        own.into_iter().for_each(|why| *reasons.entry(why).or_default() += 1);
    }
    if !reasons.is_empty() {
        writeln!(out)?;
    }
    reasons.into_iter().try_for_each(|(why, count)| writeln!(out, "n/a on {count} of {}: {why}.", devices.len()))
}

fn to_json(node: &Node, report: &DeviceReport) -> Value {
    let label = report.device.label.as_ref().ok();
    let firmware = report.device.firmware.as_ref().ok();
    let temperature = report.device.temperature.ok();
    let chassis = report.device.chassis.as_ref();
    json!({
        "guid": node.guid,
        "name": node.name,
        "switch": node.is_switch(),
        "device_id": node.device_id,
        "model": label.map(|label| &label.part),
        "product": label.map(|label| &label.product),
        "serial": label.map(|label| &label.serial),
        "firmware": firmware.map(|firmware| firmware.version.to_string()),
        "psid": firmware.map(|firmware| &firmware.psid),
        "uptime_seconds": firmware.map(|firmware| firmware.uptime.as_secs()),
        "celsius": temperature.map(|temperature| temperature.celsius),
        "celsius_limit": temperature.and_then(|temperature| temperature.limit),
        "fans": chassis.and_then(|chassis| chassis.fans.as_ref().ok()),
        "supplies": chassis.and_then(|chassis| chassis.supplies.as_ref().ok()),
        "findings": report.concerns.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "unavailable": unavailable(report).map(|(part, why)| (part, why.to_string())).collect::<BTreeMap<_, _>>(),
    })
}
