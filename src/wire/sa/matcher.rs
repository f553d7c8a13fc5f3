//! Matching records against a request, by the field table alone.

use super::mask::Mask;
use crate::wire::field::{Field, Rule};
use crate::wire::{Layout, bits};

/// A request, reduced to the bits that a record must share with it.
#[derive(Clone, Debug)]
pub struct Matcher {
    tests: Vec<ByteTest>,
}

#[derive(Clone, Copy, Debug)]
struct ByteTest {
    index: usize,
    counted_bits: u8,
    wanted: u8,
}

impl Matcher {
    /// Fields with [`Rule::Special`] are left to the caller.
    pub fn new<R: Layout>(template: &R, mask: Mask) -> Self {
        Self::with_rules(template, mask, |field| field.rule)
    }

    pub fn with_rules<R: Layout>(template: &R, mask: Mask, rule: impl Fn(&Field) -> Rule) -> Self {
        let wanted = template.to_bytes();
        let mut counted = vec![0; R::SIZE];
        let entries = R::fields().iter().filter(|field| field.mask_bit.is_some()).flat_map(Field::entries);
        for field in entries.filter(|field| field.mask_bit.is_some_and(|bit| mask.has(bit))) {
            match rule(&field) {
                Rule::Equal if field.bits > 64 => counted[field.span()].fill(0xff),
                Rule::Equal => bits::write(&mut counted, field.offset, field.bits, u64::MAX),
                Rule::Contains => bits::write(&mut counted, field.offset, field.bits, field.code(&wanted)),
                Rule::Special => {}
            }
        }
        let mut tests = Vec::new();
        for (index, counted_bits) in counted.into_iter().enumerate() {
            if counted_bits != 0 {
                tests.push(ByteTest { index, counted_bits, wanted: wanted[index] & counted_bits });
            }
        }
        Self { tests }
    }

    /// `record` is a whole encoded record.
    pub fn matches(&self, record: &[u8]) -> bool {
        self.tests.iter().all(|test| record[test.index] & test.counted_bits == test.wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Lid;
    use crate::wire::sa::{LinkRecord, McMemberRecord, ServiceRecord};

    #[test]
    fn only_fields_in_the_mask_count() {
        let link = LinkRecord { from_lid: Lid(1), from_port: 2, to_port: 3, to_lid: Lid(4) }.to_bytes();
        let template = LinkRecord { from_lid: Lid(1), to_port: 9, ..LinkRecord::default() };
        assert!(Matcher::new(&template, Mask::named::<LinkRecord>(&["from_lid"])).matches(&link));
        assert!(!Matcher::new(&template, Mask::named::<LinkRecord>(&["from_lid", "to_port"])).matches(&link));
    }

    #[test]
    fn flags_match_a_record_that_has_more() {
        let member = |join_state| McMemberRecord { join_state, ..McMemberRecord::default() };
        let matcher = Matcher::new(&member(1), Mask::named::<McMemberRecord>(&["join_state"]));
        assert!(matcher.matches(&member(5).to_bytes()) && !matcher.matches(&member(4).to_bytes()));
    }

    #[test]
    fn each_entry_of_a_list_has_its_own_bit() {
        let service = |data32| ServiceRecord { data32, ..ServiceRecord::default() };
        let matcher = Matcher::new(&service([0, 7, 0, 0]), Mask::of(&[32]));
        assert!(matcher.matches(&service([1, 7, 2, 3]).to_bytes()));
        assert!(!matcher.matches(&service([0, 8, 0, 0]).to_bytes()));
    }
}
