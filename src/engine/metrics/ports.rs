//! The series of devices and ports. Those named `infiniband_` are treydock/infiniband_exporter's, label for label.

use std::io;
use std::time::SystemTime;

use super::roster::{End, Identity};
use super::text::{Text, labels};
use crate::api::counters::Counter;
use crate::types::{NodeType, Rate, Speed};

pub fn write(text: &mut Text, ends: &[End]) -> io::Result<()> {
    states(text, ends)?;
    for (kind, switches) in [("switch", true), ("hca", false)] {
        let ends: Vec<&End> = ends.iter().filter(|end| end.own.is_switch() == switches).collect();
        devices(text, kind, &ends)?;
        cables(text, kind, &ends)?;
        counters(text, kind, &ends)?;
    }
    Ok(())
}

fn devices(text: &mut Text, kind: &str, ends: &[&End]) -> io::Result<()> {
    let devices = || ends.chunk_by(|a, b| a.own.guid == b.own.guid).map(|ports| (&ports[0].own, ports));
    text.family(format!("infiniband_{kind}_info"), "The name and LID of a device.");
    for (own, _) in devices() {
        text.sample(&labels(&[("guid", &own.guid), (kind, &own.name), ("lid", &own.lid)]), 1)?;
    }
    text.family(format!("infiniband_{kind}_collect_timeout"), "1 if the device did not answer for its counters.");
    for (own, ports) in devices() {
        let silent = ports.iter().any(|end| end.is_silent());
        text.sample(&labels(&[("collector", &kind), ("guid", &own.guid)]), u8::from(silent))?;
    }
    text.family(format!("infiniband_{kind}_collect_error"), "1 if the device refuses to give its counters.");
    for (own, ports) in devices() {
        let refuses = ports.iter().any(|end| end.refuses());
        text.sample(&labels(&[("collector", &kind), ("guid", &own.guid)]), u8::from(refuses))?;
    }
    Ok(())
}

fn cables(text: &mut Text, kind: &str, ends: &[&End]) -> io::Result<()> {
    text.family(format!("infiniband_{kind}_uplink_info"), "What is, or last was, at the other end of a port's cable.");
    for (end, peer) in ends.iter().filter_map(|end| Some((end, end.peer.as_ref()?))) {
        let Identity { guid, port, lid, name, .. } = peer;
        let peer_kind = match peer.kind {
            NodeType::SWITCH => "SW",
            NodeType::ROUTER => "RT",
            _ => "CA",
        };
        let own = labels(&[(kind, &end.own.name), ("uplink", name), ("uplink_guid", guid), ("uplink_lid", lid)]);
        let far = labels(&[("uplink_port", port), ("uplink_type", &peer_kind)]);
        text.sample(&format!("{},{own},{far}", end.labels), 1)?;
    }
    let rates = [
        ("rate", "The data that a link carries in one direction.", Rate::bits_per_second as fn(_) -> _),
        ("raw_rate", "The same with line coding, as the link is sold.", raw_bits_per_second),
    ];
    let per_port = kind == "switch";
    for (name, help, bits) in rates {
        text.family(format!("infiniband_{kind}_{}{name}_bytes_per_second", if per_port { "port_" } else { "" }), help);
        for ports in ends.chunk_by(|a, b| !per_port && a.own.guid == b.own.guid) {
            let Some(bits) = ports[0].port.and_then(|port| bits(port.rate?)) else { continue };
            let labels = if per_port { ports[0].labels.clone() } else { labels(&[("guid", &ports[0].own.guid)]) };
            text.sample(&labels, bits / 8)?;
        }
    }
    Ok(())
}

fn raw_bits_per_second(rate: Rate) -> Option<u64> {
    let lane = match rate.speed {
        Speed::Fdr10 => 10_312_500_000,
        Speed::Fdr => 14_062_500_000,
        Speed::Edr => 25_781_250_000,
        speed => u64::from(speed.nominal_megabits()?) * 1_000_000,
    };
    Some(lane * u64::from(rate.width.lanes()?))
}

fn counters(text: &mut Text, kind: &str, ends: &[&End]) -> io::Result<()> {
    for counter in Counter::ALL {
        text.family(
            format!("infiniband_{kind}_port_{}_total", counter.spec().metric),
            format!("{counter}, across clears."),
        );
        for (end, record) in ends.iter().filter_map(|end| Some((end, end.record?))) {
            // Traffic that is no longer counted must not look like no traffic. A count of faults is still a floor.
            let counts = counter.is_fault() || !record.last.is_saturated(counter);
            if let Some(total) = record.total(counter).filter(|_| counts) {
                text.sample(&end.labels, u128::from(total) * u128::from(counter.bytes_each().unwrap_or(1)))?;
            }
        }
    }
    Ok(())
}

pub fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0.0, |since| since.as_millis() as f64 / 1e3)
}

/// What the exporter has no names for.
fn states(text: &mut Text, ends: &[End]) -> io::Result<()> {
    text.family("fabtop_port_up", "1 if the port's link is Active.");
    for end in ends {
        text.sample(&end.labels, u8::from(end.port.is_some_and(|port| port.is_active())))?;
    }
    text.family("fabtop_port_down_timestamp_seconds", "When a port that is down lost its peer.");
    for end in ends {
        if let Some(lost) = end.port.filter(|port| port.peer.is_none()).and_then(|port| port.lost.as_ref()) {
            text.sample(&end.labels, unix_seconds(lost.since))?;
        }
    }
    text.family("fabtop_port_stale", "1 for a port that cannot be read. Its counters stand at their last values.");
    for end in ends.iter().filter(|end| end.is_stale()) {
        text.sample(&end.labels, 1)?;
    }
    text.family("fabtop_port_cleared_timestamp_seconds", "When a port's counters were last seen to be cleared.");
    for (end, time) in ends.iter().filter_map(|end| Some((end, end.record?.cleared_at?))) {
        text.sample(&end.labels, unix_seconds(time))?;
    }
    text.family("fabtop_port_saturated", "1 for a counter that is stuck at its maximum.");
    for (end, record) in ends.iter().filter_map(|end| Some((end, end.record?))) {
        for counter in Counter::ALL.into_iter().filter(|&counter| record.last.is_saturated(counter)) {
            text.sample(&format!("{},{}", end.labels, labels(&[("counter", &counter)])), 1)?;
        }
    }
    Ok(())
}
