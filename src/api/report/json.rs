//! The report for programs. docs/burn-in.md lists the keys.

use serde_json::{Value, json};

use super::{BadCable, CableEnd, Criterion, Evidence, Fault, RateLimit, Report};
use crate::types::time;

impl Report {
    pub fn to_json(&self) -> Value {
        let check = |criterion: Criterion| {
            json!({
                "check": criterion,
                "result": self.result(criterion),
                "failures": self.failures(criterion),
                "limit": self.limit(criterion),
            })
        };
        json!({
            "passed": self.passes(),
            "verdict": self.verdict(),
            "fabric": self.origin.name,
            "simulated": self.origin.simulated,
            "since": time::rfc3339(self.span.start),
            "until": time::rfc3339(self.span.end),
            "hosts": self.terms.hosts,
            "plan": self.plan.as_ref().map(|file| file.display().to_string()),
            "covered": {
                "hosts": self.covered.hosts,
                "switches": self.covered.switches,
                "cables": self.covered.cables,
                "measured_ends": self.covered.measured_ends,
                "mean_load": self.covered.mean_load,
            },
            "not_covered": sentences(&self.gaps),
            "limits": {
                "errors": self.terms.most_errors,
                "downs": self.terms.most_downs,
                "rates": self.rate_limits.iter().map(rate_limit).collect::<Value>(),
            },
            "checks": Criterion::ALL.map(check),
            "replace": self.cables.iter().map(cable).collect::<Value>(),
            "faults": self.faults.iter().map(fault).collect::<Value>(),
            "remarks": sentences(&self.remarks),
        })
    }
}

fn sentences(items: &[impl ToString]) -> Value {
    items.iter().map(ToString::to_string).collect()
}

fn rate_limit(RateLimit { measure, limit, ends }: &RateLimit) -> Value {
    json!({"measure": measure, "limit": limit.warning, "source": limit.source, "ends": ends})
}

fn cable(BadCable { ends: [a, b], rate, evidence: all }: &BadCable) -> Value {
    json!({
        "a": end(a),
        "b": end(b),
        "rate": rate.map(|rate| rate.to_string()),
        "evidence": all.iter().map(evidence).collect::<Value>(),
    })
}

fn end(end: &CableEnd) -> Value {
    let module = end.module.as_ref();
    json!({
        "guid": end.port.guid,
        "port": end.port.port,
        "name": end.node,
        "label": end.label,
        "vendor": module.map(|module| &module.vendor),
        "part": module.map(|module| &module.part),
        "serial": module.map(|module| &module.serial),
    })
}

fn fault(fault: &Fault) -> Value {
    let mut object = evidence(&fault.evidence);
    object["ports"] = json!(fault.ports);
    object
}

fn evidence(evidence: &Evidence) -> Value {
    let mut object = json!({"check": evidence.criterion(), "message": evidence.to_string()});
    match evidence {
        Evidence::Errors { rises, .. } => object["rises"] = json!(rises),
        Evidence::Downs { count, .. } | Evidence::SwitchRestarts { count, .. } => object["count"] = json!(count),
        Evidence::Finding { kind, .. } => object["kind"] = json!(kind),
        Evidence::BitErrors { .. } | Evidence::Uncounted { .. } | Evidence::Saturated { .. } => {}
    }
    object
}
