//! The faults of the physical layer, which `engine::telemetry` has judged already.

use rustc_hash::FxHashMap;

use super::diagnosis::Diagnosis;
use crate::model::finding::{FindingKind, Severity};
use crate::model::problem::Problem;
use crate::types::PortId;

impl Diagnosis<'_> {
    /// Call this after `cable_errors`. A cable that the classic counters condemn already gets no second finding.
    pub fn physical_layer(&mut self) {
        let with_errors = self.report.entries().iter().filter(|entry| entry.problem.kind() == FindingKind::CableErrors);
        let condemned: FxHashMap<PortId, Severity> =
            with_errors.flat_map(|entry| entry.ports.iter().map(|&port| (port, entry.problem.severity()))).collect();
        for fault in &self.circumstances.physical.faults {
            let classic = fault.ports.first().and_then(|port| condemned.get(port));
            if fault.problem.is_about_bit_errors()
                && classic.is_some_and(|&classic| classic >= fault.problem.severity())
            {
                continue;
            }
            self.report.add(Problem::Physical(fault.problem.clone()), fault.ports.clone()).weight = fault.weight;
        }
    }
}
