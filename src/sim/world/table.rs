//! Vectors of nodes, ports and cables, each of which only its own kind of index fits.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

pub struct Table<I, T> {
    rows: Vec<T>,
    index: PhantomData<I>,
}

impl<I: From<u32>, T> Table<I, T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { rows: Vec::with_capacity(capacity), index: PhantomData }
    }

    /// The index that the next row will get.
    pub fn next_index(&self) -> I {
        self.count().into()
    }

    pub fn push(&mut self, row: T) {
        self.rows.push(row);
    }

    pub fn indices(&self) -> impl Iterator<Item = I> + use<I, T> {
        (0..self.count()).map(I::from)
    }

    fn count(&self) -> u32 {
        u32::try_from(self.rows.len()).expect("memory runs out long before there are 2^32 ports")
    }
}

impl<I, T> Deref for Table<I, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.rows
    }
}

impl<I, T> DerefMut for Table<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.rows
    }
}

macro_rules! indices {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// For a vector that runs parallel to the table.
            pub fn position(self) -> usize {
                self.0 as usize
            }
        }

        impl From<u32> for $name {
            fn from(position: u32) -> Self {
                Self(position)
            }
        }

        impl<T> Index<$name> for Table<$name, T> {
            type Output = T;

            fn index(&self, index: $name) -> &T {
                &self.rows[index.position()]
            }
        }

        impl<T> IndexMut<$name> for Table<$name, T> {
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self.rows[index.position()]
            }
        }
    )*};
}
indices!(NodeIx, PortIx, CableIx);
