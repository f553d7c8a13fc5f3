//! `fabtop check`.

use std::cmp::Reverse;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::counters::{print, seconds};
use super::outcome::Outcome;
use super::output;
use super::past;
use super::session::{Needs, Session};
use crate::api::Handle;
use crate::api::counters::Window;
use crate::api::coverage::BlindSpot;
use crate::api::health::{Check, CheckRoutes, Checked, Finding, FindingKind, Severity};
use crate::api::history::CheckPast;
use crate::api::mutes::{Baseline, ListMutes, Mute};
use crate::engine::compare::{self, Difference};
use crate::formats::plan;
use crate::model::fabric::Fabric;
use crate::model::scope::Scope;
use crate::model::units::counted;
use crate::types::{hostlist, time};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only what a job on these hosts depends on: their links, their leaves' uplinks and the paths between them
    #[arg(long, value_name = "HOSTLIST")]
    hosts: Option<String>,
    /// The time between the two samples; only counters that rise in it count [default: 5, or with --attach what the
    /// daemon has seen lately]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    window: Option<Duration>,
    /// Also compare the cables with an ibnetdiscover file or a CSV of cables
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Also read the forwarding tables, and look for lost routes and credit loops
    #[arg(long)]
    routes: bool,
    /// Take findings of these kinds for notes, which do not change the exit status
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = finding_kind)]
    ignore: Vec<FindingKind>,
    /// Also list what is no fault, such as disabled ports and saturated counters, and what is muted
    #[arg(long)]
    notes: bool,
}

pub fn finding_kind(name: &str) -> Result<FindingKind, String> {
    FindingKind::from_name(name.trim()).ok_or_else(|| {
        let names: Vec<&str> = FindingKind::ALL.iter().map(|kind| kind.name()).collect();
        format!("the kinds are {}", names.join(", "))
    })
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let hosts = args.hosts.as_deref().map(hostlist::expand).transpose()?;
    let plan = args.plan.as_deref().map(load_plan).transpose()?;
    let needs_fabric = plan.is_some() || args.routes;
    let (engine, fabric) = match session.options.at {
        Some(time) => {
            ensure!(
                !args.routes,
                "the history holds no forwarding tables, so --routes and --at cannot be used together"
            );
            let engine = past::history(session).await?;
            let fabric = if needs_fabric { past::fabric_at(&engine, Some(time)).await? } else { Arc::default() };
            (engine, fabric)
        }
        None => {
            let engine = session.start(Needs { only_answers: !needs_fabric, ..Needs::default() }).await?;
            let fabric = output::with_progress(&engine, "sweeping", engine.surveyed()).await?;
            (engine, fabric)
        }
    };

    let mut further = Checked::default();
    if let Some(plan) = &plan {
        further = compare_with(plan, &fabric)?;
    }
    // The tables are read while the snapshot that they are judged against is new.
    if args.routes {
        further
            .findings
            .extend(output::with_progress(&engine, "reading forwarding tables", engine.ask(CheckRoutes)).await?);
    } else {
        further.coverage.blind_spots.push(BlindSpot::Routes);
    }
    if needs_fabric && let Some(names) = hosts {
        let scope = Scope::of_named(&fabric, &names);
        further.findings.retain(|finding| scope.is_touched_by(&fabric, &finding.ports));
    }

    let (mut checked, swept) = judge(&args, session, &engine).await?;
    let is_mutable = session.options.at.is_none() && !further.findings.is_empty();
    let mutes = if is_mutable { engine.ask(ListMutes).await? } else { Vec::new() };
    merge(&fabric, &mutes, &mut checked, further);
    for finding in checked.findings.iter_mut().filter(|finding| args.ignore.contains(&finding.kind)) {
        finding.severity = Severity::Note;
    }
    checked.findings.sort_by_key(|finding| Reverse(finding.severity));

    let faults = checked.findings.partition_point(|finding| finding.severity > Severity::Note);
    let listed = if args.notes { &checked.findings[..] } else { &checked.findings[..faults] };

    let printed = if session.options.json {
        output::json(&document(listed, &checked, swept))
    } else {
        print(&engine, |out| {
            let muted = if args.notes { &checked.muted[..] } else { &[] };
            write_findings(out, listed.iter().chain(muted))?;
            write_verdict(out, &checked, args.notes)
        })
    };
    match printed {
        // The exit status must tell of findings even if `head` has read only the first.
        Err(why) if why.kind() != ErrorKind::BrokenPipe => Err(why.into()),
        _ => Ok(Outcome::found_if(faults > 0)),
    }
}

/// Returns the engine's findings, and when it last saw the fabric.
async fn judge(args: &Args, session: &Session, engine: &Handle) -> Result<(Checked, Option<SystemTime>)> {
    let hosts = args.hosts.clone();
    if let Some(time) = session.options.at {
        let window = Window::Last(args.window.unwrap_or(session.config.health.window));
        let then = engine.ask(CheckPast { time, window, hosts }).await?;
        past::accept_record(time, then.time)?;
        return Ok((then.checked, Some(then.time)));
    }
    let check = engine.ask(Check { window: args.window, hosts });
    let checked = output::with_progress(engine, "sampling counters", check).await?;
    let swept = engine.status.borrow().last_sweep.as_ref().map(|sweep| sweep.started + sweep.took);
    Ok((checked, swept))
}

