//! `fabtop stats`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Outcome, Session, output, sweep};
use crate::api::control::{ReadStats, ResetStats};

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
    let own_engine = options.is_simulated() || options.sm || options.device.is_some() || options.attach.is_some();
    let engine = if own_engine { session.survey().await?.0 } else { session.attach(None).await? };
    let stats = engine.ask(ReadStats).await?;
    if args.reset {
        engine.ask(ResetStats).await?;
    }
    if options.json {
        output::json(
            &json!({"counters": stats.rows, "sweeps": stats.sweeps.iter().map(sweep::report_json).collect::<Value>()}),
        )?;
        return Ok(Outcome::Done);
    }
    let rows = stats.rows.into_iter().map(|row| {
        [row.group, row.name]
            .into_iter()
            .chain([row.this_sweep, row.last_sweep, row.total].map(|n| n.to_string()))
            .collect()
    });
    output::print(|out| output::table(out, &["GROUP", "COUNTER", ">THIS SWEEP", ">LAST SWEEP", ">TOTAL"], rows))?;
    Ok(Outcome::Done)
}
