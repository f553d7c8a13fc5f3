//! Filters and sorts all ports by as few counters as that takes, and then reads whole only the rows that are asked for.

use std::cmp::Ordering;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::counters::{Loads, PortLoad};
use crate::api::filter::{Filter, Subject};
use crate::api::health::Health;
use crate::api::table::{Column, Measure, Order, ReadTable, Reading, Row, Table};
use crate::engine::counters::has_cable;
use crate::engine::counters::readings::{Readings, Wanted};
use crate::model::counter::Counter;
use crate::model::event::HistoryError;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::name::natural_order;
use crate::types::{Guid, PortId, PortNumber};

struct Candidate {
    port: PortId,
    /// Its figure in the column that the table is sorted by.
    rank: Option<f64>,
}

pub fn build(
    source: &impl Readings,
    fabric: &Fabric,
    read: &ReadTable,
    filter: &Filter,
) -> Result<Table, HistoryError> {
    let (mut candidates, loads) = survey(source, fabric, read, filter)?;
    if !filter.is_empty() {
        let subject = Subject { fabric, health: &Health::default(), loads: &loads };
        candidates.retain(|it| nearest_in_sight(fabric, it.port).is_some_and(|at| filter.passes(subject, at)));
    }
    let ports = sorted(candidates, fabric, read);
    let first = read.rows.start.min(ports.len());
    let page = &ports[first..read.rows.end.clamp(first, ports.len())];
    Ok(Table {
        kind: fabric.kind(),
        span: source.span(),
        matches: ports.len(),
        first,
        rows: rows(source, fabric, page)?,
    })
}

/// The ports that could be listed, and the figures that the filter tests.
fn survey(
    source: &impl Readings,
    fabric: &Fabric,
    read: &ReadTable,
    filter: &Filter,
) -> Result<(Vec<Candidate>, Loads), HistoryError> {
    let sorted_by = if let Order::Column(column) = read.order { Some(column) } else { None };
    let tested = if filter.needs_loads() { &[Column::Errors, Column::Load][..] } else { &[] };
    let mut counters: Vec<Counter> = sorted_by.iter().chain(tested).flat_map(|column| column.counters()).collect();
    counters.sort_unstable();
    counters.dedup();
    let named: Option<FxHashSet<PortId>> = read.ports.as_ref().map(|ports| ports.iter().copied().collect());
    // A test of errors also looks at the other end.
    let nodes = if tested.is_empty() { read.ports.as_deref().map(nodes_of) } else { None };

    let mut candidates = Vec::new();
    let mut loads = Loads::default();
    source.visit(Wanted { counters: &counters, nodes: nodes.as_deref() }, &mut |reading, tick| {
        let reading = with_link(reading, tick, fabric);
        let port = reading.port;
        if !tested.is_empty() {
            note_load(&mut loads, &reading);
        }
        let rank = sorted_by.and_then(|column| Some(reading.figure(column, read.measure)?.rank(column)));
        let is_listed = match &named {
            Some(named) => named.contains(&port),
            // What a port has counted is of interest even if its cable has been forgotten since.
            None => is_cabled(fabric, port) || (read.measure != Measure::Total && rank > Some(0.0)),
        };
        if is_listed {
            candidates.push(Candidate { port, rank });
        }
    })?;
    Ok((candidates, loads))
}

fn is_cabled(fabric: &Fabric, port: PortId) -> bool {
    fabric.find(port).map_or_else(|| fabric.known_end(port).is_some(), |at| has_cable(&fabric[at]))
}

