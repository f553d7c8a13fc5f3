//! `fabtop topology`.

mod tree;

use anyhow::{Result, bail, ensure};

use super::outcome::Outcome;
use super::output;
use super::past;
use super::session::Session;
use crate::formats::topology::{Topology, dot, ibnetdiscover, json, slurm};
use crate::types::Guid;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to print [default: tree]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    /// Switches by tier, with what is on their ports
    Tree,
    /// The same as --json
    Json,
    /// For --sim, diff, check --plan and ibsim
    Ibnetdiscover,
    /// For Graphviz
    Dot,
    /// A topology.conf
    Slurm,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let format = match (args.format, session.options.json) {
        (None | Some(Format::Json), true) => Format::Json,
        (Some(_), true) => bail!("--json and --format ask for different things: give one of them"),
        (format, false) => format.unwrap_or(Format::Tree),
    };
    let (engine, fabric) = past::survey(session).await?;
    if let Some(gap) = fabric.gaps.first() {
        let count = fabric.gaps.len();
        let port = fabric.label_id(gap.port);
        output::warn(format_args!("the topology is partial: {count} unexplored, the first at {port} ({})", gap.why));
    }

    let topology = Topology::from(&*fabric);
    let tier = |guid: Guid| fabric.node_id(guid).map_or(0, |node| fabric[node].tier);
    let simulated = engine.status.borrow().origin.simulated;
    match format {
        Format::Tree => output::print(|out| tree::write(&fabric, simulated, out)),
        Format::Json => output::print(|out| json::write(&topology, out)),
        Format::Ibnetdiscover => output::print(|out| ibnetdiscover::write(&topology, out)),
        Format::Dot => output::print(|out| dot::write(&topology, tier, out)),
        Format::Slurm => {
            const FIX: &str = "run rdma-ndd on the hosts, or give --node-name-map";
            let tree = slurm::Tree::new(&fabric);
            ensure!(!tree.is_empty(), "no switch has an adapter that tells its host's name: {FIX}");
            if !tree.unnamed.is_empty() {
                output::warn(format_args!("left out {} adapters that tell no host name: {FIX}", tree.unnamed.len()));
            }
            output::print(|out| tree.write(out))
        }
    }?;
    Ok(Outcome::Done)
}
