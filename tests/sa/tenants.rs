//! Who is in each partition and group, as the operator is told.

use fabtop::api::partitions::{GroupsGap, Membership, Mismatch, Purpose, ReadPartitions, Report};
use fabtop::api::sa::Question;
use fabtop::api::{Answer, Asker, Request, sa};
use fabtop::engine::{Options, Role};
use fabtop::model::fabric::Fabric;
use fabtop::model::finding::FindingKind;
use fabtop::sim::Quirk;
use fabtop::types::{Mtu, PKey, PortId};
use fabtop::wire::ib::smp::PKeyTable;
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::multicast::{LINK_LOCAL, broadcast_gid, join};
use fabtop::wire::sa::{McMemberRecord, Selector};

use crate::sa::host::{TO_JOIN, group};
use crate::sa::site::Site;
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

pub const TENANT: PKey = PKey(0x20);
/// node00005 and node00009 are the tenant's, and so is a host that is not there. The SM is not.
pub const TENANTS: &str = "Default=0x7fff : ALL=full ;
    tenant=0x20, ipoib : 0x0002c90300100009=full, 0x0002c90300100011=limited, 0x77=full ;";

fn members(report: &Report, pkey: PKey) -> Vec<(PortId, Membership)> {
    let partition = report.partitions.iter().find(|partition| partition.pkey == pkey).unwrap();
    partition.members.iter().map(|member| (member.port, member.membership)).collect()
}

