//! What `/` and `--where` take in lists of ports: words that must all hold, such as `gpu speed<HDR !errors=0`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use rustc_hash::FxHashSet;

use super::counters::Loads;
use super::health::Health;
use crate::model::fabric::Port;
use crate::model::fabric::{Fabric, LinkState, PortRef, tier_name};
use crate::types::description::{host_and_device, short_name};
use crate::types::name::contains;
use crate::types::{Guid, Lid, PortNumber, Speed, Width, hostlist};
use crate::types::{PhysicalState, PortId};

pub const EXAMPLES: &str = "a name, GUID, LID or gpu[01-32], or speed<HDR errors>0 load>80 state=down";
const FIELDS: &str = "name, host, peer, guid, lid, port, tier, rail, state, width, speed, load or errors";
const SIGNS: [char; 4] = ['<', '>', '=', '!'];
/// Fewer hex digits than this are taken for a GUID only after `0x`.
const BARE_GUID_DIGITS: usize = 6;

/// What a filter looks at.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub fabric: &'a Fabric,
    pub health: &'a Health,
    pub loads: &'a Loads,
}

#[derive(Default)]
pub struct Filter {
    terms: Vec<Term>,
    pub faults_only: bool,
}

struct Term {
    test: Test,
    /// False after `!` or with `!=`.
    wanted: bool,
}

enum Test {
    /// The port's own node, or the adapter that is cabled to it.
    Device(Word),
    Peer(Word),
    State(String),
    /// Holds if the port's figure compares with the number in one of these ways.
    Figure(Figure, &'static [Ordering], u64),
}

#[derive(Clone, Copy, PartialEq)]
enum Figure {
    Lid,
    Port,
    Tier,
    Rail,
    Lanes,
    Speed,
    Load,
    Errors,
}

/// Every way in which a word may name a port.
#[derive(Default)]
struct Word {
    name: Option<String>,
    /// The whole names of hosts or switches, from a hostlist.
    listed: Option<FxHashSet<String>>,
    digits: Option<HexDigits>,
    lid: Option<Lid>,
    /// The word as `NODE:PORT`.
    numbered: Option<(Box<Word>, PortNumber)>,
}

/// A run of digits from anywhere in a GUID.
#[derive(Clone, Copy)]
struct HexDigits {
    value: u64,
    count: usize,
}

impl HexDigits {
    const IN_A_GUID: usize = 16;

    fn parse(word: &str) -> Option<Self> {
        let digits = word.strip_prefix("0x").unwrap_or(word);
        let value = u64::from_str_radix(digits, 16).ok()?;
        Some(Self { value, count: digits.len().min(Self::IN_A_GUID) })
    }

    fn occur_in(self, guid: Guid) -> bool {
        let mask = u64::MAX >> (64 - 4 * self.count);
        (0..=Self::IN_A_GUID - self.count).any(|skipped| (guid.0 >> (4 * skipped)) & mask == self.value)
    }
}

impl Filter {
    /// The terms stay as they were if the text is wrong.
    pub fn set(&mut self, text: &str) -> Result<(), String> {
        let mut terms = Vec::new();
        for word in split_terms(&text.to_lowercase()) {
            terms.extend(Term::parse(&word)?);
        }
        self.terms = terms;
        Ok(())
    }

    /// For a filter that is not being typed any more, in which a term without its value is a mistake.
    pub fn parse(text: &str) -> Result<Self, String> {
        let with_example = |why: String| format!("{why}; a filter looks like 'gpu[01-32] speed<HDR errors>0'");
        for word in split_terms(&text.to_lowercase()) {
            if Term::parse(&word).map_err(with_example)?.is_none() {
                return Err(with_example(format!("{word} lacks a value")));
            }
        }
        let mut filter = Self::default();
        filter.set(text)?;
        Ok(filter)
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && !self.faults_only
    }

