//! What has passed the port, for `fabtop stats`.

use super::kinds::Driver;
use crate::engine::runtime::meter::{Count, Gauge, PacketStats};
use crate::types::FabricKind;
use crate::types::codes::name_of;
use crate::wire::ib::{perf, smp};
use crate::wire::mad::{Class, Method};
use crate::wire::opa;

impl Driver {
    pub fn packet_stats(&self) -> PacketStats {
        let client = &self.connection().client;
        let stats = client.stats();
        let receive = client.transport().receive_stats();
        let sent_in = |wanted| stats.sent_where(|class, _| class == wanted);
        let mut counts = vec![
            (Count::Sent, stats.sent.values().sum()),
            (Count::DirectedSmps, sent_in(Class::DIRECTED)),
            (Count::LidRoutedSmps, sent_in(Class::SUBNET)),
            (Count::PerfPackets, sent_in(Class::PERF)),
            (Count::SaPackets, sent_in(Class::SA)),
            (Count::Retransmits, stats.retransmits),
            (Count::RetriesExhausted, stats.exhausted),
            (Count::UnmatchedReplies, stats.unmatched),
            (Count::Malformed, stats.malformed),
            (Count::RequestsNotServed, stats.unserved),
            (Count::ReceiveDrops, receive.dropped),
        ];
        for (&(class, method, attribute), &sent) in &stats.sent {
            if let Some(request) = request_to_a_device(self.kind(), class, method, attribute) {
                counts.push((request, sent));
            }
        }
        for (status, &received) in &stats.replies {
            counts.push((Count::ReplyStatus { code: status.0, name: status.name() }, received));
        }
        let gauges = vec![
            (Gauge::QueueLength, receive.queued),
            (Gauge::LargestBatch, receive.largest_batch),
            (Gauge::PoolSize, receive.pool_size),
            (Gauge::SmpWindow, stats.smp_window),
        ];
        PacketStats { counts, gauges }
    }
}

/// None for our own responses, for the SA's class, and for an attribute without a name.
fn request_to_a_device(kind: FabricKind, class: Class, method: Method, attribute: u16) -> Option<Count> {
    if method.is_response() || class == Class::SA {
        return None;
    }
    let (attribute, _fields) = match (kind, class.is_smp()) {
        (FabricKind::InfiniBand, true) => smp::attribute(attribute)?,
        (FabricKind::InfiniBand, false) => perf::attribute(attribute)?,
        (FabricKind::OmniPath, true) => opa::smp::attribute(attribute)?,
        (FabricKind::OmniPath, false) => opa::perf::attribute(attribute)?,
    };
    Some(Count::Request { method: name_of(Method::NAMES, method.0.into())?, attribute })
}