/// Writes a table behind the SM's back.
pub async fn tamper(sm: &Running, port: PortId, keys: &[u16]) {
    let fabric = sm.snapshot();
    let at = fabric.find(port).unwrap();
    let table = PKeyTable { pkeys: std::array::from_fn(|slot| PKey(keys.get(slot).copied().unwrap_or(0))) };
    let switch_port = if fabric[at.node].is_switch() { port.port } else { 0 };
    sm.infiniband().set(fabric.route_to(at).unwrap(), PKeyTable::modifier(switch_port, 0), &table).await.unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_master_sees_a_tenants_empty_group_and_the_read_only_socket_does_not() {
    let lab = Lab::shape(TREE);
    let sm = Site::new(TENANTS).start(&lab).await;
    let query = || Question::parse("mcmember", &[""; 0]).unwrap().compile(&Fabric::default()).unwrap();
    assert_eq!(sm.ask(query()).await.unwrap().unwrap().rows().len(), 1);

    lab.host(5).join(broadcast_gid(TENANT, LINK_LOCAL)).await.unwrap();
    let answer = sm.call_as(Asker::Anybody, query().into_command()).await.unwrap();
    assert!(matches!(answer, Answer::Sa(sa::Answer::Query(Ok(records))) if records.is_empty()));
    assert!(sm.call_as(Asker::Anybody, ReadPartitions.into_command()).await.is_err());
    // Another tenant, without the key, learns nothing by asking as the master does.
    assert_eq!(lab.host(6).table(McMemberRecord::default(), "port_gid").await, Ok(vec![]));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn partitions_and_groups_list_their_members() {
    let lab = Lab::shape(TREE);
    let sm = Site::new(TENANTS).start(&lab).await;
    let [full, limited] = [5, 9].map(|number| lab.host(number));
    limited.join(broadcast_gid(TENANT, LINK_LOCAL)).await.unwrap();
    let report = sm.ask(ReadPartitions).await.unwrap();
    assert_eq!(members(&report, TENANT), [(full.port, Membership::Full), (limited.port, Membership::Limited)]);
    assert_eq!(report.partitions[1].absent.len(), 1);
    assert_eq!((report.ports_read, report.partitions[0].members.len()), (44, 44));
    assert_eq!((&report.differences[..], &report.groups_gap), (&[][..], &None));
    let [group] = &report.groups[..] else { panic!("{:?}", report.groups) };
    assert_eq!((group.pkey, group.purpose), (TENANT, Purpose::IpoibBroadcast));
    assert_eq!(group.members.iter().map(|member| member.port).collect::<Vec<_>>(), [Some(limited.port)]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_way_in_which_a_port_can_differ_is_named() {
    let lab = Lab::shape(TREE);
    let sm = Site::new(TENANTS).start(&lab).await;
    let [intruder, full, limited, other] = [3, 5, 9, 12].map(|number| lab.port(&format!("node{number:05}"), 1));
    tamper(&sm, intruder, &[0xffff, 0x8020]).await;
    tamper(&sm, full, &[0xffff]).await;
    tamper(&sm, limited, &[0xffff, 0x8020]).await;
    tamper(&sm, lab.peer(limited), &[0xffff]).await;
    tamper(&sm, lab.peer(other), &[0xffff, 0x0020]).await;
    let report = sm.ask(ReadPartitions).await.unwrap();
    let found: Vec<_> = report.differences.iter().map(|found| (found.port, found.mismatch)).collect();
    let pkey = TENANT;
    let expected = [
        (intruder, Mismatch::NotGranted { pkey, held: Membership::Full }),
        (full, Mismatch::Missing { pkey, wanted: Membership::Full }),
        (limited, Mismatch::OtherMembership { pkey, held: Membership::Full, wanted: Membership::Limited }),
        (limited, Mismatch::BlockedAtSwitch { pkey }),
        (other, Mismatch::OpenAtSwitch { pkey }),
    ];
    assert_eq!(found, expected);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_watcher_compares_another_masters_work_and_says_what_it_cannot_see() {
    let lab = Lab::shape(TREE);
    let site = Site::new(TENANTS);
    let _sm = Running::start(site.options(&lab, "sm.partition_enforcement = 'off'")).await;
    let config = site.options(&lab, "").config;
    let at = Some(lab.port("node00007", 1));
    let watcher = Running::start(Options { config, ..lab.options(Role::ReadOnly, at) }).await;
    lab.quirk("node00020", Quirk::Flaky { arrival: None, attribute: None, chance: 1.0 });
    let sets = lab.sets();
    let report = watcher.ask(ReadPartitions).await.unwrap();
    assert_eq!(members(&report, TENANT).len(), 2);
    assert_eq!(report.unread.iter().map(|unread| unread.port).collect::<Vec<_>>(), [lab.port("node00020", 1)]);
    assert_eq!(report.groups_gap, Some(GroupsGap::NoKey));
    assert!(report.differences.iter().all(|found| found.mismatch == Mismatch::NotEnforced));
    assert_eq!((report.differences.len(), lab.sets()), (31, sets));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_refused_join_names_the_host_and_the_reason() {
    let lab = Lab::shape(TREE);
    let sm = Site::new(TENANTS).start(&lab).await;
    let tenants = broadcast_gid(TENANT, LINK_LOCAL);
    assert_eq!(lab.host(3).join(tenants).await, Err(Status::SA_INVALID_REQUEST));
    let without_ipoib = broadcast_gid(PKey::DEFAULT, LINK_LOCAL);
    assert_eq!(lab.host(4).join(without_ipoib).await, Err(Status::SA_INSUFFICIENT_COMPONENTS));
    let host = lab.host(5);
    let too_large = McMemberRecord { mtu: Mtu::B4096, mtu_selector: Selector::EXACTLY, ..host.membership(tenants) };
    host.ask(Method::SET, too_large, &format!("{TO_JOIN} mtu mtu_selector")).await.unwrap_err();
    // IPoIB does this for every group that it sends to, whether or not anybody listens.
    let host = lab.host(6);
    let sender = McMemberRecord { join_state: join::SEND_ONLY, ..host.membership(group(1)) };
    host.ask(Method::SET, sender, TO_JOIN).await.unwrap_err();
    wait(1).await;

    let mut findings = sm.findings_of(FindingKind::JoinRefused).await;
    findings.sort();
    let expected = [
        ("node00003", "it is not in partition 0x0020"),
        ("node00004", "partition 0x7fff has no broadcast group, since the config does not mark it `ipoib`"),
        ("node00005", "it asks for another MTU than the group has"),
    ];
    assert_eq!(findings.len(), expected.len(), "{findings:?}");
    for (finding, (host, reason)) in findings.iter().zip(expected) {
        assert!(finding.starts_with(host) && finding.ends_with(reason), "{finding}");
    }
}
