//! What was seen is expected, across restarts, until it returns or is forgotten.

use std::path::Path;

use fabtop::api::mutes::Forget;
use fabtop::engine::{Options, Role};
use fabtop::sim::Fault;

use super::{POD, assert_faults};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

const DEAD_UPLINK: &str = "link_down: leaf001-r2:7 <-> spine002:7 is down; last up 20";

async fn stop(engine: Running) {
    wait(5).await;
    engine.parts.state_files.flush().await;
}

async fn one_shot(lab: &Lab, dir: &Path) -> Running {
    Running::start(Options { continuous: false, state_dir: Some(dir.into()), ..lab.options(Role::Observer, None) })
        .await
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dead_link_outlasts_a_restart_with_its_time_until_it_returns() {
    let dir = tempfile::tempdir().unwrap();
    let lab = Lab::shape(POD);
    let port = lab.port("leaf001-r2", 7);
    let engine = lab.manager_in(dir.path(), None, "").await;
    lab.fault(Fault::Pull { port });
    wait(30).await;
    let before = engine.all_faults().await;
    assert_faults(&before, &[DEAD_UPLINK]);
    stop(engine).await;

    assert_eq!(one_shot(&lab, dir.path()).await.all_faults().await.iter().filter(|it| before.contains(it)).count(), 1);
    let engine = lab.manager_in(dir.path(), None, "").await;
    assert_eq!(engine.all_faults().await, before);
    lab.fault(Fault::Plug { port });
    wait(30).await;
    assert_faults(&engine.all_faults().await, &[]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_leaf_that_dies_while_nothing_runs_is_missed_with_its_hosts() {
    let dir = tempfile::tempdir().unwrap();
    let lab = Lab::shape("fat-tree2:8");
    stop(lab.manager_in(dir.path(), None, "").await).await;
    lab.fault(Fault::PowerOff { node: lab.switch("leaf005").guid });
    let engine = lab.manager_in(dir.path(), None, "").await;
    assert_faults(
        &engine.all_faults().await,
        &["switch_down: leaf005 is gone, which cuts off 4 hosts: node[00021-00024]"],
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn what_is_forgotten_stays_so_and_is_not_found_wanting_by_its_peers() {
    let dir = tempfile::tempdir().unwrap();
    let lab = Lab::shape(POD);
    let ports = vec![lab.port("leaf001-r2", 7), lab.port("leaf000-r1", 3)];
    let engine = lab.manager_in(dir.path(), None, "").await;
    let forget = Forget { ports: ports.clone(), user: None };
    assert!(engine.ask(forget.clone()).await.unwrap_err().to_string().contains("nothing to forget"));
    ports.iter().for_each(|&port| lab.fault(Fault::Pull { port }));
    wait(30).await;
    assert_eq!(engine.all_faults().await.len(), 2);
    assert_eq!(engine.ask(forget).await.unwrap().len(), 2);
    assert_faults(&engine.all_faults().await, &[]);
    stop(engine).await;
    assert_faults(&lab.manager_in(dir.path(), None, "").await.all_faults().await, &[]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_first_down_of_a_day_outlasts_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let lab = Lab::shape(POD);
    let port = lab.port("leaf001-r2", 7);
    let mut faults = Vec::new();
    for _ in 0..2 {
        let engine = lab.manager_in(dir.path(), None, "").await;
        engine.rounds(2).await;
        lab.fault(Fault::Pull { port });
        wait(5).await;
        lab.fault(Fault::Plug { port });
        wait(400).await;
        faults.push(engine.all_faults().await);
        stop(engine).await;
    }
    assert_faults(&faults[0], &[]);
    assert_faults(&faults[1], &["repeated_downs: leaf001-r2:7 <-> spine002:7 went down 2 times"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_file_that_cannot_be_read_is_named_and_left_alone() {
    for file in ["cables.json", "link-downs.json", "known-faults.json"] {
        for text in ["{\"version\": 1, \"nod", "{\"version\": 99}"] {
            let dir = tempfile::tempdir().unwrap();
            std::fs::write(dir.path().join(file), text).unwrap();
            let lab = Lab::shape(POD);
            let engine = lab.manager_in(dir.path(), None, "").await;
            lab.fault(Fault::Pull { port: lab.port("leaf001-r2", 7) });
            wait(30).await;
            assert_faults(&engine.all_faults().await, &[DEAD_UPLINK]);
            assert_eq!(engine.logged(file), 1, "{file}");
            stop(engine).await;
            assert_eq!(std::fs::read_to_string(dir.path().join(file)).unwrap(), text);
        }
    }
}
