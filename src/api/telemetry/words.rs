//! An end's readings in words, as the console and the command line both show them.

use std::fmt::{self, Display};

use super::{Coverage, DeviceReport, End};
use crate::model::phy::{Concern, CountSource, Known, Light, Measure, ModuleId, Unavailable, ber, dbm};
use crate::model::units;

/// `n/a: the device refuses to tell`.
pub fn not_available(why: Unavailable) -> String {
    format!("n/a: {why}")
}

/// One row about an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Margin,
    Rate(Measure),
    RawByLane,
    Fec,
    Histogram,
    Retransmission,
    LastDown,
    Cable,
    Part,
    Serial,
    Temperature,
    ReceivedLight,
    SentLight,
    Bias,
}

impl Topic {
    pub const ALL: [Self; 16] = [
        Self::Margin,
        Self::Rate(Measure::Raw),
        Self::Rate(Measure::Effective),
        Self::Rate(Measure::Symbol),
        Self::RawByLane,
        Self::Fec,
        Self::Histogram,
        Self::Retransmission,
        Self::LastDown,
        Self::Cable,
        Self::Part,
        Self::Serial,
        Self::Temperature,
        Self::ReceivedLight,
        Self::SentLight,
        Self::Bias,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Margin => "Margin",
            Self::Rate(Measure::Raw) => "Raw BER",
            Self::Rate(Measure::Effective) => "Effective BER",
            Self::Rate(Measure::Symbol) => "Symbol BER",
            Self::Rate(Measure::NearFecLimit) => "Near FEC limit",
            Self::RawByLane => "Raw by lane",
            Self::Fec => "FEC",
            Self::Histogram => "Worst codeword",
            Self::Retransmission => "Resent",
            Self::LastDown => "Last down",
            Self::Cable => "Cable",
            Self::Part => "Part",
            Self::Serial => "Serial",
            Self::Temperature => "Temperature",
            Self::ReceivedLight => "Rx dBm",
            Self::SentLight => "Tx dBm",
            Self::Bias => "Bias mA",
        }
    }
}

impl End {
    pub fn words(&self, topic: Topic) -> Known<String> {
        let phy = &self.phy;
        let module = || part_of(&phy.link.module);
        Ok(match topic {
            Topic::Margin => {
                let margin = self.margin.ok_or(phy.rate(Measure::Raw).err().unwrap_or(Unavailable::LinkDown))?;
                format!("{margin} decades ({})", margin.measure)
            }
            Topic::Rate(measure) => self.rate_in_words(measure)?,
            Topic::RawByLane => {
                spaced(part_of(&phy.signal.errors)?.raw_by_lane.iter().map(|&errors| units::count(errors as f64)))
            }
            Topic::Fec => phy.link.fec?.to_string(),
            Topic::Histogram => {
                let histogram = part_of(&phy.signal.histogram)?;
                let worst = histogram.worst().ok_or(Unavailable::NotRead)?;
                format!("{worst} of {} symbols", histogram.correctable)
            }
            Topic::Retransmission => {
                let counts = phy.signal.retransmission?;
                let [resent, rejected] = [counts.resent, counts.rejected].map(|count| units::count(count as f64));
                format!("{resent} codewords, {rejected} rejected")
            }
            Topic::LastDown => phy.link.last_down?.map_or("never".into(), |down| down.to_string()),
            Topic::Cable => module()?.description(),
            Topic::Part => format!("{} {}", module()?.id.vendor, module()?.id.part),
            Topic::Serial => module()?.id.serial.to_string(),
            Topic::Temperature => {
                let temperature = phy.temperature()?;
                let alarm = temperature.limit.map(|limit| format!(", alarm at {limit:.0}")).unwrap_or_default();
                format!("{:.1} °C{alarm}", temperature.celsius)
            }
            Topic::ReceivedLight => light_in_words(phy.received_light()?),
            Topic::SentLight => light_in_words(phy.sent_light()?),
            Topic::Bias => match &part_of(&phy.signal.optics)?.bias_milliamps[..] {
                [] => return Err(Unavailable::NotMeasured),
                lanes => spaced(lanes.iter().map(|milliamps| format!("{milliamps:.1}"))),
            },
        })
    }

