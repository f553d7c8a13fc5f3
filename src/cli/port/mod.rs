//! `fabtop port`.

mod draining;
mod listing;

use std::io::{self, IsTerminal, Write, stderr, stdin};

use anyhow::{Result, anyhow, bail, ensure};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::Handle;
use crate::api::control::{Action, ActionPlan, ListDisabled, PlanAction, StepOutcome};
use crate::api::counters::{Loads, ReadLoads, Window};
use crate::api::filter::{Filter, Subject};
use crate::api::health::Check;
use crate::model::fabric::Fabric;
use crate::types::PortId;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    /// Do not ask first
    #[arg(long, short, global = true)]
    yes: bool,
    /// Disable even our own link, or the only ones to part of the fabric
    #[arg(long, global = true)]
    force: bool,
    /// Why, for the log of actions
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Retrain the links, one after the other
    Reset(Targets),
    /// Take the links down until they are enabled
    Disable(Targets),
    /// Bring disabled links back
    Enable(Targets),
    /// Move the routes off the links, and wait until they are safe to pull (on the master, with --attach)
    Drain(Targets),
    /// Give drained links their routes back
    Undrain(Targets),
    /// Zero the ports' hardware counters, for everyone
    Clear(Targets),
    /// End the links' quarantine (with --attach)
    Release(Targets),
    /// List the disabled ports, with who disabled them and why
    Disabled,
    /// List the drained links, and whether each is safe to pull
    Drained,
}

#[derive(Debug, clap::Args)]
struct Targets {
    /// NODE:NUMBER, a range such as leaf1:3-7, or a node or hostlist for all their links
    #[arg(value_name = "PORTS", required_unless_present = "filter")]
    ports: Vec<String>,
    /// Only the ports that pass, as in the console: 'leaf04 speed<HDR'
    #[arg(long = "where", value_name = "FILTER")]
    filter: Option<String>,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let (action, targets) = match args.verb {
        Verb::Reset(targets) => (Action::Reset, targets),
        Verb::Disable(targets) => (Action::Disable, targets),
        Verb::Enable(targets) => (Action::Enable, targets),
        Verb::Drain(targets) => (Action::Drain, targets),
        Verb::Undrain(targets) => (Action::Undrain, targets),
        Verb::Clear(targets) => (Action::Clear, targets),
        Verb::Release(targets) => (Action::Release, targets),
        Verb::Disabled => {
            let (engine, fabric) = session.survey().await?;
            return listing::print(session, &fabric, &engine.ask(ListDisabled).await?, None);
        }
        Verb::Drained => return draining::list(session).await,
    };
    ensure!(!session.options.read_only, "--read-only allows no action on a port");
    let filter = targets.filter.as_deref().map(Filter::parse).transpose().map_err(|why| anyhow!(why))?;
    ensure!(filter.as_ref().is_none_or(|filter| !filter.is_empty()), "the filter is empty, and would take every port");
    let (engine, fabric) = session.survey().await?;
    let mut ports = fabric.select_all(&targets.ports).map_err(|why| anyhow!(why))?;
    if let Some(filter) = filter {
        let named = (!targets.ports.is_empty()).then_some(ports);
        ports = passing(session, &engine, &filter, named).await?;
    }
    let plan = engine.ask(PlanAction { action, ports }).await?;
    if !args.force
        && let Some(danger) = plan.danger
    {
        bail!("{danger}; to disable it all the same, add --force");
    }
    if !args.yes {
        confirm(&plan).await?;
    }
    let act = engine.ask(plan.clone().confirm(args.reason, args.force));
    let outcomes = output::with_progress(&engine, "waiting for the links", act).await?;
    if let [StepOutcome { result: Some(Err(why)), .. }] = &outcomes[..] {
        bail!(why.clone());
    }

    if !session.options.json {
        output::print(|out| write_outcomes(out, &plan, &outcomes))?;
    }
    let drained: Vec<PortId> = outcomes.iter().filter(|it| it.is_done()).map(|outcome| outcome.step.port).collect();
    let is_safe = if action == Action::Drain { Some(draining::wait(session, &engine, &drained).await?) } else { None };
    if session.options.json {
        output::json(&document(&fabric, &plan, &outcomes, is_safe))?;
    }
    ensure!(outcomes.iter().all(StepOutcome::is_done), "{action}: {}", StepOutcome::tally(&outcomes));
    Ok(Outcome::found_if(is_safe == Some(false) || !outcomes.iter().all(StepOutcome::is_good)))
}

