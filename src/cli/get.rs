//! `fabtop get`.

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value, json};

use super::counters::print;
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::device::{Attribute, Content, Get, Reading, Table, Target};
use crate::model::fabric::Fabric;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  fabtop get portinfo leaf01:7
  fabtop get pkeys gpu001
  fabtop get lft leaf01
  fabtop get nodeinfo 0,1,17")]
pub struct Args {
    /// Such as portinfo, pkeys or lft. Without it, the attributes are listed
    attribute: Option<String>,
    /// Whom to ask. A directed route such as 0,1,17 may stand for NODE, and then nothing is swept
    #[arg(value_name = "NODE[:PORT]")]
    target: Option<String>,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let Some(attribute) = &args.attribute else { return list_attributes(session) };
    let attribute = Attribute::named(attribute).map_err(|why| anyhow!(why))?;
    let Some(target) = &args.target else { bail!("say whom to ask, as in: fabtop get {} leaf01:7", attribute.name()) };
    let (engine, target) = match Target::parse_route(target) {
        Some(route) => (session.connect().await?, route),
        None => {
            let (engine, fabric) = session.survey().await?;
            (engine, Target::parse(target, &fabric))
        }
    };
    let get = Get { attribute, target: target.map_err(|why| anyhow!(why))? };
    let reading = output::with_progress(&engine, "asking the device", engine.ask(get)).await?;
    let fabric = engine.snapshot();
    if session.options.json {
        let mut object = to_json(&reading, &fabric);
        object["simulated"] = engine.status.borrow().origin.simulated.into();
        output::json(&object)?;
        return Ok(Outcome::Done);
    }
    let Table { columns, rows } = reading.content.to_table(&fabric);
    print(&engine, |out| {
        writeln!(out, "{} of {}", attribute.name(), fabric.label_id(reading.port))?;
        if rows.is_empty() {
            return writeln!(out, "The table is empty.");
        }
        let headings: Vec<&str> = columns.iter().map(String::as_str).collect();
        output::table(out, &headings, rows.iter().map(|row| row.iter().map(ToString::to_string).collect()))
    })?;
    Ok(Outcome::Done)
}

fn list_attributes(session: &Session) -> Result<Outcome> {
    let all = Attribute::ALL.iter();
    if session.options.json {
        let object =
            |one: &Attribute| json!({"attribute": one.name(), "alias": one.aliases()[0], "about": one.about()});
        output::json(&all.map(object).collect::<Value>())?;
    } else {
        let rows = all.map(|one| [one.name(), one.aliases()[0], one.about()].map(String::from).into());
        output::print(|out| output::table(out, &["attribute", "alias", "about"], rows))?;
    }
    Ok(Outcome::Done)
}

fn to_json(reading: &Reading, fabric: &Fabric) -> Value {
    let Reading { attribute, port, content } = reading;
    let name = fabric.node_id(port.guid).map(|node| &fabric[node].name);
    let mut object = json!({"attribute": attribute, "guid": port.guid, "port": port.port, "name": name});
    if let Content::Fields(fields) = content {
        object["fields"] = fields.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    } else {
        let Table { columns, rows } = content.to_table(fabric);
        let named =
            |row: &Vec<_>| columns.iter().cloned().zip(row.iter().map(|cell| json!(cell))).collect::<Map<_, _>>();
        object["rows"] = rows.iter().map(named).collect();
    }
    object
}
