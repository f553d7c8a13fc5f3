//! What is plugged into a port, and what its sensors say.

use rustc_hash::FxHashMap;

use super::agent::{Agent, decoded, sensible, text};
use super::device::is_plausible_celsius;
use crate::model::phy::{Known, Lanes, Light, LinkFacts, Module, ModuleId, Optics, Temperature, Unavailable};
use crate::types::phy::CableKind;
use crate::types::{PortNumber, Rate};
use crate::wire::ib::registers::{ModulePage, Pddr, Plib, Pmlp};

const MODULE_LANES: u8 = 8;
/// mstlink shows no less, and firmware that counts in whole dBm stays within this.
const WHOLE_DBM: std::ops::RangeInclusive<i16> = -40..=20;

impl Agent<'_> {
    pub(super) async fn module(&mut self, port: PortNumber) -> Known<Module> {
        let page = self.diagnostics(port, Pddr::MODULE).await?;
        self.unused_module_page = Some((port, page));
        identity(&page)
    }

    pub(super) async fn optics(&mut self, port: PortNumber, link: &mut LinkFacts) -> Known<Optics> {
        if !link.module.as_ref().map_err(|&why| why)?.has_sensors {
            return Err(Unavailable::NotMeasured);
        }
        let page = match self.unused_module_page.take() {
            Some((of_port, page)) if of_port == port => page,
            _ => self.diagnostics(port, Pddr::MODULE).await?,
        };
        link.module = Ok(identity(&page)?);
        Ok(optics(&page, &link.lanes))
    }

    pub(super) async fn lanes(&mut self, port: PortNumber, rate: Rate, module: &Known<Module>) -> Known<Lanes> {
        let module = module.as_ref().map_err(|&why| why)?;
        if !module.has_sensors {
            return Err(Unavailable::NotMeasured);
        }
        let count = rate.width.lanes().ok_or(Unavailable::UnknownLanes)?;
        if count == 4 && module.form.has_four_lanes() {
            return Ok(Lanes { receiving: (0..count).collect(), sending: (0..count).collect() });
        }
        let local_port = self.local_port(port).await?;
        let decode = |bytes: &[u8]| {
            let read: Pmlp = decoded(bytes, 0)?;
            sensible(read.width >= count)?;
            let used = read.lanes.get(..count.into()).ok_or(Unavailable::Nonsense)?;
            let sending: Vec<u8> = used.iter().map(|lane| lane.sending).collect();
            let receiving =
                if read.directions_differ { used.iter().map(|lane| lane.receiving).collect() } else { sending.clone() };
            sensible(sending.iter().chain(&receiving).all(|&lane| lane < MODULE_LANES))?;
            Ok(Lanes { receiving, sending })
        };
        let lanes = self.register(Pmlp { local_port, ..Pmlp::default() }, 0, Some(port), decode).await;
        lanes.map_err(|why| if why == Unavailable::Unsupported { Unavailable::UnknownLanes } else { why })
    }

    /// PMLP knows a port only by the chip's own number, which takes a search to find, as in mstlink.
    async fn local_port(&mut self, port: PortNumber) -> Known<u8> {
        if !self.node().is_switch() {
            return Ok(port);
        }
        if self.profile.local_ports.is_none() {
            self.profile.local_ports = Some(self.search_local_ports().await?);
        }
        let known = self.profile.local_ports.as_ref().and_then(|ports| ports.get(&port));
        known.copied().ok_or(Unavailable::UnknownLanes)
    }

    async fn search_local_ports(&mut self) -> Known<FxHashMap<PortNumber, u8>> {
        let mut found = FxHashMap::default();
        // Each port can be split in two, and has a local port for either half.
        for local_port in 1..=self.node().port_count().saturating_mul(2) {
            let index = Plib { local_port, ib_port: 0 };
            match self.register(index, 0, Some(local_port), |bytes| decoded::<Plib>(bytes, 0)).await {
                Ok(read) => found.extend(read.ib_port.try_into().ok().map(|port: PortNumber| (port, local_port))),
                // That local port is not in use.
                Err(Unavailable::Refused) => {}
                Err(Unavailable::Unsupported) => break,
                Err(why) => return Err(why),
            }
        }
        Ok(found)
    }
}

