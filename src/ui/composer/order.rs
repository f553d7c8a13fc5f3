//! Which records are shown, and in what order.

use std::cmp::Ordering;

use super::record;
use crate::api::fields::{Field, Kind, same_word};
use crate::api::sa::Records;
use crate::model::fabric::Fabric;
use crate::ui::text;

#[derive(Clone, Default)]
pub struct Order {
    /// A place among the record's columns. Without it the SA's order holds.
    pub column: Option<usize>,
    pub reversed: bool,
    terms: Vec<Term>,
}

#[derive(Clone)]
enum Term {
    /// In lower case, as is a value.
    Word(String),
    Compare(&'static Field, Ordering, String),
}

impl Term {
    fn parse(records: &Records, word: &str) -> Result<Self, String> {
        let Some((name, value)) = word.split_once(['=', '<', '>']) else { return Ok(Self::Word(word.into())) };
        let Some(field) = records.fields().find(|field| same_word(field.name, name)) else {
            return Err(format!("no field is named {name:?}: use {}", records.record.columns.join(", ")));
        };
        if value.is_empty() {
            // Until the value has been typed, every record passes.
            return Ok(Self::Word(String::new()));
        }
        let order = match word.as_bytes()[name.len()] {
            b'<' => Ordering::Less,
            b'>' => Ordering::Greater,
            _ => Ordering::Equal,
        };
        Ok(Self::Compare(field, order, value.into()))
    }
}

impl Order {
    pub fn is_filtered(&self) -> bool {
        !self.terms.is_empty()
    }

    /// The terms stay as they were if the text is wrong.
    pub fn set_filter(&mut self, records: &Records, text: &str) -> Result<(), String> {
        let mut terms = Vec::new();
        for word in text.to_lowercase().split_whitespace() {
            terms.push(Term::parse(records, word)?);
        }
        self.terms = terms;
        Ok(())
    }

    pub fn apply(&self, records: &Records, fabric: &Fabric) -> Vec<usize> {
        let columns = records.columns();
        let holds = |term: &Term, row| match term {
            Term::Word(word) => columns.iter().any(|field| {
                text::contains(&Records::cell(field, row), word)
                    || record::name(records, field, row, fabric).is_some_and(|name| text::contains(&name, word))
            }),
            Term::Compare(field, order, value) => {
                text::natural_order(&Records::cell(field, row).to_lowercase(), value) == *order
            }
        };
        let passes = |&index: &usize| self.terms.iter().all(|term| holds(term, records.row(index)));
        let mut shown: Vec<usize> = (0..records.rows().len()).filter(passes).collect();
        if let Some(field) = self.column.and_then(|column| columns.get(column)) {
            shown.sort_by(|&a, &b| compare(field, records.row(a), records.row(b)));
        }
        if self.reversed {
            shown.reverse();
        }
        shown
    }
}

fn compare(field: &Field, a: &[u8], b: &[u8]) -> Ordering {
    match field.kind {
        Kind::Text => text::natural_order(&Records::cell(field, a), &Records::cell(field, b)),
        // Names are listed in the order of what they mean, which for rates and widths is not that of their codes.
        Kind::Choice(names) | Kind::Flags(names) => {
            let place = |row| (names.iter().position(|name| name.0 == field.code(row)), field.code(row));
            place(a).cmp(&place(b))
        }
        _ if field.bits > 64 => a[field.span()].cmp(&b[field.span()]),
        _ => field.code(a).cmp(&field.code(b)),
    }
}
