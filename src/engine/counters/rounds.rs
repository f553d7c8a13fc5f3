//! What a continuous engine does by itself: rounds over the fabric, and the ports on screen every second.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::Service;
use super::collector::Purpose;
use super::plan::Plan;
use crate::api::Failure;
use crate::api::counters::Summary;
use crate::engine::runtime::tasks::spawn_local;

const SECOND: Duration = Duration::from_secs(1);
/// The first rounds come this soon after each other, so that a new console has rates and findings within seconds.
const FIRST_GAPS: [Duration; 3] = [SECOND, Duration::from_secs(3), Duration::from_secs(4)];
/// The packet rate is the mean over this many seconds: one default interval, so that it does not pulse.
const RATE_SECONDS: usize = 10;

impl Service {
    pub(super) async fn run_rounds(self) -> Result<(), Failure> {
        let (collector, cx) = (&self.collector, &self.collector.cx);
        cx.handle.status.clone().wait_for(|status| status.last_sweep.is_some()).await.map_err(Failure::new)?;
        let (mut config, mut probing) = (cx.config.subscribe(), None::<JoinHandle<()>>);
        let mut round = 0;
        loop {
            let started = Instant::now();
            let mut plan = collector.plan_whole(false).await?;
            let silent = collector.set_aside_silent(&mut plan);
            collector.run(plan, Purpose::Round).await;
            let round_took = started.elapsed();
            if probing.as_ref().is_none_or(JoinHandle::is_finished) {
                let collector = collector.clone();
                probing = Some(spawn_local(async move { collector.run(silent, Purpose::Probe).await }));
            }
            let early = FIRST_GAPS.get(round as usize).copied().unwrap_or(Duration::MAX);
            round += 1;
            let summary = self.summary(cx.settings().health.window()).await?;
            cx.publish.summary.send_replace(Summary { round, round_took, time: Some(cx.now()), ..summary }.into());
            loop {
                let gap = config.borrow_and_update().counters.interval.min(early);
                tokio::select! {
                    () = sleep_until(started + gap) => break,
                    Ok(()) = config.changed() => {}
                }
            }
        }
    }

    pub(super) async fn poll_screen(self) {
        let (collector, mut seconds) = (&self.collector, interval(SECOND));
        seconds.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            seconds.tick().await;
            let ports = collector.screen.borrow_mut().ports();
            let mut plan = Plan::of(&collector.cx.fabric(), ports);
            collector.set_aside_silent(&mut plan);
            collector.run(plan, Purpose::Screen).await;
        }
    }

    pub(super) async fn measure_packets(self) {
        let (mut counts, mut seconds) = (VecDeque::new(), interval(SECOND));
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            seconds.tick().await;
            let (now, sent) = (Instant::now(), self.collector.pacer.sent());
            counts.push_back((now, sent));
            counts.drain(..counts.len().saturating_sub(RATE_SECONDS + 1));
            let (then, before) = counts[0];
            self.packet_rate.set(((sent - before) as f64 / (now - then).max(SECOND).as_secs_f64()).round() as u32);
        }
    }
}
