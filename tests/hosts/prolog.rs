//! `check --hosts`: what it covers, and that a daemon answers many callers at once.

use fabtop::sim::Fault;
use fabtop::types::Width;

use super::assert_faults;
use crate::commands::home::Home;
use crate::support::Lab;
use crate::support::shorthands::wait;

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_covers_the_hosts_links_their_uplinks_and_the_paths_between_them_and_sends_nothing() {
    // Each pod has four hosts on two leaves.
    let lab = Lab::shape("fat-tree3:4");
    for port in [lab.port("node00002", 1), lab.port("leaf01-00", 3), lab.port("spine02-00", 3)] {
        lab.fault(Fault::Degrade { port, width: Some(Width::X1), speed: None, until_reset: false });
    }
    wait(2).await;
    let engine = lab.manager().await;
    engine.rounds(3).await;
    let packets = lab.perf_packets();
    assert_faults(&engine.faults_of("node[00001,00003-00004]").await, &[]);
    assert_faults(&engine.faults_of("node00002").await, &["degraded: leaf00-00:2"]);
    assert_faults(&engine.faults_of("node00005").await, &["degraded: leaf01-00:3"]);
    assert_faults(&engine.faults_of("node[00009-00012]").await, &[]);
    assert_faults(&engine.faults_of("node[00009,00013]").await, &["degraded: spine02-00:3"]);
    assert_eq!(lab.perf_packets(), packets);
}

#[test]
fn the_shipped_prolog_holds_a_job_only_for_a_fault_of_its_own_hosts() {
    let home = Home::new();
    home.write("pod.topo", include_str!("cases/rail-dead.topo"));
    let daemon = home.daemon("--sim pod.topo --read-only-socket watch");
    let prolog = |hosts: &str| {
        let mut command = std::process::Command::new("sh");
        home.move_in(command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/slurm-prolog.sh")));
        command.env("FABTOP", env!("CARGO_BIN_EXE_fabtop")).env("FABTOP_SOCKET", "watch");
        command.env("SLURM_JOB_NODELIST", hosts).env("SLURM_JOB_ID", "7").spawn().unwrap()
    };
    let jobs = [("gpu[01-04]", true), ("gpu[05-08]", false), ("gpu[07-08]", true), ("gpu[08-09]", false)];
    let running: Vec<_> = jobs.iter().cycle().take(40).map(|&(hosts, starts)| (prolog(hosts), hosts, starts)).collect();
    for (mut prolog, hosts, starts) in running {
        assert_eq!(prolog.wait().unwrap().success(), starts, "{hosts}");
    }
    drop(daemon);
    assert!(prolog("gpu[05-08]").wait().unwrap().success(), "without a daemon it holds no job");
}
