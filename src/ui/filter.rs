//! What `/` takes in lists of ports: words that must all hold, such as `gpu speed<HDR !errors=0`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::scene::Scene;
use super::{cells, text};
use crate::api::counters::Loads;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Guid, Lid, Speed, Width};

pub const EXAMPLES: &str = "a name, GUID or LID, or speed<HDR width<4x errors>0 load>80 state=down";
const FIELDS: &str = "name, peer, guid, lid, port, tier, state, width, speed, load or errors";
const SIGNS: [char; 4] = ['<', '>', '=', '!'];
/// Fewer hex digits than this are taken for a GUID only after `0x`.
const BARE_GUID_DIGITS: usize = 6;

#[derive(Default)]
pub struct Filter {
    terms: Vec<Term>,
    pub faults_only: bool,
}

struct Term {
    test: Test,
    wanted: bool,
}

enum Test {
    /// The port's own node, or the host that is cabled to it.
    Device(Word),
    Peer(Word),
    State(String),
    Figure(Figure, &'static [Ordering], u64),
}

#[derive(Clone, Copy, PartialEq)]
enum Figure {
    Lid,
    Port,
    Tier,
    Lanes,
    Speed,
    Load,
    Errors,
}

/// Every way in which a word may name a port.
#[derive(Default)]
struct Word {
    name: Option<String>,
    /// Some of a GUID's hex digits, and how many.
    digits: Option<(u64, usize)>,
    lid: Option<Lid>,
    numbered: Option<(Box<Word>, u8)>,
}

impl Filter {
    /// The terms stay as they were if the text is wrong.
    pub fn set(&mut self, text: &str) -> Result<(), String> {
        let mut words: Vec<String> = Vec::new();
        for word in text.to_lowercase().split_whitespace() {
            let continues = word.starts_with(['<', '>', '=']) || word.starts_with("!=");
            match words.last_mut().filter(|last| continues || last.ends_with(SIGNS)) {
                Some(last) => last.push_str(word),
                None => words.push(word.into()),
            }
        }
        self.terms = words.iter().filter_map(|word| Term::parse(word).transpose()).collect::<Result<_, _>>()?;
        Ok(())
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

    /// A port for which a figure is unknown passes no test of that figure.
    pub fn passes(&self, scene: &Scene, loads: &Loads, at: PortRef) -> bool {
        (!self.faults_only || scene.fault(at).is_some())
            && self.terms.iter().all(|term| term.test.holds(scene, loads, at) == Some(term.wanted))
    }
}

impl Term {
    /// A term whose value has yet to be typed is None.
    fn parse(word: &str) -> Result<Option<Self>, String> {
        let (word, wanted) = word.strip_prefix('!').map_or((word, true), |rest| (rest, false));
        let Some(sign) = word.find(SIGNS) else {
            return Ok((!word.is_empty()).then(|| Self { test: Test::Device(Word::any(word)), wanted }));
        };
        let (field, rest) = word.split_at(sign);
        let value = rest.trim_start_matches(SIGNS);
        if value.is_empty() {
            return Ok(None);
        }
        let (orders, wanted): (&[Ordering], _) = match &rest[..rest.len() - value.len()] {
            "=" | "==" => (&[Equal], wanted),
            "!=" => (&[Equal], !wanted),
            "<" => (&[Less], wanted),
            "<=" => (&[Less, Equal], wanted),
            ">" => (&[Greater], wanted),
            ">=" => (&[Greater, Equal], wanted),
            other => return Err(format!("{other} is no comparison: use = != < <= > or >=")),
        };
        let number = || value.trim_end_matches('%').parse().map_err(|_| format!("{field} takes a whole number"));
        let figure = |figure, limit| Test::Figure(figure, orders, limit);
        let test = match field {
            "name" | "peer" | "guid" | "state" if orders != [Equal] => return Err(format!("{field} takes = or !=")),
            "name" => Test::Device(Word { name: Some(value.into()), ..Word::default() }),
            "peer" => Test::Peer(Word::any(value)),
            "guid" => {
                Test::Device(Word { digits: Some(hex(value).ok_or("guid takes hex digits")?), ..Word::default() })
            }
            "state" => Test::State(value.into()),
            "lid" => figure(Figure::Lid, number()?),
            "port" => figure(Figure::Port, number()?),
            "tier" => figure(Figure::Tier, number()?),
            "load" => figure(Figure::Load, number()?),
            "errors" => figure(Figure::Errors, number()?),
            "width" => figure(Figure::Lanes, value.parse::<Width>()?.lanes().unwrap_or_default().into()),
            "speed" => figure(Figure::Speed, rank(value.parse()?).unwrap_or_default()),
            _ => return Err(format!("the fields are {FIELDS}")),
        };
        Ok(Some(Self { test, wanted }))
    }
}

fn rank(speed: Speed) -> Option<u64> {
    Speed::ALL.iter().position(|&known| known == speed).map(|rank| rank as u64)
}

fn hex(word: &str) -> Option<(u64, usize)> {
    let digits = word.strip_prefix("0x").unwrap_or(word);
    Some((u64::from_str_radix(digits, 16).ok()?, digits.len().min(16)))
}

impl Test {
    fn holds(&self, scene: &Scene, loads: &Loads, at: PortRef) -> Option<bool> {
        let (fabric, port) = (&*scene.fabric, &scene.fabric[at]);
        let was = |word: &Word| port.lost.as_ref().is_some_and(|lost| word.is(lost.name.raw(), lost.port.guid));
        let (figure, orders, limit) = match self {
            Self::Device(word) => {
                let host = || scene.host_end(at).is_some_and(|host| word.names(fabric, host));
                return Some(word.names(fabric, at) || host() || was(word));
            }
            Self::Peer(word) => return Some(port.peer.is_some_and(|peer| word.names(fabric, peer)) || was(word)),
            Self::State(word) => {
                // Either may be cut short: `dis` is Disabled, and `quarantined` is Quarant.
                let shown = cells::state_word(scene, at).0.trim_end_matches('.');
                return Some(shown.bytes().zip(word.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b)));
            }
            Self::Figure(figure, orders, limit) => (figure, orders, limit),
        };
        let load = |at| loads.get(fabric.id(at));
        let value: u64 = match figure {
            Figure::Lid => fabric.lid(scene.host_end(at).unwrap_or(at)).0.into(),
            Figure::Port => at.number.into(),
            Figure::Tier => fabric[at.node].tier.into(),
            Figure::Lanes => port.rate?.width.lanes()?.into(),
            Figure::Speed => rank(port.rate?.speed)?,
            Figure::Load => load(at).load?.into(),
            Figure::Errors => [at].into_iter().chain(scene.host_end(at)).map(|at| u64::from(load(at).errors)).sum(),
        };
        Some(orders.contains(&value.cmp(limit)))
    }
}

impl Word {
    fn any(word: &str) -> Self {
        let numbered = word.rsplit_once(':').and_then(|(node, number)| Some((node, number.parse().ok()?)));
        Self { numbered: numbered.map(|(node, number)| (Self::node(node).into(), number)), ..Self::node(word) }
    }

