//! A component mask says which fields of a request count.

use crate::wire::Layout;

/// Bit n stands for the n-th field of the record, reserved ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Mask(pub u64);

impl Mask {
    /// No field counts, so every record matches.
    pub const ANY: Self = Self(0);

    pub fn of(bits: &[u8]) -> Self {
        Self(bits.iter().fold(0, |mask, bit| mask | 1 << bit))
    }

    /// The mask for these fields of a record.
    pub fn named<R: Layout>(names: &[&str]) -> Self {
        let fields = R::fields().iter().filter(|field| names.contains(&field.name));
        Self(fields.fold(0, |mask, field| mask | field.mask_bits()))
    }

    #[inline]
    pub fn has(self, bit: u8) -> bool {
        self.0 >> bit & 1 != 0
    }

    #[inline]
    pub fn has_all(self, bits: &[u8]) -> bool {
        bits.iter().all(|&bit| self.has(bit))
    }

    pub fn without(self, bits: &[u8]) -> Self {
        Self(self.0 & !Self::of(bits).0)
    }

    pub fn only(self, bits: &[u8]) -> Self {
        Self(self.0 & Self::of(bits).0)
    }

    /// `value`, if its field counts.
    #[inline]
    pub fn given<T>(self, bit: u8, value: T) -> Option<T> {
        self.has(bit).then_some(value)
    }
}
