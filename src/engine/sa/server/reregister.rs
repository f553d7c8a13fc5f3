//! Asks ports to register again, now that the SA is there to answer.
//!
//! On that request IPoIB drops every path and group (`__ipoib_ib_dev_flush` in the kernel), so even its unicast stalls
//! until the SA has answered. The ports are therefore asked a few at a time.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::term::Term;
use crate::engine::driver::sa_server::Reregister;
use crate::types::Guid;

/// About 800 ports a second, each of which answers with a few joins and a path query for each of its peers.
const PORTS_PER_BATCH: usize = 16;
const BATCH_PAUSE: Duration = Duration::from_millis(20);
/// While all that are left wait for a retry.
const RETRY_POLL: Duration = Duration::from_millis(250);

pub async fn run(term: Rc<Term>) {
    let mut revision = term.revision.subscribe();
    loop {
        // The first pause also lets the SA answer the requests that were waiting for it.
        sleep(BATCH_PAUSE).await;
        revision.mark_unchanged();
        if term.admin.borrow().reregistration.is_idle() {
            let _ = revision.changed().await;
        } else if !term.handles.sweeps.is_sweeping() {
            let batch = term.admin.borrow().reregistration.due(PORTS_PER_BATCH);
            if batch.is_empty() {
                sleep(RETRY_POLL).await;
            }
            join_all(batch.into_iter().map(|port| ask(&term, port))).await;
        }
    }
}

async fn ask(term: &Term, guid: Guid) {
    let index = term.index();
    let Some(port) = index.at_guid(guid) else {
        term.admin.borrow_mut().reregistration.cancel(guid);
        return;
    };
    // A sweep may also have come and gone since the port was read.
    let is_outdated = || term.handles.sweeps.is_sweeping() || !Arc::ptr_eq(&index, &term.index());
    let outcome = term.handles.driver.ask_to_reregister(index.fabric(), port.at, is_outdated).await;
    let reregistration = &mut term.admin.borrow_mut().reregistration;
    match outcome {
        Ok(Reregister::Sent) => reregistration.note_asked(guid),
        Ok(Reregister::Interrupted) => {}
        Ok(Reregister::PortChanged) | Err(_) => reregistration.note_failure(guid),
    }
}