pub fn load_plan(file: &Path) -> Result<plan::Plan> {
    let plan = plan::load(file)?;
    plan.warnings.iter().for_each(output::warn);
    Ok(plan.value)
}

/// How the fabric differs from a plan, and how much of it the plan leaves out.
pub fn compare_with(plan: &plan::Plan, fabric: &Fabric) -> Result<Checked> {
    let comparison = compare::with_fabric(plan, fabric)?;
    let mut checked =
        Checked { findings: comparison.differences.into_iter().map(from_plan).collect(), ..Checked::default() };
    if let cables @ 1.. = comparison.cables_outside.len() {
        checked.coverage.blind_spots.push(BlindSpot::OutsideThePlan { cables });
    }
    Ok(checked)
}

/// Adds the findings about routes and the plan, which the engine has neither named nor muted.
fn merge(fabric: &Fabric, mutes: &[Mute], checked: &mut Checked, further: Checked) {
    checked.coverage.blind_spots.extend(further.coverage.blind_spots);

    for mut finding in further.findings {
        let guids = finding.ports.iter().map(|port| port.guid);
        finding.names = guids.filter_map(|guid| Some((guid, fabric.name_of(guid)?.clone()))).collect();
        let fault = Baseline { kind: finding.kind, port: None, severity: finding.severity, extent: 0.0 };
        finding.muted = mutes.iter().find(|mute| mute.silences(fault, &finding.ports)).map(Into::into);
        let list = if finding.muted.is_some() { &mut checked.muted } else { &mut checked.findings };
        list.push(finding);
    }
}

pub fn finding_json(finding: &Finding) -> Value {
    let mut json = json!(finding);
    if let Some(keys) = json.as_object_mut() {
        keys.remove("names");
    }
    output::add_names(&mut json, &|guid| finding.names.get(&guid).cloned());
    if let Some(muting) = &finding.muted {
        json["muted"]["until"] = time::rfc3339(muting.until).into();
    }
    json
}

fn document(listed: &[Finding], checked: &Checked, swept: Option<SystemTime>) -> Value {
    let coverage = &checked.coverage;
    let blind_spot = |spot: &BlindSpot| {
        let mut json = json!(spot);
        json["message"] = spot.to_string().into();
        json
    };
    json!({
        "findings": listed.iter().map(finding_json).collect::<Value>(),
        "muted": checked.muted.iter().map(finding_json).collect::<Value>(),
        "coverage": {
            "hosts": coverage.hosts,
            "cables": coverage.cables,
            "seconds": coverage.watched.as_secs_f64(),
            "swept": swept.map(time::rfc3339),
            "not_seen": coverage.blind_spots.iter().map(blind_spot).collect::<Value>(),
        },
    })
}

/// The table, and then what to do, once for each piece of advice.
fn write_findings<'a>(out: &mut dyn Write, findings: impl Iterator<Item = &'a Finding> + Clone) -> io::Result<()> {
    if findings.clone().next().is_none() {
        return Ok(());
    }
    let cells = |it: &Finding| match &it.muted {
        Some(muting) => vec!["muted".into(), it.kind.to_string(), format!("{}; {muting}", it.message)],
        None => vec![it.severity.to_string(), it.kind.to_string(), it.message.clone()],
    };
    output::table(out, &["SEVERITY", "KIND", "FINDING"], findings.clone().map(cells))?;
    writeln!(out)?;
    let mut advice: Vec<Vec<String>> = Vec::new();
    for finding in findings {
        let row = vec![finding.kind.to_string(), finding.evidence.advice.clone()];
        if !advice.contains(&row) {
            advice.push(row);
        }
    }
    output::table(out, &["KIND", "WHAT TO DO"], advice)?;
    writeln!(out)
}

fn from_plan(difference: Difference) -> Finding {
    let Difference { kind, message, ports, .. } = difference;

    Finding::new(kind.finding_kind(), &message, ports)
}

fn write_verdict(out: &mut dyn Write, checked: &Checked, lists_notes: bool) -> io::Result<()> {
    let count = |severity| checked.findings.iter().filter(|finding| finding.severity == severity).count();
    let errors = count(Severity::Error);
    let warnings = count(Severity::Warning);
    match errors + warnings {
        0 => write!(out, "No findings")?,
        _ => write!(out, "{} and {}", counted(errors, "error"), counted(warnings, "warning"))?,
    }
    if !checked.muted.is_empty() {
        write!(out, ", and {} muted,", checked.muted.len())?;
    }
    write!(out, " {}.", checked.coverage.extent())?;
    if let notes @ 1.. = count(Severity::Note)
        && !lists_notes
    {
        write!(out, " --notes lists {}.", counted(notes, "note"))?;
    }
    writeln!(out)?;
    checked.coverage.unseen().map_or(Ok(()), |unseen| writeln!(out, "{unseen}"))
}