fn identity(page: &ModulePage) -> Known<Module> {
    if page.kind == CableKind::UNPLUGGED {
        return Err(Unavailable::Unplugged);
    }
    // A port on a director's backplane has no module.
    if page.kind == CableKind::UNIDENTIFIED && page.serial == [0; 16] {
        return Err(Unavailable::Unsupported);
    }
    Ok(Module {
        id: ModuleId { vendor: text(&page.vendor), part: text(&page.part), serial: text(&page.serial) },
        kind: page.kind,
        form: page.form,
        metres: page.metres(),
        has_sensors: page.kind != CableKind::COPPER && (page.measures_temperature || page.measures_received_light),
    })
}

fn optics(page: &ModulePage, lanes: &Known<Lanes>) -> Optics {
    let lanes = lanes.as_ref().map_err(|&why| why);
    let if_measured = |is_measured: bool| if is_measured { lanes } else { Err(Unavailable::NotMeasured) };
    let milliamps_each = 0.002 * f64::from(1_u8 << page.bias_scale);
    let sending = if_measured(page.measures_bias).map_or(&[][..], |lanes| &lanes.sending);
    Optics {
        temperature: temperature(page),
        volts: page.measures_voltage.then(|| f64::from(page.voltage) / 1e4),
        received: if_measured(page.measures_received_light)
            .and_then(|lanes| light(page.received_light, page.received_light_alarms, &lanes.receiving)),
        sent: if_measured(page.measures_sent_light)
            .and_then(|lanes| light(page.sent_light, page.sent_light_alarms, &lanes.sending)),
        bias_milliamps: sending.iter().map(|&lane| f64::from(page.bias[usize::from(lane)]) * milliamps_each).collect(),
    }
}

fn temperature(page: &ModulePage) -> Known<Temperature> {
    if !page.measures_temperature {
        return Err(Unavailable::NotMeasured);
    }
    let celsius = |reading: u16| f64::from(reading.cast_signed()) / 256.0;
    let [high, low] = page.temperature_alarms.map(celsius);
    sensible(is_plausible_celsius(celsius(page.temperature)))?;
    Ok(Temperature { celsius: celsius(page.temperature), limit: (low < high && high > 0.0).then_some(high) })
}

fn light(readings: [u16; 8], alarms: [u16; 2], lanes: &[u8]) -> Known<Light> {
    // Older firmware ignores the request for µW. Its low alarm is then below 0 dBm, which as µW no module could mean.
    let low_as_dbm = alarms[1].cast_signed();
    let is_in_dbm = low_as_dbm < 0 && WHOLE_DBM.contains(&low_as_dbm);
    let microwatts = |reading: u16| if is_in_dbm { from_whole_dbm(reading.cast_signed()) } else { Ok(reading) };
    let lanes: Vec<u16> = lanes.iter().map(|&lane| microwatts(readings[usize::from(lane)])).collect::<Known<_>>()?;
    // The link is up, so a module that reports darkness on every lane is not measuring.
    sensible(lanes.iter().any(|&light| light > 0) && !lanes.contains(&u16::MAX))?;
    let alarms = microwatts(alarms[1]).ok().zip(microwatts(alarms[0]).ok());
    Ok(Light { lanes, alarms: alarms.filter(|(low, high)| low < high) })
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is positive, and `as` saturates")]
fn from_whole_dbm(dbm: i16) -> Known<u16> {
    sensible(WHOLE_DBM.contains(&dbm))?;
    Ok((1000.0 * 10_f64.powf(f64::from(dbm) / 10.0)).round() as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_in_whole_dbm_is_recognised_by_its_low_alarm() {
        let readings = [2, 0, -3, -10, 0, 0, 0, 0].map(i16::cast_unsigned);
        let read = light(readings, [4, -6].map(i16::cast_unsigned), &[0, 1, 2, 3]);
        assert_eq!(read, Ok(Light { lanes: vec![1585, 1000, 501, 100], alarms: Some((251, 2512)) }));
    }

    #[test]
    fn a_port_gets_only_its_own_lanes() {
        let readings = [0, 0, 0, 0, 900, 910, 920, 930];
        assert_eq!(light(readings, [0, 0], &[6, 7]), Ok(Light { lanes: vec![920, 930], alarms: None }));
        assert_eq!(light(readings, [0, 0], &[0, 1]), Err(Unavailable::Nonsense));
    }
}
