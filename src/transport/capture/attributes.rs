//! Which field tables describe a MAD, and where in it they apply.

use std::ops::Range;

use crate::wire::field::{Field, Kind};
use crate::wire::ib::notice::{ChangeDetails, GidDetails, Notice, PortDetails, SwitchDetails, Trap};
use crate::wire::ib::{perf, smp};
use crate::wire::mad::{Class, Header, payload};
use crate::wire::sa::{self, SaHeader};
use crate::wire::{Attribute, Layout};

/// The M_Key of an SMP. Other classes but the SA keep their keys in the same place.
const KEY: Range<usize> = 24..32;
/// Where a notice's details start, and where the notice of a bad M_Key quotes the key that was tried.
const DETAILS: usize = 10;
const QUOTED_KEY: Range<usize> = 24..32;

/// A layout's name and fields.
pub type Table = (&'static str, &'static [Field]);

pub fn table<L: Layout>() -> Table {
    (L::NAME, L::fields())
}

/// The table of the attribute that the header names.
pub fn attribute(header: &Header) -> Option<Table> {
    match header.class {
        Class::SUBNET | Class::DIRECTED => smp::attribute(header.attribute),
        Class::PERF => perf::attribute(header.attribute),
        Class::SA => sa::attribute(header.attribute),
        _ => None,
    }
}

/// The table of the details of the notice at `at`, if one is there, and where they start.
pub fn details(header: &Header, mad: &[u8], at: usize) -> Option<(Table, usize)> {
    let notice = notice(header, mad, at).filter(|notice| notice.generic)?;
    let table = match notice.trap {
        trap if (Trap::PORT_IN_SERVICE..=Trap::GROUP_DELETED).contains(&trap) => table::<GidDetails>(),
        trap if (Trap::LINK_INTEGRITY..=Trap::FLOW_CONTROL).contains(&trap) => table::<PortDetails>(),
        Trap::LINK_STATE => table::<SwitchDetails>(),
        Trap::LOCAL_CHANGE => table::<ChangeDetails>(),
        _ => return None,
    };
    Some((table, at + DETAILS))
}

fn notice(header: &Header, mad: &[u8], at: usize) -> Option<Notice> {
    (header.attribute == Notice::ID).then(|| payload(mad, at).ok())?
}

/// Where each copy of the attribute starts: one place, or for an SA table any number.
pub fn places(header: &Header, mad: &[u8]) -> impl Iterator<Item = usize> + use<> {
    let (first, one) = (if header.class == Class::SA { sa::DATA } else { smp::DATA }, mad.len().max(1));
    let table =
        SaHeader::decode(mad).ok().filter(|sa| header.class == Class::SA && sa.rmpp_flags & sa::RMPP_ACTIVE != 0);
    let stride = table.map(|sa| usize::from(sa.attribute_offset) * 8).filter(|stride| *stride > 0);
    (first..mad.len()).step_by(stride.unwrap_or(one))
}

/// Zeroes every key, even in a message that has been cut short.
pub fn blank_keys(mad: &mut [u8]) {
    let Ok(header) = Header::decode(mad) else { return };
    match header.class {
        Class::SA => blank_fields(mad, 0, SaHeader::fields()),
        Class::SUBNET | Class::DIRECTED | Class::PERF => zero(mad, 0, KEY),
        _ => {}
    }
    let Some((_, fields)) = attribute(&header) else { return };
    for at in places(&header, mad) {
        blank_fields(mad, at, fields);
        if notice(&header, mad, at).is_some_and(|notice| notice.trap == Trap::BAD_M_KEY) {
            zero(mad, at, QUOTED_KEY);
        }
    }
}

fn blank_fields(mad: &mut [u8], at: usize, fields: &[Field]) {
    fields.iter().filter(|field| field.kind == Kind::Secret).for_each(|field| zero(mad, at, field.span()));
}

fn zero(mad: &mut [u8], at: usize, span: Range<usize>) {
    let clamp = |offset: usize| (at + offset).min(mad.len());
    let span = clamp(span.start)..clamp(span.end);
    mad[span].fill(0);
}
