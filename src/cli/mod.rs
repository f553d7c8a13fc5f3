//! The command line: a file per subcommand. This is the only place that picks a transport.

mod args;
mod capture;
mod check;
mod console;
mod counters;
mod daemon;
mod diff;
mod doctor;
mod manual;
mod output;
mod port;
mod probe;
mod query;
mod session;
mod sim;
mod simulated;
mod stats;
mod sweep;
mod topology;
mod trace;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use args::{Arguments, Subcommand};
use session::Session;

/// How a subcommand ended, if it could do its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Done,
    /// There are findings or differences.
    Found,
}

impl Outcome {
    fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Done }
    }
}

pub fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::Found) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::say(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run(Arguments { options, subcommand }: Arguments) -> anyhow::Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Past a limit on file sizes a write then fails, as on a full disk, instead of ending the process.
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default())?;
    let session = &Session::new(options)?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        match subcommand {
            None => console::run(session).await,
            Some(Subcommand::Daemon(args)) => daemon::run(args, session).await,
            Some(Subcommand::Sweep(args)) => sweep::run(args, session).await,
            Some(Subcommand::Topology(args)) => topology::run(args, session).await,
            Some(Subcommand::Counters(args)) => counters::run(args, session).await,
            Some(Subcommand::Query(args)) => query::run(args, session).await,
            Some(Subcommand::Port(args)) => port::run(args, session).await,
            Some(Subcommand::Check(args)) => check::run(args, session).await,
            Some(Subcommand::Trace(args)) => trace::run(args, session).await,
            Some(Subcommand::Diff(args)) => diff::run(args, session).await,
            Some(Subcommand::Stats(args)) => stats::run(args, session).await,
            Some(Subcommand::Sim(args)) => sim::run(args, session).await,
            Some(Subcommand::Capture(args)) => capture::run(args, session).await,
            Some(Subcommand::Probe(args)) => probe::run(args, session).await,
            Some(Subcommand::Doctor(args)) => doctor::run(args, session).await,
            Some(Subcommand::Manual(args)) => manual::run(args, session).await,
        }
    })
}

/// Whoever read our output has seen enough, as with `fabtop topology | head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
