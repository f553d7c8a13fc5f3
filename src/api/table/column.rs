//! What a table's columns hold, and how people name them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::counter::Counter;
use crate::types::FabricKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Column {
    /// All fault counters together.
    Errors,
    /// The mean utilisation of the busier direction.
    Load,
    Counter(Counter),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Measure {
    /// Within the span.
    #[default]
    Rise,
    /// The mean within the span.
    Rate,
    /// As the hardware held it at the end of the span.
    Total,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Port,
    Peer,
    Column(Column),
}

impl Column {
    const USUAL: [Self; 9] = [
        Self::Errors,
        Self::Counter(Counter::SymbolErrors),
        Self::Counter(Counter::RcvErrors),
        Self::Counter(Counter::LinkDowned),
        Self::Counter(Counter::XmitDiscards),
        Self::Counter(Counter::XmitWait),
        Self::Counter(Counter::XmitData),
        Self::Counter(Counter::RcvData),
        Self::Load,
    ];

    pub fn all(kind: FabricKind) -> impl Iterator<Item = Self> {
        [Self::Errors].into_iter().chain(Counter::of(kind).map(Self::Counter)).chain([Self::Load])
    }

    /// Those that a table has until somebody chooses others.
    pub fn usual(kind: FabricKind) -> Vec<Self> {
        Self::USUAL.into_iter().filter(|&usual| Self::all(kind).any(|column| column == usual)).collect()
    }

    /// The counters that its figure is made from.
    pub fn counters(self) -> Vec<Counter> {
        match self {
            Self::Errors => Counter::faults().collect(),
            Self::Load => vec![Counter::XmitData, Counter::RcvData],
            Self::Counter(counter) => vec![counter],
        }
    }

    /// For a counter, perfquery's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Errors => "errors",
            Self::Load => "load",
            Self::Counter(counter) => counter.name(),
        }
    }

    /// In plain words, and in lower case.
    pub fn words(self) -> &'static str {
        match self {
            Self::Counter(Counter::XmitWait) => "wait",
            Self::Counter(Counter::XmitData) => "sent",
            Self::Counter(Counter::RcvData) => "received",
            Self::Counter(counter) => counter.label(),
            Self::Errors | Self::Load => self.name(),
        }
    }

    fn spellings(self) -> Vec<String> {
        let mut spellings = vec![self.name(), self.words()];
        if let Self::Counter(counter) = self {
            spellings.extend([counter.label(), counter.spec().metric]);
        }
        spellings.into_iter().map(letters).collect()
    }
}

fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Takes any of a column's names, or a part that only one column's names have.
impl FromStr for Column {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = letters(text);
        let all = || [Self::Errors, Self::Load].into_iter().chain(Counter::ALL.map(Self::Counter));
        if let Some(column) = all().find(|column| column.spellings().contains(&typed)) {
            return Ok(column);
        }
        let fitting: Vec<Self> =
            all().filter(|column| column.spellings().iter().any(|it| it.contains(&typed))).collect();
        let names = |columns: &[Self]| columns.iter().map(|column| column.name()).collect::<Vec<_>>().join(", ");
        match fitting[..] {
            [column] => Ok(column),
            [] => Err(format!("the columns are {}", names(&all().collect::<Vec<_>>()))),
            _ => Err(format!("it could be {}", names(&fitting))),
        }
    }
}

impl FromStr for Order {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match letters(text).as_str() {
            "port" | "name" => Ok(Self::Port),
            "peer" => Ok(Self::Peer),
            _ => text.parse().map(Self::Column),
        }
    }
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Rise, Self::Rate, Self::Total];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rise => "rises",
            Self::Rate => "rates",
            Self::Total => "totals",
        }
    }
}

impl FromStr for Measure {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_meant = |measure: &Self| measure.name().trim_end_matches('s') == letters(text).trim_end_matches('s');
        Self::ALL.into_iter().find(is_meant).ok_or("expected rises, rates or totals")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_goes_by_any_of_its_names_and_a_doubtful_one_lists_the_choices() {
        for text in ["SymbolErrorCounter", "symbol errors", "symbol_error", "symbol"] {
            assert_eq!(text.parse(), Ok(Column::Counter(Counter::SymbolErrors)), "{text}");
        }
        assert_eq!("Errors".parse(), Ok(Column::Errors));
        assert_eq!("sent".parse(), Ok(Column::Counter(Counter::XmitData)));
        assert!("constraint".parse::<Column>().unwrap_err().starts_with("it could be PortXmitConstraintErrors, "));
        assert!("heat".parse::<Column>().unwrap_err().starts_with("the columns are errors, load, SymbolErrorCounter"));
    }
}
