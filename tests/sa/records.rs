//! The records that describe the fabric, and who may see them.

use fabtop::api::control::Sweep;
use fabtop::sim::Fault;
use fabtop::types::Key;
use fabtop::wire::mad::{ClassPortInfo, Header, Method, Status};
use fabtop::wire::sa::*;
use fabtop::wire::{Attribute, Layout};
use tokio::time::Instant;

use crate::sa::host::{PARTITIONS, SA_KEY};
use crate::support::Lab;
use crate::support::shorthands::TREE;

#[tokio::test(flavor = "local", start_paused = true)]
async fn records_hold_what_the_devices_hold() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let host = lab.host(5).with_key(SA_KEY);
    let counts = [
        host.all::<NodeRecord>().await.len(),
        host.all::<PortInfoRecord>().await.len(),
        host.all::<SwitchInfoRecord>().await.len(),
        host.all::<LinkRecord>().await.len(),
        host.all::<SmInfoRecord>().await.len(),
    ];
    assert_eq!(counts, [44, 32 + 12 * 9, 12, 128, 1]);

    let leaf = lab.port("leaf003", 0);
    let lid = lab.sim.port_info(leaf).unwrap().lid;
    let table = lab.sim.linear_table(leaf.guid).unwrap();
    let block = host.ask(Method::GET, LinearForwardingRecord { lid, ..Default::default() }, "lid block").await.unwrap();
    assert_eq!(block.ports[..table.len()], table);
    let keys = host.table(PKeyTableRecord { lid: host.lid(), ..Default::default() }, "lid block").await.unwrap();
    assert_eq!(keys[0].pkeys[0], lab.sim.pkeys(host.port).unwrap()[0]);
    let guids = host.table(GuidInfoRecord { lid: host.lid(), ..Default::default() }, "lid block").await.unwrap();
    assert_eq!(guids[0].guids[0], host.gid.guid());
    let lanes = SlToVlRecord { lid, in_port: 1, ..Default::default() };
    assert!(host.table(lanes, "lid in_port").await.unwrap().iter().any(|record| record.out_port == 8));
    let weights = VlArbitrationRecord { lid, port: 5, block: 1, ..Default::default() };
    assert_eq!(host.table(weights, "lid port block").await.unwrap().len(), 1);
    assert_eq!(host.ask(Method::GET, ClassPortInfo::default(), "").await.unwrap().class_version, 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_field_of_a_mask_selects_the_records_that_share_it() {
    async fn check<R: Attribute + Default>(host: &crate::sa::host::Host, skipped: &[&str]) {
        let all: Vec<Vec<u8>> = host.all::<R>().await.iter().map(Layout::to_bytes).collect();
        let sample = &all[all.len() / 2];
        for field in R::fields().iter().filter(|field| field.mask_bit.is_some() && !skipped.contains(&field.name)) {
            let found = host.table(R::decode(sample).unwrap(), field.name).await.unwrap();
            let alike = all.iter().filter(|row| field.value(row).to_string() == field.value(sample).to_string());
            assert_eq!(found.len(), alike.count(), "{}", field.name);
        }
    }
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let host = lab.host(5);
    check::<NodeRecord>(&host, &[]).await;
    check::<LinkRecord>(&host, &[]).await;
    check::<SwitchInfoRecord>(&host, &[]).await;
    check::<LinearForwardingRecord>(&host, &[]).await;
    check::<PortInfoRecord>(&host, &[]).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_the_key_a_port_sees_only_its_partitions() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager_with(None, PARTITIONS).await;
    let client = lab.host(13);
    let mut seen: Vec<_> = client.all::<NodeRecord>().await.iter().map(|node| node.lid).collect();
    let mut expected = [1, 5, 13].map(|number| lab.host(number).lid());
    seen.sort();
    expected.sort();
    assert_eq!(seen, expected, "itself, the SM and the server");
    assert_eq!(client.with_key(SA_KEY).all::<NodeRecord>().await.len(), 44);
    assert_eq!(client.table(PKeyTableRecord::default(), "").await.err(), Some(Status::SA_INVALID_REQUEST));
    assert_eq!(client.all::<SmInfoRecord>().await[0].info.sm_key, Key(0));
    let wrong = client.with_key(Key(2));
    assert_eq!(wrong.exchange(wrong.request(Method::GET_TABLE, &NodeRecord::default(), "")).await, None);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn malformed_requests_get_the_standards_status_and_are_counted() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let host = lab.host(5);
    let nodes = host.request(Method::GET, &NodeRecord::default(), "");
    let changed = |change: fn(&mut Header)| {
        let mut mad = nodes.clone();
        let mut header = Header::decode(&nodes).unwrap();
        change(&mut header);
        header.encode(&mut mad);
        mad
    };
    for (mad, status) in [
        (nodes.clone(), Status::SA_TOO_MANY_RECORDS),
        (host.request(Method::GET, &NodeRecord::default(), "lid"), Status::SA_NO_RECORDS),
        (changed(|header| header.attribute = 0x7777), Status::UNSUPPORTED_ATTRIBUTE),
        (changed(|header| header.method = Method::SET), Status::UNSUPPORTED_ATTRIBUTE),
        (host.request(Method::SET, &McMemberRecord::default(), "mgid"), Status::SA_INSUFFICIENT_COMPONENTS),
    ] {
        assert_eq!(host.send::<NodeRecord>(mad).await.err(), Some(status));
    }
    assert_eq!(sm.counted("SA", "malformed").await, 3);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn replies_go_on_during_a_sweep() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let host = lab.host(5);
    lab.fault(Fault::Silence { node: lab.port("leaf006", 0).guid });
    let began = Instant::now();
    let sweep = async { sm.ask(Sweep::NOW).await.map(|_| began.elapsed()).unwrap() };
    let query = async {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        (host.all::<NodeRecord>().await.len(), began.elapsed())
    };
    let (swept, (nodes, answered)) = tokio::join!(sweep, query);
    assert!(nodes == 44 && answered * 3 < swept, "{nodes} nodes after {answered:?}, and the sweep took {swept:?}");
}