    pub fn needs_loads(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.test, Test::Figure(Figure::Load | Figure::Errors, ..)))
    }

    /// Whether a switch that passes by its port 0 passes with all its ports.
    pub fn takes_whole_switches(&self) -> bool {
        !self.faults_only
            && self.terms.iter().all(|term| match term.test {
                Test::Device(_) | Test::Figure(Figure::Lid, [Equal], _) => term.wanted,
                Test::Figure(figure, ..) => figure == Figure::Tier,
                _ => false,
            })
    }

    /// The ports that pass, of those that have or had a cable or are disabled.
    pub fn select(&self, subject: Subject) -> Vec<PortId> {
        let fabric = subject.fabric;
        let is_in_use =
            |port: &Port| port.peer.is_some() || port.lost.is_some() || port.physical_state == PhysicalState::DISABLED;
        let passing = fabric.ports().filter(|&(at, port)| is_in_use(port) && self.passes(subject, at));
        passing.map(|(at, _)| fabric.id(at)).collect()
    }

    /// A port for which a figure is unknown passes no test of that figure.
    pub fn passes(&self, subject: Subject, at: PortRef) -> bool {
        let Subject { fabric, health, .. } = subject;
        let is_faulty =
            || [at].into_iter().chain(fabric.adapter_end(at)).any(|end| health.of_port(fabric.id(end)).is_some());
        (!self.faults_only || is_faulty())
            && self.terms.iter().all(|term| term.test.holds(subject, at) == Some(term.wanted))
    }
}

/// Splits at spaces, except at those around a comparison: `errors > 0` is one term.
fn split_terms(text: &str) -> Vec<String> {
    let mut terms: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        let starts_with_sign = word.starts_with(['<', '>', '=']) || word.starts_with("!=");
        match terms.last_mut() {
            Some(last) if starts_with_sign || last.ends_with(SIGNS) => last.push_str(word),
            _ => terms.push(word.into()),
        }
    }
    terms
}

impl Term {
    /// A term whose value has yet to be typed is None.
    fn parse(word: &str) -> Result<Option<Self>, String> {
        let wanted = !word.starts_with('!');
        let word = word.strip_prefix('!').unwrap_or(word);
        let Some(sign) = word.find(SIGNS) else {
            if word.is_empty() {
                return Ok(None);
            }
            return Ok(Some(Self { test: Test::Device(Word::any(word)?), wanted }));
        };
        let (field, rest) = word.split_at(sign);
        let value = rest.trim_start_matches(SIGNS);
        if value.is_empty() {
            return Ok(None);
        }
        let comparison = &rest[..rest.len() - value.len()];
        let wanted = if comparison == "!=" { !wanted } else { wanted };
        let orders: &[Ordering] = match comparison {
            "=" | "==" | "!=" => &[Equal],
            "<" => &[Less],
            "<=" => &[Less, Equal],
            ">" => &[Greater],
            ">=" => &[Greater, Equal],
            other => return Err(format!("{other} is no comparison: use = != < <= > or >=")),
        };
        let number = || value.trim_end_matches('%').parse().map_err(|_| format!("{field} takes a whole number"));
        let figure = |figure, limit| Test::Figure(figure, orders, limit);
        let test = match field {
            "name" | "host" | "peer" | "guid" | "state" if orders != [Equal] => {
                return Err(format!("{field} takes = or !="));
            }
            "host" => Test::Device(Word::list(value)?),
            "name" if hostlist::is_list(value) => Test::Device(Word::list(value)?),
            "name" => Test::Device(Word { name: Some(value.into()), ..Word::default() }),
            "peer" => Test::Peer(Word::any(value)?),
            "guid" => {
                let digits = HexDigits::parse(value).ok_or("guid takes hex digits")?;
                Test::Device(Word { digits: Some(digits), ..Word::default() })
            }
            "state" if LinkState::ALL.iter().any(|&state| is_called(state, value)) => Test::State(value.into()),
            "state" => {
                return Err("a state is active, init, armed, down, disabled, quarantined, drained or stale".into());
            }
            "lid" => figure(Figure::Lid, number()?),
            "port" => figure(Figure::Port, number()?),
            "tier" => figure(Figure::Tier, named_tier(value).map_or_else(number, Ok)?),
            "rail" => figure(Figure::Rail, number()?),
            "load" => figure(Figure::Load, number()?),
            "errors" => figure(Figure::Errors, number()?),
            "width" => figure(Figure::Lanes, value.parse::<Width>()?.lanes().unwrap_or_default().into()),
            "speed" => figure(Figure::Speed, speed_rank(value.parse()?).unwrap_or_default()),
            _ => return Err(format!("the fields are {FIELDS}")),
        };
        Ok(Some(Self { test, wanted }))
    }
}

fn speed_rank(speed: Speed) -> Option<u64> {
    Speed::ALL.iter().position(|&known| known == speed).map(|rank| rank as u64)
}

/// The tier of `leaf`, `spine` or `core`.
fn named_tier(word: &str) -> Option<u64> {
    let is_named = |&tier: &u8| tier_name(tier) == Some(word);
    (1..=u8::MAX).find(is_named).map(u64::from)
}

