//! `fabtop port`.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{Outcome, Session, output};
use crate::api::control::{Action, ActionPlan, ListDisabled, PlanAction};

/// How many of the hosts that would be cut off are named.
const NAMED: usize = 10;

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
    if let Some(danger) = plan.danger.as_ref().filter(|_| !args.force) {
        bail!("{danger}; to disable it all the same, add --force");
    }
    if !args.yes {
        confirm(&plan)?;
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

fn confirm(plan: &ActionPlan) -> Result<()> {
    ensure!(stdin().is_terminal(), "there is no terminal to ask on, so nothing was done; add --yes. {}", plan.question);
    if !plan.cut_off.is_empty() {
        let names: Vec<String> = plan.cut_off.iter().take(NAMED).map(ToString::to_string).collect();
        let more = if plan.cut_off.len() > NAMED {
            format!(" and {} more", plan.cut_off.len() - NAMED)
        } else {
            String::new()
        };
        writeln!(stderr(), "This cuts off {}{more}.", names.join(", "))?;
    }
    write!(stderr(), "{} [y/N] ", plan.question)?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was done");
    Ok(())
}

async fn list_disabled(session: &Session) -> Result<Outcome> {
    let (engine, _) = session.survey().await?;
    let ports = engine.ask(ListDisabled).await?;
    let time = |time| humantime::format_rfc3339_seconds(time).to_string();
    if session.options.json {
        let ports = ports.iter().map(|disabled| {
            let note = disabled.note.as_ref();
            json!({
                "guid": disabled.port.guid,
                "port": disabled.port.port,
                "cable": disabled.label,
                "time": note.map(|note| time(note.time)),
                "user": note.map(|note| &note.user),
                "reason": note.map(|note| &note.reason),
            })
        });
        output::json(&json!({"ports": ports.collect::<Value>()}))?;
    } else {
        let rows = ports.into_iter().map(|disabled| {
            let note = disabled
                .note
                .map(|note| [time(note.time), note.user.to_string(), note.reason.unwrap_or_default().to_string()]);
            std::iter::once(disabled.label).chain(note.into_iter().flatten()).collect()
        });
        output::print(|out| output::table(out, &["PORT", "SINCE", "BY", "REASON"], rows))?;
    }
    Ok(Outcome::Done)
}
