//! The two kinds of line in a node's record. Blanks between their parts count for nothing, since mail and web pages
//! turn tabs into spaces or lose them.

use super::source::Address;
use super::types::HIGHEST_LMC;
use crate::formats::text::{self, excerpt, number};
use crate::types::{Guid, Lid, NodeType, PortNumber, Rate};
use crate::wire::ib::lids::LidRanges;

const NODE_KEYWORDS: [(&str, NodeType); 5] = [
    ("Switch", NodeType::SWITCH),
    ("Ca", NodeType::CA),
    ("Hca", NodeType::CA),
    ("Rt", NodeType::ROUTER),
    ("Router", NodeType::ROUTER),
];
const UNCLOSED_QUOTE: &str = "a quote is never closed: is the file cut short?";

/// `Switch 36 "S-0002c90300a00001" # "leaf01" enhanced port 0 lid 7 lmc 0`
pub struct Header<'a> {
    pub kind: NodeType,
    pub port_count: PortNumber,
    pub id: &'a str,
    pub comment: Comment<'a>,
}

/// `[1](2c90300100001) "S-0002c90300a00001"[5] # lid 9 lmc 0 "leaf01" lid 7 4xHDR`
pub struct PortLine<'a> {
    pub port: PortNumber,
    pub guid: Option<Guid>,
    pub peer_id: &'a str,
    pub peer_port: PortNumber,
    pub peer_guid: Option<Guid>,
    /// What stands before the comment, where ibsim takes its options.
    pub options: &'a str,
    pub comment: Comment<'a>,
}

/// What follows `#`. A description may itself hold quotes, so it runs from the first to the last.
#[derive(Default)]
pub struct Comment<'a> {
    pub before: &'a str,
    pub description: Option<&'a str>,
    pub after: &'a str,
}

/// None if the line is no header; an error if it starts like one and then goes wrong.
pub fn parse_header(line: &str) -> Option<Result<Header<'_>, String>> {
    let (keyword, rest) = line.split_at(line.find(|c: char| !c.is_ascii_alphabetic())?);
    let (_, kind) = NODE_KEYWORDS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(keyword))?;
    let (count, rest) = leading_digits(rest.trim_start())?;
    let rest = rest.trim_start().strip_prefix('"')?;
    let parse = || {
        let count = count.parse().ok().filter(|&count| count > 0).ok_or("a node has from 1 to 255 ports")?;
        let (id, rest) = rest.split_once('"').ok_or(UNCLOSED_QUOTE)?;
        let (_, comment) = split_comment(rest)?;
        Ok(Header { kind, port_count: count, id, comment })
    };
    Some(parse())
}

/// None if the line is no port line; an error if it starts like one and then goes wrong.
pub fn parse_port_line(line: &str) -> Option<Result<PortLine<'_>, String>> {
    let (port, rest) = bracketed(line)?;
    let (guid, rest) = skip_labels(port, rest);
    let rest = rest.strip_prefix('"')?;
    let parse = || {
        let (peer_id, rest) = rest.split_once('"').ok_or(UNCLOSED_QUOTE)?;
        let rest = rest.trim_start();
        let (peer_port, rest) = match bracketed(rest) {
            Some(found) => found,
            // ibsim's short form may leave it out; ibnetdiscover, whose ids have 16 digits, never does.
            None if !rest.starts_with('[') && peer_id.get(2..).and_then(text::guid).is_none() => ("1", rest),
            None => return Err("the peer's port is missing: is the file cut short?".into()),
        };
        let (peer_guid, rest) = skip_labels(peer_port, rest);
        let (options, comment) = split_comment(rest)?;
        let port = parse_port_number(port)?;
        let peer_port = parse_port_number(peer_port)?;
        Ok(PortLine { port, guid, peer_id, peer_port, peer_guid, options, comment })
    };
    Some(parse())
}

/// The digits that `text` starts with, and the rest.
fn leading_digits(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    (end > 0).then(|| text.split_at(end))
}

/// The number in a leading `[7]`, and the rest.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let (number, rest) = leading_digits(text.strip_prefix('[')?.trim_start())?;
    Some((number, rest.trim_start().strip_prefix(']')?))
}

pub fn parse_port_number(text: &str) -> Result<PortNumber, String> {
    text.parse().map_err(|_| format!("{} is not a port number: those end at 255", excerpt(text)))
}

pub fn parse_lid(text: &str) -> Result<Lid, String> {
    let lid = number(text).and_then(|lid| u32::try_from(lid).ok()).map(Lid).filter(|&lid| lid <= Lid::PERMISSIVE);
    lid.ok_or_else(|| format!("{} is not a LID: those end at 65535", excerpt(text)))
}

/// Passes over `[ext 3]` and parentheses. The last of those holds the port's GUID, unless it is one of ibdiagnet's
/// labels, such as `(1/32/1)` or the port's number again.
fn skip_labels<'a>(port: &str, mut rest: &'a str) -> (Option<Guid>, &'a str) {
    let mut last_label = "";
    let mut label_count = 0;
    loop {
        rest = rest.trim_start();
        if let Some((_, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            rest = after;
        } else if let Some((label, after)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            last_label = label.trim();
            label_count += 1;
            rest = after;
        } else {
            break;
        }
    }
    let may_be_guid = !last_label.is_empty() && (label_count > 1 || last_label != port);
    let guid = if may_be_guid { last_label.parse().ok() } else { None };
    (guid.filter(|&guid| guid != Guid(0)), rest)
}

/// What stands before the comment, and the comment.
fn split_comment(rest: &str) -> Result<(&str, Comment<'_>), String> {
    let Some((options, text)) = rest.split_once('#') else { return Ok((rest, Comment::default())) };
    let Some((before, quoted)) = text.split_once('"') else {
        return Ok((options, Comment { after: text, ..Comment::default() }));
    };
    let (description, after) = quoted.rsplit_once('"').ok_or(UNCLOSED_QUOTE)?;
    Ok((options, Comment { before, description: Some(description), after }))
}

/// The first `lid N` and `lmc N` among the words.
pub fn parse_address(words: &str) -> Result<Address, String> {
    let mut address = Address::default();
    let mut words = words.split_whitespace().peekable();
    while let Some(word) = words.next() {
        match (word, words.peek().filter(|value| value.starts_with(|c: char| c.is_ascii_digit()))) {
            ("lid", Some(value)) if address.lid.is_none() => address.lid = Some(parse_lid(value)?),
            ("lmc", Some(value)) if address.lmc.is_none() => {
                let lmc = value.parse().ok().filter(|&lmc| lmc <= HIGHEST_LMC);
                address.lmc = Some(lmc.ok_or_else(|| format!("{} is not an LMC: those end at 7", excerpt(value)))?);
            }
            _ => {}
        }
    }
    Ok(address)
}

/// A rate such as `4xHDR` or `4x HDR` among the words.
pub fn parse_rate(words: &str) -> Result<Option<Rate>, String> {
    let mut words = words.split_whitespace();
    let split = |word| {
        let (lanes, rest) = leading_digits(word).filter(|&(lanes, _)| lanes != "0")?;
        Some((lanes, rest.strip_prefix(['x', 'X'])?))
    };
    let Some((lanes, speed)) = words.find_map(split) else { return Ok(None) };
    let speed = if speed.is_empty() { words.next().unwrap_or_default() } else { speed };
    match (lanes.parse(), speed.parse()) {
        (Ok(width), Ok(speed)) => Ok(Some(Rate { width, speed })),
        _ => Err(format!("ignored the unknown rate {}", excerpt(&format!("{lanes}x{speed}")))),
    }
}
