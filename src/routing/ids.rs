//! Dense indices of switches and channels. They hold within one snapshot of a fabric.

use std::ops::{Index, IndexMut};

macro_rules! dense_index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// Stands for none in the large arrays, where an `Option` would double the size.
            pub const NONE: Self = Self(u32::MAX);

            #[inline(always)]
            pub fn new(index: usize) -> Self {
                Self(count(index))
            }

            /// The first `how_many` ids.
            pub fn all(how_many: usize) -> impl DoubleEndedIterator<Item = Self> + Clone {
                (0..count(how_many)).map(Self)
            }

            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        dense_index!(@indexes $name, [T]);
        dense_index!(@indexes $name, Vec<T>);
    };
    (@indexes $name:ident, $list:ty) => {
        impl<T> Index<$name> for $list {
            type Output = T;

            #[inline(always)]
            fn index(&self, id: $name) -> &T {
                &self[id.0 as usize]
            }
        }

        impl<T> IndexMut<$name> for $list {
            #[inline(always)]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0 as usize]
            }
        }
    };
}

dense_index! {
    /// A switch's position among the fabric's switches, in the order of their GUIDs.
    SwitchId
}

dense_index! {
    /// A channel's position in the graph's list. A channel is one direction of a cable between two switches.
    ChannelId
}

/// A number of switches, channels, turns, LIDs or blocks.
#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "no subnet has 2^32 of any of these")]
pub fn count(number: usize) -> u32 {
    number as u32
}
