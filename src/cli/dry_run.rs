//! What a dry run would change, summed up by kind.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::{Value, json};

use super::output;
use crate::api::status::{SweepProblem, SweepReport};
use crate::model::fabric::Fabric;
use crate::model::sweep::ChangeKind;
use crate::types::PortId;

/// How many ports are named for each kind that disturbs traffic.
const NAMED_PORTS: usize = 3;

pub struct Summary(BTreeMap<ChangeKind, BTreeSet<PortId>>);

impl Summary {
    pub fn of(report: &SweepReport) -> Self {
        let mut ports = BTreeMap::<ChangeKind, BTreeSet<PortId>>::new();
        for change in &report.planned {
            for &kind in &change.kinds {
                ports.entry(kind).or_default().insert(change.port);
            }
        }
        Self(ports)
    }

    pub fn disturbs_traffic(&self) -> bool {
        self.0.keys().any(|kind| kind.harm().is_some())
    }

    pub fn to_json(&self) -> Value {
        let row = |(kind, ports): (&ChangeKind, &BTreeSet<PortId>)| json!({"kind": kind, "title": kind.title(), "ports": ports.len(), "disturbance": kind.harm()});
        self.0.iter().map(row).collect()
    }

    pub fn write(&self, out: &mut dyn Write, fabric: &Fabric, report: &SweepReport) -> io::Result<()> {
        writeln!(out, "Dry run: {} changes listed, none made.", report.planned.len())?;
        if !self.0.is_empty() {
            let rows = self.0.iter().map(|(kind, ports)| {
                let traffic = if kind.harm().is_some() { "DISTURBED" } else { "not disturbed" };
                vec![ports.len().to_string(), kind.title().into(), traffic.into()]
            });
            writeln!(out)?;
            output::table(out, &[">PORTS", "CHANGE", "TRAFFIC"], rows)?;
        }
        writeln!(out)?;
        for (kind, ports) in &self.0 {
            let Some(harm) = kind.harm() else { continue };
            let mut named: Vec<String> = ports.iter().take(NAMED_PORTS).map(|&port| fabric.label_id(port)).collect();
            if ports.len() > NAMED_PORTS {
                named.push(format!("and {} more", ports.len() - NAMED_PORTS));
            }
            writeln!(out, "Would disturb traffic: {}, so {harm}.\n  At {}", kind.title(), named.join(", "))?;
        }
        if !self.disturbs_traffic() {
            writeln!(out, "Nothing that is listed would disturb traffic.")?;
        }
        for problem in &report.problems {
            if matches!(problem, SweepProblem::WouldNotManage(_)) {
                writeln!(out, "But {problem}.")?;
            }
        }
        if !report.problems.is_empty() {
            writeln!(out, "The sweep had problems, so the list may be incomplete: see the end.")?;
        }
        writeln!(out)
    }
}
