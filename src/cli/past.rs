//! What the subcommands share that answer from the history.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};

use super::output;
use super::session::{Needs, Session};
use crate::api::Handle;
use crate::api::history::ReadPastFabric;
use crate::model::fabric::Fabric;
use crate::types::time;

#[derive(Debug, clap::Args)]
pub struct SpanArgs {
    /// From this time on: a span back from now (2h), or a local time (03:12, 'friday 18:00')
    #[arg(long, value_name = "TIME", value_parser = time::parse_back_from_now)]
    pub since: Option<SystemTime>,
    /// Up to this time [default: now]
    #[arg(long, value_name = "TIME", value_parser = time::parse_back_from_now)]
    pub until: Option<SystemTime>,
}

impl SpanArgs {
    /// `--at` is another word for `--until`. None is the present.
    pub fn end(&self, session: &Session) -> Result<Option<SystemTime>> {
        ensure!(self.until.is_none() || session.options.at.is_none(), "--until and --at cannot be used together");
        let end = self.until.or(session.options.at);
        if let Some(since) = self.since
            && since > end.unwrap_or_else(SystemTime::now)
        {
            bail!("the span ends before it begins, at {}; a right one is --since 3h --until 2h", time::stamp(since));
        }
        Ok(end)
    }
}

/// For questions whose answers do not take a daemon's present fabric.
pub async fn history(session: &Session) -> Result<Handle> {
    session.history(Needs { only_answers: true, ..Needs::default() }).await
}

/// Says which record answers for the time that was asked about, and refuses one from after it.
pub fn accept_record(asked: SystemTime, recorded: SystemTime) -> Result<()> {
    ensure!(recorded <= asked, "the history begins only at {}", time::stamp(recorded));
    output::say(format_args!("as recorded at {}", time::stamp(recorded)));
    Ok(())
}

/// Refuses a span of which the history covers nothing, since rises of 0 would be invented.
pub fn accept_span(asked: &Range<SystemTime>, covered: &Range<SystemTime>) -> Result<()> {
    ensure!(covered.start <= asked.end, "the history begins only at {}", time::stamp(covered.start));
    ensure!(
        covered.end >= asked.start,
        "nothing was recorded then; the last record before is of {}",
        time::stamp(covered.end)
    );
    Ok(())
}

/// The fabric as it was at the end of a span, for naming its ports.
pub async fn fabric_at(engine: &Handle, end: Option<SystemTime>) -> Result<Arc<Fabric>> {
    let present = engine.snapshot();
    if end.is_none() && !present.is_empty() {
        return Ok(present);
    }
    Ok(engine.ask(ReadPastFabric { time: end.unwrap_or_else(SystemTime::now) }).await?.fabric)
}

/// The fabric as it is, or with `--at` as it was.
pub async fn survey(session: &Session) -> Result<(Handle, Arc<Fabric>)> {
    let Some(time) = session.options.at else { return session.survey().await };
    let engine = history(session).await?;
    let past = engine.ask(ReadPastFabric { time }).await?;
    accept_record(time, past.time)?;
    Ok((engine, past.fabric))
}
