//! The Partitions view.

use insta::assert_snapshot;

use crate::console::harness::{SMALL, TestConsole};
use crate::sa::site::Site;
use crate::sa::tenants::{TENANT, TENANTS, tamper};
use crate::support::Lab;
use crate::support::shorthands::TREE;
use fabtop::wire::sa::multicast::{LINK_LOCAL, broadcast_gid};

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_shows_members_groups_differences_and_refusals() {
    let lab = Lab::shape(TREE);
    let sm = Site::new(TENANTS).start(&lab).await;
    let group = broadcast_gid(TENANT, LINK_LOCAL);
    lab.host(9).join(group).await.unwrap();
    lab.host(3).join(group).await.unwrap_err();
    let mut ui = TestConsole::new(&sm, SMALL).await;
    ui.press("P").await;
    ui.sees("node[00001-00032] and 12 switches").await;
    ui.sees("Refused joins (1)").await;
    ui.press("j").await;
    assert_snapshot!("members", ui.body());
    ui.press("→").await;
    assert_snapshot!("groups", ui.body());
    ui.press("→").await;
    ui.assert_shows("None of the 44 ports that were read differs");

    tamper(&sm, lab.port("node00012", 1), &[0xffff, 0x8020]).await;
    ui.press("a").await;
    ui.sees("Differences (1)").await;
    assert_snapshot!("differences", ui.body());
    ui.press("→").await;
    ui.assert_selects("node00003");
    ui.assert_shows("partition 0x0020");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_filter_leaves_what_a_host_is_in_and_a_member_opens_as_a_port() {
    let lab = Lab::shape(TREE);
    let sm = Site::new(TENANTS).start(&lab).await;
    let mut ui = TestConsole::new(&sm, SMALL).await;
    ui.press("P").await;
    ui.sees("tenant").await;
    ui.press("/").await;
    ui.type_text("node00007\n").await;
    ui.until("only the default one", |screen| !screen.contains("0x0020")).await;
    ui.press("enter enter").await;
    ui.sees("Out of").await;
    ui.assert_shows("node00007");
}
