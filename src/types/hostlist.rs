//! Slurm's lists of hosts, such as `gpu[001-032,040],login1`.

use std::collections::{BTreeMap, BTreeSet};

use super::name::natural_order;

/// More than a subnet has LIDs.
const MOST_NAMES: usize = 100_000;
/// Longer than any description of a node.
const LONGEST_NAME: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; a hostlist looks like gpu[001-032,040],login1")]
pub struct HostlistError {
    cause: String,
}

fn error(cause: impl Into<String>) -> HostlistError {
    HostlistError { cause: cause.into() }
}

/// Whether the text names several things, or tries to.
pub fn is_list(text: &str) -> bool {
    text.contains(['[', ']', ','])
}

/// The names in the order of the list. Commas or line ends part its items.
pub fn expand(list: &str) -> Result<Vec<String>, HostlistError> {
    let mut names = Vec::new();
    for item in items(list)? {
        let room = MOST_NAMES - names.len();
        names.extend(expand_item(item, room)?);
    }
    if names.is_empty() { Err(error("the list is empty")) } else { Ok(names) }
}

fn items(list: &str) -> Result<Vec<&str>, HostlistError> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut is_in_brackets = false;
    for (at, letter) in list.char_indices() {
        match letter {
            '[' if is_in_brackets => return Err(error("a [ stands inside another")),
            ']' if !is_in_brackets => return Err(error("a ] has no [ before it")),
            '[' | ']' => is_in_brackets = !is_in_brackets,
            ',' | '\n' if !is_in_brackets => {
                items.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    if is_in_brackets {
        return Err(error("a [ is never closed"));
    }
    items.push(list[start..].trim());
    items.retain(|item| !item.is_empty());
    Ok(items)
}

/// An item may have several brackets, as `rack[1-2]gpu[1-4]` does.
fn expand_item(item: &str, room: usize) -> Result<Vec<String>, HostlistError> {
    let too_many = || error(format!("the list names more than {MOST_NAMES} hosts"));
    if room == 0 {
        return Err(too_many());
    }
    let mut names = vec![String::new()];
    let mut rest = item;
    while let Some((before, after)) = rest.split_once('[')
        && let Some((ranges, after)) = after.split_once(']')
    {
        let mut numbers = Vec::new();
        for range in ranges.split(',') {
            let (first, last, digits) = parse_range(range.trim())?;
            if u64::from(last - first) + numbers.len() as u64 >= (room / names.len()) as u64 {
                return Err(too_many());
            }
            numbers.extend((first..=last).map(|number| format!("{number:0digits$}")));
        }
        check_length(names[0].len() + before.len() + numbers[0].len())?;
        let with_numbers = |start: &String| -> Vec<String> {
            numbers.iter().map(|number| format!("{start}{before}{number}")).collect()
        };
        names = names.iter().flat_map(with_numbers).collect();
        rest = after;
    }
    check_length(names[0].len() + rest.len())?;
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn check_length(length: usize) -> Result<(), HostlistError> {
    if length > LONGEST_NAME { Err(error(format!("a name is longer than {LONGEST_NAME} characters"))) } else { Ok(()) }
}

/// The first number, the last, and how many digits each has at least.
fn parse_range(range: &str) -> Result<(u32, u32, usize), HostlistError> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let number = |digits: &str| {
        let is_plain = digits.len() < 10 && digits.bytes().all(|byte| byte.is_ascii_digit());
        match digits.parse() {
            Ok(number) if is_plain => Ok(number),
            _ => Err(error(format!("{range:?} is no number or range"))),
        }
    };
    let digits = first.trim().len();
    let first: u32 = number(first.trim())?;
    let last: u32 = number(last.trim())?;
    if first > last {
        return Err(error(format!("the range {range} runs backwards")));
    }
    Ok((first, last, digits))
}

/// The shortest list of these names that varies only each name's last number.
pub fn fold<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut families = BTreeMap::<(String, usize), BTreeSet<u32>>::new();
    let mut parts = BTreeSet::new();
    for name in names {
        let name = name.as_ref();
        let prefix = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let digits = &name[prefix.len()..];
        match digits.parse() {
            // The end of a GUID is no number.
            Ok(number) if digits.len() < 10 && !prefix.contains("0x") => {
                families.entry((prefix.into(), digits.len())).or_default().insert(number);
            }
            _ => _ = parts.insert(name.to_owned()),
        }
    }
    for ((prefix, digits), numbers) in families {
        let ranges = ranges(numbers.iter().copied(), digits);
        parts.insert(if numbers.len() > 1 { format!("{prefix}[{ranges}]") } else { format!("{prefix}{ranges}") });
    }
    let mut parts = Vec::from_iter(parts);
    parts.sort_by(|a, b| natural_order(a, b));
    parts.join(",")
}

/// `01-03,07`, from rising numbers.
pub fn ranges(numbers: impl IntoIterator<Item = u32>, digits: usize) -> String {
    let numbers = Vec::from_iter(numbers);
    let runs = numbers.chunk_by(|a, b| b - a == 1).map(|run| match run {
        [first, .., last] => format!("{first:0digits$}-{last:0digits$}"),
        _ => format!("{:0digits$}", run[0]),
    });
    runs.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_expand_as_scontrol_show_hostnames_does() {
        assert_eq!(expand("gpu[008-010,040], login1").unwrap(), ["gpu008", "gpu009", "gpu010", "gpu040", "login1"]);
        assert_eq!(expand("r[1-2]n[9-10]-ib").unwrap(), ["r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"]);
    }

    #[test]
    fn bad_and_endless_lists_are_refused_with_an_example() {
        for list in ["", "a[1", "a1]", "a[[1]]", "a[3-1]", "a[x]", "a[]", "a[1-]", "a[0-999999999]", "[1-999][1-999]"] {
            assert!(expand(list).unwrap_err().to_string().contains("gpu[001-032,040]"), "{list}");
        }
    }

    #[test]
    fn what_is_folded_expands_again() {
        let names = ["login", "n01", "n02", "n03", "n07", "n9", "n99999999999"];
        assert_eq!(fold(names), "login,n9,n99999999999,n[01-03,07]");
        let mut again = expand(&fold(names)).unwrap();
        again.sort();
        assert_eq!(again, names);
    }
}
