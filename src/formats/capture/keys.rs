//! Takes the keys out of a MAD. It fails closed: bytes whose layout is unknown may hold a key, so they go too.
//!
//! That covers the keys of unknown vendor classes, the keys of congestion control, and all of a dialect without tables.

use std::ops::Range;

use super::connections;
use super::layouts::{ClassLayout, Details, details_span, notice_details};
use crate::wire::field::{Field, Kind};
use crate::wire::ib::notice::Notice;
use crate::wire::mad::{Class, Header, base_version};
use crate::wire::opa::smp::Aggregate;
use crate::wire::{Attribute, Layout, opa};

/// Zeroes every key, even in a message that has been cut short.
pub fn blank_keys(mad: &mut [u8]) {
    let Ok(header) = Header::decode(mad) else { return };
    let Some(layout) = ClassLayout::of(&header) else {
        return zero(mad, Header::SIZE..usize::MAX);
    };
    match layout.header {
        Some((_, fields)) => zero_secrets(mad, fields),
        // Later versions of the standard put the class's key there.
        None => zero(mad, Header::SIZE..layout.data.start),
    }
    let Some((_, fields)) = layout.attribute else {
        return zero(mad, layout.data);
    };
    if header.base_version == base_version::OMNI_PATH && header.class.is_smp() && header.attribute == Aggregate::ID {
        return blank_parts(&header, mad.get_mut(layout.data.start..).unwrap_or_default());
    }
    let size = fields.iter().map(|field| field.span().end).max().unwrap_or(0);
    if header.class == Class::CM {
        // Applications hand each other the keys to their memory in the private data.
        let known_end = connections::addresses(&header, mad).map_or(layout.data.start + size, |known| known.place.end);
        return zero(mad, known_end..usize::MAX);
    }
    let may_hold_keys = header.attribute == Notice::ID || fields.iter().any(|field| field.kind == Kind::Secret);
    if !may_hold_keys {
        return;
    }
    let places = layout.places(&header, mad);
    if places.len() > 1 && places[0].len() < size {
        // A table whose records would overlap is not laid out as our fields say.
        return zero(mad, layout.data);
    }
    for place in places {
        let attribute = &mut mad[place];
        zero_secrets(attribute, fields);
        blank_notice_details(&header, attribute);
        // What follows the last field could be further records, of a table that does not say how far apart they are.
        zero(attribute, size..usize::MAX);
    }
}

/// Keeps the parts of an Aggregate that are known to hold no key, and of any other only its header.
fn blank_parts(header: &Header, data: &mut [u8]) {
    let parts: Vec<Aggregate> = Aggregate::parts(data, header.modifier).map(|(part, _)| part).collect();
    let mut start = 0;
    for part in parts {
        let end = start + Aggregate::SIZE + 8 * usize::from(part.length);
        let fields = opa::smp::attribute(part.part_attribute).map(|(_, fields)| fields);
        let is_nested = matches!(part.part_attribute, Aggregate::ID | Notice::ID);
        if is_nested || fields.is_none_or(|fields| fields.iter().any(|field| field.kind == Kind::Secret)) {
            zero(data, start + Aggregate::SIZE..end);
        }
        start = end;
    }
    zero(data, start..usize::MAX);
}

fn blank_notice_details(header: &Header, attribute: &mut [u8]) {
    match notice_details(header, attribute) {
        Some(Details::Known((_, fields))) => zero_secrets(&mut attribute[details_span(header).start..], fields),
        Some(Details::Unknown) => zero(attribute, details_span(header)),
        Some(Details::Harmless) | None => {}
    }
}

fn zero_secrets(bytes: &mut [u8], fields: &[Field]) {
    for field in fields.iter().filter(|field| field.kind == Kind::Secret) {
        zero(bytes, field.span());
    }
}

/// As much of `span` as there is.
fn zero(bytes: &mut [u8], span: Range<usize>) {
    let end = span.end.min(bytes.len());
    bytes[span.start.min(end)..end].fill(0);
}
