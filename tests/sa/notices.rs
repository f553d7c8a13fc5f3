//! Subscriptions, and the reports that they bring.

use std::time::Duration;

use fabtop::sim::Fault;
use fabtop::transport::Packet;
use fabtop::types::{Gid, Lid};
use fabtop::wire::Layout;
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::notice::{GidDetails, Trap};
use fabtop::wire::mad::{Class, Header, Method, Status, payload};
use fabtop::wire::sa::{self, InformInfo, InformInfoRecord, Report};
use tokio::sync::mpsc::Receiver;
use tokio::time::timeout;

use crate::host::{Host, group};
use crate::support::Lab;
use crate::tools::TREE;

pub fn interest(trap: u16) -> InformInfo {
    let (notice_type, producer) = (InformInfo::ANY, InformInfo::ANY_PRODUCER);
    InformInfo {
        lid_begin: Lid::PERMISSIVE,
        generic: 1,
        subscribe: 1,
        notice_type,
        trap,
        producer,
        ..Default::default()
    }
}

struct Subscriber(Host, Receiver<Packet>);

impl Subscriber {
    async fn new(host: Host, traps: &[u16]) -> Self {
        let reports = host.client.listen(&[Class::SA]);
        for &trap in traps {
            host.ask(Method::SET, interest(trap), "").await.unwrap();
        }
        Self(host, reports)
    }

    /// The trap and the GID in its details. None after a quiet minute.
    async fn next(&mut self, answer: bool) -> Option<(Trap, Gid)> {
        let Packet { from, mad, .. } = timeout(Duration::from_secs(60), self.1.recv()).await.ok()??;
        if answer {
            self.0.client.respond(&from, &Header::decode(&mad).unwrap().reply(Status::OK).into_mad()).unwrap();
        }
        let notice = payload::<Report>(&mad, sa::DATA).unwrap().notice;
        Some((notice.trap, GidDetails::decode(&notice.details).unwrap().gid))
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn traps_64_to_67_are_reported_in_order() {
    let lab = Lab::shape(TREE);
    let (_sm, other) = (lab.manager().await, lab.host(9));
    let mut subscriber = Subscriber::new(lab.host(5), &[64, 65, 66, 67]).await;
    other.create(group(1)).await.unwrap();
    assert_eq!(subscriber.next(true).await, Some((Trap::GROUP_CREATED, group(1))));
    lab.fault(Fault::Pull { port: other.port });
    assert_eq!(subscriber.next(true).await, Some((Trap::PORT_OUT_OF_SERVICE, other.gid)));
    assert_eq!(subscriber.next(true).await, Some((Trap::GROUP_DELETED, group(1))));
    lab.fault(Fault::Plug { port: other.port });
    assert_eq!(subscriber.next(true).await, Some((Trap::PORT_IN_SERVICE, other.gid)));
    assert_eq!(subscriber.next(true).await, None);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_devices_trap_is_forwarded_until_it_is_answered() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let mut subscriber = Subscriber::new(lab.host(5), &[129]).await;
    let trap = || lab.fault(Fault::Trap { port: lab.port("leaf004", 6), number: Trap::LINK_INTEGRITY });
    trap();
    for answer in [false, false, false, true] {
        assert_eq!(subscriber.next(answer).await.unwrap().0, Trap::LINK_INTEGRITY);
    }
    assert_eq!(subscriber.next(true).await, None);

    let host = subscriber.0.clone();
    assert_eq!(host.all::<InformInfoRecord>().await[0].subscriber_gid, host.gid);
    host.ask(Method::SET, InformInfo { subscribe: 0, ..interest(129) }, "").await.unwrap();
    trap();
    assert_eq!((subscriber.next(true).await, host.all::<InformInfoRecord>().await.len()), (None, 0));
    assert_eq!(host.ask(Method::SET, interest(256), "").await, Err(Status::SA_INVALID_REQUEST), "it needs the key");
}