    /// `3e-7`. A rate from the standard's counters is a floor.
    pub fn ber(&self, measure: Measure) -> Known<String> {
        let ratio = self.phy.rate(measure)?.ratio;
        let is_floor = self.phy.signal.errors.as_ref().is_ok_and(|counts| counts.source == CountSource::Standard);
        Ok(format!("{}{}", if is_floor && ratio > 0.0 { "≥" } else { "" }, ber(ratio)))
    }

    /// What there is to say of a cable in a few words: its findings, or why it has no figures.
    pub fn note(ends: [&Self; 2]) -> String {
        let mut findings: Vec<String> = ends.iter().flat_map(|end| &end.concerns).map(Concern::in_short).collect();
        findings.dedup();
        if !findings.is_empty() {
            return findings.join(", ");
        }
        let last_down = ends.iter().find_map(|end| end.phy.link.last_down.ok()?);
        match ends.map(|end| end.phy.stale.or(end.phy.rate(Measure::Raw).err())) {
            [Some(Unavailable::LinkDown), _] => last_down.map_or("down".into(), |down| format!("down: {down}")),
            // It holds for every cable, and is said once beneath them.
            [Some(Unavailable::OtherFabric), _] => String::new(),
            [Some(why), _] if ends[0].phy.stale.is_some() => format!("stale: {why}"),
            [Some(why), _] => why.to_string(),
            [None, Some(why)] => format!("other end: {why}"),
            [None, None] => match ends[0].margin {
                Some(margin) if margin.decades < 1.0 => format!("near {} limit", margin.measure),
                _ => String::new(),
            },
        }
    }

    /// What a ticket says of the cable: each module with its description, and only once, as both ends of most cables are one.
    pub fn modules(ends: &[Self]) -> Vec<(ModuleId, String)> {
        let mut modules: Vec<_> = ends.iter().filter_map(|end| end.phy.link.module.as_ref().ok()).collect();
        modules.dedup_by(|a, b| a.id == b.id);
        modules.into_iter().map(|module| (module.id.clone(), module.description())).collect()
    }

    fn rate_in_words(&self, measure: Measure) -> Known<String> {
        let mut words = format!("{} in {}", self.ber(measure)?, units::span(self.phy.rate(measure)?.span));
        if let Some(limits) = self.limits {
            words += &format!(", limit {}", ber(limits[measure as usize].warning));
        }
        Ok(words)
    }
}

impl DeviceReport {
    /// `6 at 6100-7900 rpm`, or which of them fail. None unless it is a switch.
    pub fn fans(&self) -> Option<Known<String>> {
        let fans = part_of(&self.device.chassis.as_ref()?.fans);
        Some(fans.map(|fans| {
            let speeds = || fans.iter().filter(|fan| !fan.is_failing()).map(|fan| fan.rpm);
            match speeds().min().zip(speeds().max()) {
                Some((least, most)) => format!("{}/{} at {least}-{most} rpm", speeds().count(), fans.len()),
                None => format!("0/{}", fans.len()),
            }
        }))
    }

    /// `2/2, 460 W`. None unless it is a switch.
    pub fn supplies(&self) -> Option<Known<String>> {
        let supplies = part_of(&self.device.chassis.as_ref()?.supplies);
        Some(supplies.map(|supplies| {
            let delivering = || supplies.iter().filter(|supply| supply.delivers);
            let watts: Option<u32> = delivering().map(|supply| supply.watts).sum();
            let watts = watts.map(|watts| format!(", {watts} W")).unwrap_or_default();
            format!("{}/{}{watts}", delivering().count(), supplies.len())
        }))
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bit errors are known at {} of {} link ends", self.measured, self.ends())?;
        if self.too_few_bits > 0 {
            write!(f, ", {} of them from too few bits for a verdict yet", self.too_few_bits)?;
        }
        for (why, count) in &self.missing {
            write!(f, "; {count} n/a: {why}")?;
        }
        Ok(())
    }
}

fn part_of<T>(known: &Known<T>) -> Known<&T> {
    known.as_ref().map_err(|&why| why)
}

fn spaced(words: impl Iterator<Item = String>) -> String {
    words.collect::<Vec<_>>().join(" ")
}

fn light_in_words(light: &Light) -> String {
    let lanes = spaced(light.lanes.iter().map(|&lane| format!("{:.1}", dbm(lane))));
    match light.alarms {
        Some((low, high)) => format!("{lanes} [{:.1}..{:.1}]", dbm(low), dbm(high)),
        None => lanes,
    }
}
