//! `fabtop diff`.

use std::path::PathBuf;

use anyhow::Result;

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::engine::compare;
use crate::formats::{plan, topology};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A saved topology (ibnetdiscover's or JSON), or a CSV of cables
    old: PathBuf,
    /// A later topology [default: the fabric as it is now]
    new: Option<String>,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let old = plan::load(&args.old)?;
    old.warnings.iter().for_each(output::warn);
    let mut is_partial = !old.value.unexplored.is_empty();
    let compare::Comparison { differences, cables_outside } = match args.new {
        Some(new) => {
            let new = topology::load(&new)?;
            new.warnings.iter().for_each(output::warn);
            is_partial |= !new.value.unexplored.is_empty();
            compare::compare(&old.value, &new.value, &session.config.names)?
        }
        None => {
            let (_engine, fabric) = session.survey().await?;
            is_partial |= !fabric.gaps.is_empty();
            compare::with_fabric(&old.value, &fabric)?
        }
    };
    if is_partial {
        output::warn("a discovery was partial: what lies behind its unexplored ports could not be compared");
    }

    if let count @ 1.. = cables_outside.len() {
        output::warn(format_args!("the table leaves out {count} cables, which were not compared"));
    }
    if session.options.json {
        output::json(&serde_json::json!({ "partial": is_partial, "differences": differences }))?;
    } else if differences.is_empty() {
        output::say("no differences");
    } else {
        output::print(|out| differences.iter().try_for_each(|one| writeln!(out, "{:8}  {}", one.kind, one.message)))?;
    }
    Ok(Outcome::found_if(!differences.is_empty()))
}
