//! The subcommands.

use super::options::Options;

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

A PORT is NODE:NUMBER or NODE:LABEL (19/2), where NODE is a GUID (0x...), a LID or a name.
PORTS may also be a node, a range (leaf1:3-7) or a HOSTLIST, which is Slurm's: gpu[001-032,040].
A TIME is a span back from now (2h), or a local time: 03:12, 'friday 18:00', '2026-01-31 03:12'.
Exit status: 0 done, 1 findings or differences, 2 could not do it.";

#[derive(Debug, clap::Subcommand)]
pub enum Subcommand {
    /// Run the engine without a terminal
    Daemon(super::daemon::Args),
    /// Sweep once and sum it up; with --sm, bring the fabric up
    Sweep(super::sweep::Args),
    /// Print the nodes and cables
    Topology(super::topology::Args),
    /// Print the counters of some ports or of all, now or over any span
    Counters(super::counters::Args),
    /// Ask the subnet administrator, as in: query path slid=1 dlid=5
    Query(super::query::Args),
    /// Ask a device itself for one attribute, as in: get portinfo leaf01:7
    Get(super::get::Args),
    /// Reset, disable, enable or drain ports, or clear their counters
    Port(super::port::Args),
    /// List what is wrong with the fabric, worst first
    Check(super::check::Args),
    /// List the machines, each with its adapters, rails and health
    Hosts(super::hosts::Args),
    /// List the cables by their margin: bit error rates, light, heat and serial numbers
    Cables(super::cables::Args),
    /// List each device's model, firmware, serial number and health
    Inventory(super::inventory::Args),
    /// List the partitions and multicast groups, and the ports that differ from the config
    Partitions(super::partitions::Args),
    /// List what has happened, or follow it as it happens
    Events(super::events::Args),
    /// Judge a burn-in from the history, and list each cable to replace
    Report(super::report::Args),
    /// Silence a known fault for a time, or list what is muted
    Mute(super::mute::MuteArgs),
    /// End a mute
    Unmute(super::mute::UnmuteArgs),
    /// Expect a cable, host or switch no longer, since it was removed on purpose
    Forget(super::mute::ForgetArgs),
    /// Show the path between two ports, or the first reason there is none
    Trace(super::trace::Args),
    /// Show what changed between two saved topologies, or since one
    Diff(super::diff::Args),
    /// Print the subnet manager's own counters
    Stats(super::stats::Args),
    /// Make a config from an opensm.conf, and list what cannot be carried over
    Import(super::import::Args),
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
