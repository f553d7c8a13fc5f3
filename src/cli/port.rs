//! `fabtop port`.

use std::io::{self, IsTerminal, Write, stderr, stdin};
use std::time::SystemTime;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::control::{Action, ActionPlan, DisabledPort, ListDisabled, PlanAction};

/// How many of the adapters that would be cut off are named.
const MOST_NAMED: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    /// Do not ask first
    #[arg(long, short, global = true)]
    yes: bool,
    /// Disable even our own link, or the only one to part of the fabric
    #[arg(long, global = true)]
    force: bool,
    /// Why, for the log of actions
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Retrain the link
    Reset(Target),
    /// Take the link down until it is enabled
    Disable(Target),
    /// Bring a disabled link back
    Enable(Target),
    /// Zero the port's hardware counters, for everyone
    Clear(Target),
    /// End the link's quarantine (with --attach)
    Release(Target),
    /// List the disabled ports, with who disabled them and why
    Disabled,
}

#[derive(Debug, clap::Args)]
struct Target {
    /// NODE:NUMBER, where NODE is a GUID, a LID or a name
    port: String,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let (action, target) = match args.verb {
        Verb::Reset(target) => (Action::Reset, target),
        Verb::Disable(target) => (Action::Disable, target),
        Verb::Enable(target) => (Action::Enable, target),
        Verb::Clear(target) => (Action::Clear, target),
        Verb::Release(target) => (Action::Release, target),
        Verb::Disabled => return list_disabled(session).await,
    };
    ensure!(!session.options.read_only, "--read-only allows no action on a port");
    let (engine, fabric) = session.survey().await?;
    let port = fabric.resolve_port(&target.port).map_err(|why| anyhow!(why))?;
    let plan = engine.ask(PlanAction { action, port: fabric.id(port) }).await?;
    if !args.force
        && let Some(danger) = plan.danger
    {
        bail!("{danger}; to disable it all the same, add --force");
    }
    if !args.yes {
        confirm(&plan).await?;
    }
    let act = engine.ask(plan.confirm(args.reason, args.force));
    let done = output::with_progress(&engine, "waiting for the link", act).await?;
    if session.options.json {
        output::json(&json!({
            "action": action,
            "guid": done.port.guid,
            "port": done.port.port,
            "state": done.state.map(|(state, _)| state.to_string()),
            "physical_state": done.state.map(|(_, physical)| physical.to_string()),
            "width": done.rate.map(|rate| rate.width.to_string()),
            "speed": done.rate.map(|rate| rate.speed.to_string()),
            "message": done.message,
        }))?;
    } else {
        output::print(|out| writeln!(out, "{}", done.message))?;
    }
    Ok(Outcome::Done)
}

async fn confirm(plan: &ActionPlan) -> Result<()> {
    ensure!(stdin().is_terminal(), "there is no terminal to ask on, so nothing was done; add --yes. {}", plan.question);
    if !plan.cut_off.is_empty() {
        let names: Vec<String> = plan.cut_off.iter().take(MOST_NAMED).map(ToString::to_string).collect();
        let more = match plan.cut_off.len() - names.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        writeln!(stderr(), "This cuts off {}{more}.", names.join(", "))?;
    }
    write!(stderr(), "{} [y/N] ", plan.question)?;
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

async fn list_disabled(session: &Session) -> Result<Outcome> {
    let (engine, _) = session.survey().await?;
    let ports = engine.ask(ListDisabled).await?;
    if session.options.json {
        output::json(&json!({"ports": ports.iter().map(disabled_json).collect::<Value>()}))?;
    } else {
        let rows = ports.into_iter().map(disabled_row);
        output::print(|out| output::table(out, &["PORT", "SINCE", "BY", "REASON"], rows))?;
    }
    Ok(Outcome::Done)
}

fn disabled_json(disabled: &DisabledPort) -> Value {
    let note = disabled.note.as_ref();
    json!({
        "guid": disabled.port.guid,
        "port": disabled.port.port,
        "cable": disabled.label,
        "time": note.map(|note| timestamp(note.time)),
        "user": note.map(|note| &note.user),
        "reason": note.map(|note| &note.reason),
    })
}

fn disabled_row(disabled: DisabledPort) -> Vec<String> {
    let mut row = vec![disabled.label];
    if let Some(note) = disabled.note {
        row.extend([timestamp(note.time), note.user.to_string(), note.reason.unwrap_or_default().to_string()]);
    }
    row
}

fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}
