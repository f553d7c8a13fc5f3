//! The burn-in report. It asks only about the past, so a history's file answers as well as an engine.
//!
//! `facts` gathers what was recorded, and `extent` says which cables are meant. `judge` holds each of those against the
//! limits, with the link-downs that `downs` leaves unexplained and the `findings` at the end of the span.

mod coverage;
mod downs;
mod extent;
mod facts;
mod findings;
mod judge;

use super::runtime::tasks::off_thread;
use crate::api::failure::ReportFailure;
use crate::api::report::{Answer, Command, MakeReport, Report, Terms};
use crate::api::{Failure, Handle};
use crate::formats::Error;
use crate::formats::plan::{self, Plan};
use facts::Facts;

pub async fn make(engine: &Handle, terms: Terms, plan: Option<Plan>) -> Result<Report, Failure> {
    let facts = Facts::gather(engine, &terms).await?;
    Ok(off_thread(move || judge::report(&facts, terms, plan.as_ref())).await?)
}

pub async fn handle(engine: &Handle, Command::MakeReport(ask): Command) -> Result<Answer, Failure> {
    let MakeReport { terms, plan } = ask;
    let parsed = off_thread(move || {
        let Some((file, text)) = plan else { return Ok(None) };
        let plan = plan::parse(&text).map_err(|error| error.in_file(&file))?.value;
        Ok(Some(Plan { file: Some(file), ..plan }))
    });
    let plan = parsed.await.map_err(|error: Error| ReportFailure::BadPlan { cause: error.to_string() })?;
    make(engine, terms, plan).await.map(Answer::MakeReport)
}
