//! `fabtop` with no subcommand.

use std::io::{IsTerminal, stdout};

use anyhow::{Result, ensure};

use super::outcome::Outcome;
use super::session::{Needs, Session};

pub async fn run(session: &Session) -> Result<Outcome> {
    ensure!(
        !session.options.json,
        "the console has no JSON output; name a subcommand, such as `fabtop topology --json`"
    );
    ensure!(
        stdout().is_terminal(),
        "the console needs a terminal; for scripts there are subcommands such as `fabtop check` (see `fabtop --help`)"
    );
    let engine = session.start(Needs { continuous: true, ..Needs::default() }).await?;
    crate::ui::run(engine, &session.config.console, session.options.at).await?;
    Ok(Outcome::Done)
}
