//! `fabtop probe`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::builder::RangedU64ValueParser as Range;
use serde_json::json;

use super::outcome::Outcome;
use super::session::Session;
use super::{doctor, output};
use crate::transport::umad::{self, Candidate, loopback};
use crate::transport::verbs;
use crate::transport::verbs::probe::{LATENCY_BYTES, Plan, Report, WINDOW};
use crate::types::PortState;

/// Far longer than an adapter takes to use up its retries.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many messages measure latency, and how many more measure throughput
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = Range::<u64>::new().range(1..=10_000_000))]
    count: u64,

    /// The length of the messages that measure throughput
    #[arg(long, value_name = "BYTES", default_value_t = 65_536, value_parser = Range::<usize>::new().range(1..=1 << 22))]
    size: usize,

    /// The most completions taken from the adapter at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = Range::<usize>::new().range(1..=1024))]
    batch: usize,

    /// Test the kernel's management path instead: an SA request, a timeout and a reply of 1 MB. Needs no verbs
    #[arg(long, conflicts_with_all = ["count", "size", "batch"])]
    mads: bool,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    doctor::require_own_host(session, "probe")?;
    if !args.mads {
        verbs::built()?;
    }
    let adapters = umad::adapters()?;
    let wanted = session.options.device.as_deref();
    let candidates = umad::candidates(&adapters, wanted)?;
    // The port that the rest of fabtop would use, if it is up; but an Ethernet port moves data too.
    let usual = umad::choose(&adapters, wanted).ok().map(|choice| choice.services);
    let rank = |at: &Candidate| (at.port.state != PortState::ACTIVE, Some(at.id()) != usual);
    let at = candidates.into_iter().min_by_key(rank).ok_or(umad::OpenError::NoAdapter)?;
    if args.mads {
        return probe_management_path(at, session.options.json).await;
    }
    let plan = Plan { messages: args.count, size: args.size, batch: args.batch, patience: COMPLETION_TIMEOUT };
    let report = verbs::probe_port(at, &plan)?;
    if session.options.json {
        let mut object = json!(report);
        object["port"] = at.id().to_string().into();
        object["passed"] = report.passed().into();
        output::json(&object)?;
    } else {
        output::print(|out| describe(out, at, &plan, &report))?;
    }
    Ok(Outcome::found_if(!report.passed()))
}

fn describe(out: &mut dyn Write, at: Candidate, plan: &Plan, report: &Report) -> io::Result<()> {
    let verdict = if report.passed() { "moves data" } else { "FAILED" };
    writeln!(out, "{} {verdict} (reliable connection, in loopback)\n", at.id())?;
    let mut line = |name: &str, text: String| writeln!(out, "{name:20}{text}");
    if let Some(why) = &report.stopped {
        line("stopped", why.clone())?;
    }
    line("messages", format!("{} sent, {} verified, {} corrupt", report.sent, report.verified, report.corrupt))?;
    let micros = |nanos: u64| format!("{:.1}", nanos as f64 / 1e3);
    let latency = report.latency_ns.map(|ns| {
        let percentiles = format!("p50 {}, p90 {}, p99 {}", micros(ns.p50), micros(ns.p90), micros(ns.p99));
        format!("min {}, {percentiles}, max {} µs ({LATENCY_BYTES} bytes)", micros(ns.min), micros(ns.max))
    });
    line("latency", latency.unwrap_or("not measured".into()))?;
    let rate = |bits| format!("{:.3} Gb/s ({} bytes, {WINDOW} in flight)", bits as f64 / 1e9, plan.size);
    line("throughput", report.bits_per_second.map_or("not measured".into(), rate))?;
    let failed: Vec<_> = report.failed_completions.iter().map(|(status, count)| format!("{count} {status}")).collect();
    line("failed completions", if failed.is_empty() { "none".into() } else { failed.join(", ") })?;
    let verbs::RingStats { dropped, longest_queue, largest_batch, pool_size, smallest_pool } = report.receive_loop;
    line("receive loop", format!("{dropped} dropped, longest queue {longest_queue}, largest batch {largest_batch}"))?;
    line("buffer pool", format!("{pool_size} free at the end, {smallest_pool} at the least"))
}

async fn probe_management_path(at: Candidate<'_>, as_json: bool) -> Result<Outcome> {
    let steps = loopback::run(at).await.map_err(|why| anyhow!(why))?;
    let passed = steps.iter().all(|step| step.passed);
    if as_json {
        output::json(&json!({"port": at.id().to_string(), "passed": passed, "steps": steps}))?;
    } else {
        let rows = steps.iter().map(|step| {
            let result = if step.passed { "ok" } else { "FAILED" };
            vec![result.into(), step.name.into(), format!("{:.3}", step.seconds), step.detail.clone()]
        });
        output::print(|out| {
            writeln!(out, "{} asks itself, through the kernel\n", at.id())?;
            output::table(out, &["RESULT", "STEP", ">SECONDS", "DETAIL"], rows)
        })?;
    }
    Ok(Outcome::found_if(!passed))
}
