//! The SA's main loop.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::{MissedTickBehavior, interval};

use super::findings::Findings;
use super::handles::{Handles, Inputs};
use super::last_word_file::LastWordFile;
use super::queue::{OpenRequest, RequestQueue};
use super::standby;
use super::store::Store;
use super::term::Term;
use super::workers::{QUERY_LIFETIME, Workers};
use crate::engine::found_ports::FoundPorts;
use crate::engine::runtime::meter::{DropReason, Peak};
use crate::engine::runtime::tasks::off_thread;
use crate::engine::sa::admin::dispatch::Outcome;
use crate::engine::sa::admin::last_word::LastWord;
use crate::engine::sa::admin::registrations::Registrations;
use crate::engine::sa::admin::state::Admin;
use crate::engine::sa::admin::subnet_index::SubnetIndex;
use crate::engine::subnet::Subnet;
use crate::transport::Packet;
use crate::types::{Guid, SmState};

/// How long the SA works before the engine's other tasks get a turn.
const TIME_SLICE: Duration = Duration::from_micros(200);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_millis(500);
/// How long a change waits for the sweep that finds its sender. Hosts join as soon as they learn of a new master, long
/// before its first sweep ends.
const CHANGE_LIFETIME: Duration = Duration::from_secs(30);

struct Server {
    handles: Rc<Handles>,
    queue: Rc<RequestQueue>,
    store: Rc<Store>,
    last_word: LastWordFile,
    findings: Findings,
    /// Some while we serve.
    workers: Option<Workers>,
    waiting: VecDeque<(OpenRequest, Packet)>,
    /// Requests that the next subnet may be able to answer.
    parked: Vec<(OpenRequest, Packet)>,
    /// What the next term starts from.
    earlier: Rc<RefCell<Registrations>>,
    /// The ports that the next term's first sweep has found below Active.
    brought_up: FxHashSet<Guid>,
    /// Whether that sweep has found any port under another SM.
    follows_another_sm: bool,
}

/// Listens at once, so that no request is missed, and returns the task that serves.
pub fn serve(handles: Handles, inputs: Inputs) -> impl Future<Output = ()> {
    let requests = handles.driver.listen_as_sa();
    let handles = Rc::new(handles);
    async move {
        let (store, stored) = Store::open(handles.clone()).await;
        let earlier = Rc::new(RefCell::new(stored));
        let copying = standby::copy_while_standing_by(handles.clone(), inputs.subnet.clone(), earlier.clone());
        let server = Server {
            queue: Rc::new(RequestQueue::new(handles.clone())),
            store: Rc::new(store),
            last_word: LastWordFile::open(handles.state_files.clone()).await,
            findings: Findings::new(handles.clone()),
            handles,
            workers: None,
            waiting: VecDeque::new(),
            parked: Vec::new(),
            earlier,
            brought_up: FxHashSet::default(),
            follows_another_sm: false,
        };
        tokio::select! {
            biased;
            () = server.run(requests, inputs) => {}
            () = copying => {}
        }
    }
}

impl Server {
    async fn run(mut self, mut requests: mpsc::Receiver<Packet>, mut inputs: Inputs) {
        let mut housekeeping = interval(HOUSEKEEPING_INTERVAL);
        housekeeping.set_missed_tick_behavior(MissedTickBehavior::Delay);
        inputs.subnet.mark_changed();
        let mut arrivals = Vec::new();
        // Many short turns add up as one long one does.
        let mut worked_since_rest = Duration::ZERO;
        loop {
            // What a sweep has found comes before its outcome, and both come before the requests that they cause.
            tokio::select! {
                biased;
                Ok(()) = inputs.stopping.changed() => break,
                Ok(found) = inputs.found_ports.recv() => self.note_found(&found),
                Ok(()) = inputs.subnet.changed() => {
                    let subnet = inputs.subnet.borrow_and_update().clone();
                    match subnet {
                        Some(subnet) => self.follow(subnet).await,
                        None => self.end_term(),
                    }
                }
                _ = housekeeping.tick() => self.keep_house(),
                Ok((notice, issuer)) = inputs.notices.recv() => {
                    if let Some(workers) = &self.workers {
                        workers.term.admin.borrow_mut().forward(notice, issuer);
                    }
                }
                count = requests.recv_many(&mut arrivals, usize::MAX) => {
                    if count == 0 {
                        return;
                    }
                }
                () = std::future::ready(()), if !self.waiting.is_empty() => {}
            }
            worked_since_rest += self.work(&mut arrivals);
            if worked_since_rest >= TIME_SLICE {
                self.handles.give_way(std::mem::take(&mut worked_since_rest)).await;
            }
        }
        self.leave_last_word();
        drop(inputs);
        // A task that ended before the engine did would count as a failure.
        std::future::pending().await
    }

