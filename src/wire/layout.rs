//! One declaration per layout gives its struct, its codec and its field table.

use super::bits;
use super::field::{Field, FieldTable, Kind, Rule};
use crate::types::codes::Code;
use crate::types::{Gid, Guid, Key, Lid, PKey};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{layout} needs {needed} bytes, but only {found} arrived")]
pub struct WireError {
    pub layout: &'static str,
    pub needed: usize,
    pub found: usize,
}

/// A fixed arrangement of fields.
pub trait Layout: Part + Default {
    const NAME: &'static str;
    /// The length in bytes.
    const SIZE: usize;

    /// Every field, with those of nested layouts in line.
    fn fields() -> &'static [Field];

    fn table() -> FieldTable {
        (Self::NAME, Self::fields())
    }

    /// Reads the start of `bytes`, which may be longer.
    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        if bytes.len() < Self::SIZE {
            return Err(WireError { layout: Self::NAME, needed: Self::SIZE, found: bytes.len() });
        }
        Ok(Self::read(bytes, 0, Self::SIZE * 8))
    }

    /// Writes the fields into a buffer of at least `SIZE` bytes. Reserved bits keep their values.
    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        self.write(bytes, 0, Self::SIZE * 8);
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; Self::SIZE];
        self.encode(&mut bytes);
        bytes
    }
}

/// A layout that a MAD names in its header.
pub trait Attribute: Layout {
    const ID: u16;
}

/// A type that a field can have.
pub trait Part: Sized {
    const KIND: Kind;
    const ZERO: Self;

    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self;
    fn write(&self, bytes: &mut [u8], offset: usize, bits: usize);

    fn describe(field: Field, table: &mut Vec<Field>) {
        table.push(field);
    }
}

/// The row for a field of type `T`, before any refinement.
pub const fn field<T: Part>(name: &'static str, offset: usize, bits: usize) -> Field {
    Field { name, offset, bits, kind: T::KIND, mask_bit: None, rule: Rule::Equal }
}

/// Adds a nested layout's rows to `table`. Their offsets and mask bits count from those of `outer`.
pub fn nest(outer: Field, inner: &[Field], table: &mut Vec<Field>) {
    table.extend(inner.iter().map(|field| Field {
        offset: outer.offset + field.offset,
        mask_bit: outer.mask_bit.zip(field.mask_bit).map(|(base, bit)| base + bit),
        ..*field
    }));
}

/// Declares layouts. A field reads `name: Type = (bit offset, bits)`, then any of [`Field`]'s refinements.
/// `[size]` after the struct's name is in bytes, and `= id` makes it an [`Attribute`].
macro_rules! layout {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident[$size:expr] $(= $id:literal)? {
            $($(#[$doc:meta])* $field:ident: $type:ty = ($offset:expr, $bits:expr) $(.$refine:ident($($with:expr)?))*,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        const _: () = { $(assert!(usize::div_ceil($offset + $bits, 8) <= $size);)* };

        impl Default for $name {
            fn default() -> Self {
                <Self as $crate::wire::layout::Part>::ZERO
            }
        }

        impl $crate::wire::layout::Part for $name {
            const KIND: $crate::wire::field::Kind = $crate::wire::field::Kind::List(8);
            const ZERO: Self = Self { $($field: $crate::wire::layout::Part::ZERO,)* };

            #[inline]
            fn read(bytes: &[u8], offset: usize, _: usize) -> Self {
                let bytes = &bytes[offset / 8..][..$size];
                Self { $($field: $crate::wire::layout::Part::read(bytes, $offset, $bits),)* }
            }

            #[inline]
            fn write(&self, bytes: &mut [u8], offset: usize, _: usize) {
                let bytes = &mut bytes[offset / 8..][..$size];
                $($crate::wire::layout::Part::write(&self.$field, bytes, $offset, $bits);)*
            }

            fn describe(outer: $crate::wire::field::Field, table: &mut Vec<$crate::wire::field::Field>) {
                $crate::wire::layout::nest(outer, <Self as $crate::wire::Layout>::fields(), table);
            }
        }

        impl $crate::wire::Layout for $name {
            const NAME: &'static str = stringify!($name);
            const SIZE: usize = $size;

            fn fields() -> &'static [$crate::wire::field::Field] {
                static TABLE: std::sync::LazyLock<Vec<$crate::wire::field::Field>> = std::sync::LazyLock::new(|| {
                    let mut table = Vec::new();
                    $(<$type as $crate::wire::layout::Part>::describe(
                        $crate::wire::layout::field::<$type>(stringify!($field), $offset, $bits)$(.$refine($($with)?))*,
                        &mut table,
                    );)*
                    table
                });
                &TABLE
            }
        }

        $(impl $crate::wire::Attribute for $name {
            const ID: u16 = $id;
        })?
    )*};
}
pub(crate) use layout;

