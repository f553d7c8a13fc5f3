//! `fabtop import`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::options::Options;
use super::outcome::Outcome;
use super::output;
use crate::config::import::{Import, KEYS_FILE, Note, Site};
use crate::formats::opensm::Build;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  fabtop import /etc/opensm/opensm.conf >config.toml
  fabtop sweep --sm --dry-run --config config.toml

If OpenSM is started with -P or -p, give the same as --partitions or --priority.
Exit status 1 means that something which bears on the fabric was not carried over.")]
pub struct Args {
    /// OpenSM's file of options
    #[arg(value_name = "OPENSM_CONF")]
    file: PathBuf,
    /// Where to write the keys, if any differs from its default. A file that is there is never replaced
    #[arg(long, value_name = "FILE", default_value = KEYS_FILE)]
    keys_file: PathBuf,
    /// Whose defaults hold for what the file leaves out [default: nvidia, if it has an option that only that knows]
    #[arg(long)]
    build: Option<BuildName>,
    /// Where OpenSM keeps guid2lid and guid2mkey [default: $OSM_CACHE_DIR, or /var/cache/opensm]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum BuildName {
    /// OpenSM 3.3, as the distributions ship it
    Upstream,
    /// That of MLNX_OFED, DOCA and UFM
    Nvidia,
}

pub fn run(args: Args, options: &Options) -> Result<Outcome> {
    let site = Site {
        build: args.build.map(|name| match name {
            BuildName::Upstream => Build::Upstream,
            BuildName::Nvidia => Build::Nvidia,
        }),
        partitions: options.partitions.clone(),
        priority: options.priority,
        cache_dir: args.cache_dir.unwrap_or(Site::default().cache_dir),
        keys_file: args.keys_file,
    };
    let import = Import::read(&args.file, &site)?;
    import.store_keys()?;
    if options.json {
        output::json(&json!({
            "build": import.build,
            "config": import.config,
            "keys_file": import.keys_file().map(|file| file.display().to_string()),
            "notes": import.notes.iter().map(note_json).collect::<Value>(),
        }))?;
    } else {
        output::print(|out| out.write_all(import.config.as_bytes()))?;
        output::say(report(&import, site.build.is_none()));
    }
    Ok(Outcome::found_if(import.changes_the_fabric()))
}

fn note_json(note: &Note) -> Value {
    json!({
        "line": note.line,
        "option": note.option,
        "value": note.value,
        "topic": note.reason.topic(),
        "bears_on_fabric": note.reason.bears_on_fabric(),
        "message": note.reason.to_string(),
    })
}

/// Notes with the same reason stand together, above it.
fn report(import: &Import, is_guess: bool) -> String {
    let mut lines = vec![format!("{} settings, from a file of {}", import.carried, import.build)];
    if is_guess && import.build == Build::Upstream {
        lines.push("If NVIDIA's OpenSM reads this file, add --build nvidia: its defaults differ.".into());
    }
    if let Some(file) = import.keys_file() {
        lines.push(format!("The keys are in {}, which only you can read.", file.display()));
    }
    for (heading, notes) in import.sections() {
        lines.push(format!("\n{heading}:"));
        for alike in notes.chunk_by(|a, b| a.reason == b.reason) {
            lines.extend(alike.iter().map(|note| format!("  {}", note.subject())));
            lines.push(format!("      {}", alike[0].reason));
        }
    }
    lines.join("\n")
}
