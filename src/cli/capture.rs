//! `fabtop capture`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::transport::capture::{self, Contents, Conversations, Failures, Filter, Message, Section, Summary};
use crate::wire::field::Value;

/// How many rows of each list the text shows. JSON has them all.
const ROWS: usize = 20;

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

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let path = args.file.display().to_string();
    let (name, input): (&str, Box<dyn Read>) = match path.as_str() {
        "-" => ("standard input", Box::new(io::stdin().lock())),
        _ => (&path, Box::new(File::open(&args.file).with_context(|| format!("cannot read {path}"))?)),
    };
    let listing = args.list || args.fields || args.codes || args.filter.is_some();
    let mut problem = None;
    output::print(|out| {
        let show = if listing { list } else { summarise };
        problem = show(out, input, &args, session.options.json)?.problem;
        Ok(())
    })?;
    match problem {
        Some(why) => bail!("{name}: {why}"),
        None => Ok(Outcome::Done),
    }
}

fn summarise(out: &mut dyn Write, input: Box<dyn Read>, args: &Args, as_json: bool) -> io::Result<Contents> {
    let mut conversations = Conversations::new(args.slow);
    let contents = capture::read(input, |message| {
        conversations.add(&message);
        ControlFlow::Continue(())
    });
    if contents.frames == 0 && contents.problem.is_some() {
        return Ok(contents);
    }
    let (start, end) = contents.span.unwrap_or((SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH));
    let (summary, seconds) = (conversations.finish(end), end.duration_since(start).unwrap_or_default().as_secs_f64());
    if as_json {
        let Contents { frames, kinds, problem, .. } = &contents;
        let all = json!({"frames": frames, "seconds": seconds, "kinds": kinds, "mads": summary, "problem": problem});
        writeln!(out, "{all:#}")?;
        return Ok(contents);
    }
    let Some((start, _)) = contents.span else {
        writeln!(out, "The capture has no frames.")?;
        return Ok(contents);
    };
    writeln!(out, "{} frames in {seconds:.3} s, from {}\n", contents.frames, humantime::format_rfc3339_seconds(start))?;
    let kinds = contents.kinds.iter();
    let rows = kinds.map(|(kind, tally)| vec![kind.to_string(), tally.packets.to_string(), tally.bytes.to_string()]);
    output::table(out, &["KIND", ">PACKETS", ">BYTES"], rows)?;
    if !summary.messages.is_empty() {
        conversations_text(out, &summary, args.slow)?;
    }
    Ok(contents)
}

fn conversations_text(out: &mut dyn Write, summary: &Summary, slow: Duration) -> io::Result<()> {
    let count = |groups: &[Failures]| groups.iter().map(|group| group.count).sum::<u64>();
    let Summary { requests, answered, retries, open_at_end, unmatched_replies, .. } = summary;
    write!(out, "\n{requests} requests: {answered} answered, {} timed out", count(&summary.timeouts))?;
    let open = &count(open_at_end);
    for (number, what) in [(open, "open at the end"), (retries, "retries"), (unmatched_replies, "stray replies")] {
        if *number > 0 {
            write!(out, ", {number} {what}")?;
        }
    }
    writeln!(out)?;

    let mut messages: Vec<_> = summary.messages.iter().collect();
    messages.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let rows = messages.iter().map(|(name, count)| vec![count.to_string(), (*name).clone()]);
    block(out, "Messages", &[">COUNT", "CLASS, METHOD AND ATTRIBUTE"], rows)?;
    let open = (!open_at_end.is_empty()).then_some(("Open when the capture ended", open_at_end));
    let lists = [Some(("Timeouts", &summary.timeouts)), open, Some(("Error statuses", &summary.errors))];
    for (title, groups) in lists.into_iter().flatten() {
        let rows = groups.iter().map(|group| {
            let Failures { responder, request, outcome, count, first_frame } = group.clone();
            vec![count.to_string(), responder, request, outcome, first_frame.to_string()]
        });
        block(out, title, &[">COUNT", "RESPONDER", "REQUEST", "OUTCOME", ">FIRST FRAME"], rows)?;
    }
    let millis = |micros: u64| format!("{:.3}", micros as f64 / 1e3);
    let rows = summary.slow_responders.iter().map(|r| {
        let slow = format!("{} of {}", r.slow_replies, r.replies);
        vec![r.responder.clone(), slow, millis(r.mean_us), millis(r.worst_us), r.worst_frame.to_string()]
    });
    let title = format!("Responders slower than {}", humantime::format_duration(slow));
    block(out, &title, &["RESPONDER", ">SLOW REPLIES", ">MEAN MS", ">WORST MS", ">WORST FRAME"], rows)
}

