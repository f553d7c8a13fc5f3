//! Finding the records in a reply of the SA.

use serde::{Deserialize, Serialize};

use super::header::{DATA, SaHeader};
use crate::wire::Layout;
use crate::wire::mad::{Header, Method, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum MalformedReply {
    #[error("it has only {bytes} bytes")]
    TooShort { bytes: usize },
    #[error("its records have {found} bytes, not {expected}")]
    RecordSize { found: usize, expected: usize },
}

/// The records of a reply, each `size` bytes long. A refusal has none.
pub fn records_in(reply: &[u8], size: usize) -> Result<impl Iterator<Item = &[u8]>, MalformedReply> {
    let too_short = MalformedReply::TooShort { bytes: reply.len() };
    let mut data = reply.get(DATA..).ok_or(too_short)?;
    let header = Header::decode(reply).map_err(|_| too_short)?;
    let sa_header = SaHeader::decode(reply).map_err(|_| too_short)?;

    let is_table = matches!(header.method, Method::GET_TABLE_RESP | Method::GET_MULTI_RESP);
    let mut stride = usize::from(sa_header.attribute_offset) * 8;
    if header.status != Status::OK || is_table && stride == 0 {
        data = &[];
        stride = size;
    } else if !is_table {
        stride = size.min(data.len());
        data = &data[..stride];
    }
    if stride < size {
        return Err(MalformedReply::RecordSize { found: stride, expected: size });
    }
    Ok(data.chunks(stride).filter_map(move |record| record.get(..size)))
}