/// Only the letters that both have count, so `dis` is Disabled and `initialize` is Init.
fn is_called(state: LinkState, typed: &str) -> bool {
    state.word().bytes().zip(typed.trim_end_matches('.').bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b))
}

impl Test {
    /// None if the figure that it tests is unknown.
    fn holds(&self, subject: Subject, at: PortRef) -> Option<bool> {
        let fabric = subject.fabric;
        let port = &fabric[at];
        let names_lost_peer =
            |word: &Word| port.lost.as_ref().is_some_and(|lost| word.matches(lost.name.raw(), lost.port.guid));
        Some(match self {
            Self::Device(word) => {
                let names_adapter = || fabric.adapter_end(at).is_some_and(|adapter| word.names(fabric, adapter));
                word.names(fabric, at) || names_adapter() || names_lost_peer(word)
            }
            Self::Peer(word) => port.peer.is_some_and(|peer| word.names(fabric, peer)) || names_lost_peer(word),
            Self::State(typed) => is_called(LinkState::of(fabric, at), typed),
            Self::Figure(figure, orders, limit) => orders.contains(&figure.of(subject, at)?.cmp(limit)),
        })
    }
}

impl Figure {
    fn of(self, Subject { fabric, loads, .. }: Subject, at: PortRef) -> Option<u64> {
        let port = &fabric[at];
        let load = |at| loads.get(fabric.id(at));
        let value: u64 = match self {
            Self::Lid => fabric.lid(fabric.adapter_end(at).unwrap_or(at)).0.into(),
            Self::Port => at.number.into(),
            Self::Tier => fabric[at.node].tier.into(),
            Self::Rail => {
                let adapter = fabric.id(fabric.adapter_end(at).unwrap_or(at));
                let links = &fabric.hosts().of_adapter(adapter.guid)?.links;
                links.iter().find(|link| link.port == adapter)?.rail?.0.into()
            }
            Self::Lanes => port.rate?.width.lanes()?.into(),
            Self::Speed => speed_rank(port.rate?.speed)?,
            Self::Load => load(at).load?.into(),
            Self::Errors => [at].into_iter().chain(fabric.adapter_end(at)).map(|at| u64::from(load(at).errors)).sum(),
        };
        Some(value)
    }
}

impl Word {
    fn any(word: &str) -> Result<Self, String> {
        if let Some((node, number)) = word.rsplit_once(':')
            && let Ok(number) = number.parse()
        {
            return Ok(Self { numbered: Some((Self::any(node)?.into(), number)), ..Self::node(word) });
        }
        if hostlist::is_list(word) { Self::list(word) } else { Ok(Self::node(word)) }
    }

    fn list(list: &str) -> Result<Self, String> {
        let names = hostlist::expand(list).map_err(|why| why.to_string())?;
        Ok(Self { listed: Some(names.into_iter().collect()), ..Self::default() })
    }

    fn node(word: &str) -> Self {
        // The colon before a port's number is typed a moment before the number.
        let word = word.trim_end_matches(':');
        let may_be_guid = word.starts_with("0x") || word.len() >= BARE_GUID_DIGITS;
        // `042` is a part of a name such as cn042.
        let may_be_lid = !word.starts_with('0');
        Self {
            name: Some(word.into()),
            digits: if may_be_guid { HexDigits::parse(word) } else { None },
            lid: if may_be_lid { word.parse().ok().map(Lid) } else { None },
            ..Self::default()
        }
    }

    fn names(&self, fabric: &Fabric, at: PortRef) -> bool {
        let node = &fabric[at.node];
        self.matches(node.name.raw(), node.guid)
            || self.is_in(node.end_port(at.number).guid)
            || self.lid.is_some_and(|lid| fabric.port_at(lid).is_some_and(|holder| holder.node == at.node))
            || self.numbered.as_ref().is_some_and(|(word, number)| *number == at.number && word.names(fabric, at))
    }

    fn matches(&self, name: &str, guid: Guid) -> bool {
        let is_listed = |listed: &FxHashSet<String>| {
            let own = [short_name(name), host_and_device(name).map(|(host, _)| host)];
            own.into_iter().flatten().any(|own| listed.contains(&own.to_lowercase()))
        };
        self.listed.as_ref().is_some_and(is_listed)
            || self.name.as_ref().is_some_and(|part| contains(name, part))
            || self.is_in(guid)
    }

    fn is_in(&self, guid: Guid) -> bool {
        self.digits.is_some_and(|digits| digits.occur_in(guid))
    }
}
