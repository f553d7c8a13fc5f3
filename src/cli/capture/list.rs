//! The MADs of a capture, one by one.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;

use serde_json::json;

use crate::formats::capture::{self, Contents, Filter, Message};
use crate::wire::field::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    OneLine,
    Fields,
    /// As `Fields`, with numbers in place of names.
    Codes,
}

struct Entry<'a> {
    message: &'a Message,
    /// Since the capture's first MAD.
    seconds: f64,
    sections: Vec<SectionValues>,
}

struct SectionValues {
    layout: &'static str,
    /// In the order of the layout.
    fields: Vec<(&'static str, Value)>,
}

/// Prints as it reads, so that a file of any size needs little memory.
pub fn write(
    out: &mut dyn Write,
    input: Box<dyn Read>,
    filter: &Filter,
    detail: Detail,
    as_json: bool,
) -> io::Result<Contents> {
    let mut start = None;
    let mut is_first = true;
    let mut written = Ok(());
    let contents = capture::read(input, |message| {
        let start = *start.get_or_insert(message.time);
        if filter.admits(&message) {
            let seconds = message.time.duration_since(start).unwrap_or_default().as_secs_f64();
            let entry = Entry { message: &message, seconds, sections: sections(&message, detail) };
            written = if as_json { entry.write_json(out, is_first) } else { entry.write_text(out, is_first) };
            is_first = false;
        }
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    written?;
    let is_unreadable = contents.frames == 0 && contents.problem.is_some();
    if as_json && !is_unreadable {
        writeln!(out, "{}", if is_first { "[]" } else { "\n]" })?;
    }
    Ok(contents)
}

fn sections(message: &Message, detail: Detail) -> Vec<SectionValues> {
    if detail == Detail::OneLine {
        return Vec::new();
    }
    let mut sections = Vec::new();
    for section in message.sections() {
        let fields = if detail == Detail::Codes { section.codes().collect() } else { section.values().collect() };
        sections.push(SectionValues { layout: section.title, fields });
    }
    sections
}

impl Entry<'_> {
    fn write_json(&self, out: &mut dyn Write, is_first: bool) -> io::Result<()> {
        let message = self.message;
        let header = message.header();
        let mut object = json!({
            "frame": message.number,
            "seconds": self.seconds,
            "slid": message.source,
            "dlid": message.destination,
            "class": header.class.to_string(),
            "method": header.method.to_string(),
            "attribute": message.attribute(),
            "modifier": header.modifier,
            "responder": message.peer(),
            "status": message.is_reply().then(|| message.outcome()),
            "length": message.length,
        });
        if !self.sections.is_empty() {
            object["sections"] = self.sections.iter().map(SectionValues::to_json).collect();
        }
        write!(out, "{}\n{object}", if is_first { "[" } else { "," })
    }

    fn write_text(&self, out: &mut dyn Write, is_first: bool) -> io::Result<()> {
        if is_first {
            writeln!(
                out,
                "{:>7}  {:>10}  {:12}  {:24}  {:40}  STATUS",
                "FRAME", "SECONDS", "CLASS", "RESPONDER", "MESSAGE"
            )?;
        }
        let message = self.message;
        let line = format!(
            "{:7}  {:10.6}  {:12}  {:24}  {:40}  {}",
            message.number,
            self.seconds,
            message.header().class,
            message.peer(),
            message.summary(),
            message.outcome()
        );
        writeln!(out, "{}", line.trim_end())?;
        for section in &self.sections {
            writeln!(out, "         {}", section.layout)?;
            for (name, value) in &section.fields {
                writeln!(out, "           {name:32} {value}")?;
            }
        }
        Ok(())
    }
}

impl SectionValues {
    fn to_json(&self) -> serde_json::Value {
        let fields: BTreeMap<_, _> = self.fields.iter().cloned().collect();
        json!({"layout": self.layout, "fields": fields})
    }
}
