//! Path records a second on one core, at 11,664 hosts: from a request's bytes to its reply's.
//!
//! `cargo bench --bench sa`

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::time::Instant;

use fabtop::engine::sa::Estate;
use fabtop::engine::sa::admin::{Admin, Outcome};
use fabtop::engine::{Options, Role};
use fabtop::transport::{Address, Packet};
use fabtop::types::{Key, Lid};
use fabtop::wire::mad::{Header, Method, Status};
use fabtop::wire::sa::{self, Mask, PathRecord};
use fabtop::wire::{Attribute, Layout};
use support::{Lab, Running};

const REQUESTS: usize = 1_000_000;

#[tokio::main(flavor = "local")]
async fn main() {
    let lab = Lab::shape("fat-tree3:36");
    let engine = Running::start(Options { continuous: false, ..lab.options(Role::Manager, None) }).await;
    let subnet = engine.cx.subnet.borrow().clone().unwrap();
    let (top, mask) = (subnet.fabric.top_lid().0, Mask::named::<PathRecord>(&["slid", "dlid"]));
    let (mut admin, mut rng) =
        (Admin::new(subnet, engine.cx.settings(), &Estate::default()), fastrand::Rng::with_seed(1));
    let mut rates = [(); 5].map(|()| {
        let request = |_| {
            let [slid, dlid] = [(); 2].map(|()| Lid(rng.u32(1..=top)));
            let record = PathRecord { slid, dlid, ..PathRecord::default() }.to_bytes();
            let mad = sa::request(Method::GET, PathRecord::ID, mask, Key(0), &record);
            Packet { from: Address::service(slid, 0), mad, timed_out: false }
        };
        let requests: Vec<Packet> = (0..REQUESTS).map(request).collect();
        let began = Instant::now();
        for request in requests {
            let Outcome::Reply(reply) = admin.answer(request) else {
                panic!("a path between two LIDs is found at once")
            };
            assert_eq!(Header::decode(&reply).unwrap().status, Status::OK);
        }
        REQUESTS as f64 / began.elapsed().as_secs_f64()
    });
    rates.sort_by(f64::total_cmp);
    println!("{:.2} million path records a second between random LIDs (target 1)", rates[2] / 1e6);
}
