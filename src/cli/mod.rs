//! The command line: a file per subcommand. This is the only place that picks a transport.

mod allocator;
mod args;
mod cables;
mod capture;
mod check;
mod console;
mod counters;
mod daemon;
mod diff;
mod doctor;
mod dry_run;
mod engine_thread;
mod events;
mod get;
mod hosts;
mod import;
mod inventory;
mod log;
mod manual;
mod mute;
mod options;
mod outcome;
mod output;
mod panics;
mod partitions;
mod past;
mod port;
mod probe;
mod query;
mod report;
mod session;
mod sim;
mod simulated;
mod state_folder;
mod stats;
mod sweep;
mod topology;
mod trace;
mod watchdog;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser};

use args::{Arguments, Subcommand};
use outcome::{EXIT_FAILED, EXIT_FOUND, Outcome};
use session::Session;

/// `arguments` start with the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments = Arguments::parse_from(arguments);
    panics::install_hook();
    let status = match catch_unwind(AssertUnwindSafe(|| run(arguments))) {
        Ok(Ok(Outcome::Done)) => ExitCode::SUCCESS,
        Ok(Ok(Outcome::Found)) => ExitCode::from(EXIT_FOUND),
        Ok(Err(error)) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            output::say(format_args!("{error:#}"));
            ExitCode::from(EXIT_FAILED)
        }
        Err(_panic) => ExitCode::from(EXIT_FAILED),
    };
    log::finish_stderr();
    status
}

fn run(Arguments { options, subcommand }: Arguments) -> Result<Outcome> {
    if matches!(subcommand, Some(Subcommand::Daemon(_) | Subcommand::Sim(_))) {
        log::never_wait_for_stderr()?;
    }
    // Past a limit on file sizes a write then fails, as on a full disk, instead of ending the process.
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default())?;
    // It needs no engine, and the config that it is to replace may be bad.
    if let Some(Subcommand::Import(args)) = subcommand {
        return import::run(args, &options);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    options.check_manager_options(matches!(subcommand, Some(Subcommand::Partitions(_))))?;
    let session = Session::new(options)?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, async {
        tokio::select! {
            biased;
            () = panics::first() => bail!("stopped by the internal error above, which is a bug in fabtop"),
            outcome = dispatch(subcommand, &session) => outcome,
        }
    });
    // Dropping it would wait for its threads, and one may be waiting for a keyboard or a directory service.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(subcommand: Option<Subcommand>, session: &Session) -> Result<Outcome> {
    let knows_the_past = matches!(
        subcommand,
        None | Some(
            Subcommand::Topology(_)
                | Subcommand::Counters(_)
                | Subcommand::Check(_)
                | Subcommand::Hosts(_)
                | Subcommand::Events(_)
        )
    );
    if session.options.at.is_some() && !knows_the_past {
        bail!("--at is for the console, topology, counters, check, hosts and events");
    }
    match subcommand {
        None => console::run(session).await,
        Some(Subcommand::Daemon(args)) => daemon::run(args, session).await,
        Some(Subcommand::Sweep(args)) => sweep::run(args, session).await,
        Some(Subcommand::Topology(args)) => topology::run(args, session).await,
        Some(Subcommand::Counters(args)) => counters::run(args, session).await,
        Some(Subcommand::Query(args)) => query::run(args, session).await,
        Some(Subcommand::Get(args)) => get::run(args, session).await,
        Some(Subcommand::Port(args)) => port::run(args, session).await,
        Some(Subcommand::Check(args)) => check::run(args, session).await,
        Some(Subcommand::Hosts(args)) => hosts::run(args, session).await,
        Some(Subcommand::Cables(args)) => cables::run(args, session).await,
        Some(Subcommand::Inventory(args)) => inventory::run(args, session).await,
        Some(Subcommand::Partitions(args)) => partitions::run(args, session).await,
        Some(Subcommand::Events(args)) => events::run(args, session).await,
        Some(Subcommand::Report(args)) => report::run(args, session).await,
        Some(Subcommand::Mute(args)) => mute::mute(args, session).await,
        Some(Subcommand::Unmute(args)) => mute::unmute(args, session).await,
        Some(Subcommand::Forget(args)) => mute::forget(args, session).await,
        Some(Subcommand::Trace(args)) => trace::run(args, session).await,
        Some(Subcommand::Diff(args)) => diff::run(args, session).await,
        Some(Subcommand::Stats(args)) => stats::run(args, session).await,
        Some(Subcommand::Import(args)) => import::run(args, &session.options),
        Some(Subcommand::Sim(args)) => sim::run(args, session).await,
        Some(Subcommand::Capture(args)) => capture::run(args, session).await,
        Some(Subcommand::Probe(args)) => probe::run(args, session).await,
        Some(Subcommand::Doctor(args)) => doctor::run(args, session).await,
        Some(Subcommand::Manual(args)) => manual::run(args, Arguments::command()),
    }
}

/// Whoever read our output has seen enough, as with `fabtop topology | head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
