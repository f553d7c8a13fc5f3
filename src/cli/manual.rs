//! `fabtop manual`, for those who package fabtop.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use super::args::Arguments;
use super::{Outcome, Session};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder that gets man1/ and completions/
    folder: PathBuf,
}

pub async fn run(Args { folder }: Args, _: &Session) -> Result<Outcome> {
    write(&folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(Outcome::Done)
}

fn write(folder: &Path) -> io::Result<()> {
    let (pages, completions) = (folder.join("man1"), folder.join("completions"));
    fs::create_dir_all(&pages)?;
    fs::create_dir_all(&completions)?;
    clap_mangen::generate_to(Arguments::command(), pages)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        // clap_complete panics if it cannot write, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "fabtop", &mut script);
        fs::write(completions.join(shell.file_name("fabtop")), script)?;
    }
    Ok(())
}