/// Lets a newtype of an integer be a field.
macro_rules! number {
    ($name:ty, $kind:expr) => {
        impl $crate::wire::layout::Part for $name {
            const KIND: $crate::wire::field::Kind = $kind;
            const ZERO: Self = Self(0);

            #[inline]
            fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
                Self($crate::wire::layout::Part::read(bytes, offset, bits))
            }

            #[inline]
            fn write(&self, bytes: &mut [u8], offset: usize, bits: usize) {
                $crate::wire::layout::Part::write(&self.0, bytes, offset, bits);
            }
        }
    };
}
pub(crate) use number;

number!(Lid, Kind::Lid);
number!(Guid, Kind::Guid);
number!(PKey, Kind::Hex);
number!(Key, Kind::Secret);

impl<T: Code> Part for T {
    const KIND: Kind = Kind::Choice(T::NAMES);
    const ZERO: Self = <T as Code>::ZERO;

    #[inline]
    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
        Self::from_code(bits::read(bytes, offset, bits))
    }

    #[inline]
    fn write(&self, bytes: &mut [u8], offset: usize, bits: usize) {
        bits::write(bytes, offset, bits, self.code());
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Part for $type {
            const KIND: Kind = Kind::Decimal;
            const ZERO: Self = 0;

            #[inline]
            #[allow(clippy::cast_possible_truncation, reason = "a layout gives each field a type that holds its bits")]
            fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
                bits::read(bytes, offset, bits) as Self
            }

            #[inline]
            fn write(&self, bytes: &mut [u8], offset: usize, bits: usize) {
                bits::write(bytes, offset, bits, u64::from(*self));
            }
        }
    )*};
}
integers!(u8, u16, u32, u64);

impl Part for bool {
    const KIND: Kind = Kind::Decimal;
    const ZERO: Self = false;

    #[inline]
    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
        bits::read(bytes, offset, bits) != 0
    }

    #[inline]
    fn write(&self, bytes: &mut [u8], offset: usize, bits: usize) {
        bits::write(bytes, offset, bits, u64::from(*self));
    }
}

impl Part for Gid {
    const KIND: Kind = Kind::Gid;
    const ZERO: Self = Self(0);

    #[inline]
    fn read(bytes: &[u8], offset: usize, _: usize) -> Self {
        Self::new(bits::read(bytes, offset, 64), Guid(bits::read(bytes, offset + 64, 64)))
    }

    #[inline]
    fn write(&self, bytes: &mut [u8], offset: usize, _: usize) {
        bytes[offset / 8..][..16].copy_from_slice(&self.0.to_be_bytes());
    }
}

/// A table shares its field's bits equally among its entries.
impl<T: Part, const N: usize> Part for [T; N] {
    const KIND: Kind = Kind::List(0);
    const ZERO: Self = [T::ZERO; N];

    #[inline]
    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
        let mut entries = Self::ZERO;
        for (i, entry) in entries.iter_mut().enumerate() {
            *entry = T::read(bytes, offset + i * (bits / N), bits / N);
        }
        entries
    }

    #[inline]
    fn write(&self, bytes: &mut [u8], offset: usize, bits: usize) {
        for (i, entry) in self.iter().enumerate() {
            entry.write(bytes, offset + i * (bits / N), bits / N);
        }
    }

    fn describe(field: Field, table: &mut Vec<Field>) {
        let has_own_kind = field.kind != Self::KIND;
        table.push(if has_own_kind { field } else { field.kind(Kind::List(field.bits / N)) });
    }
}

/// Declares `attribute(id)`, which gives the name and the field table of each of a class's attributes.
macro_rules! catalogue {
    ($($attribute:ty),* $(,)?) => {
        /// The name and the field table of the attribute that has this id.
        pub fn attribute(id: u16) -> Option<$crate::wire::field::FieldTable> {
            use $crate::wire::{Attribute, Layout};
            match id {
                $(<$attribute as Attribute>::ID => Some((<$attribute as Layout>::NAME, <$attribute as Layout>::fields())),)*
                _ => None,
            }
        }
    };
}
pub(crate) use catalogue;
