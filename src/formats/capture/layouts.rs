//! Which field tables describe a MAD, and where in it they apply. A dialect that is to be shown, and not blanked,
//! gets its tables here.

use std::ops::Range;

use crate::wire::field::FieldTable;
use crate::wire::ib::cm;
use crate::wire::ib::notice::{Notice, Trap};
use crate::wire::ib::perf;
use crate::wire::ib::smp::{self, SmpHeader};
use crate::wire::ib::vendor_class::{self, VendorHeader};
use crate::wire::mad::{Class, Header, base_version};
use crate::wire::sa::{self, SaHeader};
use crate::wire::{Attribute, Layout, opa};

/// How the MADs of one class and version are laid out after the common header.
pub struct ClassLayout {
    /// Its offsets count from the start of the MAD. None if the class has only reserved bytes before its data.
    pub header: Option<FieldTable>,
    /// Where the attribute, or the SA's records, lie.
    pub data: Range<usize>,
    /// None if the attribute is unknown.
    pub attribute: Option<FieldTable>,
}

impl ClassLayout {
    /// None for a base version, class or class version whose layouts fabtop does not have.
    pub fn of(header: &Header) -> Option<Self> {
        if header.base_version == base_version::OMNI_PATH && header.class_version == opa::mad::CLASS_VERSION {
            return Self::of_omni_path(header);
        }
        if header.base_version != base_version::INFINIBAND || header.class_version != header.class.version() {
            return None;
        }
        match header.class {
            Class::SUBNET | Class::DIRECTED => Some(Self {
                header: Some(SmpHeader::table()),
                data: smp::DATA..smp::DATA + smp::DATA_SIZE,
                attribute: smp::attribute(header.attribute),
            }),
            Class::PERF => {
                Some(Self { header: None, data: perf::DATA..usize::MAX, attribute: perf::attribute(header.attribute) })
            }
            Class::CM => {
                Some(Self { header: None, data: cm::DATA..usize::MAX, attribute: cm::attribute(header.attribute) })
            }
            Class::VENDOR => {
                let contents = vendor_class::contents(header);
                Some(Self {
                    header: Some(VendorHeader::table()),
                    data: contents.map_or(vendor_class::DATA, |(start, _)| start)..usize::MAX,
                    attribute: contents.map(|(_, table)| table),
                })
            }
            Class::SA => Some(Self {
                header: Some(SaHeader::table()),
                data: sa::DATA..usize::MAX,
                attribute: sa::attribute(header.attribute),
            }),
            _ => None,
        }
    }

    fn of_omni_path(header: &Header) -> Option<Self> {
        let (class_header, start, attribute) = match header.class {
            Class::SUBNET | Class::DIRECTED => (
                Some(opa::smp::SmpHeader::table()),
                opa::smp::data_offset(header.class),
                opa::smp::attribute(header.attribute),
            ),
            Class::PERF => (None, opa::perf::DATA, opa::perf::attribute(header.attribute)),
            Class::SA => (Some(SaHeader::table()), sa::DATA, opa::sa::attribute(header.attribute)),
            _ => return None,
        };
        Some(Self { header: class_header, data: start..usize::MAX, attribute })
    }

    /// The bytes that belong to each copy of the attribute: one range, or any number for an SA table and for
    /// the ports or blocks of an Omni-Path SMP.
    pub fn places(&self, header: &Header, mad: &[u8]) -> Vec<Range<usize>> {
        let end = self.data.end.min(mad.len());
        let stride = match rmpp_header(header, mad) {
            Some(table) if table.attribute_offset > 0 => usize::from(table.attribute_offset) * 8,
            _ => self.block_size(header).unwrap_or(end.max(1)),
        };
        (self.data.start..end).step_by(stride).map(|start| start..end.min(start + stride)).collect()
    }

    fn block_size(&self, header: &Header) -> Option<usize> {
        let has_blocks = header.base_version == base_version::OMNI_PATH
            && header.class.is_smp()
            && opa::mad::count_in(header.modifier) > 1;
        if !has_blocks {
            return None;
        }
        let (_, fields) = self.attribute?;
        // A block may end in reserved bytes, which its fields do not show.
        let size =
            opa::checks::block_size(header.attribute).or_else(|| fields.iter().map(|field| field.span().end).max());
        size.map(opa::mad::padded)
    }
}

/// The SA's header, if RMPP carries the message.
pub fn rmpp_header(header: &Header, mad: &[u8]) -> Option<SaHeader> {
    if header.class != Class::SA {
        return None;
    }
    SaHeader::decode(mad).ok().filter(|sa| sa.rmpp_flags & sa::RMPP_ACTIVE != 0)
}

/// Where in a notice its details lie.
pub fn details_span(header: &Header) -> Range<usize> {
    if header.base_version == base_version::OMNI_PATH {
        opa::notice::Notice::DETAILS..opa::notice::Notice::SIZE
    } else {
        Notice::DETAILS..Notice::SIZE
    }
}

/// What a notice holds there.
pub enum Details {
    Known(FieldTable),
    /// No table, but no key either.
    Harmless,
    /// A vendor's own, or a trap from the future.
    Unknown,
}

/// None unless `attribute` is a notice that is long enough to have details. It may have been cut short.
pub fn notice_details(header: &Header, attribute: &[u8]) -> Option<Details> {
    if header.attribute != Notice::ID || attribute.len() <= details_span(header).start {
        return None;
    }
    let mut start = [0; Notice::SIZE];
    start[..Notice::DETAILS].copy_from_slice(&attribute[..Notice::DETAILS]);
    let notice = Notice::decode(&start).ok()?;
    // Both dialects start alike, up to the trap's number.
    let is_omni_path = header.base_version == base_version::OMNI_PATH;
    Some(match if is_omni_path { opa::notice::details_table(notice.trap) } else { notice.trap.details_table() } {
        _ if !notice.generic => Details::Unknown,
        Some(table) => Details::Known(table),
        None if notice.trap == Trap::BAD_SWITCH_P_KEY => Details::Harmless,
        None => Details::Unknown,
    })
}
