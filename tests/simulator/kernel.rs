//! The rules of the kernel's MAD interface, and MADs between clients.

use std::time::Duration;

use fabtop::transport::{Address, TransportError};
use fabtop::types::{Key, Lid};
use fabtop::wire::Layout;
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::notice::Notice;
use fabtop::wire::ib::port_info::capability::IS_SM;
use fabtop::wire::ib::smp::{NodeInfo, SmInfo};
use fabtop::wire::mad::{Class, Header, Method, Status};
use fabtop::wire::sa::{RMPP_ACTIVE, SaHeader};

use crate::simulator::bench::{Bench, TIMEOUT, header, lid, path, to, wait};

fn node_info(route: &[u8], transaction: u64) -> Vec<u8> {
    let mut mad = path(route).request::<NodeInfo>(Method::GET, 0, Key(0), None);
    Header { transaction, ..Header::decode(&mad).unwrap() }.encode(&mut mad);
    mad
}

fn is_rejected(result: Result<(), TransportError>) -> bool {
    matches!(result, Err(TransportError::Rejected(_)))
}

#[tokio::test(start_paused = true)]
async fn transaction_ids_lose_their_high_half_and_keep_clients_apart() {
    let bench = Bench::new();
    let second = bench.attach("alpha", 1);
    let ids = [&bench.client, &second].map(|client| {
        client.0.send(&Address::smp(Lid::PERMISSIVE), &node_info(&[1], 0xaaaa_aaaa_0000_0007), TIMEOUT).unwrap();
        let [reply] = &client.arrivals()[..] else { panic!("one reply each") };
        header(reply).transaction
    });
    assert!(ids[0] != ids[1] && ids.iter().all(|id| id & 0xffff_ffff == 7 && id >> 32 != 0xaaaa_aaaa), "{ids:x?}");
}

#[tokio::test(start_paused = true)]
async fn a_lost_request_holds_its_id_until_its_header_comes_back() {
    let bench = Bench::new();
    let send = || bench.client.0.send(&Address::smp(Lid::PERMISSIVE), &node_info(&[1, 3], 7), TIMEOUT);
    send().unwrap();
    wait(199).await;
    assert!(is_rejected(send()) && bench.client.arrivals().is_empty());
    wait(2).await;
    let [back] = &bench.client.arrivals()[..] else { panic!("one timeout") };
    assert!(back.timed_out && back.mad.len() == 24);
    send().unwrap();
}

#[tokio::test(start_paused = true)]
async fn mistakes_in_sending_fail_as_on_hardware() {
    let bench = Bench::new().up();
    let port = &bench.client.0;
    let directed = Address::smp(Lid::PERMISSIVE);
    port.send(&directed, &node_info(&[1], 1), Duration::ZERO).unwrap();
    assert!(bench.client.arrivals().is_empty(), "a request with no timeout gets no response");
    assert!(is_rejected(port.send(&directed, &node_info(&[2], 2), TIMEOUT)));
    assert!(is_rejected(port.send(&directed, &node_info(&[1], 3)[..20], TIMEOUT)));
    assert!(is_rejected(port.send(&Address::service(lid("left"), 0), &node_info(&[1], 4), TIMEOUT)));
    let mut response = Header::request::<Notice>(Class::SA, Method::GET_RESP, 0).into_mad();
    assert!(is_rejected(port.send(&Address::service(lid("beta"), 0), &response, TIMEOUT)));
    response.resize(300, 0);
    assert!(is_rejected(port.send(&Address::service(lid("beta"), 0), &response, Duration::ZERO)));

    let function = bench.sim.attach_without_qp0(None).unwrap();
    assert!(!function.local_port().has_qp0 && is_rejected(function.send(&directed, &node_info(&[], 5), TIMEOUT)));
}

#[tokio::test(start_paused = true)]
async fn one_client_at_a_port_is_the_sm_for_as_long_as_it_is_attached() {
    let bench = Bench::new();
    let manager = bench.attach("gamma", 1);
    let rival = bench.attach("gamma", 1);
    assert_eq!(bench.client.get::<SmInfo>(to("gamma"), 0), Some(Err(Status::UNSUPPORTED_ATTRIBUTE)));
    manager.0.set_sm(true).unwrap();
    assert!(bench.info("gamma", 1).has(IS_SM) && is_rejected(rival.0.set_sm(true)));

    assert_eq!(bench.client.get::<SmInfo>(to("gamma"), 0), None);
    let mut request = manager.arrivals().remove(0);
    header(&request).reply(Status::OK).encode(&mut request.mad);
    manager.0.send(&request.from, &request.mad, Duration::ZERO).unwrap();
    assert_eq!(header(&bench.client.arrivals()[0]).method, Method::GET_RESP);
    assert_eq!(rival.arrivals().len(), 0);

    drop(rival);
    assert!(bench.info("gamma", 1).has(IS_SM));
    drop(manager);
    assert!(!bench.info("gamma", 1).has(IS_SM));
}

#[tokio::test(start_paused = true)]
async fn a_long_sa_response_arrives_whole_and_once() {
    let bench = Bench::new().up();
    let manager = bench.attach("right", 0);
    manager.0.set_sm(true).unwrap();
    let query = Header::request::<NodeInfo>(Class::SA, Method::GET_TABLE, 0).into_mad();
    bench.client.post(Address::service(lid("right"), 0), query);
    let request = manager.arrivals().remove(0);
    assert_eq!(request.from, Address::service(lid("alpha"), 0));

    let mut table = vec![0x5a; 100_000];
    header(&request).reply(Status::OK).encode(&mut table);
    SaHeader { rmpp_flags: RMPP_ACTIVE, ..Default::default() }.encode(&mut table);
    for _ in 0..2 {
        manager.0.send(&request.from, &table, Duration::ZERO).unwrap();
    }
    let [response] = &bench.client.arrivals()[..] else { panic!("one response") };
    assert!(response.mad[56..] == table[56..]);

    manager.post(request.from, Header::request::<Notice>(Class::SA, Method::REPORT, 0).into_mad());
    assert_eq!(header(&bench.client.arrivals()[0]).method, Method::REPORT);
}
