//! All that a report is made from, as the history has it.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use crate::api::counters::{Counter, Window};
use crate::api::failure::ReportFailure;
use crate::api::health::Checked;
use crate::api::history::{CheckPast, ReadEvents, ReadGraph, ReadPastFabric, ReadTakedowns};
use crate::api::report::Terms;
use crate::api::status::Origin;
use crate::api::table::{Column, ReadTable, Reading, Table};
use crate::api::telemetry::{EndOverSpan, ReadSpan, Span};
use crate::api::{Failure, Handle};
use crate::model::event::EventKind;
use crate::model::fabric::Fabric;
use crate::model::phy::Measure;
use crate::types::PortId;

/// After any record, whatever the clock of a daemon says.
const FAR_AHEAD: Duration = Duration::from_secs(100 * 365 * 86_400);

/// By port, oldest first.
type Times = FxHashMap<PortId, Vec<SystemTime>>;

pub struct Facts {
    pub origin: Origin,
    /// As it was asked for.
    pub asked: Range<SystemTime>,
    /// From one record to another.
    pub span: Range<SystemTime>,
    /// These two are of the end of the span.
    pub fabric: Arc<Fabric>,
    pub checked: Checked,
    pub counters: FxHashMap<PortId, Reading>,
    pub physical: FxHashMap<PortId, EndOverSpan>,
    /// By [`Measure`].
    pub configured_limits: [Option<f64>; Measure::ALL.len()],
    /// When a sweep found the link down.
    pub downs: Times,
    /// When an operator reset or disabled it.
    pub takedowns: Times,
    /// When a port got another cable, if that was within the span. Nothing above is from before then.
    pub replaced: FxHashMap<PortId, SystemTime>,
}

impl Facts {
    pub async fn gather(engine: &Handle, terms: &Terms) -> Result<Self, Failure> {
        let until = terms.until.unwrap_or_else(SystemTime::now);
        if terms.until.is_some_and(|until| until <= terms.since) {
            return Err(ReportFailure::Backwards.into());
        }
        let last = engine.ask(ReadPastFabric { time: terms.until.unwrap_or(until + FAR_AHEAD) }).await?;
        let table = engine.ask(ReadTable::over(Window::Since(terms.since), Some(last.time))).await?;
        let span = table.span.clone();
        if span.is_empty() || last.time <= terms.since || terms.until.is_some_and(|until| last.time > until) {
            return Err(ReportFailure::NothingRecorded { nearest: last.time }.into());
        }
        let check = CheckPast { time: last.time, window: Window::default(), hosts: terms.hosts.clone() };
        let Span { ends, configured_limits } = engine.ask(ReadSpan { span: span.clone() }).await?;
        let downs = ReadEvents { kinds: vec![EventKind::LinkDown], ..ReadEvents::within(span.clone()) };
        let downs = engine.ask(downs).await?.into_iter().map(|event| (event.time, event.ports));
        let origin = engine.status.borrow().origin.clone();
        let mut facts = Self {
            origin,
            asked: terms.since..until,
            fabric: last.fabric,
            checked: engine.ask(check).await?.checked,
            counters: readings(table).collect(),
            physical: ends.into_iter().map(|end| (end.port, end)).collect(),
            configured_limits,
            downs: by_port(downs),
            takedowns: by_port(engine.ask(ReadTakedowns { span: span.clone() }).await?),
            replaced: FxHashMap::default(),
            span,
        };
        facts.leave_out_replaced_cables(engine).await?;
        Ok(facts)
    }

    /// A new cable must not answer for what the old one did.
    async fn leave_out_replaced_cables(&mut self, engine: &Handle) -> Result<(), Failure> {
        for end in self.physical.values() {
            let Some(since) = end.module_since.filter(|since| self.span.contains(since)) else { continue };
            for port in [Some(end.port), self.fabric.other_end(end.port)].into_iter().flatten() {
                self.replaced.entry(port).and_modify(|known| *known = since.max(*known)).or_insert(since);
            }
        }
        for (&port, &since) in &self.replaced {
            for times in [&mut self.downs, &mut self.takedowns] {
                times.entry(port).or_default().retain(|&time| time > since);
            }
            // A table starts at the last record before its window, which would be of the old cable.
            let column = Column::Counter(Counter::LinkDowned);
            let graph = ReadGraph { port, column, span: since..self.span.end, most: ReadGraph::MOST };
            let first_record = engine.ask(graph).await?.first().map_or(self.span.end, |stretch| stretch.end);
            let table = ReadTable::over(Window::Since(first_record), Some(self.span.end));
            self.counters.extend(readings(engine.ask(ReadTable { ports: Some(vec![port]), ..table }).await?));
        }
        Ok(())
    }
}

fn readings(table: Table) -> impl Iterator<Item = (PortId, Reading)> {
    table.rows.into_iter().map(|row| (row.reading.port, row.reading))
}

fn by_port(events: impl IntoIterator<Item = (SystemTime, Vec<PortId>)>) -> Times {
    let mut times = Times::default();
    for (time, ports) in events {
        for port in ports {
            times.entry(port).or_default().push(time);
        }
    }
    times
}
