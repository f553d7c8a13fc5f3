//! A master that is stopped in good order and soon comes back asks no host to register again, since IPoIB loses packets
//! over that. In any doubt it asks.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::{Duration, SystemTime};

use fabtop::engine::Options;
use fabtop::types::Lid;

use crate::sa::host::{broadcast, group};
use crate::sa::site::{PLAIN_IPOIB, Site};
use crate::sa::spy::Spy;
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

async fn stop_in_good_order(manager: Running) {
    manager.parts.prepare_to_stop().await;
    let state_files = manager.parts.state_files.clone();
    drop(manager);
    state_files.flush().await;
    wait(1).await;
}

/// Starts the site's manager, and gives the ports that it asks to register again.
async fn restart(site: &Site, lab: &Lab) -> (Running, BTreeSet<Lid>) {
    let mut options = site.options(lab, "");
    let spy = Spy::on(&mut options);
    let manager = Running::start(options).await;
    wait(5).await;
    (manager, spy.seen().reregisters.iter().map(|&(_, lid)| lid).collect())
}

fn last_word_file(site: &Site) -> std::path::PathBuf {
    site.records_file().with_file_name("sa.last-word")
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nobody_is_asked_and_every_membership_lasts() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let first = site.start(&lab).await;
    let (hosts, mlid) = lab.group_of(group(1), &[2, 9, 30]).await;
    wait(1).await;
    stop_in_good_order(first).await;

    let (_second, asked) = restart(&site, &lab).await;
    assert_eq!(asked, BTreeSet::new());
    wait(300).await;
    lab.assert_tree(&hosts, mlid);
    assert_eq!(hosts[0].members_of(group(1)).await.len(), 3);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_last_word_serves_one_start() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    stop_in_good_order(site.start(&lab).await).await;
    site.start(&lab).await.stop().await;
    assert!(restart(&site, &lab).await.1.contains(&lab.host(5).lid()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn all_are_asked_after_a_long_pause_or_a_change_of_the_clock() {
    let shift = Duration::from_secs(11);
    for stored_at in [SystemTime::now() - shift, SystemTime::now() + 100 * shift] {
        let lab = Lab::shape(TREE);
        let site = Site::new(PLAIN_IPOIB);
        stop_in_good_order(site.start(&lab).await).await;
        File::open(last_word_file(&site)).unwrap().set_modified(stored_at).unwrap();
        assert!(restart(&site, &lab).await.1.contains(&lab.host(5).lid()));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn all_are_asked_if_another_manager_has_run_at_any_port() {
    for at in [None, Some("node00020")] {
        let lab = Lab::shape(TREE);
        let site = Site::new(PLAIN_IPOIB);
        let first = site.start(&lab).await;
        let (hosts, _) = lab.group_of(group(1), &[2, 9, 30]).await;
        wait(1).await;
        stop_in_good_order(first).await;

        let transport = lab.sim.attach(at.map(|name| lab.port(name, 1))).unwrap();
        let elsewhere = Site::new(PLAIN_IPOIB);
        let other = Running::start(Options { transport, ..elsewhere.options(&lab, "") }).await;
        if at.is_none() {
            // No port shows a manager at our own, but the switches show which memberships have ended under it.
            wait(130).await;
        }
        other.stop().await;
        assert!(restart(&site, &lab).await.1.contains(&hosts[0].lid()), "{at:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_members_of_a_group_with_new_settings_are_asked() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let first = site.start(&lab).await;
    lab.host(5).join(broadcast()).await.unwrap();
    wait(1).await;
    stop_in_good_order(first).await;
    site.set_partitions("Default=0x7fff, ipoib, mtu=5 : ALL=full ;");
    assert_eq!(restart(&site, &lab).await.1, BTreeSet::from([lab.host(5).lid()]));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn ports_that_were_yet_to_be_asked_still_are_and_the_others_lose_what_they_did_not_renew() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let first = site.start(&lab).await;
    let (hosts, _) = lab.group_of(group(1), &[2, 9, 30]).await;
    first.stop().await;
    stop_in_good_order(site.start(&lab).await).await;

    let (third, asked) = restart(&site, &lab).await;
    assert!(asked.contains(&hosts[2].lid()));
    hosts[0].join(group(1)).await.unwrap();
    stop_in_good_order(third).await;
    let _fourth = site.start(&lab).await;
    assert_eq!(hosts[0].members_of(group(1)).await.len(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_file_that_cannot_be_read_is_passed_over_and_kept() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let newer = b"fabtop SA last word 2\nwho knows";
    std::fs::write(last_word_file(&site), newer).unwrap();
    stop_in_good_order(site.start(&lab).await).await;
    assert!(restart(&site, &lab).await.1.contains(&lab.host(5).lid()));
    assert_eq!(std::fs::read(last_word_file(&site)).unwrap(), newer);
}
