//! Picking MADs by what a person types.

use super::message::Message;
use crate::wire::Attribute;
use crate::wire::field::{Value, parse_number};
use crate::wire::ib::smp::{MulticastForwardingTable, PKeyTable};
use crate::wire::mad::Class;

/// Words that must all match, in any case. `FIELD=VALUE` matches a field exactly, `peer=` the LID or route of the
/// other end, and `error` a failure. Any other word is looked for in the class, summary, direction, peer and outcome.
/// `!` before a word reverses it.
pub struct Filter {
    terms: Vec<Term>,
    hides_memberships: bool,
}

struct Term {
    /// In lower case.
    word: String,
    negated: bool,
}

impl Filter {
    pub fn new(text: &str) -> Self {
        let mut terms = Vec::new();
        for typed in text.split_whitespace() {
            let word = typed.trim_start_matches('!');
            if !word.is_empty() {
                terms.push(Term { word: word.to_lowercase(), negated: typed.starts_with('!') });
            }
        }
        Self { terms, hides_memberships: false }
    }

    /// It also leaves out what an SA keeps from those who lack its key.
    pub fn without_memberships(self) -> Self {
        Self { hides_memberships: true, ..self }
    }

    pub fn admits(&self, message: &Message) -> bool {
        if self.hides_memberships && shows_memberships(message) {
            return false;
        }
        self.terms.iter().all(|term| matches(&term.word, message) != term.negated)
    }
}

/// Any message of the SA may have been meant for one tenant only, or for a holder of the key.
fn shows_memberships(message: &Message) -> bool {
    let header = message.header();
    let is_table_of_members = matches!(header.attribute, PKeyTable::ID | MulticastForwardingTable::ID);
    header.class == Class::SA || (header.class.is_smp() && is_table_of_members)
}

fn matches(word: &str, message: &Message) -> bool {
    match word.split_once('=') {
        Some(("peer", wanted)) => message.peer().split(' ').any(|part| part == wanted),
        Some((field, wanted)) => has_field(message, field, wanted),
        None if word == "error" => message.failed(),
        None => {
            let class = message.header().class;
            let line =
                format!("{class} {} {} {} {}", message.summary(), message.direction, message.peer(), message.outcome());
            line.to_lowercase().contains(word)
        }
    }
}

/// A code may be asked for by its name or by its number.
fn has_field(message: &Message, field: &str, wanted: &str) -> bool {
    message.sections().iter().any(|section| {
        let mut values = section.values().chain(section.codes());
        values.any(|(name, value)| name == field && is_same(&value, wanted))
    })
}

/// Numbers are the same in decimal and in hex.
fn is_same(value: &Value, wanted: &str) -> bool {
    let shown = value.to_string().to_lowercase();
    shown == wanted || parse_number(wanted).is_some_and(|number| parse_number(&shown) == Some(number))
}
