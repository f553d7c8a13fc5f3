//! The options that all subcommands share.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, bail};

use crate::types::FabricKind;
use crate::types::time;

/// Accepted before or after the subcommand. Subcommands must not reuse these fields' names.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Shared options")]
pub struct Options {
    /// The adapter to use [default: the first usable InfiniBand or Omni-Path port]
    #[arg(long, global = true, value_name = "NAME[:PORT]")]
    pub device: Option<String>,

    /// Use a simulated fabric: a topology file, or a shape such as fat-tree3:12
    #[arg(long, global = true, value_name = "FABRIC")]
    pub sim: Option<String>,

    /// Use the built-in simulated cluster, with traffic and a few faults to find
    #[arg(long, global = true)]
    pub demo: bool,

    /// Make the simulated fabric of Omni-Path. Real hardware is recognised
    #[arg(long, global = true)]
    pub omni_path: bool,
    /// Play these faults and this traffic on the simulated fabric
    #[arg(long, global = true, value_name = "FILE")]
    pub scenario: Option<PathBuf>,

    /// Use a running daemon
    #[arg(long, global = true, value_name = "SOCKET", num_args = 0..=1, require_equals = true)]
    pub attach: Option<Option<PathBuf>>,

    /// Show the fabric as it was then: a span back from now (2h), or a local time (03:12, '2026-01-31 03:12')
    #[arg(long, global = true, value_name = "TIME", value_parser = time::parse_back_from_now)]
    pub at: Option<SystemTime>,
    /// Be a subnet manager
    #[arg(long, global = true)]
    pub sm: bool,

    /// The subnet manager's priority; the highest becomes master. Without one, no living master is displaced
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

    pub fn simulated_kind(&self) -> FabricKind {
        if self.omni_path { FabricKind::OmniPath } else { FabricKind::InfiniBand }
    }

    /// Refuses options that contradict each other. clap cannot, once a subcommand stands between them.
    pub fn check(&self) -> Result<()> {
        let device = ("--device", self.device.is_some());
        let attach = ("--attach", self.attach.is_some());
        let scenario = ("--scenario", self.scenario.is_some());
        let sm = ("--sm", self.sm);
        at_most_one(&[device, ("--sim", self.sim.is_some()), ("--demo", self.demo), attach])?;
        at_most_one(&[sm, ("--read-only", self.read_only)])?;
        at_most_one(&[sm, attach])?;
        at_most_one(&[("--capture", self.capture.is_some()), attach])?;
        at_most_one(&[scenario, attach])?;
        at_most_one(&[scenario, device])?;
        Ok(())
    }

    /// Refuses what would have no effect on a watcher. `partitions` compares the fabric with a file of partitions.
    pub fn check_manager_options(&self, uses_partitions: bool) -> Result<()> {
        let has_unused_partitions = self.partitions.is_some() && !uses_partitions;
        if (self.priority.is_some() || has_unused_partitions) && !(self.sm || self.is_simulated()) {
            bail!("--priority and --partitions are for a subnet manager: add --sm");
        }
        Ok(())
    }
}

/// Takes options by name, each with whether it was given.
fn at_most_one(options: &[(&str, bool)]) -> Result<()> {
    let given: Vec<&str> = options.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| *name).collect();
    if let [first, second, ..] = given[..] {
        bail!("{first} and {second} cannot be used together");
    }
    Ok(())
}
