//! The entries of partitions.conf as they are written: `NAME=KEY, FLAGS : MEMBERS AND GROUPS ;`

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::groups::{GroupDefinition, GroupSettings};
use super::types::{Member, Membership, Ports};
use crate::formats::error::{Error, Warning, Warnings};
use crate::formats::text::{self, excerpt};
use crate::types::{Gid, Guid, Mtu, PKey};

/// Many times what a subnet has P_Keys, since a partition may be defined in parts.
const MOST_DEFINITIONS: usize = 500_000;

const MEMBERSHIPS: [(&str, Membership); 3] =
    [("full", Membership::Full), ("both", Membership::Both), ("limited", Membership::Limited)];
/// An abbreviation stands for the first that it fits.
const PORT_KEYWORDS: [(&str, Ports); 5] = [
    ("ALL", Ports::All),
    ("ALL_CAS", Ports::AllCas),
    ("ALL_SWITCHES", Ports::AllSwitches),
    ("ALL_ROUTERS", Ports::AllRouters),
    ("SELF", Ports::SubnetManager),
];
/// NVIDIA's subnet manager takes this for all virtual ports.
const VIRTUAL_PORTS: &str = "ALL_VCAS";

/// One entry.
#[derive(Default)]
pub struct Definition {
    pub line: usize,
    pub name: String,
    /// Without the membership bit.
    pub pkey: Option<PKey>,
    pub settings: GroupSettings,
    pub ipoib: bool,
    pub index0: bool,
    pub members: Vec<Member>,
    pub groups: Vec<GroupDefinition>,
    default_membership: Membership,
}

pub fn parse(text: &str, warnings: &mut Warnings) -> Result<Vec<Definition>, Error> {
    let mut definitions = Vec::new();
    let mut state = State::BetweenEntries;
    for line in text::lines(text) {
        let (number, line) = line?;
        let mut warn = |cause: String| warnings.push(Warning::at(number, cause));
        for piece in text::without_comment(line).split_inclusive(';') {
            state = state.read(number, piece.trim_end_matches(';'), &mut warn)?;
            if piece.ends_with(';') {
                definitions.extend(state.end_entry()?);
                state = State::BetweenEntries;
            }
            if definitions.len() > MOST_DEFINITIONS {
                return Err(Error::at(number, format_args!("more entries than the limit of {MOST_DEFINITIONS}")));
            }
        }
    }
    if let Some(definition) = state.end_entry()? {
        warnings.push(Warning::at(definition.line, "this partition has no `;` at its end: is the file cut short?"));
        definitions.push(definition);
    }
    Ok(definitions)
}

/// An entry may span lines, and a line may hold several entries.
enum State {
    BetweenEntries,
    BeforeColon { first_line: usize, head: String },
    AfterColon(Definition),
}

impl State {
    /// Takes in a part of a line that holds no `;`.
    fn read(self, line: usize, text: &str, warn: &mut impl FnMut(String)) -> Result<Self, Error> {
        match self {
            _ if text.trim().is_empty() => Ok(self),
            Self::BetweenEntries => Self::BeforeColon { first_line: line, head: String::new() }.read(line, text, warn),
            Self::BeforeColon { first_line, mut head } => {
                head.push('\n');
                let Some((rest_of_head, body)) = text.split_once(':') else {
                    head.push_str(text);
                    return Ok(Self::BeforeColon { first_line, head });
                };
                head.push_str(rest_of_head);
                let definition =
                    Definition::new(first_line, &head, warn).map_err(|cause| Error::at(first_line, cause))?;
                Self::AfterColon(definition).read(line, body, warn)
            }
            Self::AfterColon(mut definition) => {
                definition.read_body(line, text, warn).map_err(|cause| Error::at(line, cause))?;
                Ok(Self::AfterColon(definition))
            }
        }
    }

    fn end_entry(self) -> Result<Option<Definition>, Error> {
        match self {
            Self::BetweenEntries => Ok(None),
            Self::BeforeColon { first_line, head } => {
                let expected = "expected a partition such as `Default=0x7fff, ipoib : ALL=full ;`";
                Err(Error::at(first_line, format_args!("{expected}, but found {}", excerpt(head.trim()))))
            }
            Self::AfterColon(definition) => Ok(Some(definition)),
        }
    }
}

