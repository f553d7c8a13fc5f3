//! The options that are one number or one choice.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::Site;
use super::draft::Draft;
use super::note::Reason;
use crate::types::Guid;
use crate::wire::sa::PathRate;

/// Each option with fabtop's key. Where the option has its default, so has the key.
const NUMBERS: [(&str, &str, RangeInclusive<u32>); 14] = [
    ("lmc", "sm.lmc", 0..=7),
    ("sm_sl", "sm.sm_sl", 0..=15),
    ("subnet_timeout", "sm.subnet_timeout", 0..=31),
    ("packet_life_time", "sm.switch_lifetime", 0..=31),
    ("head_of_queue_lifetime", "sm.head_of_queue_lifetime", 0..=31),
    ("leaf_head_of_queue_lifetime", "sm.leaf_head_of_queue_lifetime", 0..=31),
    ("vl_stall_count", "sm.vl_stall_count", 0..=7),
    ("leaf_vl_stall_count", "sm.leaf_vl_stall_count", 0..=7),
    ("local_phy_errors_threshold", "sm.link_error_threshold", 0..=15),
    ("overrun_errors_threshold", "sm.overrun_threshold", 0..=15),
    ("m_key_lease_period", "sm.m_key_lease_period", 0..=65_535),
    ("max_wire_smps", "transport.smp_window", 1..=112),
    ("transaction_retries", "transport.retries", 0..=255),
    ("sm_priority", "sm.priority", 0..=15),
];
const SECONDS_PER_DAY: u32 = 86_400;

pub fn carry(draft: &mut Draft, site: &Site) {
    for (option, key, range) in NUMBERS {
        let is_priority = option == "sm_priority";
        if is_priority && let Some(priority) = site.priority {
            draft.set(key, priority, "--priority");
        } else if let Some(number) = draft.changed_number(option, range) {
            draft.set(key, number, option);
            if is_priority {
                draft.note(option, Reason::Priority);
            }
        }
    }
    if !draft.is_default("subnet_prefix") {
        draft.set("sm.subnet_prefix", Guid(draft.number("subnet_prefix")).to_string(), "subnet_prefix");
    }
    carry_partition_rules(draft);
    carry_times(draft);
    carry_max_rate(draft);
}

/// These are always written, since without them fabtop would leave an open fabric open, and heed `both`.
fn carry_partition_rules(draft: &mut Draft) {
    let (enforcement, source) = match draft.text("part_enforce") {
        _ if draft.is_true("no_partition_enforcement") => ("off", "no_partition_enforcement"),
        known @ ("both" | "in" | "out" | "off") => (known, "part_enforce"),
        _ => {
            draft.note("part_enforce", Reason::BadValue { example: "both, in, out or off" });
            ("both", "part_enforce")
        }
    };
    draft.set("sm.partition_enforcement", enforcement, source);
    draft.set("sm.allow_both_pkeys", draft.is_true("allow_both_pkeys"), "allow_both_pkeys");
}

fn carry_times(draft: &mut Draft) {
    if let Some(milliseconds) = draft.changed_number("transaction_timeout", 1..=SECONDS_PER_DAY * 1000) {
        draft.set("transport.timeout", format!("{milliseconds}ms"), "transaction_timeout");
    }
    if let Some(seconds) = draft.number_in("sweep_interval", 1..=SECONDS_PER_DAY) {
        if !draft.is_default("sweep_interval") {
            draft.set("sweep.interval", format!("{seconds}s"), "sweep_interval");
        }
        if draft.is_true("force_heavy_sweep") {
            draft.set("sweep.full_interval", format!("{seconds}s"), "force_heavy_sweep");
        }
    }
    if !draft.is_default("sminfo_polling_timeout") || !draft.is_default("polling_retry_number") {
        // The first poll and each retry wait for one timeout.
        let polls = draft.number("polling_retry_number").saturating_add(1);
        let wait = Duration::from_millis(draft.number("sminfo_polling_timeout").saturating_mul(polls));
        let wait = wait.clamp(Duration::from_secs(1), Duration::from_secs(SECONDS_PER_DAY.into()));
        let source = "sminfo_polling_timeout, polling_retry_number";
        draft.set("sm.master_timeout", humantime::format_duration(wait).to_string(), source);
    }
}

fn carry_max_rate(draft: &mut Draft) {
    if draft.is_default("max_rate_enum") {
        return;
    }
    match PathRate::all().find(|rate| u64::from(rate.0) == draft.number("max_rate_enum")) {
        Some(rate) => draft.set("sa.max_rate", rate.to_string(), "max_rate_enum"),
        None => draft.note("max_rate_enum", Reason::BadValue { example: "22, the code of 600 Gb/s" }),
    }
}
