//! `fabtop sweep`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::dry_run;
use super::outcome::Outcome;
use super::output;
use super::session::{Needs, Session};
use crate::api::control::Sweep;
use crate::api::status::{PlannedChange, StageReport, SweepReport};
use crate::model::fabric::Fabric;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// With --sm: list what would be set, and set nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let options = &session.options;
    ensure!(!args.dry_run || options.attach.is_none(), "--dry-run and --attach cannot be used together");
    ensure!(!args.dry_run || options.sm || options.is_simulated(), "--dry-run lists what an SM would set: add --sm");
    let engine = session.start(Needs { dry_run: args.dry_run, ..Needs::default() }).await?;
    let report = output::with_progress(&engine, "sweeping", engine.ask(Sweep::NOW)).await?;
    let fabric = engine.snapshot();
    let warnings = engine.status.borrow().warnings.clone();
    warnings.iter().for_each(|warning| output::warn(&warning.message));

    let simulated = engine.status.borrow().origin.simulated;
    if options.json {
        let mut summary = report_json(&report);
        summary["simulated"] = simulated.into();
        summary["fabric"] = json!(fabric.counts());
        summary["fabric"]["hosts"] = fabric.hosts().present().into();
        summary["dry_run"] = args.dry_run.into();
        summary["planned"] = report.planned.iter().map(planned_json).collect();
        if args.dry_run {
            let changes = dry_run::Summary::of(&report);
            summary["summary"] = changes.to_json();
            summary["disturbs_traffic"] = changes.disturbs_traffic().into();
        }
        output::named_json(&fabric, summary)?;
    } else {
        output::print(|out| summarise(out, &fabric, &report, args.dry_run, simulated))?;
    }
    Ok(Outcome::found_if(!report.problems.is_empty() || !fabric.duplicates.is_empty()))
}

pub fn report_json(report: &SweepReport) -> Value {
    json!({
        "number": report.number,
        "reason": report.reason,
        "full": report.full,
        "configured": report.configured,
        "started": humantime::format_rfc3339_millis(report.started).to_string(),
        "seconds": report.took.as_secs_f64(),
        "packets": report.packets(),
        "stages": report.stages.iter().map(stage_json).collect::<Value>(),
        "done": report.done.iter().copied().collect::<BTreeMap<_, _>>(),
        "problems": report.problems.iter().map(ToString::to_string).collect::<Value>(),
    })
}

fn stage_json(stage: &StageReport) -> Value {
    json!({"stage": stage.stage, "seconds": stage.took.as_secs_f64(), "packets": stage.packets})
}

fn planned_json(set: &PlannedChange) -> Value {
    json!({"guid": set.port.guid, "port": set.port.port, "change": set.change})
}

fn stage_row(stage: &StageReport) -> Vec<String> {
    vec![stage.stage.to_string(), format!("{:.3}", stage.took.as_secs_f64()), stage.packets.to_string()]
}

fn summarise(
    out: &mut dyn Write,
    fabric: &Fabric,
    report: &SweepReport,
    dry_run: bool,
    simulated: bool,
) -> io::Result<()> {
    let mark = if simulated { "SIMULATED: " } else { "" };
    if dry_run {
        write!(out, "{mark}")?;
        dry_run::Summary::of(report).write(out, fabric, report)?;
    }
    for set in &report.planned {
        writeln!(out, "{}: {}", fabric.label_id(set.port), set.change)?;
    }
    let counts = fabric.counts();
    let verb = if report.configured { "Configured" } else { "Found" };
    let routers = if counts.routers > 0 { format!(", {} routers", counts.routers) } else { String::new() };
    let found =
        format!("{} switches, {} adapters{routers} and {} cables", counts.switches, counts.adapters, counts.cables);
    writeln!(out, "{mark}{verb} {found} in {:.3} s.", report.took.as_secs_f64())?;
    match fabric.master() {
        Some(master) => writeln!(out, "The master SM is {}, at LID {}.", fabric.label_id(master.port), master.lid)?,
        None => writeln!(out, "No master SM answers.")?,
    }
    if !dry_run {
        report.done.iter().try_for_each(|(what, count)| writeln!(out, "  {count} {what}"))?;
    }
    writeln!(out)?;
    output::table(out, &["STAGE", ">SECONDS", ">PACKETS"], report.stages.iter().map(stage_row))?;
    for twin in &fabric.duplicates {
        let first = fabric.label_id(twin.first);
        let second = fabric.label_id(twin.second);
        writeln!(out, "Problem: two devices have the GUID {}, at {first} and at {second}", twin.guid)?;
    }
    report.problems.iter().try_for_each(|problem| writeln!(out, "Problem: {problem}"))
}
