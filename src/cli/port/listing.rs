//! The list of disabled ports, and that of drained links.

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::control::OutOfService;
use crate::api::drain::Readiness;
use crate::cli::outcome::Outcome;
use crate::cli::output;
use crate::cli::session::Session;
use crate::model::fabric::Fabric;
use crate::types::time;

/// Drained links come with how each stands, in the same order.
pub fn print(
    session: &Session,
    fabric: &Fabric,
    ports: &[OutOfService],
    states: Option<&[Readiness]>,
) -> Result<Outcome> {
    let listed = ports.iter().enumerate().map(|(index, port)| (port, states.map(|states| states[index])));
    if session.options.json {
        output::json(&json!({"ports": listed.map(|(port, state)| port_json(fabric, port, state)).collect::<Value>()}))?;
    } else {
        let headings = ["PORT", if states.is_some() { "STATE" } else { "" }, "SINCE", "BY", "REASON"];
        output::print(|out| output::table(out, &headings, listed.map(|(port, state)| row(port, state))))?;
    }
    Ok(Outcome::Done)
}

fn port_json(fabric: &Fabric, listed: &OutOfService, state: Option<Readiness>) -> Value {
    let note = listed.note.as_ref();
    let mut json = output::port_json(fabric, listed.port);
    json["cable"] = listed.label.clone().into();
    json["time"] = json!(note.map(|note| humantime::format_rfc3339_seconds(note.time).to_string()));
    json["user"] = json!(note.map(|note| &note.user));
    json["reason"] = json!(note.map(|note| &note.reason));
    if let Some(state) = state {
        json["state"] = state.to_string().into();
        json["safe_to_pull"] = state.can_be_pulled().into();
    }
    json
}

fn row(listed: &OutOfService, state: Option<Readiness>) -> Vec<String> {
    let mut row = vec![listed.label.clone(), state.map(|state| state.to_string()).unwrap_or_default()];
    if let Some(note) = &listed.note {
        row.extend([
            time::stamp(note.time),
            note.user.to_string(),
            note.reason.clone().unwrap_or_default().to_string(),
        ]);
    }
    row
}
