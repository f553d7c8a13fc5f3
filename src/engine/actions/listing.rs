//! The ports that operators have taken out of service.

use super::Actions;
use crate::api::control::OutOfService;
use crate::model::fabric::Fabric;
use crate::types::{PhysicalState, PortId};

impl Actions {
    /// The log only adds who did it, so they are listed even if it cannot be read.
    pub async fn disabled(&self) -> Vec<OutOfService> {
        let disablings = self.log.disablings().await;
        let fabric = self.engine.handle.snapshot();
        let in_sight = fabric.ports().filter(|(_, port)| port.physical_state == PhysicalState::DISABLED);
        // A switch goes out of sight with its last link, and its ports stay as they were.
        let remembered = fabric.missing_cables().flat_map(|cable| &cable.ends).filter(|end| end.is_disabled);
        let out_of_sight = remembered.map(|end| end.port).filter(|&port| fabric.find(port).is_none());
        let listed = |port| match disablings.get(&port) {
            Some(entry) => OutOfService { port, label: entry.cable.clone(), note: Some(entry.note()) },
            None => OutOfService { port, label: cable_label(&fabric, port), note: None },
        };
        in_sight.map(|(at, _)| fabric.id(at)).chain(out_of_sight).map(listed).collect()
    }

    /// Each link by an end that is in sight, if it has one.
    pub fn drained(&self) -> Vec<OutOfService> {
        let fabric = self.engine.handle.snapshot();
        let listed = |(ends, note): ([PortId; 2], _)| {
            let port = ends.into_iter().find(|&end| fabric.find(end).is_some()).unwrap_or(ends[0]);
            OutOfService { port, label: cable_label(&fabric, port), note: Some(note) }
        };
        self.engine.drains.borrow().list().map(listed).collect()
    }
}

fn cable_label(fabric: &Fabric, port: PortId) -> String {
    match fabric.other_end(port) {
        Some(far) => format!("{} <-> {}", fabric.label_id(port), fabric.label_id(far)),
        None => fabric.label_id(port),
    }
}
