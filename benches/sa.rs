//! Path records a second on one core, at 11,664 hosts: from a request's bytes to its reply's.
//!
//! `cargo bench --bench sa`

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::time::Duration;

use fabtop::engine::sa::admin::{Admin, Outcome, Registrations, SubnetIndex};
use fabtop::engine::{Options, Role};
use fabtop::transport::{Address, Packet};
use fabtop::types::{Key, Lid};
use fabtop::wire::mad::{Header, Method, Status};
use fabtop::wire::sa::{self, Mask, PathRecord};
use fabtop::wire::{Attribute, Layout};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use support::{Lab, Running};

const REQUESTS: u32 = 1_000_000;
const RUNS: usize = 7;

#[tokio::main(flavor = "local")]
async fn main() {
    let lab = Lab::shape("fat-tree3:36");
    let engine = Running::start(Options { continuous: false, ..lab.options(Role::Manager, None) }).await;
    let subnet = engine.parts.subnet.borrow().clone().unwrap();
    let top_lid = subnet.fabric.top_lid();
    let driver = engine.parts.driver.clone();
    let mut admin = Admin::new(
        subnet,
        driver,
        engine.parts.settings.get(),
        &Registrations::default(),
        Default::default(),
        &Default::default(),
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let mut rates: Vec<f64> = (0..RUNS).map(|_| paths_per_second(&mut admin, top_lid, &mut rng)).collect();
    // The first runs after a sweep also pay for the summaries of the routes.
    println!("millions a second, run by run: {:.2?}", rates.iter().map(|rate| rate / 1e6).collect::<Vec<_>>());
    rates.sort_by(f64::total_cmp);
    println!("{:.2} million path records a second between random LIDs (target 1.5)", rates[RUNS / 2] / 1e6);

    let old = admin.index.clone();
    let config = engine.parts.settings.get();
    let began = thread_time();
    let index = SubnetIndex::new(old.subnet.clone(), old.driver.clone(), &config);
    let indexed = thread_time();
    admin.follow(index, config);
    let following = thread_time() - indexed;
    println!("after a sweep: {:.1?} for the index, and {following:.1?} on the engine's thread", indexed - began);
}

fn paths_per_second(admin: &mut Admin, top_lid: Lid, rng: &mut fastrand::Rng) -> f64 {
    let mask = Mask::named::<PathRecord>(&["slid", "dlid"]);
    let mut requests = Vec::new();
    for _ in 0..REQUESTS {
        let slid = Lid(rng.u32(1..=top_lid.0));
        let dlid = Lid(rng.u32(1..=top_lid.0));
        let record = PathRecord { slid, dlid, ..PathRecord::default() }.to_bytes();
        let mad = sa::request(Method::GET, PathRecord::ID, mask, Key(0), &record);
        requests.push(Packet { from: Address::service(slid, 0), mad, timed_out: false });
    }
    let began = thread_time();
    for request in requests {
        let Outcome::Reply(reply) = admin.answer(request) else { panic!("a path between two LIDs is found at once") };
        assert_eq!(Header::decode(&reply).unwrap().status, Status::OK);
    }
    f64::from(REQUESTS) / (thread_time() - began).as_secs_f64()
}

/// The time for which this thread has had its core, so that other programs do not count.
fn thread_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_THREAD).unwrap();
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    Duration::from_micros(micros.try_into().unwrap())
}
