//! Watches the traffic leave drained links.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::listing;
use crate::api::control::ListDrained;
use crate::api::counters::{Collect, PortCounters, ReadPorts, Window, units};
use crate::api::drain::Readiness;
use crate::api::{Failure, Handle};
use crate::cli::outcome::Outcome;
use crate::cli::output;
use crate::cli::session::Session;
use crate::types::PortId;

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// Traffic leaves a link with its routes, so what is left after this long is not going to.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub async fn list(session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    let drained = engine.ask(ListDrained).await?;
    let ports: Vec<PortId> = drained.iter().map(|link| link.port).collect();
    let mut states = Vec::new();
    if !ports.is_empty() {
        sample(&engine, &ports).await?;
        sleep(SAMPLE_INTERVAL).await;
        states = readiness(&engine, &sample(&engine, &ports).await?);
    }
    listing::print(session, &fabric, &drained, Some(&states))
}

/// Says whether all are safe to pull. It tells of each sample on the way.
pub async fn wait(session: &Session, engine: &Handle, ports: &[PortId]) -> Result<bool> {
    let tell = |line: String| if session.options.json { Ok(()) } else { output::print(|out| writeln!(out, "{line}")) };
    let started = Instant::now();
    let mut counters = sample(engine, ports).await?;
    loop {
        let both_ways = |port: &PortCounters| Some(port.traffic.xmit? + port.traffic.rcv?);
        if let Some(bytes) = counters.iter().filter_map(both_ways).reduce(|a, b| a + b) {
            tell(format!("{:>3} s  {}", started.elapsed().as_secs(), units::bit_rate(bytes)))?;
        }
        // The first rate may reach back to before the drain.
        let states = readiness(engine, &counters);
        let unready = ports.iter().zip(states).find(|(_, state)| !state.can_be_pulled());
        match unready {
            None if started.elapsed() >= SAMPLE_INTERVAL => {
                tell("Safe to pull. Afterwards: fabtop port undrain".into())?;
                return Ok(true);
            }
            Some((&port, state)) if started.elapsed() >= LONGEST_WAIT => {
                output::say(format_args!("not safe to pull: {}: {state}", engine.snapshot().label_id(port)));
                return Ok(false);
            }
            _ => sleep(SAMPLE_INTERVAL).await,
        }
        counters = sample(engine, ports).await?;
    }
}

async fn sample(engine: &Handle, ports: &[PortId]) -> Result<Vec<PortCounters>, Failure> {
    engine.ask(Collect { ports: Some(ports.to_vec()) }).await?;
    let mut counters = Vec::new();
    for some in ports.chunks(ReadPorts::MOST) {
        let read = ReadPorts { ports: some.to_vec(), window: Window::default(), watch: false, charts: 0 };
        counters.extend(engine.ask(read).await?);
    }
    Ok(counters)
}

fn readiness(engine: &Handle, counters: &[PortCounters]) -> Vec<Readiness> {
    let fabric = engine.snapshot();
    let status = engine.status.borrow();
    counters.iter().map(|port| Readiness::of(&fabric, &status, port.port, Some(port))).collect()
}
