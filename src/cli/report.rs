//! `fabtop report`.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::check::load_plan;
use super::outcome::Outcome;
use super::output;
use super::past::{self, SpanArgs};
use super::session::Session;
use crate::api::report::Terms;
use crate::engine::report;
use crate::types::hostlist;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  fabtop report --since 3d > burn-in.md
  fabtop report --since 'friday 18:00' --plan pod4.csv --max-errors 10

It reads the history, and so needs no daemon and sends no packet. Exit status 1 means that the fabric has failed.")]
pub struct Args {
    #[command(flatten)]
    span: SpanArgs,
    /// Only the cables of this plan, which are also compared with it
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Only what a job on these hosts depends on: their links, their leaves' uplinks and the paths between them
    #[arg(long, value_name = "HOSTLIST")]
    hosts: Option<String>,
    /// How many link errors one cable may have in the whole span
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_errors: u64,
    /// How often one cable may go down in the whole span
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_downs: u64,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let since = args.span.since.context("say when the burn-in began, as in: fabtop report --since 3d")?;
    let until = args.span.end(session)?;
    args.hosts.as_deref().map(hostlist::expand).transpose()?;
    let plan = args.plan.as_deref().map(load_plan).transpose()?;
    let terms = Terms { since, until, hosts: args.hosts, most_errors: args.max_errors, most_downs: args.max_downs };

    let engine = past::history(session).await?;
    let report = report::make(&engine, terms, plan).await?;
    let printed = if session.options.json {
        output::json(&report.to_json())
    } else {
        output::print(|out| report.write_markdown(out))
    };
    match printed {
        // The exit status must tell of a failure even if `head` has read only the verdict.
        Err(why) if why.kind() != ErrorKind::BrokenPipe => Err(why.into()),
        _ => Ok(Outcome::found_if(!report.passes())),
    }
}
