//! When a device is a finding: heat, fans, power supplies, and firmware that differs from its peers'.

use std::collections::BTreeMap;

use crate::model::phy::{Concern, Device, Fan, Firmware, FirmwareVersion};
use crate::types::{Guid, Name};

/// With fewer devices of one kind, none of them is the odd one.
const FEWEST_OF_A_KIND: usize = 3;

pub fn concerns(device: &Device) -> Vec<Concern> {
    let mut concerns = Vec::new();
    if let Ok(temperature) = device.temperature
        && let Some(limit) = temperature.limit
        && temperature.celsius >= limit
    {
        concerns.push(Concern::HotChip { celsius: temperature.celsius, limit });
    }
    let Some(chassis) = &device.chassis else { return concerns };
    if let Ok(all) = &chassis.fans {
        let fans: Vec<Fan> = all.iter().copied().filter(|fan| fan.is_failing()).collect();
        if !fans.is_empty() {
            concerns.push(Concern::FailingFans { fans, of: all.len() });
        }
    }
    if let Ok(all) = &chassis.supplies {
        let dead = all.iter().filter(|supply| !supply.delivers);
        concerns.extend(dead.map(|supply| Concern::DeadSupply { number: supply.number, of: all.len() }));
    }
    concerns
}

/// For each version but the commonest of its PSID, the devices that run it. In a tie the newer version is the usual.
pub fn odd_firmware<'a>(devices: impl Iterator<Item = (Guid, &'a Firmware)>) -> Vec<(Vec<Guid>, Concern)> {
    let mut kinds: BTreeMap<&Name, BTreeMap<FirmwareVersion, Vec<Guid>>> = BTreeMap::new();
    for (guid, firmware) in devices.filter(|(_, firmware)| !firmware.psid.raw().is_empty()) {
        kinds.entry(&firmware.psid).or_default().entry(firmware.version).or_default().push(guid);
    }
    let mut odd = Vec::new();
    for (psid, mut versions) in kinds {
        if versions.values().map(Vec::len).sum::<usize>() < FEWEST_OF_A_KIND {
            continue;
        }
        let commonest = versions.iter().map(|(&version, nodes)| (nodes.len(), version)).max();
        let Some((usual_on, usual)) = commonest else { continue };
        versions.remove(&usual);
        for (version, nodes) in versions {
            let concern =
                Concern::OddFirmware { psid: psid.clone(), version, others: nodes.len() - 1, usual, usual_on };
            odd.push((nodes, concern));
        }
    }
    odd
}
