//! `fabtop query`.

use std::io::{self, Write};

use anyhow::{Result, anyhow};

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::sa::{Query, Question, Records};
use crate::model::fabric::Fabric;
use crate::types::FabricKind;
use crate::wire::sa::RecordType;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  fabtop query path slid=1 dlid=5
  fabtop query path from=node01 to=node02 'mtu>2048'
  fabtop query node node_type=switch
  fabtop query portinfo --fields")]
pub struct Args {
    /// The kind of record, such as path, node or portinfo. Without it, the kinds are listed, or with --omni-path Omni-Path's
    record: Option<String>,
    /// What the records must have. A field that holds an address also takes a node's name
    #[arg(value_name = "FIELD=VALUE")]
    terms: Vec<String>,
    /// List the record's fields and their values, and ask nothing
    #[arg(long, requires = "record")]
    fields: bool,
    /// Print the component mask and the saquery line, and ask nothing
    #[arg(long, requires = "record", conflicts_with = "fields")]
    explain: bool,
    /// Show every field, one to a line
    #[arg(long, short)]
    long: bool,
    /// Print CSV, with every field
    #[arg(long, conflicts_with = "long")]
    csv: bool,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let Some(record) = &args.record else {
        let kinds = RecordType::on(session.options.simulated_kind())
            .iter()
            .map(|kind| [kind.name, kind.aliases[0], kind.about].map(String::from));
        return print_list(session, ["record", "alias", "about"], kinds);
    };
    anyhow::ensure!(!(args.csv && session.options.json), "give --csv or --json, not both");
    let is_for_a_real_fabric = !(args.fields || args.explain || session.options.is_simulated());
    let mut connected = None;
    if is_for_a_real_fabric {
        // A mistake is one on either kind of fabric, and needs none to be reported.
        check(FabricKind::InfiniBand, record, &args.terms)
            .or_else(|why| check(FabricKind::OmniPath, record, &args.terms).map_err(|_| why))?;
        connected = Some(session.connect().await?);
    }
    let kind = connected.as_ref().map_or(session.options.simulated_kind(), |engine| engine.status.borrow().kind);
    let question = Question::parse_on(kind, record, &args.terms).map_err(|why| anyhow!(why))?;
    if args.fields {
        let inputs = question.terms.iter().map(|(input, _)| [input.name.into(), input.hint()]);
        return print_list(session, ["field", "values"], inputs);
    }
    // Only a name is worth a sweep.
    let query = match question.compile(&Fabric::default()) {
        Err(problem) if problem.unresolved => {
            let engine = match connected.take() {
                Some(engine) => engine,
                None => session.connect().await?,
            };
            let fabric = output::with_progress(&engine, "sweeping", engine.surveyed()).await?;
            connected = Some(engine);
            question.compile(&fabric)?
        }
        compiled => compiled?,
    };
    if args.explain {
        return explain(session, &query);
    }
    let engine = match connected {
        Some(engine) => engine,
        None => session.connect().await?,
    };
    let records = output::with_progress(&engine, "asking the SA", engine.ask(query)).await??;
    output::print(|out| {
        if session.options.json {
            records.write_json(records.rows(), out)
        } else if args.csv {
            records.write_csv(records.rows(), out)
        } else if args.long {
            write_long(&records, out)
        } else {
            write_table(&records, out)
        }
    })?;
    if records.is_empty() {
        output::say(format_args!("nothing found: the SA has no {} record that matches", records.record.name));
    }
    if let Some(note) = records.withheld() {
        output::say(note);
    }
    Ok(Outcome::Done)
}

fn check(kind: FabricKind, record: &str, terms: &[String]) -> Result<()> {
    match Question::parse_on(kind, record, terms).map_err(|why| anyhow!(why))?.compile(&Fabric::default()) {
        Err(problem) if !problem.unresolved => Err(problem.into()),
        _ => Ok(()),
    }
}

fn print_list<const N: usize>(
    session: &Session,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Result<Outcome> {
    if session.options.json {
        let object = |row: [String; N]| headings.into_iter().zip(row).collect::<serde_json::Value>();
        output::json(&rows.map(object).collect::<Vec<_>>())?;
    } else {
        output::print(|out| output::table(out, &headings, rows.map(Vec::from)))?;
    }
    Ok(Outcome::Done)
}

fn explain(session: &Session, query: &Query) -> Result<Outcome> {
    let request = format!("{}({})", query.record.method(), query.record.aliases[1]);
    let saquery = query.saquery_line().unwrap_or_else(|| "none".into());
    let mask = format!("{:#x}", query.mask.0);
    print_list(session, ["request", "mask", "saquery"], std::iter::once([request, mask, saquery]))
}

fn write_table(records: &Records, out: &mut dyn Write) -> io::Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let columns = records.columns();
    let rows = records.rows().map(|row| columns.iter().map(|field| Records::cell(field, row)).collect());
    output::table(out, records.record.columns, rows)
}

fn write_long(records: &Records, out: &mut dyn Write) -> io::Result<()> {
    let width = records.fields().map(|field| field.name.len()).max().unwrap_or(0);
    for (i, row) in records.rows().enumerate() {
        if i > 0 {
            writeln!(out)?;
        }
        for field in records.fields() {
            writeln!(out, "{:width$}  {}", field.name, field.value(row))?;
        }
    }
    Ok(())
}
