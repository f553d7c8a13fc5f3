//! `fabtop doctor`.

use anyhow::Result;

use super::{Outcome, Session};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, session: &Session) -> Result<Outcome> {
    session.survey().await?;
    anyhow::bail!("not built yet")
}
