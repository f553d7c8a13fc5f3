//! Answers what others send to an SM on QP0: traps and SMInfo.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::election::Election;
use crate::engine::Context;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::PortRef;
use crate::transport::Packet;
use crate::types::{Gid, Key};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::{Notice, PortDetails, Trap};
use crate::wire::ib::smp::{self, SmControl, SmInfo, SmpHeader};
use crate::wire::mad::{Header, Method, Status, payload};
use crate::wire::{Attribute, Layout, WireError};

/// In a storm, only this many traps in each period reach the event log. All are counted.
const LOGGED: (u32, Duration) = (10, Duration::from_secs(10));

pub struct Responder {
    cx: Arc<Context>,
    election: Rc<Election>,
    /// When the period began, and the traps in it.
    logged: (Instant, u32),
}

impl Responder {
    pub async fn run(cx: Arc<Context>, election: Rc<Election>, mut requests: mpsc::Receiver<Packet>) {
        let mut responder = Self { cx, election, logged: (Instant::now(), 0) };
        while let Some(mut packet) = requests.recv().await {
            if let Ok(Some(header)) = responder.answer(&mut packet) {
                header.encode(&mut packet.mad);
                // Whoever asked will ask again if this is lost.
                let _ = responder.cx.client.respond(&packet.from, &packet.mad);
            }
        }
    }

    /// Turns the request into its reply, whose header it returns. None is no reply.
    fn answer(&mut self, packet: &mut Packet) -> Result<Option<Header>, WireError> {
        let header = Header::decode(&packet.mad)?;
        let m_key = self.cx.settings().keys.m_key.unwrap_or_default();
        let mut smp_header = SmpHeader::decode(&packet.mad)?;
        let trusted = m_key == Key::default() || smp_header.m_key == m_key;
        let status = match (header.method, header.attribute) {
            (Method::TRAP, Notice::ID) => {
                self.trap(payload(&packet.mad, smp::DATA)?, packet);
                // A port that checks M_Keys drops a TrapRepress without ours.
                smp_header.m_key = m_key;
                smp_header.encode(&mut packet.mad);
                self.cx.meter.count("traps", "repressed");
                Status::OK
            }
            (Method::SET, SmInfo::ID) if !trusted => return Ok(None),
            (Method::GET | Method::SET, SmInfo::ID) => {
                let (sender, mut ours) = (payload(&packet.mad, smp::DATA)?, self.election.info());
                ours.sm_key = if trusted { ours.sm_key } else { Key::default() };
                packet.mad[smp::DATA..smp::INITIAL_PATH].fill(0);
                ours.encode(&mut packet.mad[smp::DATA..]);
                if header.method == Method::SET {
                    self.election.obey(SmControl(header.modifier), &sender)
                } else {
                    Status::OK
                }
            }
            (Method::GET | Method::SET, _) => Status::UNSUPPORTED_ATTRIBUTE,
            _ => return Ok(None),
        };
        Ok(Some(header.reply(status)))
    }

    fn trap(&mut self, notice: Notice, packet: &Packet) {
        let cx = &self.cx;
        let name = crate::types::codes::name_of(Trap::NAMES, notice.trap.0.into()).filter(|_| notice.generic);
        cx.meter.count_pair("traps", number(notice.trap, name.is_some()), name.unwrap_or("other"));

        let fabric = cx.fabric();
        let lid = if notice.issuer_lid.is_unicast() { notice.issuer_lid } else { packet.from.lid };
        let mut source = fabric.port_at(lid);
        let gid = source.map(|port| Gid::new(fabric[port].info.gid_prefix, fabric[port].guid));
        let _ = cx.notices.send((notice, gid.unwrap_or_default()));
        if notice.generic && matches!(notice.trap, Trap::LINK_STATE | Trap::LOCAL_CHANGE | Trap::SYSTEM_GUID) {
            // The sweep says what has changed, which is more than the trap can.
            cx.sweeps.light(&format!("trap {}", notice.trap.0), source.map(|port| fabric[port.node].guid));
            return;
        }

        if self.logged.0.elapsed() >= LOGGED.1 {
            self.logged = (Instant::now(), 0);
        }
        self.logged.1 = self.logged.1.saturating_add(1);
        if self.logged.1 > LOGGED.0 {
            return;
        }
        if matches!(notice.trap, Trap::LINK_INTEGRITY | Trap::BUFFER_OVERRUN | Trap::FLOW_CONTROL) {
            let named = source.map(|port| PortRef::new(port.node, notice.details::<PortDetails>().port));
            source = named.and_then(|port| fabric.find(fabric.id(port))).or(source);
            cx.sweeps.light(&format!("trap {}", notice.trap.0), source.map(|port| fabric[port.node].guid));
        }
        let from = source.map_or(format!("LID {lid}"), |port| fabric.label(port));
        let more = if self.logged.1 == LOGGED.0 { "; more are only counted for a while" } else { "" };
        let message = format!("trap {} from {from}: {}{more}", notice.trap.0, name.unwrap_or("unknown"));
        cx.event(Level::Warning, EventKind::Trap, message, source.map(|port| fabric.id(port)).into_iter().collect());
    }
}

/// The number of a known trap, as the meter wants its names.
fn number(trap: Trap, known: bool) -> &'static str {
    const NUMBERS: [&str; 10] = ["128", "129", "130", "131", "144", "145", "256", "257", "258", "259"];
    NUMBERS.into_iter().find(|number| known && number.parse() == Ok(trap.0)).unwrap_or("any")
}
