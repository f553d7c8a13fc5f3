//! `fabtop manual`, for those who package fabtop.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap_complete::{Generator, Shell};

use super::outcome::Outcome;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder that gets man1/ and completions/
    folder: PathBuf,
}

/// `command` describes the whole command line.
pub fn run(Args { folder }: Args, command: clap::Command) -> Result<Outcome> {
    write(&folder, command).with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(Outcome::Done)
}

fn write(folder: &Path, command: clap::Command) -> io::Result<()> {
    let pages = folder.join("man1");
    let completions = folder.join("completions");
    fs::create_dir_all(&pages)?;
    fs::create_dir_all(&completions)?;
    clap_mangen::generate_to(command.clone(), pages)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        // clap_complete panics if it cannot write, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), "fabtop", &mut script);
        fs::write(completions.join(shell.file_name("fabtop")), script)?;
    }
    Ok(())
}
