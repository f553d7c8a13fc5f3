//! A value that is kept as compressed bytes, since every port has one and it is seldom looked at.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Clones share the bytes. They never leave the process, so the format is free to change.
#[derive(Clone)]
pub struct Packed<T> {
    bytes: Arc<[u8]>,
    holds: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Packed<T> {
    pub fn new(value: &T) -> Self {
        let plain = postcard::to_stdvec(value).expect("the type has no sequence of unknown length");
        Self { bytes: lz4_flex::compress_prepend_size(&plain).into(), holds: PhantomData }
    }

    pub fn unpack(&self) -> T {
        let plain = lz4_flex::decompress_size_prepended(&self.bytes).expect("`new` has compressed these bytes");
        postcard::from_bytes(&plain).expect("`new` has made these bytes of the same type")
    }
}