impl Definition {
    /// `head` is all that stands before the colon.
    fn new(line: usize, head: &str, warn: &mut impl FnMut(String)) -> Result<Self, String> {
        let mut items = items(head);
        let first = items.next().unwrap_or_default();
        let is_bare_pkey = first.value.is_none() && first.name.starts_with(|c: char| c.is_ascii_digit());
        let Item { name, value: pkey } = if is_bare_pkey { Item { name: "", value: Some(first.name) } } else { first };
        if let Some((stray, _)) = name.split_once('\n') {
            return Err(format!("{} is no partition: a comment starts with `#`", excerpt(stray)));
        }
        let mut definition = Self { line, name: name.into(), ..Self::default() };
        if let Some(pkey) = pkey {
            definition.pkey = parse_pkey(pkey)?;
        }
        for flag in items.filter(|flag| !flag.name.is_empty()) {
            if abbreviates(flag.name, "ipoib") {
                definition.ipoib = true;
            } else if flag.name == "indx0" {
                definition.index0 = true;
            } else if abbreviates(flag.name, "defmember") {
                definition.set_default_membership(flag.value.unwrap_or_default(), warn);
            } else {
                apply_group_setting(&mut definition.settings, flag, warn)?;
            }
        }
        Ok(definition)
    }

    fn set_default_membership(&mut self, word: &str, warn: &mut impl FnMut(String)) {
        match look_up(word.trim(), &MEMBERSHIPS) {
            Some(membership) => self.default_membership = membership,
            None => warn(format!("ignored defmember {}: use full, limited or both", excerpt(word))),
        }
    }

    /// Takes one line's worth of members and groups.
    fn read_body(&mut self, line: usize, mut body: &str, warn: &mut impl FnMut(String)) -> Result<(), String> {
        // OpenSM's manual has `NAME=KEY : defmember=limited : MEMBERS`.
        if let Some((before, after)) = body.split_once(':')
            && let Some(Item { name: "defmember", value: Some(word) }) = items(before).next()
        {
            self.set_default_membership(word, warn);
            body = after;
        }
        let mut items = items(body).filter(|item| !item.name.is_empty() || item.value.is_some());
        while let Some(item) = items.next() {
            if item.name.eq_ignore_ascii_case("mgid") {
                // A group's settings take up the rest of its line.
                return self.add_group(line, item, items, warn);
            } else if let Some(ports) = parse_ports(item.name) {
                self.add_member(ports, item.value, warn);
            } else if abbreviates(item.name, VIRTUAL_PORTS) {
                warn(format!("ignored {VIRTUAL_PORTS}: fabtop does not manage virtual ports"));
            } else if item.name != "NONE" {
                let keywords = "ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or SELF";
                let hint = if body.contains(':') { ": is the `;` before it missing?" } else { "" };
                return Err(format!("{} is not a port GUID, {keywords}{hint}", excerpt(item.name)));
            }
        }
        Ok(())
    }

    fn add_member(&mut self, ports: Ports, membership: Option<&str>, warn: &mut impl FnMut(String)) {
        let membership = match membership {
            None => self.default_membership,
            Some(word) => look_up(word, &MEMBERSHIPS).unwrap_or_else(|| {
                warn(format!("{} is not full, limited or both: taking limited", excerpt(word)));
                Membership::Limited
            }),
        };
        self.members.push(Member { ports, membership });
    }

    fn add_group<'a>(
        &mut self,
        line: usize,
        mgid: Item,
        flags: impl Iterator<Item = Item<'a>>,
        warn: &mut impl FnMut(String),
    ) -> Result<(), String> {
        let mgid = mgid.value.and_then(|gid| gid.parse().ok()).filter(|gid: &Gid| gid.is_multicast());
        let mgid = mgid.ok_or("mgid needs a multicast GID, such as ff12:401b::1")?;
        // A group inherits all of its partition's settings but the traffic class.
        let mut settings = GroupSettings { traffic_class: 0, ..self.settings };
        for flag in flags {
            apply_group_setting(&mut settings, flag, warn)?;
        }
        self.groups.push(GroupDefinition { line, mgid, settings });
        Ok(())
    }
}

