//! `fabtop cables`.

mod json;

use std::io::{self, Write};

use anyhow::{Result, anyhow};
use rustc_hash::FxHashSet;

use super::counters::print;
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::Handle;
use crate::api::counters::ReadPorts;
use crate::api::telemetry::{CollectPhy, End, RankedCable, ReadEnds, ReadRanking, Topic, not_available};
use crate::model::fabric::Fabric;
use crate::model::phy::{Known, Measure, dbm};
use crate::types::PortId;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only the cables in these ports, such as leaf1:3-7 or gpu[01-04]; they are read now [default: every cable]
    ports: Vec<String>,

    /// Everything about both ends, as for a single cable
    #[arg(long)]
    details: bool,

    /// Only this many, from the worst
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

/// The worse end first.
struct Cable {
    ranked: RankedCable,
    ends: [End; 2],
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    let chosen = chosen_ports(&fabric, &args.ports)?;
    let collect =
        chosen.as_ref().map_or(CollectPhy::Everything, |ports| CollectPhy::Ports(ports.iter().copied().collect()));
    output::with_progress(&engine, "reading cables", engine.ask(collect)).await?;
    let ranking = engine.ask(ReadRanking::default()).await?.unwrap_or_default();

    let is_chosen =
        |cable: &&RankedCable| chosen.as_ref().is_none_or(|ports| cable.ends.iter().all(|end| ports.contains(end)));
    let listed: Vec<RankedCable> =
        ranking.cables.iter().filter(is_chosen).take(args.top.unwrap_or(usize::MAX)).copied().collect();
    let cables = read_ends(&engine, &listed).await?;
    if session.options.json {
        output::json(&json::document(&fabric, &cables))?;
        return Ok(Outcome::Done);
    }
    print(&engine, |out| {
        if args.details || (chosen.is_some() && cables.len() == 1) {
            return cables.iter().try_for_each(|cable| write_details(out, &fabric, cable));
        }
        write_table(out, &fabric, &cables)?;
        writeln!(out, "\nMARGIN is how many powers of ten the worse end, END, is below its nearest limit.")?;
        if chosen.is_none() { writeln!(out, "{}.", ranking.coverage) } else { Ok(()) }
    })?;
    Ok(Outcome::Done)
}

/// Both ends of each cable that is named. None is every cable.
fn chosen_ports(fabric: &Fabric, texts: &[String]) -> Result<Option<FxHashSet<PortId>>> {
    let mut ports = FxHashSet::default();
    for text in texts {
        let named = fabric.select_ports(text).map_err(|why| anyhow!(why))?;
        let cables: Vec<[PortId; 2]> =
            named.into_iter().filter_map(|port| Some([port, far_end(fabric, port)?])).collect();
        if cables.is_empty() {
            return Err(anyhow!("no cable is known in {text}"));
        }
        ports.extend(cables.into_iter().flatten());
    }
    Ok((!texts.is_empty()).then_some(ports))
}

/// Also of a port that has left the fabric.
fn far_end(fabric: &Fabric, port: PortId) -> Option<PortId> {
    let awaiting = || fabric.ports().find(|&(at, _)| fabric.far_id(at) == Some(port)).map(|(at, _)| fabric.id(at));
    fabric.find(port).map_or_else(awaiting, |at| fabric.far_id(at))
}

async fn read_ends(engine: &Handle, listed: &[RankedCable]) -> Result<Vec<Cable>> {
    let mut cables = Vec::with_capacity(listed.len());
    for batch in listed.chunks(ReadPorts::MOST / 2) {
        let ports = batch.iter().flat_map(|cable| cable.ends).collect();
        let mut ends = engine.ask(ReadEnds { ports, ..ReadEnds::default() }).await?.into_iter();
        cables.extend(batch.iter().map_while(|&ranked| Some(Cable { ranked, ends: [ends.next()?, ends.next()?] })));
    }
    Ok(cables)
}

fn write_table(out: &mut dyn Write, fabric: &Fabric, cables: &[Cable]) -> io::Result<()> {
    const HEADINGS: [&str; 11] =
        [">MARGIN", "END", "OTHER END", ">RAW", ">EFFECTIVE", ">SYMBOL", ">°C", ">RX dBm", "PART", "SERIAL", "NOTE"];
    let shown = |cell: Known<String>| cell.unwrap_or_else(|_| "n/a".into());
    let row = |Cable { ranked, ends: [end, other] }: &Cable| {
        let module = end.phy.link.module.as_ref().or(other.phy.link.module.as_ref()).map_err(|&why| why);
        let dimmest = end.phy.received_light().ok().and_then(|light| light.dimmest());
        vec![
            ranked.margin.map_or("n/a".into(), |margin| margin.to_string()),
            fabric.label_id(end.port),
            fabric.label_id(other.port),
            shown(end.ber(Measure::Raw)),
            shown(end.ber(Measure::Effective)),
            shown(end.ber(Measure::Symbol)),
            shown(end.phy.temperature().map(|temperature| format!("{:.0}", temperature.celsius))),
            dimmest.map_or("n/a".into(), |(_, light)| format!("{:.1}", dbm(light))),
            shown(module.map(|module| module.id.part.to_string())),
            shown(module.map(|module| module.id.serial.to_string())),
            End::note([end, other]),
        ]
    };
    output::table(out, &HEADINGS, cables.iter().map(row))
}

fn write_details(out: &mut dyn Write, fabric: &Fabric, cable: &Cable) -> io::Result<()> {
    let [near, far] = cable.ends.each_ref().map(|end| fabric.label_id(end.port));
    let row =
        |title: &str, cell: &dyn Fn(&End) -> String| [title.into(), cell(&cable.ends[0]), cell(&cable.ends[1])].into();
    let mut rows: Vec<Vec<String>> = Vec::new();
    for topic in Topic::ALL {
        rows.push(row(topic.title(), &|end| end.words(topic).unwrap_or_else(not_available)));
    }
    let bin = |end: &End, index: usize| end.phy.signal.histogram.as_ref().ok()?.bins.get(index).copied();
    for index in 0.. {
        let Some(first) = cable.ends.iter().find_map(|end| bin(end, index)) else { break };
        let count = |end: &End| bin(end, index).map(|bin| bin.codewords.to_string()).unwrap_or_default();
        rows.push(row(&format!("Codewords with {first}"), &count));
    }
    output::table(out, &["", &near, &far], rows)?;
    for (end, label) in cable.ends.iter().zip([near, far]) {
        if let Some(why) = end.phy.stale {
            writeln!(out, "{label} is stale: {why}.")?;
        }
        for concern in &end.concerns {
            writeln!(out, "{label} {concern}.")?;
        }
    }
    writeln!(out)
}
