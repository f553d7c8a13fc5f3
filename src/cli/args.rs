//! The subcommands, and the options that they share.

use std::path::PathBuf;

/// A terminal console, subnet manager and simulator for InfiniBand fabrics.
///
/// With no subcommand it opens the console. It only watches, unless you give --sm.
#[derive(Debug, clap::Parser)]
#[command(name = "fabtop", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
}

const AFTER_HELP: &str = "\
No InfiniBand here? Try: fabtop --demo

A PORT is NODE:NUMBER, where NODE is a GUID (0x...), a LID or a name.
Exit status: 0 done, 1 findings or differences, 2 could not do it.";

#[derive(Debug, clap::Subcommand)]
pub enum Subcommand {
    /// Run the engine without a terminal
    Daemon(super::daemon::Args),
    /// Sweep once and sum it up; with --sm, bring the fabric up
    Sweep(super::sweep::Args),
    /// Print the nodes and cables
    Topology(super::topology::Args),
    /// Print the counters of a port, or of all
    Counters(super::counters::Args),
    /// Ask the subnet administrator, as in: query path slid=1 dlid=5
    Query(super::query::Args),
    /// Reset, disable or enable a port, or clear its counters
    Port(super::port::Args),
    /// List what is wrong with the fabric, worst first
    Check(super::check::Args),
    /// Show the path between two ports, or the first reason there is none
    Trace(super::trace::Args),
    /// Show what changed between two saved topologies, or since one
    Diff(super::diff::Args),
    /// Print the subnet manager's own counters
    Stats(super::stats::Args),
    /// Serve a simulated fabric to other programs, in place of ibsim
    Sim(super::sim::Args),
    /// Read a packet capture
    Capture(super::capture::Args),
    /// Test the local adapter's data path
    Probe(super::probe::Args),
    /// Say what this host can do, and how to mend what it cannot
    Doctor(super::doctor::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(super::manual::Args),
}

/// Accepted before or after the subcommand. Subcommands must not reuse these fields' names.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Shared options")]
pub struct Options {
    /// The adapter to use [default: the first usable InfiniBand port]
    #[arg(long, global = true, value_name = "NAME[:PORT]")]
    pub device: Option<String>,

    /// Use a simulated fabric: a topology file, or a shape such as fat-tree3:12
    #[arg(long, global = true, value_name = "FABRIC")]
    pub sim: Option<String>,

    /// Use the built-in simulated cluster, with traffic and a few faults to find
    #[arg(long, global = true)]
    pub demo: bool,

    /// Play these faults and this traffic on the simulated fabric
    #[arg(long, global = true, value_name = "FILE")]
    pub scenario: Option<PathBuf>,

    /// Use a running daemon
    #[arg(long, global = true, value_name = "SOCKET", num_args = 0..=1, require_equals = true)]
    pub attach: Option<Option<PathBuf>>,

    /// Be a subnet manager
    #[arg(long, global = true)]
    pub sm: bool,

    /// The subnet manager's priority; the highest becomes master
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=15))]
    pub priority: Option<u8>,

    /// The subnet manager's partitions, in OpenSM's partitions.conf format
    #[arg(long, global = true, value_name = "FILE")]
    pub partitions: Option<PathBuf>,

    /// Never send a Set, not even for a confirmed action
    #[arg(long, global = true)]
    pub read_only: bool,

    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,

    /// Settings [default: $XDG_CONFIG_HOME/fabtop/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Where history and LIDs are kept [default: $XDG_STATE_HOME/fabtop]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// Names for nodes, in the format of infiniband-diags
    #[arg(long, global = true, value_name = "FILE")]
    pub node_name_map: Option<PathBuf>,

    /// Write all management traffic to a pcap file
    #[arg(long, global = true, value_name = "FILE")]
    pub capture: Option<PathBuf>,
}

impl Options {
    pub fn is_simulated(&self) -> bool {
        self.demo || self.sim.is_some()
    }

    /// Refuses options that contradict each other. clap cannot, once a subcommand stands between them.
    pub fn check(&self) -> Result<(), String> {
        let attach = ("--attach", self.attach.is_some());
        let exclusive: [&[(&str, bool)]; 6] = [
            &[("--device", self.device.is_some()), ("--sim", self.sim.is_some()), ("--demo", self.demo), attach],
            &[("--sm", self.sm), ("--read-only", self.read_only)],
            &[("--sm", self.sm), attach],
            &[("--capture", self.capture.is_some()), attach],
            &[("--scenario", self.scenario.is_some()), attach],
            &[("--scenario", self.scenario.is_some()), ("--device", self.device.is_some())],
        ];
        for group in exclusive {
            if let [first, second, ..] = group.iter().filter(|(_, given)| *given).collect::<Vec<_>>()[..] {
                return Err(format!("{} and {} cannot be used together", first.0, second.0));
            }
        }
        if (self.priority.is_some() || self.partitions.is_some()) && !(self.sm || self.is_simulated()) {
            return Err("--priority and --partitions are for a subnet manager: add --sm".into());
        }
        Ok(())
    }
}
