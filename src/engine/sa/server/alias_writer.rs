//! Writes alias GUIDs to their ports. As under OpenSM, the reply to the host does not wait for that.

use std::rc::Rc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rustc_hash::FxHashSet;
use tokio::time::sleep;

use super::term::Term;
use crate::model::event::SaEvent;
use crate::types::Guid;

const PORTS_AT_ONCE: usize = 8;
/// After a round, in which further changes pile up into the next one.
const ROUND_PAUSE: Duration = Duration::from_millis(20);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub async fn run(term: Rc<Term>) {
    let mut revision = term.revision.subscribe();
    let mut failed = FxHashSet::default();
    loop {
        revision.mark_unchanged();
        failed = write_round(&term, &failed).await;
        if failed.is_empty() {
            sleep(ROUND_PAUSE).await;
            let _ = revision.changed().await;
        } else {
            sleep(RETRY_PAUSE).await;
        }
    }
}

/// Returns the ports that must be tried again. Those in `failed_before` have been reported.
async fn write_round(term: &Term, failed_before: &FxHashSet<Guid>) -> FxHashSet<Guid> {
    let index = term.index();
    let fabric = index.fabric();
    let writes = term.admin.borrow_mut().guid_tables.take_unwritten();
    let mut outcomes = stream::iter(&writes)
        .map(async |write| {
            let (guid, entries) = write;
            // A port that is out of reach may come back.
            let Some(port) = index.at_guid(*guid) else { return (write, false) };
            let written = term.handles.driver.write_guids(fabric, port.at, entries).await;
            if let Err(error) = &written
                && !failed_before.contains(guid)
            {
                let event = SaEvent::AliasGuidsNotWritten { port: fabric.label(port.at), error: error.to_string() };
                term.handles.warn(event, vec![fabric.id(port.at)]);
            }
            (write, written.is_ok())
        })
        .buffer_unordered(PORTS_AT_ONCE);

    let mut failed = FxHashSet::default();
    while let Some(((port, entries), is_written)) = outcomes.next().await {
        if is_written {
            term.guid_writes.set(term.guid_writes.get() + 1);
            continue;
        }
        failed.insert(*port);
        let mut admin = term.admin.borrow_mut();
        if admin.keeps_records_of(*port) {
            for entry in entries {
                admin.guid_tables.mark_unwritten(*port, entry.index);
            }
        }
    }
    failed
}
