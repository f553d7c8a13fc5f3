//! `fabtop capture`.

mod list;
mod summary;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::formats::capture::Filter;
use list::Detail;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A pcap or pcapng file from --capture, ibdump, tcpdump or Wireshark; - for standard input
    file: PathBuf,

    /// List the MADs, one a line, in place of the summary
    #[arg(long)]
    list: bool,

    /// List the MADs with all their fields
    #[arg(long)]
    fields: bool,

    /// As --fields, with numbers in place of the names of codes and flags
    #[arg(long)]
    codes: bool,

    /// List only the MADs that match every word: text, FIELD=VALUE, peer=LID or error; ! excludes
    #[arg(long, value_name = "WORDS")]
    filter: Option<String>,

    /// A reply that takes longer than this is slow
    #[arg(long, value_name = "TIME", default_value = "10ms", value_parser = humantime::parse_duration)]
    slow: Duration,
}

impl Args {
    fn detail(&self) -> Detail {
        if self.codes {
            Detail::Codes
        } else if self.fields {
            Detail::Fields
        } else {
            Detail::OneLine
        }
    }
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let path = args.file.display().to_string();
    let is_stdin = path == "-";
    let name = if is_stdin { "standard input" } else { &path };
    let input: Box<dyn Read> = if is_stdin {
        Box::new(io::stdin().lock())
    } else {
        Box::new(File::open(&args.file).with_context(|| format!("cannot read {path}"))?)
    };
    let as_json = session.options.json;
    let is_listing = args.list || args.fields || args.codes || args.filter.is_some();
    let mut problem = None;
    output::print(|out| {
        let contents = if is_listing {
            let filter = Filter::new(args.filter.as_deref().unwrap_or_default());
            list::write(out, input, &filter, args.detail(), as_json)?
        } else {
            summary::write(out, input, args.slow, as_json)?
        };
        problem = contents.problem;
        Ok(())
    })?;
    match problem {
        Some(why) => bail!("{name}: {why}"),
        None => Ok(Outcome::Done),
    }
}
