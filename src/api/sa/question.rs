//! A query as it was typed.

use super::input::{Input, Problem};
use super::query::Query;
use crate::model::fabric::Fabric;
use crate::types::FabricKind;
use crate::types::name::printable;
use crate::wire::sa::{Mask, MultiPathRecord, PathRecord, PortInfoRecord, RecordType, path};

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub record: &'static RecordType,
    /// Each of the record's inputs with its text, which is empty where anything will do.
    pub terms: Vec<(Input, String)>,
}

impl Question {
    /// It asks for every record of the kind.
    pub fn new(record: &'static RecordType) -> Self {
        Self { record, terms: Input::of(record).into_iter().map(|input| (input, String::new())).collect() }
    }

    /// From a record's name and words such as `slid=1` or `mtu>2048`.
    pub fn parse(record: &str, words: &[impl AsRef<str>]) -> Result<Self, String> {
        Self::parse_on(FabricKind::InfiniBand, record, words)
    }

    pub fn parse_on(kind: FabricKind, record: &str, words: &[impl AsRef<str>]) -> Result<Self, String> {
        let mut question = Self::new(RecordType::named_on(kind, record)?);
        for word in words.iter().map(AsRef::as_ref) {
            let (name, value) = word.split_at(word.find(['=', '<', '>']).unwrap_or(word.len()));
            let input = Input::named(question.record, name.trim())?;
            let value = value.strip_prefix('=').unwrap_or(value);
            if value.trim().is_empty() {
                return Err(format!("{0} needs a value, as in {0}=VALUE: {1}", input.name, input.hint()));
            }
            match question.terms.iter_mut().find(|(known, text)| *known == input && text.is_empty()) {
                Some((_, text)) => *text = value.into(),
                None => return Err(format!("{} is given twice", input.name)),
            }
        }
        Ok(question)
    }

    /// The terms that have a value.
    pub fn given(&self) -> impl Iterator<Item = (&Input, &str)> {
        self.terms.iter().map(|(input, text)| (input, text.trim())).filter(|(_, text)| !text.is_empty())
    }

    /// Resolves names, and works out the mask.
    pub fn compile(&self, fabric: &Fabric) -> Result<Query, Problem> {
        let record = self.record;
        let mut query =
            Query { ticket: fastrand::u64(..), record, mask: Mask::ANY, modifier: 0, template: vec![0; record.size] };
        for (input, text) in self.given() {
            input.fill(text, fabric, &mut query)?;
        }
        // Its first two inputs are the sources and the destinations, and it needs both.
        if record.is::<MultiPathRecord>()
            && let Some((input, _)) = self.terms[..2].iter().find(|(_, text)| text.trim().is_empty())
        {
            return Err(Problem { field: input.name, why: format!("give {}", input.hint()), unresolved: false });
        }
        if record.is::<PathRecord>() && query.mask.has(path::bit::SERVICE_ID) {
            // The service id has two bits in the mask.
            query.mask.0 |= 1 << (path::bit::SERVICE_ID + 1);
        }
        if record.is::<PortInfoRecord>() && self.given().any(|(input, _)| input.name.starts_with("capability_mask")) {
            query.modifier = PortInfoRecord::MATCH_CAPABILITY_BITS;
        }
        Ok(query)
    }

    /// The record and the terms, quoted for a shell.
    pub fn words(&self) -> String {
        let mut words = vec![self.record.name.to_owned()];
        words.extend(self.given().map(|(input, text)| format!("{}={}", input.name, shell_quoted(text))));
        words.join(" ")
    }

    pub fn command_line(&self) -> String {
        format!("fabtop query {}", self.words())
    }
}

pub fn shell_quoted(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,:/+".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", printable(text).replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::topology;
    use crate::types::{Lid, Mtu};
    use crate::wire::Layout;
    use crate::wire::sa::{PathRate, Selector};

    fn fabric() -> Fabric {
        Fabric::from_topology(&topology::shape("fat-tree2:4").unwrap())
    }

    fn compile(line: &str) -> Result<Query, String> {
        let words: Vec<&str> = line.split(' ').collect();
        Question::parse(words[0], &words[1..])?.compile(&fabric()).map_err(|problem| problem.to_string())
    }

    #[test]
    fn the_mask_follows_from_the_fields() {
        let query = compile("PR SLID=1 to=0x5 mtu>2048 rate=200 service_id=0x10").unwrap();
        let path = PathRecord::decode(&query.template).unwrap();
        assert_eq!(query.mask, Mask(0xf_0033));
        assert_eq!((path.slid, path.dlid), (Lid(1), Lid(5)));
        assert_eq!((path.mtu_selector, path.mtu), (Selector::ABOVE, Mtu::B2048));
        assert_eq!((path.rate_selector, path.rate), (Selector::EXACTLY, PathRate::G200));
        assert_eq!(compile("service data16=,7").unwrap().mask, Mask(1 << 24));
    }

    #[test]
    fn every_completion_resolves_to_its_port() {
        let fabric = fabric();
        let mut question = Question::parse("path", &[""; 0]).unwrap();
        let completions = question.terms[0].0.complete("", &fabric, 100);
        assert_eq!(completions.len(), fabric.end_ports().count());
        for completion in completions {
            question.terms[0].1 = completion.text;
            let lid = PathRecord::decode(&question.compile(&fabric).unwrap().template).unwrap().slid;
            assert!(completion.about.starts_with(&format!("LID {lid} ")));
        }
    }

    #[test]
    fn mistakes_get_the_right_choices() {
        for (line, expected) in [
            ("pth", "use path, node, portinfo"),
            ("link lid=1", "use from_lid, from_port, to_lid, to_port"),
            ("path mtu=4", "mtu: \"4\" is not one of 256, 512, 1024, 2048, 4096"),
            ("portinfo state=up", "Down, Init, Armed, Active"),
            ("path sl=16", "from 0 to 15"),
            ("path slid=70000", "from 0 to 65535"),
            ("path slid=nobody", "no node is named"),
            ("path slid", "needs a value"),
            ("path slid=1 from=2", "given twice"),
            ("multipath sgid=1", "dgid: give names or GIDs"),
            ("sminfo sm_key=1", "no field"),
            ("classportinfo a=1", "takes no fields"),
        ] {
            let message = compile(line).unwrap_err();
            assert!(message.contains(expected), "{line}: {message}");
        }
    }

    #[test]
    fn the_command_line_is_safe_to_paste() {
        let question = Question::parse("node", &["description=it's $(here)"]).unwrap();
        assert_eq!(question.command_line(), r"fabtop query node description='it'\''s $(here)'");
    }

    #[test]
    fn saquery_is_offered_where_it_can_ask_the_same() {
        let line = |line| compile(line).unwrap().saquery_line();
        assert_eq!(line("path slid=1 dlid=2 mtu=4096").unwrap(), "saquery PR --slid 1 --dlid 2 --mtu 0x85");
        assert_eq!(line("portinfo lid=3 port=1").unwrap(), "saquery PIR 3/1");
        assert_eq!(line("link to_lid=3").unwrap(), "saquery LR / 3");
        assert_eq!(line("node").unwrap(), "saquery NR");
        assert_eq!(line("node node_type=switch"), None);
    }
}