/// `name` or `name=value`
#[derive(Clone, Copy, Default)]
struct Item<'a> {
    name: &'a str,
    value: Option<&'a str>,
}

impl Item<'_> {
    fn number_within<T: TryFrom<u64> + PartialOrd + Display>(
        self,
        range: RangeInclusive<T>,
        hint: &str,
    ) -> Result<T, String> {
        let value = self.value.and_then(parse_number).filter(|value| range.contains(value));
        value.ok_or_else(|| format!("{} needs a value from {} to {}{hint}", self.name, range.start(), range.end()))
    }
}

fn items(text: &str) -> impl Iterator<Item = Item<'_>> {
    text.split(',').map(|item| match item.split_once('=') {
        Some((name, value)) => Item { name: name.trim(), value: Some(value.trim()) },
        None => Item { name: item.trim(), value: None },
    })
}

/// OpenSM takes any start of a keyword (osm_prtn_config.c compares only as many letters as were written).
fn abbreviates(word: &str, keyword: &str) -> bool {
    !word.is_empty() && keyword.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

fn look_up<T: Copy>(word: &str, keywords: &[(&str, T)]) -> Option<T> {
    keywords.iter().find(|(keyword, _)| abbreviates(word, keyword)).map(|&(_, meaning)| meaning)
}

/// A leading 0 means octal, as in C. None also if it does not fit.
fn parse_number<T: TryFrom<u64>>(word: &str) -> Option<T> {
    let number = match word.as_bytes() {
        [b'0', b'0'..=b'9', ..] => u64::from_str_radix(word, 8).ok()?,
        _ => text::number(word)?,
    };
    number.try_into().ok()
}

/// 0 asks for any free P_Key, as leaving it out does.
fn parse_pkey(word: &str) -> Result<Option<PKey>, String> {
    let number = parse_number(word).ok_or_else(|| format!("{} is not a P_Key, such as 0x7fff", excerpt(word)))?;
    let base = PKey(number).base();
    Ok((base != 0).then_some(PKey(base)))
}

fn parse_ports(word: &str) -> Option<Ports> {
    if let Some(ports) = look_up(word, &PORT_KEYWORDS) {
        return Some(ports);
    }
    let guid = match word.parse() {
        Ok(decimal) if !word.starts_with('0') => Guid(decimal),
        _ => text::guid(word)?,
    };
    (guid != Guid(0)).then_some(Ports::One(guid))
}

/// The ranges are those of the fields of an MCMemberRecord.
fn apply_group_setting(settings: &mut GroupSettings, flag: Item, warn: &mut impl FnMut(String)) -> Result<(), String> {
    // An abbreviation stands for the first that it fits.
    let keywords = ["mtu", "rate", "scope", "Q_Key", "TClass", "sl", "FlowLabel"];
    match keywords.into_iter().find(|keyword| abbreviates(flag.name, keyword)) {
        Some("mtu") => settings.mtu = Mtu(flag.number_within(1..=5, ": 4 stands for 2048 and 5 for 4096")?),
        Some("rate") => settings.rate = flag.number_within(2..=63, ": 3 stands for 10 Gb/s and 7 for 40")?,
        Some("scope") => settings.scopes |= 1 << flag.number_within(1..=15_u8, "")?,
        Some("Q_Key") => settings.q_key = flag.number_within(0..=u32::MAX, "")?,
        Some("TClass") => settings.traffic_class = flag.number_within(0..=u8::MAX, "")?,
        Some("sl") => settings.sl = flag.number_within(0..=15, "")?,
        Some("FlowLabel") => settings.flow_label = flag.number_within(0..=0xf_ffff, "")?,
        _ => warn(format!("ignored {}, which is no setting here", excerpt(flag.name))),
    }
    Ok(())
}
