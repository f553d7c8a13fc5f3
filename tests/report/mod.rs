//! The burn-in report.

mod command;
mod extent;
mod verdicts;

use std::time::SystemTime;

use fabtop::api::report::{MakeReport, Report, Terms};

use crate::support::Running;

/// Records come every minute, so that hours pass quickly.
const SETTINGS: &str = "[counters]\ninterval = \"1m\"\n[sweep]\ninterval = \"10m\"\n";

impl Running {
    fn now(&self) -> SystemTime {
        self.parts.clock.now()
    }

    async fn report(&self, terms: Terms) -> Report {
        self.ask(MakeReport { terms, plan: None }).await.unwrap()
    }
}

fn markdown(report: &Report) -> String {
    let mut text = Vec::new();
    report.write_markdown(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// Each cable to replace by its ends, and then each other fault.
fn failures(report: &Report) -> Vec<String> {
    let cables = report.cables.iter().map(|cable| format!("replace {} <-> {}", cable.ends[0], cable.ends[1]));
    cables.chain(report.faults.iter().map(|fault| fault.evidence.to_string())).collect()
}
