//! `fabtop stats`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::session::Session;
use super::{output, sweep};
use crate::api::control::{ReadStats, ResetStats, StatsRow};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Zero the counters after printing them
    #[arg(long)]
    reset: bool,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let options = &session.options;
    ensure!(!(args.reset && options.read_only), "--reset and --read-only cannot be used together");
    // The counters that matter are a running SM's, so with no other source named this asks the daemon.
    let source_is_named = options.is_simulated() || options.sm || options.device.is_some() || options.attach.is_some();
    let engine = if source_is_named { session.survey().await?.0 } else { session.attach(None).await? };
    let stats = engine.ask(ReadStats).await?;
    if args.reset {
        engine.ask(ResetStats).await?;
    }
    if options.json {
        let sweeps: Value = stats.sweeps.iter().map(sweep::report_json).collect();
        output::json(&json!({"counters": stats.rows, "sweeps": sweeps}))?;
    } else {
        let headings = ["GROUP", "COUNTER", ">THIS SWEEP", ">LAST SWEEP", ">TOTAL"];
        output::print(|out| output::table(out, &headings, stats.rows.into_iter().map(cells)))?;
    }
    Ok(Outcome::Done)
}

fn cells(row: StatsRow) -> Vec<String> {
    vec![row.group, row.name, row.this_sweep.to_string(), row.last_sweep.to_string(), row.total.to_string()]
}
