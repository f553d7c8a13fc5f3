//! What a capture holds, and which of its requests went wrong.

use std::cmp::Reverse;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::cli::output;
use crate::formats::capture::{self, Contents, Conversations, Failures, Responder, Summary};

/// How many rows of each list the text shows. JSON has them all.
const MOST_ROWS: usize = 20;

/// A reply that takes longer than `slow` counts against its responder.
pub fn write(out: &mut dyn Write, input: Box<dyn Read>, slow: Duration, as_json: bool) -> io::Result<Contents> {
    let mut conversations = Conversations::new(slow);
    let contents = capture::read(input, |message| {
        conversations.add(&message);
        ControlFlow::Continue(())
    });
    let Contents { frames, kinds, problem, span, .. } = &contents;
    if *frames == 0 && problem.is_some() {
        return Ok(contents);
    }
    let (start, end) = span.unwrap_or((SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH));
    let summary = conversations.finish(end);
    let seconds = end.duration_since(start).unwrap_or_default().as_secs_f64();
    if as_json {
        let all = json!({"frames": frames, "seconds": seconds, "kinds": kinds, "mads": summary, "problem": problem});
        writeln!(out, "{all:#}")?;
    } else if span.is_none() {
        writeln!(out, "The capture has no frames.")?;
    } else {
        writeln!(out, "{frames} frames in {seconds:.3} s, from {}\n", humantime::format_rfc3339_seconds(start))?;
        let rows = kinds
            .iter()
            .map(|(kind, tally)| vec![kind.to_string(), tally.packets.to_string(), tally.bytes.to_string()]);
        output::table(out, &["KIND", ">PACKETS", ">BYTES"], rows)?;
        if !summary.messages.is_empty() {
            write_totals(out, &summary)?;
            write_lists(out, &summary, slow)?;
        }
    }
    Ok(contents)
}

fn write_totals(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let total = |groups: &[Failures]| groups.iter().map(|group| group.count).sum::<u64>();
    let timed_out = total(&summary.timeouts);
    write!(out, "\n{} requests: {} answered, {timed_out} timed out", summary.requests, summary.answered)?;
    for (count, what) in [
        (total(&summary.open_at_end), "open at the end"),
        (summary.retries, "retries"),
        (summary.unmatched_replies, "stray replies"),
    ] {
        if count > 0 {
            write!(out, ", {count} {what}")?;
        }
    }
    writeln!(out)
}

fn write_lists(out: &mut dyn Write, summary: &Summary, slow: Duration) -> io::Result<()> {
    let mut messages: Vec<_> = summary.messages.iter().collect();
    messages.sort_by_key(|(_, count)| Reverse(**count));
    let rows = messages.into_iter().map(|(name, count)| vec![count.to_string(), name.clone()]);
    write_list(out, "Messages", &[">COUNT", "CLASS, METHOD AND ATTRIBUTE"], rows)?;

    write_failures(out, "Timeouts", &summary.timeouts)?;
    if !summary.open_at_end.is_empty() {
        write_failures(out, "Open when the capture ended", &summary.open_at_end)?;
    }
    write_failures(out, "Error statuses", &summary.errors)?;

    let title = format!("Responders slower than {}", humantime::format_duration(slow));
    let headings = ["RESPONDER", ">SLOW REPLIES", ">MEAN MS", ">WORST MS", ">WORST FRAME"];
    write_list(out, &title, &headings, summary.slow_responders.iter().map(responder_row))
}

fn write_failures(out: &mut dyn Write, title: &str, groups: &[Failures]) -> io::Result<()> {
    let rows = groups.iter().map(|group| {
        let Failures { responder, request, outcome, count, first_frame } = group.clone();
        vec![count.to_string(), responder, request, outcome, first_frame.to_string()]
    });
    write_list(out, title, &[">COUNT", "RESPONDER", "REQUEST", "OUTCOME", ">FIRST FRAME"], rows)
}

fn responder_row(slow: &Responder) -> Vec<String> {
    let millis = |micros: u64| format!("{:.3}", micros as f64 / 1e3);
    vec![
        slow.responder.clone(),
        format!("{} of {}", slow.slow_replies, slow.replies),
        millis(slow.mean_us),
        millis(slow.worst_us),
        slow.worst_frame.to_string(),
    ]
}

fn write_list(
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
    output::table(out, headings, rows.take(MOST_ROWS))?;
    if count > MOST_ROWS {
        writeln!(out, "and {} more; --json lists them all", count - MOST_ROWS)?;
    }
    Ok(())
}
