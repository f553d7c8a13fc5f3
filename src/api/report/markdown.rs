//! The report as a document.

use std::io::{self, Write};

use super::{BadCable, CableEnd, Criterion, RateLimit, Report};
use crate::formats::markdown::{list, table, text};
use crate::model::phy::{ModuleId, ber};
use crate::model::units::{self, counted};
use crate::types::{Name, time};

impl Report {
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let simulated = if self.origin.simulated { " (SIMULATED)" } else { "" };
        writeln!(out, "# Burn-in report{simulated}\n\n**{}.**\n", self.verdict())?;
        self.write_coverage(out)?;
        self.write_limits(out)?;
        if !self.cables.is_empty() {
            writeln!(out, "## Cables to replace\n")?;
        }
        for (number, cable) in (1..).zip(&self.cables) {
            write_cable(out, number, cable)?;
        }
        if !self.faults.is_empty() {
            writeln!(out, "## Other faults\n")?;
            let rows = self.faults.iter().map(|fault| &fault.evidence);
            table(out, ["Check", "Fault"], rows.map(|fault| [fault.criterion().title().into(), fault.to_string()]))?;
        }
        if !self.remarks.is_empty() {
            writeln!(out, "## Remarks\n\nThese fail nothing.\n")?;
            list(out, &self.remarks)?;
        }
        writeln!(out, "Made by fabtop {}.", env!("CARGO_PKG_VERSION"))
    }

    fn write_coverage(&self, out: &mut dyn Write) -> io::Result<()> {
        let covered = &self.covered;
        let switches = format!("{} {}", covered.switches, if covered.switches == 1 { "switch" } else { "switches" });
        let parts = format!("{}, {switches} and {}", counted(covered.hosts, "host"), counted(covered.cables, "cable"));
        let measured = covered.measured_for.map(|least| {
            format!(
                "at {} of {} cable ends, for {} or more",
                covered.measured_ends,
                2 * covered.cables,
                units::span(least)
            )
        });
        let rows = [
            ("Fabric", Some(self.origin.name.to_string())),
            ("From", Some(time::stamp(self.span.start))),
            ("To", Some(time::stamp(self.span.end))),
            ("Hosts", self.terms.hosts.as_ref().map(|hosts| format!("{hosts}, with their uplinks"))),
            ("Plan", self.plan.as_ref().map(|file| file.display().to_string())),
            ("Parts", Some(parts)),
            ("Mean load", covered.mean_load.map(units::share)),
            ("Bit errors", measured),
        ];
        writeln!(out, "## Covered\n")?;
        table(out, ["What", "Extent"], rows.into_iter().filter_map(|(what, extent)| Some([what.into(), extent?])))?;
        writeln!(out, "## Not covered\n")?;
        list(out, &self.gaps)
    }

    fn write_limits(&self, out: &mut dyn Write) -> io::Result<()> {
        let row = |criterion: Criterion| {
            let result = match self.failures(criterion) {
                0 => self.result(criterion).into(),
                count => format!("FAIL ({count})"),
            };
            [criterion.title().into(), result, self.limit(criterion)]
        };
        writeln!(out, "## Limits\n")?;
        table(out, ["Check", "Result", "Limit"], Criterion::ALL.map(row))?;
        if self.rate_limits.is_empty() {
            return Ok(());
        }
        let row = |RateLimit { measure, limit, ends }: &RateLimit| {
            [measure.to_string(), ber(limit.warning), limit.source.to_string(), ends.to_string()]
        };
        table(out, ["Bit error rate", "Limit", "Source", "Cable ends"], self.rate_limits.iter().map(row))
    }
}

fn write_cable(out: &mut dyn Write, number: usize, cable: &BadCable) -> io::Result<()> {
    let [near, far] = &cable.ends;
    let state = cable.rate.map_or("down".into(), |rate| rate.to_string());
    writeln!(out, "### {number}. {}\n", text(&format!("{near} <-> {far}, {state}")))?;
    let row = |end: &CableEnd| {
        let of_module =
            |field: fn(&ModuleId) -> &Name| end.module.as_ref().map_or("n/a".into(), |it| field(it).to_string());
        [
            end.node.clone(),
            end.port.port.to_string(),
            end.label.clone().unwrap_or_default(),
            end.port.guid.to_string(),
            of_module(|module| &module.vendor),
            of_module(|module| &module.part),
            of_module(|module| &module.serial),
        ]
    };
    table(out, ["Device", "Port", "Label", "GUID", "Vendor", "Part", "Serial"], cable.ends.iter().map(row))?;
    list(out, &cable.evidence)
}
