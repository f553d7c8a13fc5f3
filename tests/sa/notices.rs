//! Subscriptions, and the reports that they bring.

use std::time::Duration;

use fabtop::engine::Role;
use fabtop::sim::Fault;
use fabtop::transport::Packet;
use fabtop::types::Gid;
use fabtop::wire::Layout;
use fabtop::wire::ib::notice::{GidDetails, Trap};
use fabtop::wire::mad::{Class, Header, Method, Status, payload};
use fabtop::wire::sa::{self, InformInfo, InformInfoRecord, Report};
use tokio::sync::mpsc::Receiver;
use tokio::time::timeout;

use crate::sa::host::{Host, group};
use crate::sa::spy::{FROM_DEAD_QP, Spy};
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

pub fn interest(trap: u16) -> InformInfo {
    InformInfo {
        lid_begin: InformInfo::ANY_LID,
        generic: 1,
        subscribe: 1,
        notice_type: InformInfo::ANY,
        trap,
        producer: InformInfo::ANY_PRODUCER,
        ..Default::default()
    }
}

struct Subscriber {
    host: Host,
    reports: Receiver<Packet>,
}

impl Subscriber {
    async fn new(host: Host, traps: &[u16]) -> Self {
        let reports = host.client.listen(&[Class::SA]);
        for &trap in traps {
            host.ask(Method::SET, interest(trap), "").await.unwrap();
        }
        Self { host, reports }
    }

    /// The trap and the GID in its details. None after a quiet minute.
    async fn next(&mut self, answer: bool) -> Option<(Trap, Gid)> {
        let Packet { from, mad, .. } = timeout(Duration::from_secs(60), self.reports.recv()).await.ok()??;
        if answer {
            self.host.client.respond(&from, &Header::decode(&mad).unwrap().reply(Status::OK).into_mad()).unwrap();
        }
        let notice = payload::<Report>(&mad, sa::DATA).unwrap().notice;
        Some((notice.trap, GidDetails::decode(&notice.details).unwrap().gid))
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn traps_64_to_67_are_reported_in_order() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let other = lab.host(9);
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

    let host = subscriber.host.clone();
    assert_eq!(host.all::<InformInfoRecord>().await[0].subscriber_gid, host.gid);
    host.ask(Method::SET, InformInfo { subscribe: 0, ..interest(129) }, "").await.unwrap();
    trap();
    assert_eq!((subscriber.next(true).await, host.all::<InformInfoRecord>().await.len()), (None, 0));
    assert_eq!(host.ask(Method::SET, interest(256), "").await, Err(Status::SA_INVALID_REQUEST), "it needs the key");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_queue_pair_gets_its_reports_and_a_dead_one_holds_up_nobody_and_is_dropped() {
    let lab = Lab::shape(TREE);
    let mut options = lab.options(Role::Manager, None);
    let spy = Spy::on(&mut options);
    let sm = Running::start(options).await;
    let host = lab.host(5);
    let other = lab.host(9);
    host.ask(Method::SET, InformInfo { response_time: FROM_DEAD_QP, ..interest(66) }, "").await.unwrap();
    let mut alive = Subscriber::new(host.clone(), &[66]).await;
    for number in 1..=2 {
        other.create(group(number)).await.unwrap();
        let report = timeout(Duration::from_secs(1), alive.next(true)).await;
        assert_eq!(report, Ok(Some((Trap::GROUP_CREATED, group(number)))));
    }
    wait(700).await;
    assert_eq!(spy.seen().reports_to_dead_qp, 6, "five tries of the first, and one of the second");
    assert_eq!(host.all::<InformInfoRecord>().await.len(), 2);

    other.create(group(3)).await.unwrap();
    assert_eq!(alive.next(true).await, Some((Trap::GROUP_CREATED, group(3))));
    wait(10).await;
    assert_eq!(host.all::<InformInfoRecord>().await.len(), 1);
    assert_eq!(sm.logged("answers no Report"), 1);
}
