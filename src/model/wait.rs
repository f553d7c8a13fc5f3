//! PortXmitWait as a share of time. The counter counts ticks, whose length depends on the chip and the link.

use crate::types::{Rate, Speed, Width};

/// Quantum, Quantum-2 and Quantum-3. They report a Tick of 7, but count 8 bytes of the whole port and not of each lane
/// (ibdiagnet's manual, "Congestion Assessment on InfiniBand Links").
const QUANTUM_FAMILY: [u16; 3] = [0xd2f0, 0xd2f2, 0xd2f4];
const QUANTUM_TICK_BYTES: f64 = 8.0;
/// SwitchX, Switch-IB and Switch-IB 2.
const SWITCH_IB_FAMILY: [u16; 3] = [0xc738, 0xcb20, 0xcf08];
const SWITCH_IB_TICK: u8 = 31;
const FLIT_BYTES: f64 = 8.0;

/// The length of a tick in nanoseconds. `reported` is the Tick of PortSamplesControl, which stands for that many byte
/// times of one lane, plus one.
pub fn tick_nanoseconds(device_id: u16, rate: Rate, reported: Option<u8>) -> Option<f64> {
    let byte_time = lane_byte_nanoseconds(rate.speed)?;
    if QUANTUM_FAMILY.contains(&device_id) {
        return Some(byte_time * QUANTUM_TICK_BYTES / f64::from(rate.width.lanes()?));
    }
    let tick = reported.or(SWITCH_IB_FAMILY.contains(&device_id).then_some(SWITCH_IB_TICK))?;
    Some(byte_time * (f64::from(tick) + 1.0))
}

/// The same on Omni-Path. An HFI counts the times of one flit (`get_xmit_wait_counters` in hfi1). A switch counts its own
/// cycles, each of which is the time of two flits on four lanes.
pub fn omni_path_tick_nanoseconds(is_on_switch: bool, rate: Rate) -> Option<f64> {
    let flit_on_one_lane = lane_byte_nanoseconds(rate.speed)? * FLIT_BYTES;
    Some(if is_on_switch { 2.0 * flit_on_one_lane / 4.0 } else { flit_on_one_lane / f64::from(rate.width.lanes()?) })
}

fn lane_byte_nanoseconds(speed: Speed) -> Option<f64> {
    let lane = Rate { width: Width::X1, speed };
    Some(8e9 / lane.bits_per_second()? as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_as_long_as_the_vendor_says() {
        for (device_id, width, speed, reported, nanoseconds) in [
            (0xd2f2, Width::X4, Speed::Ndr, Some(7), 0.16),
            (0xd2f0, Width::X4, Speed::Hdr, None, 0.32),
            (0xd2f0, Width::X2, Speed::Hdr, None, 0.64),
            (0xcf08, Width::X4, Speed::Edr, None, 10.24),
            (0xc738, Width::X4, Speed::Fdr, Some(31), 18.8),
            (0, Width::X4, Speed::Qdr, Some(3), 4.0),
        ] {
            let found = tick_nanoseconds(device_id, Rate { width, speed }, reported).unwrap();
            assert!((found / nanoseconds - 1.0).abs() < 0.005, "{found} ns at {speed}");
        }
        assert_eq!(tick_nanoseconds(0, Rate { width: Width::X4, speed: Speed::Hdr }, None), None);
    }

    #[test]
    fn an_hfi_counts_flits_of_its_link_and_a_switch_its_own_cycles() {
        for (is_on_switch, width, nanoseconds) in
            [(false, Width::X4, 0.64), (false, Width::X2, 1.28), (true, Width::X4, 1.28), (true, Width::X2, 1.28)]
        {
            let found = omni_path_tick_nanoseconds(is_on_switch, Rate { width, speed: Speed::Opa25 }).unwrap();
            assert!((found - nanoseconds).abs() < 1e-9, "{found} ns at {width}");
        }
    }
}
