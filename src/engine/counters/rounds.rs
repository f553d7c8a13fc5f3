//! What a continuous engine does by itself: rounds over the fabric, and the ports on screen every second.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::collector::Purpose;
use super::plan::{Coverage, Plan};
use super::service::Service;
use crate::api::counters::{Summary, Window};
use crate::engine::runtime::tasks::{EssentialTask, spawn_essential, spawn_local};

const SECOND: Duration = Duration::from_secs(1);
/// The first rounds come this soon after each other, so that a new console has rates and findings within seconds.
const FIRST_ROUND_GAPS: [Duration; 3] = [SECOND, Duration::from_secs(3), Duration::from_secs(4)];
/// A round is announced this long before it starts, so that slow firmware can finish what else it was asked.
const ROUND_NOTICE: Duration = Duration::from_millis(20);
/// The packet rate is the mean over this many seconds: one default interval, so that it does not pulse.
const PACKET_RATE_SECONDS: usize = 10;

impl Service {
    pub(super) fn start_rounds(&self) {
        spawn_essential(EssentialTask::CounterRounds, self.clone().run_rounds());
        spawn_local(self.clone().poll_watched_ports());
        spawn_local(self.clone().measure_packet_rate());
    }

    async fn run_rounds(self) {
        let mut status = self.handles.engine.status.clone();
        if status.wait_for(|status| status.last_sweep.is_some()).await.is_err() {
            return;
        }
        let mut first_gaps = FIRST_ROUND_GAPS.into_iter();
        let mut probe: Option<JoinHandle<()>> = None;
        let mut round = 0;
        loop {
            let started = Instant::now();
            self.in_round.send_replace(true);
            let mut plan = self.plan_fabric(Coverage::Cabled).await;
            let silent = self.collector.set_aside_silent(&mut plan);
            self.carry_out(plan, Purpose::Round).await;
            self.in_round.send_replace(false);
            let round_took = started.elapsed();

            // Silent agents are tried on the side, so that their timeouts hold up nobody.
            if probe.as_ref().is_none_or(JoinHandle::is_finished) {
                let service = self.clone();
                probe = Some(spawn_local(async move { service.carry_out(silent, Purpose::Probe).await }));
            }

            round += 1;
            let window = Window::Last(self.handles.settings.get().health.window);
            let summary = self.summary(window).await;
            let summary = Summary { round, round_took, time: Some(self.now().time), ..summary };
            self.handles.summary.send_replace(summary.into());
            self.wait_for_next_round(started, first_gaps.next().unwrap_or(Duration::MAX)).await;
        }
    }

    /// A reload that changes the interval takes effect at once.
    async fn wait_for_next_round(&self, last_started: Instant, longest_gap: Duration) {
        let mut config = self.handles.settings.subscribe();
        loop {
            let gap = config.borrow_and_update().counters.interval.min(longest_gap);
            let announce_and_wait = async {
                sleep_until(last_started + gap.saturating_sub(ROUND_NOTICE)).await;
                self.in_round.send_replace(true);
                sleep_until(last_started + gap).await;
            };
            tokio::select! {
                () = announce_and_wait => return,
                Ok(()) = config.changed() => drop(self.in_round.send_replace(false)),
            }
        }
    }

    async fn poll_watched_ports(self) {
        let mut seconds = interval(SECOND);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            seconds.tick().await;
            let ports = self.collector.watch_list.borrow_mut().current();
            let mut plan = Plan::for_ports(&self.handles.engine.snapshot(), ports);
            // Only a round tries silent agents again.
            self.collector.set_aside_silent(&mut plan);
            self.carry_out(plan, Purpose::Watch).await;
        }
    }

    async fn measure_packet_rate(self) {
        let mut counts: VecDeque<(Instant, u64)> = VecDeque::new();
        let mut seconds = interval(SECOND);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            seconds.tick().await;
            let sent = self.collector.pacer.sent();
            counts.push_back((Instant::now(), sent));
            if counts.len() > PACKET_RATE_SECONDS + 1 {
                counts.pop_front();
            }
            let (then, sent_then) = counts[0];
            self.packet_rate.set(per_second(sent - sent_then, then.elapsed().max(SECOND)));
        }
    }
}

/// Rounded to the nearest whole number.
fn per_second(count: u64, span: Duration) -> u32 {
    let millis = span.as_millis();
    let rate = (u128::from(count) * 1000 + millis / 2) / millis;
    rate.try_into().unwrap_or(u32::MAX)
}
