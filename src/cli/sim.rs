//! `fabtop sim`: a simulated fabric for other programs, in place of ibsim.

use std::io::{self, BufRead, ErrorKind, Read};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::LocalBoxFuture;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;

use super::log::Log;
use super::outcome::Outcome;
use super::session::Session;
use super::{output, simulated};
use crate::formats::text::LONGEST_LINE;
use crate::sim::serve::{GuestServer, HELP, Reply, Server, StreamServer};
use crate::sim::{Simulator, SlowSwitches};
use crate::types::name::printable;

const BYTE_ORDER_MARK: char = '\u{feff}';
/// Any manager has given up on an SMP long before.
const LONGEST_STEP: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
#[command(after_long_help = format!(
    "Run programs on it with Debian's ibsim-run. IBSIM_SOCKNAME keeps simulators apart, and SIM_HOST names the node \
     that a program attaches to. With --omni-path it serves on the socket of --listen instead.\n\nCommands on standard input:\n{HELP}"
))]
pub struct Args {
    /// A topology file, or a shape such as fat-tree3:12; --demo serves the demo
    fabric: Option<String>,

    /// With --omni-path, the Unix socket to serve on
    #[arg(long, value_name = "SOCKET")]
    listen: Option<PathBuf>,
    /// The Unix socket on which to serve the test adapters of a guest kernel
    #[arg(long, value_name = "SOCKET", hide = true, conflicts_with = "listen")]
    guest: Option<PathBuf>,
    /// Read no commands, as a background job must not
    #[arg(long)]
    no_console: bool,

    /// Let SMPs take time as on real devices, and drop those that overflow a VL15 buffer
    #[arg(long)]
    slow_switches: bool,
    /// With --slow-switches, what each directed hop takes in each direction [default: 5us]
    #[arg(long, value_name = "TIME", requires = "slow_switches", value_parser = parse_step)]
    hop_time: Option<Duration>,
    /// With --slow-switches, what an agent takes over each SMP [default: 100us]
    #[arg(long, value_name = "TIME", requires = "slow_switches", value_parser = parse_step)]
    agent_time: Option<Duration>,
    /// With --slow-switches, how many SMPs an agent holds [default: 8]
    #[arg(long, value_name = "SMPS", requires = "slow_switches")]
    vl15_buffer: Option<NonZeroU32>,
}

impl Args {
    fn model(&self) -> SlowSwitches {
        let usual = SlowSwitches::default();
        SlowSwitches {
            hop_time: self.hop_time.unwrap_or(usual.hop_time),
            agent_time: self.agent_time.unwrap_or(usual.agent_time),
            vl15_buffer: self.vl15_buffer.unwrap_or(usual.vl15_buffer),
        }
    }
}

