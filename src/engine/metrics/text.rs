//! Prometheus's text format, version 0.0.4. It is streamed, as the largest fabric has millions of series.

use std::fmt::Display;
use std::io::{self, Write};

use crate::types::name::printable;

pub struct Text<'a> {
    out: &'a mut dyn Write,
    name: String,
    /// The help of a family that has no sample yet.
    unannounced: Option<String>,
}

impl<'a> Text<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, name: String::new(), unannounced: None }
    }

    /// Starts a family. By Prometheus's convention it is a counter if its name ends in `_total`.
    pub fn family(&mut self, name: impl Into<String>, help: impl Into<String>) -> &mut Self {
        self.name = name.into();
        self.unannounced = Some(help.into());
        self
    }

    /// `labels` come from [`labels`].
    pub fn sample(&mut self, labels: &str, value: impl Display) -> io::Result<()> {
        let name = &self.name;
        if let Some(help) = self.unannounced.take() {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            writeln!(self.out, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        }
        match labels {
            "" => writeln!(self.out, "{name} {value}"),
            _ => writeln!(self.out, "{name}{{{labels}}} {value}"),
        }
    }
}

/// `a="1",b="2"`, with the values escaped. They come out in the order given.
pub fn labels(pairs: &[(&str, &dyn Display)]) -> String {
    let pair = |(name, value): &(&str, &dyn Display)| {
        let escaped = printable(&value.to_string()).replace('\\', r"\\").replace('"', "\\\"");
        format!("{name}=\"{escaped}\"")
    };
    pairs.iter().map(pair).collect::<Vec<_>>().join(",")
}
