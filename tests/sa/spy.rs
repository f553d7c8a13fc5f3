//! A manager's port that notes what the SA sends, and that gives subscribers queue pairs of their own, which the
//! simulator lacks.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use fabtop::engine::Options;
use fabtop::transport::inbox::ReceiveStats;
use fabtop::transport::{Address, LocalPort, Packet, Transport, TransportError};
use fabtop::types::Lid;
use fabtop::wire::Attribute;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp;
use fabtop::wire::mad::{Class, Header, Method, Status, payload};
use fabtop::wire::sa::{self, InformInfo};
use tokio::time::Instant;

/// A subscription with this `response_time` seems to come from [`DEAD_QP`].
pub const FROM_DEAD_QP: u8 = 21;
/// Reports to it are lost.
pub const DEAD_QP: u32 = 0x48;

pub struct Spy {
    port: Arc<dyn Transport>,
    seen: Mutex<Seen>,
}

#[derive(Clone, Default)]
pub struct Seen {
    /// Each ClientReregister, with the LID of its port.
    pub reregisters: Vec<(Instant, Lid)>,
    pub reports_to_dead_qp: usize,
    pub sa_statuses: Vec<Status>,
}

impl Spy {
    pub fn on(options: &mut Options) -> Arc<Self> {
        let spy = Arc::new(Self { port: options.transport.clone(), seen: Mutex::default() });
        options.transport = spy.clone();
        spy
    }

    pub fn seen(&self) -> Seen {
        self.seen.lock().unwrap().clone()
    }
}

impl Transport for Spy {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let header: Header = payload(mad, 0).unwrap();
        let mut seen = self.seen.lock().unwrap();
        if header.class.is_smp() && header.method == Method::SET && header.attribute == PortInfo::ID {
            let info: PortInfo = payload(mad, smp::DATA).unwrap();
            if info.client_reregister {
                seen.reregisters.push((Instant::now(), info.lid));
            }
        }
        if header.class == Class::SA && header.method.is_response() {
            seen.sa_statuses.push(header.status);
        }
        if to.qp != DEAD_QP {
            return self.port.send(to, mad, timeout);
        }
        if header.method == Method::REPORT {
            seen.reports_to_dead_qp += 1;
            return Ok(());
        }
        self.port.send(&Address { qp: 1, ..*to }, mad, timeout)
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        let received = self.port.poll_receive(cx, batch);
        for packet in batch {
            let header = payload::<Header>(&packet.mad, 0).unwrap_or_default();
            let info = payload::<InformInfo>(&packet.mad, sa::DATA).unwrap_or_default();
            if header.class == Class::SA && header.attribute == InformInfo::ID && info.response_time == FROM_DEAD_QP {
                packet.from.qp = DEAD_QP;
            }
        }
        received
    }

    fn local_port(&self) -> LocalPort {
        self.port.local_port()
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        self.port.set_sm(on)
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.port.receive_stats()
    }
}