/// The time that one step of an SMP's journey takes.
fn parse_step(text: &str) -> Result<Duration> {
    let time = humantime::parse_duration(text)?;
    if time > LONGEST_STEP {
        bail!("it can be at most {}", humantime::format_duration(LONGEST_STEP));
    }
    Ok(time)
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let options = &session.options;
    if options.sm || options.device.is_some() || options.attach.is_some() || options.capture.is_some() {
        bail!("sim only serves a fabric, so --sm, --device, --attach and --capture do not apply");
    }
    if args.fabric.is_some() == options.is_simulated() {
        bail!("name one fabric: a topology file, a shape such as fat-tree2:8, or --demo");
    }
    let fabric = args.fabric.as_deref().or(options.sim.as_deref());
    if options.omni_path != args.listen.is_some() {
        bail!("--omni-path and --listen SOCKET go together: ibsim's sockets cannot carry Omni-Path's MADs");
    }
    let simulator = simulated::open(fabric, options, &session.config.names)?;
    if args.slow_switches {
        simulator.slow_down(args.model());
    }
    let (server, how_to_connect) = match (&args.listen, &args.guest) {
        (Some(socket), _) => listen_on(socket, &simulator)?,
        (None, Some(socket)) => listen_for_guest(socket, &simulator)?,
        (None, None) => listen_as_ibsim(&simulator)?,
    };
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // The fabric goes on whether or not anybody reads this.
    let stdout = Log::start(io::stdout())?;
    let clock = tokio::spawn(simulator.clone().run_precisely());
    print(&stdout, &format!("simulator ready: {how_to_connect}"));
    let served = tokio::select! {
        failed = server => failed.context("the control socket failed"),
        failed = clock => failed?.context("the timer failed"),
        () = obey_commands(&simulator, &stdout), if !args.no_console => Ok(()),
        () = report_scenario(&simulator, &stdout) => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    stdout.finish();
    served.map(|()| Outcome::Done)
}

/// A server that has yet to run, and how programs reach it.
type Listening = (LocalBoxFuture<'static, io::Result<()>>, String);

fn listen_as_ibsim(simulator: &Simulator) -> Result<Listening> {
    let name = std::env::var("IBSIM_SOCKNAME").unwrap_or_else(|_| "sim".into());
    let server = match Server::bind(simulator.clone(), &name) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            bail!("another simulator is listening as {name:?}: stop it, or set IBSIM_SOCKNAME to another name")
        }
        other => other.with_context(|| format!("cannot listen as {name:?}, the value of IBSIM_SOCKNAME"))?,
    };
    Ok((Box::pin(server.run(output::warn)), format!("run programs with IBSIM_SOCKNAME={name} ibsim-run PROGRAM")))
}

fn listen_on(socket: &Path, simulator: &Simulator) -> Result<Listening> {
    let shown = socket.display();
    let server = StreamServer::bind(simulator.clone(), socket).with_context(|| format!("cannot listen on {shown}"))?;
    Ok((Box::pin(server.run(output::warn)), format!("run programs with opa-run {shown} NODE PROGRAM")))
}

fn listen_for_guest(socket: &Path, simulator: &Simulator) -> Result<Listening> {
    let shown = socket.display();
    let server = GuestServer::bind(simulator.clone(), socket).with_context(|| format!("cannot listen on {shown}"))?;
    Ok((Box::pin(server.run()), format!("connect the guest's port for simhca to {shown}")))
}

fn print(stdout: &Log, line: &str) {
    stdout.write(format!("{}\n", printable(line)).as_bytes());
}

async fn report_scenario(simulator: &Simulator, stdout: &Log) {
    let mut journal = simulator.journal();
    loop {
        match journal.recv().await {
            Ok(Ok(done)) => print(stdout, &done),
            Ok(Err(why)) => output::warn(why),
            Err(RecvError::Lagged(count)) => print(stdout, &format!("{count} steps at once")),
            Err(RecvError::Closed) => return,
        }
    }
}

/// Ends on Quit. The end of the input only ends the commands. Their answers wait for a slow reader, and are never lost.
async fn obey_commands(simulator: &Simulator, stdout: &Log) {
    let (sender, mut lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        while let Ok(Some(line)) = read_line(&mut io::stdin().lock()) {
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    });
    while let Some(line) = lines.recv().await {
        match simulator.command(line.trim_start_matches(BYTE_ORDER_MARK)) {
            Ok(Reply::Done(answer)) => {
                for line in answer {
                    stdout.room().await;
                    print(stdout, &line);
                }
            }
            Ok(Reply::Wait(time)) => tokio::time::sleep(time).await,
            Ok(Reply::Quit) => return stdout.written().await,
            Err(why) => output::say(why),
        }
    }
    std::future::pending().await
}

/// The next line that is within the limit.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<String>> {
    loop {
        let mut line = Vec::new();
        match input.take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line)? {
            0 => return Ok(None),
            1..=LONGEST_LINE => return Ok(Some(String::from_utf8_lossy(&line).into_owned())),
            _ => output::say(format_args!("skipped a line longer than {} KiB", LONGEST_LINE >> 10)),
        }
        if !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
    }
}
