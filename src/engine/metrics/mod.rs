//! Prometheus metrics, served from memory: a scrape sends no packet.

mod engine;
mod http;
mod ports;
mod roster;
mod text;

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;

use super::counters::{Store, off_thread};
use super::runtime::tasks::spawn_local;
use super::{Context, counters};
use crate::api::Failure;
use crate::api::control::StatsRow;
use crate::api::counters::Summary;
use crate::api::health::Health;
use crate::api::status::Status;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::Fabric;
use roster::Departed;
use text::Text;

/// All that one answer is written from.
struct Scrape {
    fabric: Arc<Fabric>,
    departed: Arc<Departed>,
    store: Store,
    status: Status,
    summary: Arc<Summary>,
    health: Arc<Health>,
    stats: Vec<StatsRow>,
}

impl Scrape {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (mut text, ends) = (Text::new(out), roster::ends(self));
        engine::write(&mut text, self, &ends)?;
        ports::write(&mut text, &ends)
    }
}

/// Serves /metrics for as long as the engine runs.
pub fn start(cx: &Arc<Context>, counters: &counters::Service, listener: std::net::TcpListener) {
    // A snapshot together with those who have left it, so that no scrape falls between the two.
    let seen = Rc::new(RefCell::new((cx.fabric(), Arc::<Departed>::default())));
    spawn_local(follow(cx.clone(), counters.clone(), seen.clone()));
    let (cx, counters) = (cx.clone(), counters.clone());
    spawn_local(async move {
        let scrape = {
            let cx = cx.clone();
            move || {
                let (fabric, departed) = seen.borrow().clone();
                let (status, stats) = (cx.handle.status.borrow().clone(), cx.meter.rows(&cx.driver.packet_stats()));
                let (summary, health) = (cx.handle.summary.borrow().clone(), cx.handle.health.borrow().clone());
                Scrape { fabric, departed, store: counters.snapshot(), status, summary, health, stats }
            }
        };
        let Err(why) = http::serve(listener, Rc::new(scrape)).await;
        cx.event(Level::Error, EventKind::Counters, format!("metrics cannot be served: {why}"), Vec::new());
    });
}

async fn follow(
    cx: Arc<Context>,
    counters: counters::Service,
    seen: Rc<RefCell<(Arc<Fabric>, Arc<Departed>)>>,
) -> Result<(), Failure> {
    let mut fabrics = cx.handle.fabric.clone();
    while fabrics.changed().await.is_ok() {
        let ((old, departed), new, store) =
            (seen.borrow().clone(), fabrics.borrow_and_update().clone(), counters.snapshot());
        seen.replace(off_thread(move || (new.clone(), departed.after(&old, &new, &store).into())).await?);
    }
    Ok(())
}
