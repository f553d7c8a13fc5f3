//! Service records.

use fabtop::sim::Fault;
use fabtop::types::Key;
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::ServiceRecord;

use crate::sa::host::SA_KEY;
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_service_ends_with_its_lease_or_its_port() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let a = lab.host(5);
    let b = lab.host(9);
    let service = |id, lease| ServiceRecord { id, gid: a.gid, lease, ..Default::default() };
    a.ask(Method::SET, service(1, 30), "id gid lease").await.unwrap();
    a.ask(Method::SET, service(2, 0), "id gid").await.unwrap();
    let leases = async || b.all::<ServiceRecord>().await.iter().map(|item| (item.id, item.lease)).collect::<Vec<_>>();
    wait(20).await;
    assert_eq!(leases().await, [(1, 10), (2, ServiceRecord::FOREVER)]);
    wait(11).await;
    assert_eq!(leases().await, [(2, ServiceRecord::FOREVER)]);
    lab.fault(Fault::Pull { port: a.port });
    wait(2).await;
    assert_eq!(leases().await, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_services_key_guards_it_and_is_shown_only_with_the_sa_key() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let a = lab.host(5);
    let b = lab.host(9);
    let service = ServiceRecord { id: 1, gid: a.gid, key: [Key(3), Key(4)], ..Default::default() };
    a.ask(Method::SET, service, "id gid key").await.unwrap();
    assert_eq!(b.all::<ServiceRecord>().await[0].key, [Key(0); 2]);
    assert_eq!(b.with_key(SA_KEY).all::<ServiceRecord>().await[0].key, service.key);
    let guessed = ServiceRecord { key: [Key(3), Key(5)], ..service };
    for (method, fields) in [(Method::SET, "id gid"), (Method::SET, "id gid key"), (Method::DELETE, "id gid key")] {
        assert_eq!(b.ask(method, guessed, fields).await.err(), Some(Status::SA_INVALID_REQUEST));
    }
    b.ask(Method::DELETE, service, "id gid key").await.unwrap();
    assert_eq!(a.ask(Method::DELETE, service, "id gid key").await.err(), Some(Status::SA_NO_RECORDS));
}
