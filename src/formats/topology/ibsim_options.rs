//! The options by which a file for ibsim sets a link's rate: `w=`, `s=` and `e=`.

use crate::formats::text::number;
use crate::types::link::Abilities;
use crate::types::{Rate, Speed, Width};

/// `Abilities` keeps LinkSpeedExtEnabled above the four bits of LinkSpeedEnabled.
const EXTENDED_SPEED_SHIFT: u16 = 4;

/// PortInfo's masks of the enabled widths and speeds.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RateMasks {
    width: Option<u8>,
    speed: Option<u8>,
    extended_speed: Option<u8>,
}

impl RateMasks {
    /// With each `key=value` among the words.
    pub fn with_options(mut self, words: &str) -> Self {
        for (key, value) in words.split_whitespace().filter_map(|word| word.split_once('=')) {
            self.set(key, value);
        }
        self
    }

    pub fn set(&mut self, key: &str, value: &str) {
        let mask = number(value).and_then(|mask| mask.try_into().ok());
        match key {
            "w" | "width" => self.width = mask,
            "s" | "speed" => self.speed = mask,
            "e" | "extspeed" => self.extended_speed = mask,
            _ => {}
        }
    }

    /// The best rate that they allow. None if no mask was given.
    pub fn rate(self) -> Option<Rate> {
        if self == Self::default() {
            return None;
        }
        let speeds = self.speed.map_or(Speed::Sdr.code(), u16::from);
        let extended_speeds = u16::from(self.extended_speed.unwrap_or(0)) << EXTENDED_SPEED_SHIFT;
        let abilities = Abilities::new(self.width.unwrap_or(Width::X4.code()), speeds | extended_speeds);
        abilities.best_with(abilities)
    }
}
