//! Most files describe each cable twice, once from each end. This pairs the two, and checks that they agree.

use rustc_hash::FxHashMap;

use super::source::{FilePort, Line, error_on, on_line};
use crate::formats::error::{Error, Warnings};
use crate::types::{Rate, Speed};

/// A cable as seen from one end.
#[derive(Clone, Copy)]
pub struct CableReport {
    pub line: Line,
    pub from: FilePort,
    pub to: FilePort,
    pub rate: Option<Rate>,
}

impl CableReport {
    fn other_end(&self, end: FilePort) -> FilePort {
        if self.from == end { self.to } else { self.from }
    }
}

/// What it means if only one end reports a cable.
#[derive(Clone, Copy, PartialEq)]
pub enum OneSided {
    Refused,
    Suspect,
    Normal,
}

struct PairedCable {
    /// The first report, with the rate that both ends give.
    report: CableReport,
    has_both_ends: bool,
}

/// Each cable once, as it was first reported. `describe` names a port in a message.
pub fn pair_reports(
    reports: &[CableReport],
    one_sided: OneSided,
    describe: impl Fn(FilePort) -> String,
    warnings: &mut Warnings,
) -> Result<Vec<CableReport>, Error> {
    let mut cables: Vec<PairedCable> = Vec::with_capacity(reports.len() / 2);
    let mut cable_in_port = FxHashMap::<FilePort, usize>::default();
    cable_in_port.reserve(reports.len());
    for report in reports {
        let plugged = |end: FilePort| Some((end, *cable_in_port.get(&end)?));
        let Some((port, position)) = plugged(report.from).or_else(|| plugged(report.to)) else {
            cable_in_port.insert(report.from, cables.len());
            cable_in_port.insert(report.to, cables.len());
            cables.push(PairedCable { report: *report, has_both_ends: false });
            continue;
        };
        let cable = &mut cables[position];
        let first = cable.report;
        if report.other_end(port) != first.other_end(port) {
            let here = describe(report.other_end(port));
            let there = describe(first.other_end(port));
            let cause = format!("{} is cabled to {here} here, but to {there} {}", describe(port), on_line(first.line));
            return Err(error_on(report.line, format!("the two ends disagree: {cause}")));
        }
        if report.from == first.from || cable.has_both_ends {
            warnings.push(error_on(report.line, format!("skipped: the same cable is {}", on_line(first.line))));
        } else {
            cable.has_both_ends = true;
            cable.report.rate = agreed_rate(&first, report, warnings);
        }
    }

    if one_sided != OneSided::Normal {
        for PairedCable { report, .. } in cables.iter().filter(|cable| !cable.has_both_ends) {
            let from = describe(report.from);
            let to = describe(report.to);
            let cause = format!("{from} is cabled to {to}, but no line says so from that end: is the file cut short?");
            if one_sided == OneSided::Refused {
                return Err(error_on(report.line, format!("the two ends disagree: {cause}")));
            }
            warnings.push(error_on(report.line, cause));
        }
    }
    Ok(cables.into_iter().map(|cable| cable.report).collect())
}

/// The lesser of two rates. But FDR10 reads as QDR at an end that does not answer the vendor's attribute, so that is no
/// disagreement.
fn agreed_rate(first: &CableReport, second: &CableReport, warnings: &mut Warnings) -> Option<Rate> {
    let (Some(there), Some(here)) = (first.rate, second.rate) else { return second.rate.or(first.rate) };
    let slower = here.speed.min(there.speed);
    let faster = here.speed.max(there.speed);
    let is_fdr10 = slower == Speed::Qdr && faster == Speed::Fdr10;
    let rate = Rate { width: here.width.min(there.width), speed: if is_fdr10 { faster } else { slower } };
    let ends_agree = here.width == there.width && (slower == faster || is_fdr10);
    if !ends_agree {
        let cause = format!("the two ends disagree: {here} here, {there} {}; taking {rate}", on_line(first.line));
        warnings.push(error_on(second.line, cause));
    }
    Some(rate)
}
