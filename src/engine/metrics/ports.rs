//! The series of devices and ports. Those named `infiniband_` are treydock/infiniband_exporter's, label for label.

use std::io;
use std::time::SystemTime;

use super::cable_ends::End;
use super::omni_path;
use super::text::{Text, labels};
use crate::api::counters::Counter;
use crate::engine::counters::timeline::Now;
use crate::types::{NodeType, Rate, Speed};

/// The ports of all switches, or of all other nodes. The exporter has a collector for each, with names of its own.
struct Collector<'a> {
    /// `switch` or `hca`.
    name: &'static str,
    is_switches: bool,
    ends: Vec<&'a End<'a>>,
}

pub fn write(text: &mut Text, ends: &[End], now: Now) -> io::Result<()> {
    write_states(text, ends, now)?;
    omni_path::write(text, ends)?;
    for (name, is_switches) in [("switch", true), ("hca", false)] {
        let ends = ends.iter().filter(|end| end.own.is_switch() == is_switches).collect();
        let collector = Collector { name, is_switches, ends };
        collector.write_devices(text)?;
        collector.write_uplinks(text)?;
        collector.write_rates(text, "rate", "The data that a link carries in one direction.", Rate::bits_per_second)?;
        collector.write_rates(
            text,
            "raw_rate",
            "The same with line coding, as the link is sold.",
            raw_bits_per_second,
        )?;
        collector.write_counters(text)?;
    }
    Ok(())
}

impl<'a> Collector<'a> {
    /// The ports of each device. No slice is empty.
    fn devices(&self) -> impl Iterator<Item = &[&'a End<'a>]> {
        self.ends.chunk_by(|a, b| a.own.guid == b.own.guid)
    }

    fn write_devices(&self, text: &mut Text) -> io::Result<()> {
        let name = self.name;
        text.family(format!("infiniband_{name}_info"), "The name and LID of a device.");
        for ports in self.devices() {
            let device = &ports[0].own;
            text.sample(&labels(&[("guid", &device.guid), (name, &device.name), ("lid", &device.lid)]), 1)?;
        }
        let labels_of = |ports: &[&End]| labels(&[("collector", &name), ("guid", &ports[0].own.guid)]);
        text.family(format!("infiniband_{name}_collect_timeout"), "1 if the device did not answer for its counters.");
        for ports in self.devices() {
            text.sample(&labels_of(ports), u8::from(ports.iter().any(|end| end.is_silent())))?;
        }
        text.family(format!("infiniband_{name}_collect_error"), "1 if the device refuses to give its counters.");
        for ports in self.devices() {
            text.sample(&labels_of(ports), u8::from(ports.iter().any(|end| end.refuses())))?;
        }
        Ok(())
    }

    fn write_uplinks(&self, text: &mut Text) -> io::Result<()> {
        let name = self.name;
        text.family(
            format!("infiniband_{name}_uplink_info"),
            "What is, or last was, at the other end of a port's cable.",
        );
        for end in &self.ends {
            let Some(peer) = &end.peer else { continue };
            let peer_type = match peer.kind {
                NodeType::SWITCH => "SW",
                NodeType::ROUTER => "RT",
                _ => "CA",
            };
            let uplink = labels(&[
                (name, &end.own.name),
                ("uplink", &peer.name),
                ("uplink_guid", &peer.guid),
                ("uplink_lid", &peer.lid),
                ("uplink_port", &peer.port),
                ("uplink_type", &peer_type),
            ]);
            text.sample(&format!("{},{uplink}", end.labels), 1)?;
        }
        Ok(())
    }

    /// The exporter gives a switch a rate for each port, and an adapter one in all.
    fn write_rates(&self, text: &mut Text, stem: &str, help: &str, bits: fn(Rate) -> Option<u64>) -> io::Result<()> {
        let bytes_per_second = |end: &End| Some(bits(end.port?.rate?)? / 8);
        if self.is_switches {
            text.family(format!("infiniband_{}_port_{stem}_bytes_per_second", self.name), help);
            for end in &self.ends {
                if let Some(rate) = bytes_per_second(end) {
                    text.sample(&end.labels, rate)?;
                }
            }
        } else {
            text.family(format!("infiniband_{}_{stem}_bytes_per_second", self.name), help);
            for ports in self.devices() {
                if let Some(rate) = bytes_per_second(ports[0]) {
                    text.sample(&labels(&[("guid", &ports[0].own.guid)]), rate)?;
                }
            }
        }
        Ok(())
    }

    fn write_counters(&self, text: &mut Text) -> io::Result<()> {
        for counter in Counter::ALL {
            let name = format!("infiniband_{}_port_{}_total", self.name, counter.spec().metric);
            text.family(name, format!("{counter}, across clears."));
            let scale = u128::from(counter.bytes_each().unwrap_or(1));
            for end in &self.ends {
                let Some(record) = end.record else { continue };
                // Traffic that is no longer counted must not look like no traffic. A count of faults is still a floor.
                if !counter.is_fault() && record.last.is_saturated(counter) {
                    continue;
                }
                if let Some(total) = record.total(counter) {
                    text.sample(&end.labels, u128::from(total) * scale)?;
                }
            }
        }
        Ok(())
    }
}

/// The signalling rate, which for some speeds differs from the figure that they are sold under.
fn raw_bits_per_second(rate: Rate) -> Option<u64> {
    let lane = match rate.speed {
        Speed::Fdr10 => 10_312_500_000,
        Speed::Fdr => 14_062_500_000,
        Speed::Edr | Speed::Opa25 => 25_781_250_000,
        speed => u64::from(speed.nominal_megabits()?) * 1_000_000,
    };
    Some(lane * u64::from(rate.width.lanes()?))
}

pub fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0.0, |since| since.as_millis() as f64 / 1e3)
}

/// What the exporter has no names for.
fn write_states(text: &mut Text, ends: &[End], now: Now) -> io::Result<()> {
    text.family("fabtop_port_up", "1 if the port's link is Active.");
    for end in ends {
        text.sample(&end.labels, u8::from(end.port.is_some_and(|port| port.is_active())))?;
    }
    text.family("fabtop_port_down_timestamp_seconds", "When a port that is down lost its peer.");
    for end in ends {
        if let Some(port) = end.port
            && port.peer.is_none()
            && let Some(lost) = &port.lost
        {
            text.sample(&end.labels, unix_seconds(lost.since))?;
        }
    }
    text.family("fabtop_port_stale", "1 for a port that cannot be read. Its counters stand at their last values.");
    for end in ends.iter().filter(|end| end.is_stale()) {
        text.sample(&end.labels, 1)?;
    }
    text.family("fabtop_port_cleared_timestamp_seconds", "When a port's counters were last seen to be cleared.");
    for end in ends {
        if let Some(cleared_at) = end.record.and_then(|record| record.cleared_at()) {
            text.sample(&end.labels, unix_seconds(now.time_of(cleared_at)))?;
        }
    }
    text.family("fabtop_port_saturated", "1 for a counter that is stuck at its maximum.");
    for end in ends {
        let Some(record) = end.record else { continue };
        for counter in Counter::ALL.into_iter().filter(|&counter| record.last.is_saturated(counter)) {
            text.sample(&format!("{},{}", end.labels, labels(&[("counter", &counter)])), 1)?;
        }
    }
    Ok(())
}