/// Of the `named` ports, or else of all that have or had a cable.
async fn passing(
    session: &Session,
    engine: &Handle,
    filter: &Filter,
    named: Option<Vec<PortId>>,
) -> Result<Vec<PortId>> {
    let mut loads = Loads::default();
    if filter.needs_loads() {
        if !engine.health.borrow().sampled {
            output::with_progress(engine, "sampling counters", engine.ask(Check::default())).await?;
        }
        loads = engine.ask(ReadLoads { nodes: None, window: Window::Last(session.config.health.window) }).await?;
    }
    let fabric = engine.snapshot();
    let health = engine.health.borrow().clone();
    let named: Option<FxHashSet<PortId>> = named.map(FxHashSet::from_iter);
    let mut ports = filter.select(Subject { fabric: &fabric, health: &health, loads: &loads });
    ports.retain(|port| named.as_ref().is_none_or(|named| named.contains(port)));
    ensure!(!ports.is_empty(), "no port passes the filter, so nothing was done");
    Ok(ports)
}

async fn confirm(plan: &ActionPlan) -> Result<()> {
    let question = plan.question();
    ensure!(stdin().is_terminal(), "there is no terminal to ask on, so nothing was done; add --yes. {question}");
    if plan.steps.len() > 1 {
        plan.steps.iter().try_for_each(|step| writeln!(stderr(), "  {}", step.label))?;
    }
    plan.skipped.iter().try_for_each(|why| writeln!(stderr(), "Left alone: {why}."))?;
    if !plan.cut_off.is_empty() {
        writeln!(stderr(), "This cuts off {}.", ActionPlan::list_adapters(&plan.cut_off))?;
    } else if matches!(plan.action, Action::Reset | Action::Disable | Action::Drain) {
        writeln!(stderr(), "No adapter is cut off.")?;
    }
    write!(stderr(), "{question} [y/N] ")?;
    // On another thread, so that a daemon does not take us for stalled while the operator thinks.
    let answer = tokio::task::spawn_blocking(read_answer).await??;
    ensure!(matches!(answer.as_str(), "y" | "yes"), "nothing was done");
    Ok(())
}

fn read_answer() -> io::Result<String> {
    let mut line = String::new();
    stdin().read_line(&mut line)?;
    Ok(line.trim().to_lowercase())
}

fn write_outcomes(out: &mut dyn Write, plan: &ActionPlan, outcomes: &[StepOutcome]) -> io::Result<()> {
    if let ([only], []) = (outcomes, &plan.skipped[..]) {
        return writeln!(out, "{}", only.message());
    }
    let taken = outcomes.iter().map(|outcome| vec![outcome.word().into(), outcome.message()]);
    let skipped = plan.skipped.iter().map(|why| vec!["left alone".into(), why.to_string()]);
    output::table(out, &["RESULT", "PORT"], taken.chain(skipped))?;
    writeln!(out, "\n{}.", StepOutcome::tally(outcomes))
}

/// The first port's keys stand at the top too.
fn document(fabric: &Fabric, plan: &ActionPlan, outcomes: &[StepOutcome], is_safe: Option<bool>) -> Value {
    let ports: Vec<Value> = outcomes.iter().map(|outcome| outcome_json(fabric, outcome)).collect();
    let mut document = ports.first().cloned().unwrap_or_else(|| json!({}));
    document["action"] = json!(plan.action);
    document["ports"] = ports.into();
    document["skipped"] = plan.skipped.iter().map(ToString::to_string).collect();
    document["cut_off"] = json!(plan.cut_off);
    if let Some(is_safe) = is_safe {
        document["safe_to_pull"] = is_safe.into();
    }
    document
}

fn outcome_json(fabric: &Fabric, outcome: &StepOutcome) -> Value {
    let done = outcome.result.as_ref().and_then(|result| result.as_ref().ok());
    let state = done.and_then(|done| done.state);
    let rate = done.and_then(|done| done.rate);
    let mut json = output::port_json(fabric, done.map_or(outcome.step.port, |done| done.port));
    json["result"] = outcome.word().replace(' ', "_").into();
    json["state"] = json!(state.map(|(state, _)| state.to_string()));
    json["physical_state"] = json!(state.map(|(_, physical)| physical.to_string()));
    json["width"] = json!(rate.map(|rate| rate.width.to_string()));
    json["speed"] = json!(rate.map(|rate| rate.speed.to_string()));
    json["message"] = outcome.message().into();
    json
}
