//! The physical layer of the ports on screen.

use std::time::SystemTime;

use crate::api::telemetry::{End, ReadEnds};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::remote::Remote;

#[derive(Default)]
pub struct PhyReadings {
    asked: (Vec<PortId>, Option<SystemTime>),
    ends: Remote<Vec<End>>,
}

impl PhyReadings {
    /// Keeps these ports current. The devices of the first `watch` are asked every few seconds.
    pub fn watch(&mut self, cx: &mut Context, ports: Vec<PortId>, watch: usize) {
        let at = cx.state.past.map(|moment| moment.time);
        if self.asked.0 != ports || self.asked.1 != at {
            self.asked = (ports.clone(), at);
            self.ends.expire();
        }
        let watch = if cx.state.is_live() { watch } else { 0 };
        self.ends.refresh(cx, || ReadEnds { ports, watch, at });
    }

    pub fn get(&self, port: PortId) -> Option<&End> {
        self.ends.get()?.iter().find(|end| end.port == port)
    }
}
