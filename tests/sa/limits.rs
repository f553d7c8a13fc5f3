//! Bounds, and duplicates.

use std::future::poll_fn;
use std::time::Duration;

use fabtop::transport::Transport;
use fabtop::wire::Layout;
use fabtop::wire::mad::{Header, Method, Status};
use fabtop::wire::sa::{NodeRecord, PathRecord, ServiceRecord};
use tokio::time::timeout;

use crate::host::{TO_JOIN, broadcast, group};
use crate::notices::interest;
use crate::support::Lab;
use crate::tools::TREE;

const FULL: Option<Status> = Some(Status::SA_NO_RESOURCES);

/// The statuses of the replies that come within a second.
async fn statuses(port: &dyn Transport) -> Vec<Status> {
    let (mut all, mut batch) = (Vec::new(), Vec::new());
    while timeout(Duration::from_secs(1), poll_fn(|cx| port.poll_receive(cx, &mut batch))).await.is_ok() {
        all.extend(batch.iter().filter(|it| !it.timed_out).map(|it| Header::decode(&it.mad).unwrap().status));
    }
    all
}

fn numbered(mut mad: Vec<u8>, transaction: u64) -> Vec<u8> {
    Header { transaction, ..Header::decode(&mad).unwrap() }.encode(&mut mad);
    mad
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn past_a_limit_there_are_no_resources_until_something_is_given_back() {
    let lab = Lab::shape(TREE);
    let limits = "max_per_port = 2\nmax_groups = 4\nmax_memberships = 4\nmax_services = 3\nmax_subscriptions = 3";
    let _sm = lab.manager_with(None, &format!("[sa]\n{limits}\nmax_reply_bytes = 2000")).await;
    let [a, b] = [5, 9].map(|number| lab.host(number));
    // The third of each is past a's share, and the fifth past the total.
    for (number, (host, expected)) in (1..).zip([(&a, None), (&a, None), (&a, FULL), (&b, None), (&b, FULL)]) {
        let service = ServiceRecord { id: number.into(), gid: host.gid, ..Default::default() };
        assert_eq!(host.create(group(number)).await.err(), expected, "group {number}");
        assert_eq!(host.ask(Method::SET, service, "id gid").await.err(), expected, "service {number}");
        assert_eq!(host.ask(Method::SET, interest(number as u16), "").await.err(), expected, "subscription {number}");
    }
    assert_eq!((a.join(broadcast()).await.err(), b.join(broadcast()).await.err()), (None, FULL));
    a.leave(group(1)).await.unwrap();
    b.create(group(5)).await.unwrap();
    assert_eq!(a.table(NodeRecord::default(), "").await.err(), FULL);
    assert_eq!(a.table(PathRecord::default(), "").await.err(), FULL);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_flood_from_one_port_gets_busy_and_leaves_room_for_others() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager_with(None, "sa.max_waiting = 16").await;
    let [flooder, other] = [5, 9].map(|number| lab.host(number));
    let port = lab.sim.attach(Some(flooder.port)).unwrap();
    for transaction in 1..=100 {
        let mad = numbered(flooder.request(Method::GET_TABLE, &NodeRecord::default(), ""), transaction);
        port.send(&flooder.sa(), &mad, Duration::from_secs(1)).unwrap();
    }
    assert_eq!(other.all::<NodeRecord>().await.len(), 44);
    let statuses = statuses(&*port).await;
    let count = |status| statuses.iter().filter(|&&it| it == status).count();
    assert!(count(Status::OK) >= 4 && count(Status::BUSY) >= 50, "{statuses:?}");
    assert_eq!(count(Status::OK) + count(Status::BUSY), 100);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_repeated_leave_gets_the_first_answer_again() {
    let lab = Lab::shape(TREE);
    let (sm, host) = (lab.manager().await, lab.host(5));
    host.join(broadcast()).await.unwrap();
    let port = lab.sim.attach(Some(host.port)).unwrap();
    let leave = host.request(Method::DELETE, &host.membership(broadcast()), TO_JOIN);
    for (transaction, status) in [(7, Status::OK), (7, Status::OK), (8, Status::SA_INVALID_REQUEST)] {
        port.send(&host.sa(), &numbered(leave.clone(), transaction), Duration::from_secs(1)).unwrap();
        assert_eq!(statuses(&*port).await, [status]);
    }
    assert_eq!(sm.counted("SA", "duplicates").await, 1);
}
