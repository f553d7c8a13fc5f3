//! What each port has counted over a span of time, from the trends in memory or from those on disk.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::ledger::Ledger;
use super::record::Record;
use super::store::Store;
use super::stored::{self, Saved};
use crate::api::telemetry::{EndOverSpan, ReadSpan, Span};
use crate::config::telemetry::Settings;
use crate::model::phy::{Measure, unix_seconds};
use crate::types::PortId;

pub(super) fn over(store: &Store, ledger: &Ledger, settings: &Settings, ReadSpan { span }: &ReadSpan) -> Span {
    let end = |(port, record): (PortId, &Record)| {
        let phy = record.phy();
        let module_since =
            (phy.module_since > 0).then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(phy.module_since.into()));
        let is_of_the_span = module_since.is_none_or(|since| since < span.end);
        EndOverSpan {
            port,
            module: if is_of_the_span { ledger.last_in(port).cloned() } else { None },
            module_since,
            fec: phy.link.fec.ok(),
            counted: phy.trend.between(unix_seconds(span.start), unix_seconds(span.end)),
        }
    };
    Span {
        ends: store.ports().map(end).collect(),
        configured_limits: Measure::ALL.map(|measure| settings.limit_of(measure)),
    }
}

/// From a state folder, with no engine. A folder without the file has nothing to tell.
pub fn recorded_span(folder: &Path, settings: &Settings, read: &ReadSpan) -> Result<Span, String> {
    let file = folder.join(stored::FILE);
    let saved = if file.exists() { stored::read(&file) } else { Ok(Saved::default()) };
    let Saved { store, ledger } = saved.map_err(|why| format!("{}: {why}", file.display()))?;
    Ok(over(&store, &ledger, settings, read))
}
