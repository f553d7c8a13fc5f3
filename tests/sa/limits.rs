//! Bounds, and duplicates.

use std::future::poll_fn;
use std::time::Duration;

use fabtop::engine::Role;
use fabtop::transport::Transport;
use fabtop::transport::client::Policy;
use fabtop::wire::Layout;
use fabtop::wire::mad::{Header, Method, Status};
use fabtop::wire::sa::{NodeRecord, PathRecord, ServiceRecord};
use tokio::time::timeout;

use crate::sa::host::{TO_JOIN, broadcast, group};
use crate::sa::notices::interest;
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

const FULL: Option<Status> = Some(Status::SA_NO_RESOURCES);

/// The statuses of the replies that come within a second.
async fn statuses(port: &dyn Transport) -> Vec<Status> {
    let mut all = Vec::new();
    let mut batch = Vec::new();
    while timeout(Duration::from_secs(1), poll_fn(|cx| port.poll_receive(cx, &mut batch))).await.is_ok() {
        all.extend(batch.iter().filter(|item| !item.timed_out).map(|item| Header::decode(&item.mad).unwrap().status));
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
    let a = lab.host(5);
    let b = lab.host(9);
    // The third of each is past a's share, and the fifth past the total.
    for (number, (host, expected)) in (1_u16..).zip([(&a, None), (&a, None), (&a, FULL), (&b, None), (&b, FULL)]) {
        let service = ServiceRecord { id: number.into(), gid: host.gid, ..Default::default() };
        assert_eq!(host.create(group(number.into())).await.err(), expected, "group {number}");
        assert_eq!(host.ask(Method::SET, service, "id gid").await.err(), expected, "service {number}");
        assert_eq!(host.ask(Method::SET, interest(number), "").await.err(), expected, "subscription {number}");
    }
    assert_eq!((a.join(broadcast()).await.err(), b.join(broadcast()).await.err()), (None, FULL));
    a.leave(group(1)).await.unwrap();
    b.create(group(5)).await.unwrap();
    assert_eq!(a.table(NodeRecord::default(), "").await.err(), FULL);
    assert_eq!(a.table(PathRecord::default(), "").await.err(), FULL);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_flood_from_one_port_is_dropped_and_leaves_room_for_others() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager_with(None, "sa.max_waiting = 16").await;
    let flooder = lab.host(5);
    let other = lab.host(9);
    let port = lab.sim.attach(Some(flooder.port)).unwrap();
    for transaction in 1..=100 {
        let mad = numbered(flooder.request(Method::GET_TABLE, &NodeRecord::default(), ""), transaction);
        port.send(&flooder.sa(), &mad, Duration::from_secs(1)).unwrap();
    }
    assert_eq!(other.all::<NodeRecord>().await.len(), 44);
    let statuses = statuses(&*port).await;
    assert!(statuses.len() >= 4 && statuses.iter().all(|&status| status == Status::OK), "{statuses:?}");
    let dropped = sm.counted("SA", "dropped: queue full").await;
    assert!(dropped >= 50);
    assert_eq!(statuses.len() as u64 + dropped, 100);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_answers_nothing_and_counts_what_it_drops() {
    let lab = Lab::shape(TREE);
    let _master = lab.manager_with(None, "sm.priority = 5").await;
    let standby = lab.engine(Role::Manager, Some(lab.port("node00020", 1))).await;
    wait(5).await;
    let host = lab.host(5);
    let to = host.client.service(lab.host(20).lid());
    let mad = host.request(Method::GET_TABLE, &NodeRecord::default(), "");
    assert!(host.client.request(to, mad, Some(Policy::once(Duration::from_secs(20)))).await.is_err());
    assert_eq!(standby.counted("SA", "dropped: not serving").await, 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_repeated_leave_gets_the_first_answer_again() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let host = lab.host(5);
    host.join(broadcast()).await.unwrap();
    let port = lab.sim.attach(Some(host.port)).unwrap();
    let leave = host.request(Method::DELETE, &host.membership(broadcast()), TO_JOIN);
    for (transaction, status) in [(7, Status::OK), (7, Status::OK), (8, Status::SA_INVALID_REQUEST)] {
        port.send(&host.sa(), &numbered(leave.clone(), transaction), Duration::from_secs(1)).unwrap();
        assert_eq!(statuses(&*port).await, [status]);
    }
    assert_eq!(sm.counted("SA", "duplicates").await, 1);
}
