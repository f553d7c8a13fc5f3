//! Answers questions about the past from a history's file, with no engine and no fabric.

use std::path::Path;
use std::time::SystemTime;

use tokio::task::spawn_local;

use super::history::{self, Archive};
use super::table;
use crate::api::failure::{CountersFailure, HostFailure};
use crate::api::status::{Origin, Status};
use crate::api::{self, Answer, Command, Failure, Handle};
use crate::config::health;
use crate::model::event::HistoryError;

/// It only reads, so a daemon may be recording meanwhile. It must be called within a `LocalSet`, which each answer
/// holds up.
pub fn open(folder: &Path, origin: Origin, limits: health::Settings) -> Result<Handle, HistoryError> {
    let mut archive = Archive::open_read_only(&folder.join(history::FILE), origin.simulated)?;
    let (handle, publishers, mut calls) = Handle::new(Status { origin, read_only: true, ..Status::default() });
    spawn_local(async move {
        while let Some(call) = calls.recv().await {
            let _ = call.reply.send(answer(&mut archive, call.command, &limits));
        }
        drop(publishers);
    });
    Ok(handle)
}

fn answer(archive: &mut Archive, command: Command, limits: &health::Settings) -> Result<Answer, Failure> {
    let now = SystemTime::now();
    match command {
        Command::History(command) => Ok(Answer::History(history::answer(archive, command, now, limits)?)),
        Command::Table(api::table::Command::ReadTable(read)) => {
            let table = table::from_history(archive, None, &read, &table::parse_filter(&read)?, now);
            Ok(Answer::Table(api::table::Answer::ReadTable(table.map_err(CountersFailure::History)?)))
        }
        _ => Err(HostFailure::OnlyHistory.into()),
    }
}
