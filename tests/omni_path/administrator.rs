//! The SA, which the kernel asks in InfiniBand's dialect and the tools in Omni-Path's.

use fabtop::api::sa::Question;
use fabtop::sim::Fault;
use fabtop::types::{FabricKind, Mtu, PKey};
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::multicast::{LINK_LOCAL, broadcast_gid};
use fabtop::wire::sa::{McMemberRecord, PathRate, PathRecord, PortInfoRecord};

use crate::manager::isolation::tenant_on;
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

const APPLICATIONS: PKey = PKey(0x8001);

#[tokio::test(flavor = "local", start_paused = true)]
async fn hosts_join_the_broadcast_group_and_its_tree_outlives_a_cable() {
    let lab = Lab::omni_path(TREE);
    let _sm = lab.manager().await;
    let hosts = [2, 9, 20, 32].map(|number| lab.host(number));
    let mut joined = Vec::new();
    for host in &hosts {
        let record = McMemberRecord { pkey: APPLICATIONS, ..host.membership(broadcast_gid(APPLICATIONS, LINK_LOCAL)) };
        joined.push(host.ask(Method::SET, record, "mgid port_gid join_state pkey").await.unwrap().mlid);
    }
    wait(1).await;
    lab.assert_tree(&hosts, joined[0]);
    let leaf = lab.port("leaf000", 0);
    let uplink = *lab.sim.multicast_ports(leaf.guid, joined[0]).unwrap().last().unwrap();
    lab.fault(Fault::Pull { port: lab.port("leaf000", uplink) });
    wait(2).await;
    lab.assert_tree(&hosts, joined[0]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_path_has_the_rate_of_its_links_and_only_tenants_share_one() {
    let lab = Lab::omni_path(TREE);
    let members = ["node00005", "node00009"].map(|name| lab.port(name, 1));
    let _sm = lab.manager_with(None, &tenant_on(FabricKind::OmniPath, 0x10, &members)).await;
    let from = lab.host(5);
    let [path] = from.paths(&lab.host(9), PathRecord::default(), "").await[..] else { panic!("not one path") };
    assert_eq!((path.pkey, path.sl, path.rate), (PKey(0x8010), 0, PathRate::G100));
    assert!(path.mtu >= Mtu::B4096);
    assert_eq!(from.paths(&lab.host(10), PathRecord::default(), "").await, []);
    assert_eq!(from.table(PortInfoRecord::default(), "").await, Err(Status::UNSUPPORTED_ATTRIBUTE));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn our_client_gets_a_record_for_each_node_port_and_link() {
    let lab = Lab::omni_path(TREE);
    let _sm = lab.manager().await;
    let asker = lab.bystander().await;
    let [nodes, cables] = [lab.topology.nodes.len(), lab.topology.cables.len()];
    let switches = lab.topology.nodes.iter().filter(|node| node.is_switch()).count();
    for (record, count) in [
        ("node", nodes),
        ("link", 2 * cables),
        ("portinfo", 2 * cables + switches),
        ("switchinfo", switches),
        ("sminfo", 1),
        ("vfinfo", 2),
    ] {
        let question = Question::parse_on(FabricKind::OmniPath, record, &[""; 0]).unwrap();
        let records = asker.ask(question.compile(&asker.snapshot()).unwrap()).await.unwrap().unwrap();
        assert_eq!(records.rows().len(), count, "{record}");
    }
}