    fn leave_last_word(&mut self) {
        if let Some(workers) = self.workers.take()
            && self.handles.continuous
        {
            let word = workers.term.admin.borrow_mut().last_word();
            self.store.store(&word.registrations);
            self.last_word.store(&word);
        }
    }

    /// Queues the arrivals, and answers for one time slice. Returns how long that took.
    fn work(&mut self, arrivals: &mut Vec<Packet>) -> Duration {
        let began = std::time::Instant::now();
        let config = self.handles.settings.get();
        for packet in arrivals.drain(..) {
            if let Some(open) = self.queue.admit(&packet, &config.sa) {
                self.waiting.push_back((open, packet));
            }
        }
        self.handles.meter.observe(Peak::SaRequestsInProgress, self.queue.open_count());
        while let Some((open, packet)) = self.waiting.pop_front() {
            self.answer(open, packet);
            if began.elapsed() >= TIME_SLICE {
                break;
            }
        }
        if let Some(workers) = &mut self.workers {
            workers.wake();
        }
        began.elapsed()
    }

    fn answer(&mut self, open: OpenRequest, packet: Packet) {
        let Some(workers) = &self.workers else {
            self.parked.push((open, packet));
            return;
        };
        let outcome = workers.term.admin.borrow_mut().answer(packet);
        match outcome {
            Outcome::Reply(reply) => open.reply(reply),
            Outcome::Search(request) => drop(workers.searches.send((open, *request))),
            Outcome::ReadDevices(request, table) => drop(workers.device_reads.send((open, (*request, table)))),
            Outcome::UnknownSender(packet) => self.parked.push((open, packet)),
            Outcome::Dropped(reason) => open.leave_unanswered(reason),
        }
    }

    fn note_found(&mut self, found: &FoundPorts) {
        if let Some(workers) = &self.workers {
            workers.term.admin.borrow_mut().note_found(found);
            return;
        }
        self.brought_up.extend(&found.below_active);
        self.follows_another_sm |= !found.with_other_sm.is_empty();
    }

    async fn follow(&mut self, subnet: Arc<Subnet>) {
        let config = self.handles.settings.get();
        if let Some(workers) = &self.workers {
            // Making an index and freeing a snapshot both go over every port, which the next repair must not wait for.
            let driver = self.handles.driver.clone();
            let settings = config.clone();
            let index = off_thread(move || SubnetIndex::new(subnet, driver, &settings)).await;
            let mut admin = workers.term.admin.borrow_mut();
            let old = admin.index.clone();
            admin.follow(index, config);
            spawn_blocking(move || drop(old));
        } else {
            let brought_up = std::mem::take(&mut self.brought_up);
            let LastWord { settled_ports, registrations } = self.take_inheritance();
            let settled = settled_ports.into_iter().collect();
            let admin = Admin::new(subnet, self.handles.driver.clone(), config, &registrations, brought_up, &settled);
            self.workers = Some(Workers::start(Term::new(self.handles.clone(), admin), &self.store));
        }
        for parked in self.parked.drain(..).rev() {
            self.waiting.push_front(parked);
        }
    }

    /// What a term starts from: our own last word if no other SM has had the fabric since, or else mere records.
    fn take_inheritance(&mut self) -> LastWord {
        let registrations = self.earlier.take();
        // A manager that sweeps once leaves it to the next that stays.
        let word = if self.handles.continuous { self.last_word.take() } else { None };
        match word {
            Some(word) if !self.follows_another_sm => word,
            _ => LastWord { settled_ports: Vec::new(), registrations },
        }
    }

    fn end_term(&mut self) {
        if let Some(workers) = self.workers.take() {
            self.earlier.replace(workers.term.admin.borrow().registrations());
        }
        // Another master may have these ports before our next term.
        let is_master = self.handles.status.borrow().sm == Some(SmState::MASTER);
        if !is_master {
            self.brought_up.clear();
        }
    }

    fn keep_house(&mut self) {
        let reason = if self.workers.is_some() { DropReason::UnknownSender } else { DropReason::NotServing };
        let is_overdue = |open: &OpenRequest| {
            let lifetime = if open.header.method.is_read() { QUERY_LIFETIME } else { CHANGE_LIFETIME };
            open.arrived.elapsed() >= lifetime
        };
        for (open, _) in self.parked.extract_if(.., |(open, _)| is_overdue(open)) {
            open.leave_unanswered(reason);
        }
        if let Some(workers) = &mut self.workers {
            workers.term.admin.borrow_mut().expire();
            workers.collect_ended();
        }
        self.findings.update(self.workers.as_ref().map(|workers| &*workers.term), self.store.fault());
    }
}
