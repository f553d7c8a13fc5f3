//! The series of the physical layer. A figure that is not known has no series.

use std::io;
use std::time::SystemTime;

use super::cable_ends::End;
use super::text::{Text, labels};
use crate::engine::telemetry::{Assessment, Store};
use crate::model::fabric::Fabric;
use crate::model::phy::{Device, Measure, PortPhy, dbm};

/// The name and help of a family, and how its figure is picked from a `T`.
type Gauge<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const PORT_GAUGES: [Gauge<PortPhy>; 12] = [
    ("fabtop_port_raw_ber", "The share of bits that arrive damaged, before FEC.", |phy| ratio(phy, Measure::Raw)),
    ("fabtop_port_effective_ber", "The same after FEC.", |phy| ratio(phy, Measure::Effective)),
    ("fabtop_port_symbol_ber", "The same after retransmission too.", |phy| ratio(phy, Measure::Symbol)),
    (
        "fabtop_link_fec_near_limit_codewords_total",
        "Codewords that took over three quarters of what FEC can mend.",
        |phy| Some(phy.signal.histogram.as_ref().ok()?.near_limit() as f64),
    ),
    ("fabtop_link_resent_codewords_total", "Codewords that the link has sent again.", |phy| {
        Some(phy.signal.retransmission.ok()?.resent as f64)
    }),
    ("fabtop_link_rejected_codewords_total", "Codewords that the link has had the peer send again.", |phy| {
        Some(phy.signal.retransmission.ok()?.rejected as f64)
    }),
    ("fabtop_module_temperature_celsius", "The temperature of the module in a port.", |phy| {
        Some(phy.temperature().ok()?.celsius)
    }),
    ("fabtop_module_temperature_alarm_celsius", "The module's own high alarm.", |phy| phy.temperature().ok()?.limit),
    ("fabtop_module_rx_dimmest_dbm", "The light that the dimmest lane receives.", |phy| {
        Some(dbm(phy.received_light().ok()?.dimmest()?.1))
    }),
    ("fabtop_module_rx_brightest_dbm", "The light that the brightest lane receives.", |phy| {
        Some(dbm(phy.received_light().ok()?.brightest()?.1))
    }),
    ("fabtop_module_rx_low_alarm_dbm", "The module's own low alarm.", |phy| {
        Some(dbm(phy.received_light().ok()?.alarms?.0))
    }),
    ("fabtop_port_phy_read_timestamp_seconds", "When the physical layer was last read.", |phy| {
        Some(phy.read_at?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs() as f64)
    }),
];

const DEVICE_GAUGES: [Gauge<Device>; 4] = [
    ("fabtop_device_temperature_celsius", "The temperature of a device's chip.", |device| {
        Some(device.temperature.ok()?.celsius)
    }),
    ("fabtop_device_temperature_limit_celsius", "The device's own limit.", |device| device.temperature.ok()?.limit),
    ("fabtop_switch_failing_fans", "The fans that have stopped or are too slow.", |device| {
        Some(device.chassis.as_ref()?.fans.as_ref().ok()?.iter().filter(|fan| fan.is_failing()).count() as f64)
    }),
    ("fabtop_switch_dead_supplies", "The power supplies that are fitted and deliver nothing.", |device| {
        Some(device.chassis.as_ref()?.supplies.as_ref().ok()?.iter().filter(|supply| !supply.delivers).count() as f64)
    }),
];

fn ratio(phy: &PortPhy, measure: Measure) -> Option<f64> {
    Some(phy.rate(measure).ok()?.ratio)
}

pub fn write(text: &mut Text, fabric: &Fabric, ends: &[End], store: &Store, assessment: &Assessment) -> io::Result<()> {
    write_ports(text, ends, store, assessment)?;
    write_devices(text, fabric, store)?;
    let coverage = &assessment.ranking.coverage;
    text.family("fabtop_phy_link_ends", "The ends of links that are up, by whether their bit errors are known.");
    text.sample(&labels(&[("state", &"measured")]), coverage.measured)?;
    let failed: usize = coverage.missing.iter().filter(|(why, _)| why.is_failure()).map(|(_, count)| count).sum();
    text.sample(&labels(&[("state", &"failed")]), failed)?;
    text.sample(&labels(&[("state", &"unavailable")]), coverage.ends() - coverage.measured - failed)?;
    text.family("fabtop_phy_pass_seconds", "How long the last pass over the physical layer took.");
    assessment.ranking.pass_took.map_or(Ok(()), |took| text.sample("", took.as_secs_f64()))
}

fn write_ports(text: &mut Text, ends: &[End], store: &Store, assessment: &Assessment) -> io::Result<()> {
    let up = ends.iter().filter(|end| end.port.is_some_and(|port| port.is_up()));
    let current_phy = |end: &End| store.phy(end.id).filter(|phy| phy.stale.is_none());
    // Unpacking a port's readings is slow, and keeping them takes far more room than these figures.
    let figures = |phy: PortPhy| PORT_GAUGES.map(|(_, _, figure)| figure(&phy));
    let current: Vec<_> = up.filter_map(|end| Some((end, figures(current_phy(end)?)))).collect();
    for (index, (name, help, _)) in PORT_GAUGES.into_iter().enumerate() {
        text.family(name, help);
        for (end, figures) in &current {
            // Written out, a bit error rate would be mostly zeros.
            match figures[index] {
                Some(figure) if name.ends_with("_ber") => text.sample(&end.labels, format_args!("{figure:.2e}"))?,
                Some(figure) => text.sample(&end.labels, (figure * 100.0).round() / 100.0)?,
                None => {}
            }
        }
    }
    text.family(
        "fabtop_port_margin_decades",
        "How many powers of ten a port is below the nearest limit of its error rates.",
    );
    for (end, _) in &current {
        if let Some(margin) = assessment.margin(end.id) {
            text.sample(&end.labels, format_args!("{:.2}", margin.decades))?;
        }
    }
    text.family("fabtop_module_info", "The cable or transceiver in a port.");
    for (end, _) in &current {
        if let Some(module) = current_phy(end).and_then(|phy| phy.link.module.ok()) {
            let id = &module.id;
            let own =
                labels(&[("vendor", &id.vendor), ("part", &id.part), ("serial", &id.serial), ("kind", &module.kind)]);
            text.sample(&format!("{},{own}", end.labels), 1)?;
        }
    }
    Ok(())
}

fn write_devices(text: &mut Text, fabric: &Fabric, store: &Store) -> io::Result<()> {
    let devices = || fabric.nodes().filter_map(|(_, node)| Some((node, store.device(node.guid)?)));
    text.family("fabtop_device_info", "A device's model, serial number and firmware, by its node GUID.");
    for (node, device) in devices() {
        let Ok(firmware) = &device.firmware else { continue };
        let [model, serial] =
            device.label.as_ref().map(|label| [label.part.clone(), label.serial.clone()]).unwrap_or_default();
        let identity = labels(&[("guid", &node.guid), ("name", &node.label()), ("model", &model), ("serial", &serial)]);
        text.sample(
            &format!("{identity},{}", labels(&[("firmware", &firmware.version), ("psid", &firmware.psid)])),
            1,
        )?;
    }
    for (name, help, figure) in DEVICE_GAUGES {
        text.family(name, help);
        for (node, device) in devices() {
            if let Some(figure) = figure(device) {
                text.sample(&labels(&[("guid", &node.guid)]), figure)?;
            }
        }
    }
    Ok(())
}
