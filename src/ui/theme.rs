//! Styles by what they mean, from the files in assets/themes.

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use serde::{Deserialize, Deserializer};

use super::convert::whole;
use crate::api::health::Severity;
use crate::config;
use crate::model::event::Level;

macro_rules! theme {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Theme {
            $($(#[$doc])* #[serde(deserialize_with = "style")] pub $name: Style,)*
            /// From idle to full.
            #[serde(deserialize_with = "ramp")]
            heat: Vec<Style>,
        }
    };
}

theme! {
    /// The whole screen starts out in this.
    text,
    strong,
    /// Labels and lesser facts.
    dim,
    /// Borders and empty space.
    faint,
    accent,
    key,
    good,
    warning,
    bad,
    selected,
    /// The background of the header and of input fields.
    bar,
    badge,
    notice,
    alarm,
    sent,
    received,
}

impl Theme {
    pub fn new(choice: config::Theme) -> Self {
        let file = match choice {
            config::Theme::Dark => include_str!("../../assets/themes/dark.toml"),
            config::Theme::Light => include_str!("../../assets/themes/light.toml"),
            config::Theme::Colorless => include_str!("../../assets/themes/colorless.toml"),
        };
        toml::from_str(file).expect("a test reads every built-in theme")
    }

    /// The style for a share between 0 and 1.
    pub fn heat(&self, share: f64) -> Style {
        let last = self.heat.len() - 1;
        self.heat[whole((share * last as f64).ceil()).min(last)]
    }

    pub fn level(&self, level: impl Into<Level>) -> Style {
        match level.into() {
            Level::Info => self.dim,
            Level::Warning => self.warning,
            Level::Error => self.bad,
        }
    }

    /// A sign for a level, so that its colour is not alone in telling it.
    pub fn mark(&self, level: impl Into<Level>) -> Span<'static> {
        let level = level.into();
        let sign = match level {
            Level::Info => "·",
            Level::Warning => "▲",
            Level::Error => "✗",
        };
        Span::styled(sign, self.level(level))
    }
}

impl From<Severity> for Level {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Note => Self::Info,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Error,
        }
    }
}

fn parse(text: &str) -> Result<Style, String> {
    let colour = |word: &str| word.parse().map_err(|_| format!("{word:?} is not a colour"));
    let mut words = text.split_whitespace();
    let mut style = Style::new();
    while let Some(word) = words.next() {
        style = match word {
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "reverse" => style.add_modifier(Modifier::REVERSED),
            "underline" => style.add_modifier(Modifier::UNDERLINED),
            "on" => style.bg(colour(words.next().unwrap_or_default())?),
            foreground => style.fg(colour(foreground)?),
        };
    }
    Ok(style)
}

fn style<'de, D: Deserializer<'de>>(from: D) -> Result<Style, D::Error> {
    parse(&String::deserialize(from)?).map_err(serde::de::Error::custom)
}

fn ramp<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Style>, D::Error> {
    Vec::<String>::deserialize(from)?.iter().map(|text| parse(text).map_err(serde::de::Error::custom)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_theme_reads_and_takes_any_share() {
        for choice in [config::Theme::Dark, config::Theme::Light, config::Theme::Colorless] {
            let theme = Theme::new(choice);
            assert_eq!(theme.heat(f64::NAN), theme.heat(0.0));
            assert_eq!(theme.heat(7.0), theme.heat(1.0));
            assert_ne!(theme.heat(0.0), theme.heat(1.0));
            assert_ne!(theme.selected, Style::new());
        }
    }
}
