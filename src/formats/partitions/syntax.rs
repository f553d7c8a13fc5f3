//! The entries of partitions.conf as they are written: `NAME=KEY, FLAGS : MEMBERS AND GROUPS ;`

use std::ops::RangeInclusive;

use super::{Member, Membership, Ports};
use crate::formats::error::Warnings;
use crate::formats::text::{self, excerpt};
use crate::formats::{Error, Warning};
use crate::types::{Gid, Guid, Mtu, PKey};

/// Many times what a subnet has P_Keys, since a partition may be defined in parts.
const MOST_DEFINITIONS: usize = 500_000;

#[derive(Default)]
pub struct Definition {
    pub line: usize,
    pub name: String,
    pub key: Option<u16>,
    pub flags: Flags,
    pub ipoib: bool,
    pub index0: bool,
    pub members: Vec<Member>,
    /// Each with its line.
    pub groups: Vec<(usize, Gid, Flags)>,
    default_membership: Membership,
}

/// The settings of a multicast group.
#[derive(Clone, Copy, PartialEq)]
pub struct Flags {
    pub mtu: Mtu,
    pub rate: u8,
    pub sl: u8,
    /// A bit for each.
    pub scopes: u16,
    pub q_key: u32,
    pub traffic_class: u8,
    pub flow_label: u32,
}

impl Default for Flags {
    fn default() -> Self {
        Self { mtu: Mtu::B2048, rate: 3, sl: 0, scopes: 0, q_key: 0, traffic_class: 0, flow_label: 0 }
    }
}

/// `name` or `name=value`
type Item<'a> = (&'a str, Option<&'a str>);

fn items(text: &str) -> impl Iterator<Item = Item<'_>> {
    text.split(',').map(|item| match item.split_once('=') {
        Some((name, value)) => (name.trim(), Some(value.trim())),
        None => (item.trim(), None),
    })
}

