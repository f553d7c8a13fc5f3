//! From PortCounters and PortCountersExtended to a sample.

use crate::model::counter::Counter;
use crate::model::sample::Sample;
use crate::wire::ib::perf::{PortCounters, PortCountersExtended, capability};
use crate::wire::mad::ClassPortInfo;

/// What an agent's ClassPortInfo offers beyond PortCounters. The bits are OpenSM's `IB_PM_*` in iba/ib_types.h.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// PortCountersExtended.
    pub extended: bool,
    /// That attribute also holds the error counters, so that one packet is enough.
    pub extended_errors: bool,
    /// A port select of 255 gives the sums over all ports.
    pub all_port_select: bool,
    unicast_and_multicast: bool,
    xmit_wait: bool,
    qp1_dropped: bool,
}

impl From<ClassPortInfo> for Capabilities {
    fn from(info: ClassPortInfo) -> Self {
        let has_any = |bits| info.capability_mask & bits != 0;
        let extended = has_any(capability::EXTENDED | capability::EXTENDED_NO_IETF);
        Self {
            extended,
            extended_errors: extended && info.capability_mask2 & capability::ADDITIONAL_EXTENDED != 0,
            all_port_select: has_any(capability::ALL_PORT_SELECT),
            unicast_and_multicast: has_any(capability::EXTENDED),
            xmit_wait: has_any(capability::XMIT_WAIT),
            qp1_dropped: has_any(capability::QP1_DROPPED),
        }
    }
}

/// The error counters that every agent has. The two attributes name these fields alike.
macro_rules! error_counters {
    ($attribute:expr) => {
        [
            (Counter::SymbolErrors, $attribute.symbol_errors),
            (Counter::LinkRecoveries, $attribute.link_error_recoveries),
            (Counter::LinkDowned, $attribute.link_downed),
            (Counter::RcvErrors, $attribute.rcv_errors),
            (Counter::RemotePhysicalErrors, $attribute.rcv_remote_physical_errors),
            (Counter::RelayErrors, $attribute.rcv_switch_relay_errors),
            (Counter::XmitDiscards, $attribute.xmit_discards),
            (Counter::XmitConstraintErrors, $attribute.xmit_constraint_errors),
            (Counter::RcvConstraintErrors, $attribute.rcv_constraint_errors),
            (Counter::IntegrityErrors, $attribute.local_link_integrity_errors),
            (Counter::BufferOverruns, $attribute.excessive_buffer_overruns),
            (Counter::Vl15Dropped, $attribute.vl15_dropped),
        ]
    };
}

/// Where both attributes hold a counter, the wide one wins.
pub fn decode_sample(
    capabilities: Capabilities,
    classic: Option<&PortCounters>,
    extended: Option<&PortCountersExtended>,
) -> Sample {
    let mut sample = Sample::default();
    if let Some(classic) = classic {
        add_classic(&mut sample, capabilities, classic);
    }
    if let Some(extended) = extended {
        add_extended(&mut sample, capabilities, extended);
    }
    sample
}

fn add_classic(sample: &mut Sample, capabilities: Capabilities, classic: &PortCounters) {
    for (counter, value) in error_counters!(classic) {
        sample.set_narrow(counter, value);
    }
    sample.set_narrow(Counter::XmitData, classic.xmit_data);
    sample.set_narrow(Counter::RcvData, classic.rcv_data);
    sample.set_narrow(Counter::XmitPackets, classic.xmit_packets);
    sample.set_narrow(Counter::RcvPackets, classic.rcv_packets);
    if capabilities.xmit_wait {
        sample.set_narrow(Counter::XmitWait, classic.xmit_wait);
    }
    if capabilities.qp1_dropped {
        sample.set_narrow(Counter::Qp1Dropped, classic.qp1_dropped);
    }
}

fn add_extended(sample: &mut Sample, capabilities: Capabilities, extended: &PortCountersExtended) {
    sample.set_wide(Counter::XmitData, extended.xmit_data);
    sample.set_wide(Counter::RcvData, extended.rcv_data);
    sample.set_wide(Counter::XmitPackets, extended.xmit_packets);
    sample.set_wide(Counter::RcvPackets, extended.rcv_packets);
    if capabilities.unicast_and_multicast {
        sample.set_wide(Counter::UnicastXmitPackets, extended.unicast_xmit_packets);
        sample.set_wide(Counter::UnicastRcvPackets, extended.unicast_rcv_packets);
        sample.set_wide(Counter::MulticastXmitPackets, extended.multicast_xmit_packets);
        sample.set_wide(Counter::MulticastRcvPackets, extended.multicast_rcv_packets);
    }
    if capabilities.extended_errors {
        for (counter, value) in error_counters!(extended) {
            sample.set_wide(counter, value);
        }
        sample.set_wide(Counter::XmitWait, extended.xmit_wait);
        sample.set_wide(Counter::Qp1Dropped, extended.qp1_dropped);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    #[test]
    fn every_classic_counter_saturates_at_the_width_of_its_field() {
        let full = PortCounters::decode(&[0xff; 44]).unwrap();
        let capabilities = Capabilities { xmit_wait: true, qp1_dropped: true, ..Capabilities::default() };
        let sample = decode_sample(capabilities, Some(&full), None);
        assert_eq!(sample.supported.iter().filter(|&counter| sample.is_saturated(counter)).count(), 18);
        assert!(!sample.supported.contains(Counter::UnicastXmitPackets));
    }

    #[test]
    fn a_wide_counter_passes_the_classic_maximum() {
        let extended = PortCountersExtended { xmit_data: 0xffff_ffff, link_downed: 0xff, ..Default::default() };
        let capabilities = Capabilities { extended: true, extended_errors: true, ..Capabilities::default() };
        let sample = decode_sample(capabilities, None, Some(&extended));
        assert!(!sample.is_saturated(Counter::XmitData));
        assert!(!sample.is_saturated(Counter::LinkDowned));
        assert_eq!(sample.values[Counter::LinkDowned], 0xff);
    }
}
