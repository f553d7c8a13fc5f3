//! The tasks of one term. They end when it does.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{JoinSet, spawn_blocking};

use super::device_tables::TableReader;
use super::queue::OpenRequest;
use super::reports::ReportSenders;
use super::store::Store;
use super::term::Term;
use super::{alias_writer, multicast_writer, reregister};
use crate::engine::driver::sa_records::DeviceTable;
use crate::engine::runtime::meter::DropReason;
use crate::engine::sa::admin::dispatch;
use crate::engine::sa::admin::request::{Answer, Request};
use crate::wire::mad::Status;

/// By this time the sender of a query has given up.
pub const QUERY_LIFETIME: Duration = Duration::from_secs(10);

pub struct Workers {
    pub term: Rc<Term>,
    /// The request queue bounds what these two hold.
    pub searches: mpsc::UnboundedSender<(OpenRequest, Request)>,
    pub device_reads: mpsc::UnboundedSender<(OpenRequest, (Request, DeviceTable))>,
    report_senders: ReportSenders,
    tasks: JoinSet<()>,
}

impl Workers {
    pub fn start(term: Term, store: &Rc<Store>) -> Self {
        let term = Rc::new(term);
        let mut tasks = JoinSet::new();
        if term.handles.continuous {
            tasks.spawn_local(multicast_writer::run(term.clone()));
            tasks.spawn_local(alias_writer::run(term.clone()));
            tasks.spawn_local(reregister::run(term.clone()));
            tasks.spawn_local(store.clone().keep_up_with(term.clone()));
        }

        let (searches, waiting_searches) = mpsc::unbounded_channel();
        let searching = term.clone();
        tasks.spawn_local(answer_in_turn(waiting_searches, async move |request| search(&searching, request).await));

        let (device_reads, waiting_reads) = mpsc::unbounded_channel();
        let mut reader = TableReader::new(term.clone());
        tasks.spawn_local(answer_in_turn(waiting_reads, async move |(request, table)| {
            reader.answer(request, table).await
        }));
        Self { report_senders: ReportSenders::new(term.clone()), term, searches, device_reads, tasks }
    }

    /// Hands the tasks the work that the latest requests have made.
    pub fn wake(&mut self) {
        self.term.wake_tasks();
        let mut admin = self.term.admin.borrow_mut();
        for subscriber in admin.subscriptions.new_subscribers.drain(..) {
            self.report_senders.start(subscriber, &mut self.tasks);
        }
        for event in admin.events.drain(..) {
            self.term.handles.warn(event, Vec::new());
        }
    }

    /// An SA that has lost one of its tasks must not go on as if it were whole, so a panic is passed on.
    pub fn collect_ended(&mut self) {
        while let Some(ended) = self.tasks.try_join_next() {
            if let Err(error) = ended
                && let Ok(panic) = error.try_into_panic()
            {
                std::panic::resume_unwind(panic);
            }
        }
        self.report_senders.forget_ended();
    }
}

/// Answers slow requests one at a time, so that only one long reply is in memory.
async fn answer_in_turn<T>(
    mut waiting: mpsc::UnboundedReceiver<(OpenRequest, T)>,
    mut answer: impl AsyncFnMut(T) -> Answer,
) {
    while let Some((open, request)) = waiting.recv().await {
        if open.arrived.elapsed() < QUERY_LIFETIME {
            open.finish(answer(request).await);
        } else {
            open.leave_unanswered(DropReason::WaitedTooLong);
        }
    }
}

async fn search(term: &Term, request: Request) -> Answer {
    let began = std::time::Instant::now();
    let multicast_tables = term.admin.borrow().multicast_tables.clone();
    let answer = spawn_blocking(move || dispatch::search(&request, &multicast_tables)).await;
    term.handles.give_way(began.elapsed()).await;
    answer.unwrap_or(Err(Status::SA_NO_RESOURCES))
}