/// OpenSM takes any start of a keyword.
fn abbreviates(word: &str, keyword: &str) -> bool {
    !word.is_empty() && keyword.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

/// A leading 0 means octal, as in C.
fn number(word: &str) -> Option<u64> {
    match word.as_bytes() {
        [b'0', b'0'..=b'9', ..] => u64::from_str_radix(word, 8).ok(),
        _ => text::number(word),
    }
}

fn membership(word: &str) -> Option<Membership> {
    let kinds = [("full", Membership::Full), ("both", Membership::Both), ("limited", Membership::Limited)];
    kinds.into_iter().find(|(keyword, _)| abbreviates(word, keyword)).map(|(_, kind)| kind)
}

pub fn parse(text: &str, warnings: &mut Warnings) -> Result<Vec<Definition>, Error> {
    let no_colon = |(line, head): (usize, String)| {
        let example = "Default=0x7fff, ipoib : ALL=full ;";
        Error::at(line, format_args!("expected a partition such as `{example}`, but found {}", excerpt(head.trim())))
    };
    let mut definitions = Vec::new();
    // At most one of them is set: the text before an entry's colon so far, or the entry after it.
    let (mut head, mut open): (Option<(usize, String)>, Option<Definition>) = (None, None);
    for line in text::lines(text) {
        let (number, line) = line?;
        let at = |cause| Error::at(number, cause);
        let mut warn = |cause: String| warnings.push(Warning::at(number, cause));
        for piece in line.split('#').next().unwrap_or_default().split_inclusive(';') {
            let mut body = piece.trim_end_matches(';');
            if open.is_none() && !body.trim().is_empty() {
                let (first, so_far) = head.get_or_insert((number, String::new()));
                let (more, rest) = body.split_once(':').map_or((body, None), |(more, rest)| (more, Some(rest)));
                *so_far += "\n";
                *so_far += more;
                if let Some(rest) = rest {
                    open = Some(Definition::new(*first, so_far, &mut warn).map_err(|cause| Error::at(*first, cause))?);
                    (head, body) = (None, rest);
                }
            }
            if let Some(definition) = &mut open {
                definition.add(number, body, &mut warn).map_err(at)?;
            }
            if piece.ends_with(';') {
                head.take().map(no_colon).map_or(Ok(()), Err)?;
                definitions.extend(open.take());
            }
            if definitions.len() > MOST_DEFINITIONS {
                return Err(at(format!("more entries than the limit of {MOST_DEFINITIONS}")));
            }
        }
    }
    head.map(no_colon).map_or(Ok(()), Err)?;
    if let Some(definition) = open {
        warnings.push(Warning::at(definition.line, "this partition has no `;` at its end: is the file cut short?"));
        definitions.push(definition);
    }
    Ok(definitions)
}

impl Definition {
    fn new(line: usize, head: &str, warn: &mut impl FnMut(String)) -> Result<Self, String> {
        let mut items = items(head);
        let (name, key) = match items.next().unwrap_or_default() {
            (key, None) if key.starts_with(|c: char| c.is_ascii_digit()) => ("", Some(key)),
            named => named,
        };
        if let Some((stray, _)) = name.split_once('\n') {
            return Err(format!("{} is no partition: a comment starts with `#`", excerpt(stray)));
        }
        let key = key.map(|key| {
            let value = number(key).and_then(|key| key.try_into().ok());
            value.map(|key| PKey(key).base()).ok_or_else(|| format!("{} is not a P_Key, such as 0x7fff", excerpt(key)))
        });
        let key = key.transpose()?.filter(|&key| key != 0);
        let mut definition = Self { line, name: name.into(), key, ..Self::default() };
        for (flag, value) in items.filter(|(flag, _)| !flag.is_empty()) {
            if abbreviates(flag, "ipoib") {
                definition.ipoib = true;
            } else if flag == "indx0" {
                definition.index0 = true;
            } else if abbreviates(flag, "defmember") {
                definition.set_default(value.unwrap_or_default(), warn);
            } else {
                definition.flags.set((flag, value), warn)?;
            }
        }
        Ok(definition)
    }

    fn set_default(&mut self, word: &str, warn: &mut impl FnMut(String)) {
        match membership(word.trim()) {
            Some(membership) => self.default_membership = membership,
            None => warn(format!("ignored defmember {}: use full, limited or both", excerpt(word))),
        }
    }

    /// Takes one line's worth of members and groups.
    fn add(&mut self, line: usize, mut body: &str, warn: &mut impl FnMut(String)) -> Result<(), String> {
        // OpenSM's manual has `NAME=KEY : defmember=limited : MEMBERS`.
        if let Some((before, after)) = body.split_once(':')
            && let Some(("defmember", Some(word))) = items(before).next()
        {
            self.set_default(word, warn);
            body = after;
        }
        let mut items = items(body).filter(|&item| item != ("", None));
        while let Some((name, value)) = items.next() {
            if name.eq_ignore_ascii_case("mgid") {
                let mgid = value.and_then(|gid| gid.parse().ok()).filter(|gid: &Gid| gid.is_multicast());
                let mgid = mgid.ok_or("mgid needs a multicast GID, such as ff12:401b::1")?;
                // A group's settings take up the rest of its line. It inherits all but the traffic class.
                let mut flags = Flags { traffic_class: 0, ..self.flags };
                items.try_for_each(|item| flags.set(item, warn))?;
                self.groups.push((line, mgid, flags));
            } else if name != "NONE" {
                let ports = ports(name).ok_or_else(|| {
                    let keywords = "ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or SELF";
                    let hint = if body.contains(':') { ": is the `;` before it missing?" } else { "" };
                    format!("{} is not a port GUID, {keywords}{hint}", excerpt(name))
                })?;
                let membership = value.map_or(self.default_membership, |word| {
                    membership(word).unwrap_or_else(|| {
                        warn(format!("{} is not full, limited or both: taking limited", excerpt(word)));
                        Membership::Limited
                    })
                });
                self.members.push(Member { ports, membership });
            }
        }
        Ok(())
    }
}

fn ports(word: &str) -> Option<Ports> {
    let keywords = [
        ("ALL", Ports::All),
        ("ALL_CAS", Ports::AllCas),
        ("ALL_SWITCHES", Ports::AllSwitches),
        ("ALL_ROUTERS", Ports::AllRouters),
        ("SELF", Ports::SubnetManager),
    ];
    if let Some((_, ports)) = keywords.into_iter().find(|(keyword, _)| abbreviates(word, keyword)) {
        return Some(ports);
    }
    let decimal = word.parse().ok().filter(|_| !word.starts_with('0')).map(Guid);
    decimal.or_else(|| text::guid(word)).filter(|&guid| guid != Guid(0)).map(Ports::One)
}

impl Flags {
    fn set(&mut self, (flag, value): Item, warn: &mut impl FnMut(String)) -> Result<(), String> {
        let within = |range: RangeInclusive<u64>, hint: &str| {
            let value = value.and_then(number).filter(|value| range.contains(value));
            value.ok_or_else(|| format!("{flag} needs a value from {} to {}{hint}", range.start(), range.end()))
        };
        let keywords = ["mtu", "rate", "scope", "Q_Key", "TClass", "sl", "FlowLabel"];
        match keywords.into_iter().find(|keyword| abbreviates(flag, keyword)) {
            Some("mtu") => self.mtu = Mtu(within(1..=5, ": 4 stands for 2048 and 5 for 4096")? as u8),
            Some("rate") => self.rate = within(2..=63, ": 3 stands for 10 Gb/s and 7 for 40")? as u8,
            Some("scope") => self.scopes |= 1 << within(1..=15, "")?,
            Some("Q_Key") => self.q_key = within(0..=u32::MAX.into(), "")? as u32,
            Some("TClass") => self.traffic_class = within(0..=255, "")? as u8,
            Some("sl") => self.sl = within(0..=15, "")? as u8,
            Some("FlowLabel") => self.flow_label = within(0..=0xf_ffff, "")? as u32,
            _ => warn(format!("ignored {}, which is no setting here", excerpt(flag))),
        }
        Ok(())
    }
}