fn nodes_of(ports: &[PortId]) -> Vec<Guid> {
    let mut nodes: Vec<Guid> = ports.iter().map(|port| port.guid).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

fn with_link(mut reading: Reading, tick: Option<u8>, fabric: &Fabric) -> Reading {
    if let Some(at) = fabric.find(reading.port)
        && let Some(rate) = fabric[at].rate
    {
        reading.bits_per_second = rate.bits_per_second();
        reading.tick_nanoseconds = fabric.tick_nanoseconds(at, tick);
    }
    reading
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a share is from 0 to 1")]
fn note_load(loads: &mut Loads, reading: &Reading) {
    let ports = loads.0.entry(reading.port.guid).or_default();
    let number = usize::from(reading.port.port);
    ports.resize(ports.len().max(number + 1), PortLoad::default());
    ports[number] = PortLoad {
        load: reading.figure(Column::Load, Measure::Rate).map(|load| (load.amount * 100.0).round() as u8),
        errors: reading.cell(Column::Errors).map_or(0, |cell| cell.rise.try_into().unwrap_or(u32::MAX)),
        ..PortLoad::default()
    };
}

/// The port, or for one that has left the fabric the other end of its cable, which still knows its name.
fn nearest_in_sight(fabric: &Fabric, port: PortId) -> Option<PortRef> {
    fabric.find(port).or_else(|| fabric.find(fabric.other_end(port)?))
}

fn sorted(candidates: Vec<Candidate>, fabric: &Fabric, read: &ReadTable) -> Vec<PortId> {
    let places = places_by_name(fabric);
    let by_name = |port: PortId| (places.get(&port.guid).copied().unwrap_or(usize::MAX), port.guid, port.port);
    type NameKey = (usize, Guid, PortNumber);
    let key_of = |Candidate { port, rank }| -> (Option<f64>, Option<NameKey>, NameKey) {
        let peer = if read.order == Order::Peer { fabric.other_end(port).map(by_name) } else { None };
        (rank, peer, by_name(port))
    };
    let mut keyed: Vec<_> = candidates.into_iter().map(key_of).collect();
    let direct = |order: Ordering| if read.reversed { order.reverse() } else { order };
    keyed.sort_unstable_by(|(a_rank, a_peer, a), (b_rank, b_peer, b)| {
        let chosen = match read.order {
            Order::Port => direct(a.cmp(b)),
            Order::Peer => known_first(a_peer, b_peer, |a, b| direct(a.cmp(b))),
            Order::Column(_) => known_first(a_rank, b_rank, |a, b| direct(b.total_cmp(a))),
        };
        chosen.then(a.cmp(b))
    });
    keyed.into_iter().map(|(_, _, (_, guid, port))| PortId { guid, port }).collect()
}

fn known_first<T>(a: &Option<T>, b: &Option<T>, compare: impl Fn(&T, &T) -> Ordering) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) => compare(a, b),
        _ => a.is_none().cmp(&b.is_none()),
    }
}

/// Each node's place in the order of names, so that ports compare as numbers.
fn places_by_name(fabric: &Fabric) -> FxHashMap<Guid, usize> {
    let present = fabric.nodes().map(|(_, node)| (node.name.raw(), node.guid));
    let departed = fabric.lost_cables.iter().flat_map(|cable| &cable.ends).map(|end| (end.name.raw(), end.port.guid));
    let mut nodes: Vec<_> = present.chain(departed).collect();
    nodes.sort_by(|(a, _), (b, _)| natural_order(a, b));
    nodes.into_iter().map(|(_, guid)| guid).zip(0..).collect()
}

fn rows(source: &impl Readings, fabric: &Fabric, ports: &[PortId]) -> Result<Vec<Row>, HistoryError> {
    let row = |&port: &PortId| Row {
        reading: Reading { port, ..Reading::default() },
        name: fabric.name_of(port.guid).cloned(),
        label: fabric.label_id(port),
        peer: fabric.other_end(port).map(|peer| (peer, fabric.label_id(peer))),
    };
    let mut rows: Vec<Row> = ports.iter().map(row).collect();
    let places: FxHashMap<PortId, usize> = ports.iter().copied().zip(0..).collect();
    source.visit(Wanted { counters: &Counter::ALL, nodes: Some(&nodes_of(ports)) }, &mut |reading, tick| {
        if let Some(&place) = places.get(&reading.port) {
            rows[place].reading = with_link(reading, tick, fabric);
        }
    })?;
    Ok(rows)
}
