//! Each blob is an LZ4 frame, whose checksum finds the damage that SQLite cannot see.

use std::io::{self, BufWriter, Read, Write};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::event::HistoryError;

pub fn compress(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let info = FrameInfo::new().content_checksum(true).block_size(BlockSize::Max64KB);
    let mut out = BufWriter::new(FrameEncoder::with_frame_info(info, Vec::new()));
    write(&mut out)?;
    Ok(out.into_inner()?.finish()?)
}

pub fn decompress(blob: &[u8]) -> Result<Vec<u8>, HistoryError> {
    let mut bytes = Vec::new();
    FrameDecoder::new(blob).read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

pub fn to_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    compress(|out| Ok(serde_json::to_writer(out, value)?))
}

pub fn from_json<T: DeserializeOwned>(blob: &[u8]) -> Result<T, HistoryError> {
    serde_json::from_slice(&decompress(blob)?).map_err(damaged)
}

pub fn damaged(cause: impl std::error::Error) -> HistoryError {
    HistoryError::RecordDamaged { cause: cause.to_string() }
}
