//! The series that only an Omni-Path port has.

use std::io;

use super::cable_ends::End;
use super::text::{Text, labels};
use crate::model::sample::CongestionCounters;

pub fn write(text: &mut Text, ends: &[End]) -> io::Result<()> {
    if ends.iter().all(|end| congestion(end).is_none()) {
        return Ok(());
    }
    text.family("fabtop_port_link_quality", "How good the signal of a link that is up is, from 1 to 5.");
    for end in ends {
        if let Some(quality) = end.record.and_then(|record| record.link_quality()) {
            text.sample(&end.labels, quality)?;
        }
    }
    text.family("fabtop_port_lanes_down", "The lanes that a link has dropped while it stayed up.");
    for end in ends {
        if let Some(link) = end.port.filter(|port| port.is_up()).and_then(|port| port.link) {
            text.sample(&end.labels, link.lanes_down())?;
        }
    }
    text.family("fabtop_port_congestion_total", "A counter of congestion as the port holds it, since it was cleared.");
    for end in ends {
        let Some(CongestionCounters { discards, rcv_fecn, rcv_becn, mark_fecn, time_congested }) = congestion(end)
        else {
            continue;
        };
        for (counter, total) in [
            ("SwPortCongestion", discards),
            ("PortRcvFECN", rcv_fecn),
            ("PortRcvBECN", rcv_becn),
            ("PortMarkFECN", mark_fecn),
            ("PortXmitTimeCong", time_congested),
        ] {
            text.sample(&format!("{},{}", end.labels, labels(&[("counter", &counter)])), total)?;
        }
    }
    Ok(())
}

fn congestion(end: &End) -> Option<CongestionCounters> {
    Some(end.record?.last.omni_path.as_ref()?.congestion)
}
