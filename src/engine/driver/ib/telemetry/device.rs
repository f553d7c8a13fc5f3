//! A device's firmware, label, temperature, fans and power supplies.

use super::agent::{Agent, decoded, sensible, text};
use crate::model::phy::{Chassis, Device, DeviceLabel, Fan, Known, Supply, Temperature, Unavailable};
use crate::wire::ib::registers::{Fore, Mfcr, Mfsm, Msgi, Msps, Mtmp, SupplyStatus};

/// No working electronics are outside this range. Exactly 0 is what an absent sensor reads.
pub(super) fn is_plausible_celsius(celsius: f64) -> bool {
    (-45.0..=150.0).contains(&celsius) && celsius != 0.0
}

impl Agent<'_> {
    pub async fn device(&mut self) -> Known<Device> {
        let firmware = self.firmware().await;
        let registers = match firmware {
            Ok(_) => self.check_registers().await,
            Err(why) => Err(why),
        };
        let is_switch = self.node().is_switch();
        let device = match registers {
            Ok(()) => Device {
                read_at: None,
                firmware,
                label: self.label().await,
                temperature: self.temperature().await,
                chassis: if is_switch { Some(self.chassis().await) } else { None },
            },
            Err(why) => {
                let chassis = is_switch.then_some(Chassis { fans: Err(why), supplies: Err(why) });
                Device { firmware, chassis, ..Device::unavailable(why) }
            }
        };
        self.unless_given_up(device)
    }

    async fn label(&mut self) -> Known<DeviceLabel> {
        if let Some(label) = &self.profile.label {
            return Ok(label.clone());
        }
        let decode = |bytes: &[u8]| {
            let read: Msgi = decoded(bytes, 0)?;
            sensible(read.serial[0] != 0xff).map(|()| read)
        };
        let read = self.register(Msgi::default(), 0, None, decode).await?;
        let label = DeviceLabel { part: text(&read.part), serial: text(&read.serial), product: text(&read.product) };
        Ok(self.profile.label.insert(label).clone())
    }

    async fn temperature(&mut self) -> Known<Temperature> {
        let celsius = |eighths: u16| f64::from(eighths.cast_signed()) / 8.0;
        let decode = |bytes: &[u8]| {
            let read: Mtmp = decoded(bytes, 0)?;
            sensible(read.sensor == 0 && is_plausible_celsius(celsius(read.temperature)))?;
            let limit = Some(celsius(read.warning)).filter(|&limit| limit > 0.0 && is_plausible_celsius(limit));
            Ok(Temperature { celsius: celsius(read.temperature), limit })
        };
        self.register(Mtmp::default(), 0, None, decode).await
    }

    async fn chassis(&mut self) -> Chassis {
        Chassis { fans: self.fans().await, supplies: self.supplies().await }
    }

    async fn fans(&mut self) -> Known<Vec<Fan>> {
        let fitted: Mfcr = self.register(Mfcr::default(), 0, None, |bytes| decoded(bytes, 0)).await?;
        // Without the firmware's verdict, a fan that has stopped still shows by its speed.
        let alarms: Fore = self.register(Fore::default(), 0, None, |bytes| decoded(bytes, 0)).await.unwrap_or_default();
        let mut fans = Vec::new();
        for number in (0..16).filter(|number| fitted.tachometers & (1 << number) != 0) {
            let decode = |bytes: &[u8]| {
                let read: Mfsm = decoded(bytes, 0)?;
                sensible(read.tachometer == number && read.rpm != u16::MAX).map(|()| read.rpm)
            };
            let rpm = self.register(Mfsm { tachometer: number, rpm: 0 }, 0, Some(number), decode).await?;
            let is_in = |mask: u16| mask & (1 << number) != 0;
            fans.push(Fan { number, rpm, too_slow: is_in(alarms.too_slow), too_fast: is_in(alarms.too_fast) });
        }
        if fans.is_empty() { Err(Unavailable::Unsupported) } else { Ok(fans) }
    }

    async fn supplies(&mut self) -> Known<Vec<Supply>> {
        let read: Msps = self.register(Msps::default(), 0, None, |bytes| decoded(bytes, 0)).await?;
        let fitted = (1..).zip(read.supplies).filter(|(_, status)| status.presence == SupplyStatus::PRESENT);
        let supply = |(number, status): (u8, SupplyStatus)| Supply {
            number,
            delivers: status.output == SupplyStatus::OUTPUT_GOOD,
            watts: Some(status.watts).filter(|watts| (1..10_000).contains(watts)),
        };
        let supplies: Vec<Supply> = fitted.map(supply).collect();
        match supplies.iter().any(|supply| supply.delivers) {
            true => Ok(supplies),
            false if supplies.is_empty() => Err(Unavailable::Unsupported),
            // The switch has just answered, so something powers it, and the guessed layout does not hold here.
            false => Err(Unavailable::Nonsense),
        }
    }
}
