//! PathRecord and MultiPathRecord.

use fabtop::formats::topology;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Gid, Lid, Mtu, PKey, Rate, Speed, Width};
use fabtop::wire::ib::port_info::VirtualLanes;
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::{self, Mask, MultiPathRecord, PathRate, PathRecord, Selector};
use fabtop::wire::{Attribute, Layout};

use crate::sa::host::{PARTITIONS, SA_KEY, broadcast};
use crate::sa::site::Site;
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn mtu_and_rate_are_the_least_along_the_route_in_force() {
    let lab = Lab::shape(TREE);
    lab.quirk("leaf002", Quirk::Limits { mtu: Mtu::B1024, vls: VirtualLanes(1) });
    let _sm = lab.manager().await;
    let a = lab.host(5);
    let neighbour = lab.host(6);
    let behind_small_mtu = lab.host(9);
    let far = lab.host(13);
    let mtu_and_rate =
        async |to| a.paths(to, PathRecord::default(), "").await.first().map(|path| (path.mtu, path.rate));
    assert_eq!(mtu_and_rate(&far).await, Some((Mtu::B4096, PathRate::G200)));
    assert_eq!(mtu_and_rate(&behind_small_mtu).await, Some((Mtu::B1024, PathRate::G200)));

    for port in (5..=8).map(|number| lab.port("leaf003", number)) {
        lab.fault(Fault::Degrade { port, width: Some(Width::X1), speed: None, until_reset: false });
    }
    wait(15).await;
    assert_eq!(mtu_and_rate(&far).await, Some((Mtu::B4096, PathRate::G50)));
    assert_eq!(mtu_and_rate(&neighbour).await, Some((Mtu::B4096, PathRate::G200)));
    lab.fault(Fault::Pull { port: far.port });
    wait(2).await;
    assert_eq!(mtu_and_rate(&far).await, None);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn selectors_bound_the_mtu_and_the_rate() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let a = lab.host(5);
    let b = lab.host(13);
    for (mtu_selector, mtu, expected) in [
        (Selector::ABOVE, Mtu::B2048, Some(Mtu::B4096)),
        (Selector::ABOVE, Mtu::B4096, None),
        (Selector::BELOW, Mtu::B4096, Some(Mtu::B2048)),
        (Selector::EXACTLY, Mtu::B1024, Some(Mtu::B1024)),
        (Selector::BEST, Mtu::B512, Some(Mtu::B4096)),
    ] {
        let found = a.paths(&b, PathRecord { mtu_selector, mtu, ..Default::default() }, "mtu mtu_selector").await;
        assert_eq!(found.first().map(|path| path.mtu), expected, "{mtu_selector} {mtu}");
    }
    for (rate_selector, rate, expected) in [
        (Selector::ABOVE, PathRate::G120, Some(PathRate::G200)),
        (Selector::ABOVE, PathRate::G200, None),
        (Selector::BELOW, PathRate::G56, Some(PathRate::G50)),
        (Selector::EXACTLY, PathRate::G400, None),
    ] {
        let found = a.paths(&b, PathRecord { rate_selector, rate, ..Default::default() }, "rate rate_selector").await;
        assert_eq!(found.first().map(|path| path.rate), expected, "{rate_selector} {rate}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_path_needs_a_partition_in_which_one_end_is_a_full_member() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager_with(None, PARTITIONS).await;
    let server = lab.host(5);
    let friend = lab.host(9);
    let client = lab.host(13);
    let other = lab.host(17);
    let any = PathRecord::default();
    assert_eq!(client.paths(&server, any, "").await[0].pkey.base(), 0x10);
    assert_eq!(client.paths(&other, any, "").await, []);
    let secret = PathRecord { pkey: PKey(0x8020), ..any };
    assert_eq!(friend.paths(&server, secret, "pkey").await[0].pkey, PKey(0x8020));
    assert_eq!(client.paths(&server, secret, "pkey").await, []);

    let of_others = PathRecord { sgid: friend.gid, dgid: server.gid, ..secret };
    assert_eq!(client.table(of_others, "sgid dgid pkey").await, Ok(vec![]));
    assert_eq!(client.with_key(SA_KEY).table(of_others, "sgid dgid pkey").await.unwrap().len(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_lmc_gives_a_path_for_each_pair_of_lids_the_most_distinct_first() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager_with(None, "sm.lmc = 1").await;
    let a = lab.host(5);
    let b = lab.host(13);
    let offsets = |paths: Vec<PathRecord>| -> Vec<_> {
        paths.iter().map(|path| (path.slid.0 - a.lid().0, path.dlid.0 - b.lid().0, path.reversible)).collect()
    };
    let all = [(0, 0, true), (1, 1, true), (0, 1, true), (1, 0, true)];
    assert_eq!(offsets(a.paths(&b, PathRecord::default(), "").await), all);
    assert_eq!(offsets(a.paths(&b, PathRecord { num_paths: 2, ..Default::default() }, "num_paths").await), all[..2]);
    let alias = PathRecord { slid: a.lid(), dlid: Lid(b.lid().0 + 1), ..Default::default() };
    assert_eq!(offsets(a.table(alias, "slid dlid").await.unwrap()), [(0, 1, true)]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_path_to_a_group_carries_the_groups_values() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let a = lab.host(5);
    let group = a.join(broadcast()).await.unwrap();
    let wanted = PathRecord { sgid: a.gid, dgid: broadcast(), ..Default::default() };
    let path = a.ask(Method::GET, wanted, "sgid dgid").await.unwrap();
    assert_eq!((path.dlid, path.mtu, path.rate, path.slid), (group.mlid, group.mtu, group.rate, a.lid()));
    let nowhere = PathRecord { dgid: crate::sa::host::group(1), ..wanted };
    assert_eq!(a.ask(Method::GET, nowhere, "sgid dgid").await, Err(Status::SA_NO_RECORDS));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_multipath_request_may_be_longer_than_a_mad() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let hosts: Vec<_> = (2..=21).map(|number| lab.host(number)).collect();
    let ask = async |gids: Vec<Gid>, num_paths| {
        let mut record = MultiPathRecord { sgid_count: 10, dgid_count: 10, num_paths, ..Default::default() }.to_bytes();
        record.extend(gids.iter().flat_map(|gid| gid.0.to_be_bytes()));
        let mask = Mask::named::<MultiPathRecord>(&["sgid_count", "dgid_count", "num_paths"]);
        hosts[0].send::<PathRecord>(sa::request(Method::GET_MULTI, MultiPathRecord::ID, mask, SA_KEY, &record)).await
    };
    let gids: Vec<Gid> = hosts.iter().map(|host| host.gid).collect();
    assert_eq!(ask(gids.clone(), 127).await.unwrap().len(), 100);
    let few = ask(gids.clone(), 10).await.unwrap();
    assert!(few.iter().map(|path| (path.sgid, path.dgid)).eq((0..10).map(|i| (gids[i], gids[10 + i]))));
    assert_eq!(ask(gids[..19].to_vec(), 1).await, Err(Status::SA_INVALID_REQUEST));
    assert_eq!(ask([&gids[..19], &[Gid(7)]].concat(), 1).await, Err(Status::SA_INVALID_GID));
}

/// The rate of a path between two leaves, on a tree with these links to hosts and between switches.
async fn rate_across(to_hosts: Rate, between_switches: Rate, toml: &str) -> PathRate {
    let mut tree = topology::shape(TREE).unwrap();
    let switches: Vec<_> = tree.nodes.iter().filter(|node| node.is_switch()).map(|node| node.guid).collect();
    for cable in &mut tree.cables {
        let is_trunk = switches.contains(&cable.a.guid) && switches.contains(&cable.b.guid);
        cable.rate = Some(if is_trunk { between_switches } else { to_hosts });
    }
    let lab = Lab::new(tree);
    let _sm = lab.manager_with(None, toml).await;
    lab.host(5).paths(&lab.host(13), PathRecord::default(), "").await[0].rate
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_rate_is_stated_that_an_adapter_or_its_driver_does_not_know() {
    let four_lanes = |speed| Rate { width: Width::X4, speed };
    let one_lane = |speed| Rate { width: Width::X1, speed };
    assert_eq!(rate_across(four_lanes(Speed::Edr), one_lane(Speed::Hdr), "").await, PathRate::G40);
    assert_eq!(rate_across(four_lanes(Speed::Hdr), one_lane(Speed::Hdr), "").await, PathRate::G50);
    assert_eq!(rate_across(four_lanes(Speed::Qdr), one_lane(Speed::Edr), "").await, PathRate::G20);
    let xdr = four_lanes(Speed::Xdr);
    assert_eq!(rate_across(xdr, xdr, "").await, PathRate::G600);
    assert_eq!(rate_across(xdr, xdr, "sa.max_rate = '1200G'").await, PathRate::G800);
    assert_eq!(rate_across(xdr, xdr, "sa.max_rate = '100G'").await, PathRate::G100);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_partitions_service_level_counts_only_with_qos() {
    for (toml, sl, warnings) in [("", 0, 1), ("sm.qos.max_vls = 4", 2, 0)] {
        let lab = Lab::shape(TREE);
        let site = Site::new("Default=0x7fff, ipoib, sl=2 : ALL=full ;");
        let sm = Running::start(site.options(&lab, toml)).await;
        let host = lab.host(5);
        assert_eq!(host.paths(&lab.host(13), PathRecord::default(), "").await[0].sl, sl);
        assert_eq!(host.join(broadcast()).await.unwrap().sl, sl);
        assert_eq!(sm.logged("no QoS is configured"), warnings);
    }
}