fn block(
    out: &mut dyn Write,
    title: &str,
    headings: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let count = rows.len();
    if count == 0 {
        return writeln!(out, "\n{title}: none");
    }
    writeln!(out, "\n{title}")?;
    output::table(out, headings, rows.take(ROWS))?;
    if count > ROWS {
        writeln!(out, "and {} more; --json lists them all", count - ROWS)?;
    }
    Ok(())
}

/// Prints as it reads, so that a file of any size needs little memory.
fn list(out: &mut dyn Write, input: Box<dyn Read>, args: &Args, as_json: bool) -> io::Result<Contents> {
    let filter = Filter::new(args.filter.as_deref().unwrap_or_default());
    let (mut start, mut listed, mut written) = (None, false, Ok(()));
    let contents = capture::read(input, |message| {
        let seconds = message.time.duration_since(*start.get_or_insert(message.time)).unwrap_or_default().as_secs_f64();
        if filter.admits(&message) {
            let sections = if args.fields || args.codes { message.sections() } else { Vec::new() };
            let fields: Vec<_> = sections.iter().map(|section| Fields::of(section, args.codes)).collect();
            let show = if as_json { message_json } else { message_text };
            written = show(out, &message, seconds, &fields, !std::mem::replace(&mut listed, true));
        }
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    written?;
    if as_json && (contents.frames > 0 || contents.problem.is_none()) {
        writeln!(out, "{}]", if listed { "\n" } else { "[" })?;
    }
    Ok(contents)
}

/// A section's values, in the order of its table.
struct Fields(&'static str, Vec<(&'static str, Value)>);

impl Fields {
    fn of(section: &Section, codes: bool) -> Self {
        Self(section.title, if codes { section.codes().collect() } else { section.values().collect() })
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("layout", self.0)?;
        map.serialize_entry("fields", &self.1.iter().cloned().collect::<BTreeMap<_, _>>())?;
        map.end()
    }
}

fn message_json(
    out: &mut dyn Write,
    message: &Message,
    seconds: f64,
    fields: &[Fields],
    first: bool,
) -> io::Result<()> {
    let header = message.header();
    let mut object = json!({
        "frame": message.number,
        "seconds": seconds,
        "slid": message.source,
        "dlid": message.destination,
        "class": header.class.to_string(),
        "method": header.method.to_string(),
        "attribute": message.attribute(),
        "modifier": header.modifier,
        "responder": message.peer(),
        "status": header.method.is_response().then(|| message.outcome()),
        "length": message.length,
    });
    if !fields.is_empty() {
        object["sections"] = json!(fields);
    }
    write!(out, "{}\n{object}", if first { "[" } else { "," })
}

fn message_text(
    out: &mut dyn Write,
    message: &Message,
    seconds: f64,
    fields: &[Fields],
    first: bool,
) -> io::Result<()> {
    if first {
        writeln!(
            out,
            "{:>7}  {:>10}  {:12}  {:24}  {:40}  STATUS",
            "FRAME", "SECONDS", "CLASS", "RESPONDER", "MESSAGE"
        )?;
    }
    let Message { number, .. } = message;
    let (class, peer, summary) = (message.header().class, message.peer(), message.summary());
    let line = format!("{number:7}  {seconds:10.6}  {class:12}  {peer:24}  {summary:40}  {}", message.outcome());
    writeln!(out, "{}", line.trim_end())?;
    for Fields(title, values) in fields {
        writeln!(out, "         {title}")?;
        values.iter().try_for_each(|(name, value)| writeln!(out, "           {name:32} {value}"))?;
    }
    Ok(())
}
