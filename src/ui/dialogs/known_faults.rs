//! The questions before a fault is muted or a cable forgotten.

use super::prompt::Prompt;
use crate::api::health::{Finding, FindingKind};
use crate::api::mutes::{AddMute, Forget, MuteTarget, Unmute};
use crate::types::{PortId, time};
use crate::ui::state::State;
use crate::ui::text;

/// What is selected: a finding if there is one, or else a port.
fn target(state: &State, finding: Option<&Finding>, port: Option<PortId>) -> Option<(MuteTarget, String)> {
    let ports = match finding {
        Some(finding) if finding.ports.is_empty() => {
            return Some((MuteTarget::Kind(finding.kind), finding.kind.to_string()));
        }
        // Its other ports belong to other switches, whose faults are not meant.
        Some(finding) if finding.ports[0].port == 0 => {
            finding.ports.iter().copied().filter(|port| port.port == 0).collect()
        }
        Some(finding) => finding.ports.clone(),
        None => vec![port?],
    };
    let label = match (ports[0], finding.map(|finding| finding.kind)) {
        (PortId { guid, port: 0 }, _) => state.fabric.node_label_of(guid),
        (_, Some(FindingKind::MissingRail)) => text::plural(ports.len(), "adapter"),
        (first, _) => state.fabric.label_id(first),
    };
    Some((MuteTarget::of_ports(ports), label))
}

pub fn mute(state: &State, finding: Option<&Finding>, port: Option<PortId>) -> Option<Prompt> {
    let (target, label) = target(state, finding, port)?;
    let is_covered =
        |muted: &&Finding| finding.is_none_or(|finding| finding == *muted) && target.covers(muted.kind, &muted.ports);
    if let Some(muting) = state.health.muted_findings.iter().find(is_covered).and_then(|muted| muted.muted.as_ref()) {
        let by_kind = finding.map(|finding| MuteTarget::Kind(finding.kind));
        return Some(Prompt::new("Unmute", format!("{label} is {muting}. End that?"), move |_, cx| {
            let engine = cx.engine.clone();
            let unmute = Unmute { target: target.clone(), user: None };
            let by_kind = by_kind.clone();
            cx.spawn_job(async move {
                let ended = match (engine.ask(unmute).await, by_kind) {
                    (Err(_), Some(target)) => engine.ask(Unmute { target, user: None }).await?,
                    (ended, _) => ended?,
                };
                let labels: Vec<String> = ended.into_iter().map(|mute| mute.label).collect();
                Ok(format!("Muted no longer: {}", labels.join(", ")))
            });
            Ok(())
        }));
    }
    let explanation =
        format!("Silence the faults of {label} for a time. They stay counted, and come back if they get worse.");
    let prompt = Prompt::new("Mute", explanation, move |values, cx| {
        let lasts = time::parse_span(values[0]).ok_or("Give a span such as 4h or 3d")?;
        if values[1].is_empty() {
            return Err("Give a reason, for whoever sees it next".into());
        }
        let add = AddMute { target: target.clone(), label: label.clone(), lasts, reason: values[1].into(), user: None };
        let engine = cx.engine.clone();
        cx.spawn_job(async move {
            let mute = engine.ask(add).await?;
            Ok(format!("{} is muted until {}", mute.label, time::stamp(mute.until)))
        });
        Ok(())
    });
    Some(prompt.with_field("For   ", "4h, 3d").with_field("Reason", "such as a ticket's number"))
}

/// The ports of what is selected at which a cable is missing.
pub fn missing_at(state: &State, finding: Option<&Finding>, port: Option<PortId>) -> Vec<PortId> {
    let mut ports = finding.map_or_else(|| Vec::from_iter(port), |finding| finding.ports.clone());
    ports.retain(|&port| state.fabric.known_end(port).is_some());
    ports
}

pub fn forget(state: &State, ports: Vec<PortId>) -> Prompt {
    let what = match ports[..] {
        [port] | [port, _] => format!("the cable at {}", state.fabric.label_id(port)),
        _ => "these cables".into(),
    };
    Prompt::new("Forget", format!("Expect {what} no longer? Do so for what was removed on purpose."), move |_, cx| {
        let engine = cx.engine.clone();
        let forget = Forget { ports: ports.clone(), user: None };
        cx.spawn_job(async move { Ok(format!("Forgot {}", text::plural(engine.ask(forget).await?.len(), "cable"))) });
        Ok(())
    })
}
