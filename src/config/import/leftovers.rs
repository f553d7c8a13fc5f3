//! The lines that make no setting, and that the operator should hear of.

use std::path::Path;

use super::draft::Draft;
use super::note::{Note, Reason};
use crate::formats::opensm::{self, Build, Known, Topic};

pub fn list(draft: &mut Draft) {
    if draft.conf.lines.is_empty() {
        draft.notes.push(Note { line: None, option: None, value: None, reason: Reason::NoOptions });
    }
    for known in Known::all() {
        if let Some(topic) = lost_topic(draft, known) {
            draft.note(known.name, Reason::Unsupported(topic));
        }
    }
    for line in &draft.conf.lines {
        let default = draft.default_of(line.option.name);
        let is_flag = matches!(default, Some("TRUE" | "FALSE"));
        let reason = match default {
            None => Reason::Unknown,
            _ if draft.is_skipped(line) => Reason::NotANumber,
            _ if is_flag && line.value != "TRUE" && !line.value.eq_ignore_ascii_case("FALSE") => Reason::NotTrue,
            _ => continue,
        };
        let value = (!line.option.is_secret()).then(|| line.value.clone());
        draft.notes.push(Note { line: Some(line.number), option: Some(line.option.name.into()), value, reason });
    }
    for line in &draft.conf.unknown {
        draft.notes.push(Note {
            line: Some(line.number),
            option: line.name.clone(),
            value: None,
            reason: Reason::Unknown,
        });
    }
}

/// What is lost with an option. For most that is nothing while they have their default.
fn lost_topic(draft: &Draft, known: &Known) -> Option<Topic> {
    /// For `virt_enabled` and `sharp_enabled`. 0 and 1 leave the feature alone, or turn it off.
    const ENABLE: u64 = 2;

    let value = draft.text(known.name);
    let is_lost = match known.name {
        _ if known.topic == Topic::Carried => false,
        "routing_engine" if opensm::is_adaptive(value) => return Some(Topic::AdaptiveRouting),
        "routing_engine" if value == "minhop" && draft.build == Build::Upstream => false,
        "virt_enabled" | "sharp_enabled" => draft.number(known.name) == ENABLE,
        "qos_policy_file" => draft.is_true("qos") && (!draft.is_default(known.name) || Path::new(value).is_file()),
        "prefix_routes_file" => !draft.is_default(known.name) || Path::new(value).is_file(),
        name => !draft.is_default(name),
    };
    is_lost.then_some(known.topic)
}