    fn node(word: &str) -> Self {
        // The colon before a port's number is typed a moment before the number.
        let word = word.trim_end_matches(':');
        Self {
            name: Some(word.into()),
            digits: hex(word).filter(|_| word.starts_with("0x") || word.len() >= BARE_GUID_DIGITS),
            lid: word.parse().ok().filter(|_| !word.starts_with('0')).map(Lid),
            numbered: None,
        }
    }

    fn names(&self, fabric: &Fabric, at: PortRef) -> bool {
        let node = &fabric[at.node];
        self.is(node.name.raw(), node.guid)
            || self.is_in(node.end_port(at.number).guid)
            || self.lid.is_some_and(|lid| fabric.port_at(lid).is_some_and(|holder| holder.node == at.node))
            || self.numbered.as_ref().is_some_and(|(word, number)| *number == at.number && word.names(fabric, at))
    }

    fn is(&self, name: &str, guid: Guid) -> bool {
        self.name.as_ref().is_some_and(|part| text::contains(name, part)) || self.is_in(guid)
    }

    fn is_in(&self, guid: Guid) -> bool {
        self.digits.is_some_and(|(digits, count)| {
            (0..=16 - count).any(|skipped| (guid.0 >> (4 * skipped)) & (u64::MAX >> (64 - 4 * count)) == digits)
        })
    }
}
