//! Answers questions about the past from a history's file, with no engine and no fabric.

use std::path::Path;
use std::time::SystemTime;

use tokio::task::spawn_local;

use super::history::{self, Archive};
use super::{table, telemetry};
use crate::api::failure::{CountersFailure, HostFailure, ReportFailure};
use crate::api::status::{Origin, Status};
use crate::api::{self, Answer, Command, Failure, Handle};
use crate::config::Config;
use crate::model::event::HistoryError;

/// It only reads, so a daemon may be recording meanwhile. It must be called within a `LocalSet`, which each answer
/// holds up.
pub fn open(folder: &Path, origin: Origin, config: Config) -> Result<Handle, HistoryError> {
    let mut archive = Archive::open_read_only(&folder.join(history::FILE), origin.simulated)?;
    let (handle, publishers, mut calls) = Handle::new(Status { origin, read_only: true, ..Status::default() });
    let folder = folder.to_owned();
    spawn_local(async move {
        while let Some(call) = calls.recv().await {
            let _ = call.reply.send(answer(&mut archive, &folder, call.command, &config));
        }
        drop(publishers);
    });
    Ok(handle)
}

fn answer(archive: &mut Archive, folder: &Path, command: Command, config: &Config) -> Result<Answer, Failure> {
    let now = SystemTime::now();
    match command {
        Command::History(command) => Ok(Answer::History(history::answer(archive, command, now, &config.health)?)),
        Command::Table(api::table::Command::ReadTable(read)) => {
            let table = table::from_history(archive, None, &read, &table::parse_filter(&read)?, now);
            Ok(Answer::Table(api::table::Answer::ReadTable(table.map_err(CountersFailure::History)?)))
        }
        Command::Telemetry(api::telemetry::Command::ReadSpan(read)) => {
            let span = telemetry::recorded_span(folder, &config.telemetry, &read);
            let span = span.map_err(|cause| ReportFailure::CablesUnread { cause })?;
            Ok(Answer::Telemetry(api::telemetry::Answer::ReadSpan(span)))
        }
        _ => Err(HostFailure::OnlyHistory.into()),
    }
}
