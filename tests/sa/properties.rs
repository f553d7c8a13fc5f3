//! Seeded random and mutated requests: no panic, no hang, no growth.

use std::alloc::{GlobalAlloc, Layout as Allocation, System};
use std::sync::atomic::{AtomicIsize, Ordering};

use fabtop::types::Key;
use fabtop::wire::Layout;
use fabtop::wire::mad::{Header, Method, Status};
use fabtop::wire::sa::{self, Mask, McMemberRecord, NodeRecord, PathRecord, RecordType, ServiceRecord};
use fastrand::Rng;

use crate::sa::host::{Host, PARTITIONS, TO_CREATE, TO_JOIN, group};
use crate::sa::notices::interest;
use crate::support::Lab;
use crate::support::shorthands::wait;

/// The bytes held by this test's thread and by the engine's helper threads.
static HELD: AtomicIsize = AtomicIsize::new(0);
thread_local!(static COUNTS: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

struct Counting;

// SAFETY: every call is passed on unchanged.
#[expect(unsafe_code, reason = "an allocator can only be written so")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Allocation) -> *mut u8 {
        HELD.fetch_add(layout.size().cast_signed() * isize::from(COUNTS.get()), Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Allocation) {
        HELD.fetch_sub(layout.size().cast_signed() * isize::from(COUNTS.get()), Ordering::Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const METHODS: [Method; 6] =
    [Method::GET, Method::GET_TABLE, Method::SET, Method::DELETE, Method::GET_MULTI, Method::GET_TRACE_TABLE];

fn random(rng: &mut Rng) -> Vec<u8> {
    let record = rng.choice(RecordType::all()).unwrap();
    let method = rng.choice(METHODS).unwrap();
    let length = if method == Method::GET_MULTI { rng.usize(..600) } else { 200 };
    // Small numbers name things that exist.
    let bytes: Vec<u8> = (0..length).map(|_| [0, 0, 1, rng.u8(..16), rng.u8(..)][rng.usize(..5)]).collect();
    let mask = (0..rng.u8(1..6)).fold(u64::MAX, |mask, _| mask & rng.u64(..));
    sa::request(method, record.id, Mask(mask), Key(rng.u64(..2)), &bytes)
}

fn mutated(rng: &mut Rng, host: &Host, other: &Host) -> Vec<u8> {
    let member = host.membership(group(rng.u32(..40)));
    let method = rng.choice(&METHODS[2..4]).copied().unwrap();
    let service = ServiceRecord { id: rng.u64(..40), gid: host.gid, lease: rng.u32(..50), ..Default::default() };
    let path = PathRecord { sgid: host.gid, dgid: other.gid, ..Default::default() };
    let mut mad = match rng.u8(..5) {
        0 => host.request(Method::SET, &member, TO_CREATE),
        1 => host.request(method, &McMemberRecord { join_state: rng.u8(..16), ..member }, TO_JOIN),
        2 => host.request(method, &service, "id gid lease"),
        3 => host.request(Method::SET, &interest(rng.u16(60..70)), ""),
        _ => host.request(Method::GET_TABLE, &path, "sgid dgid"),
    };
    // From the mask on, so that the request keeps its key and must be answered.
    for _ in 0..rng.u8(..4) {
        mad[rng.usize(48..120)] ^= 1 << rng.u8(..8);
    }
    mad
}

#[test]
fn random_and_mutated_requests_are_all_answered_and_memory_stays_flat() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().start_paused(true).on_thread_start(|| COUNTS.set(true));
    COUNTS.set(true);
    tokio::task::LocalSet::new().block_on(&runtime.build().unwrap(), async {
        let lab = Lab::shape("fat-tree2:6");
        let settings = format!("{PARTITIONS}\nhistory.size_mb = 0\ncounters.interval = '1h'\nsa.max_per_port = 8");
        let _sm = lab.manager_with(None, &settings).await;
        let hosts = [2, 5, 9, 13].map(|number| lab.host(number));
        let mut rng = Rng::with_seed(6);
        let mut held = Vec::new();
        let mut accepted = 0;
        for _ in 0..6 {
            for _ in 0..3000 {
                let host = rng.choice(&hosts).unwrap();
                let other = rng.choice(&hosts).unwrap();
                let mad = if rng.bool() { random(&mut rng) } else { mutated(&mut rng, host, other) };
                let reply = host.exchange(mad.clone()).await.unwrap_or_else(|| panic!("no answer to {mad:02x?}"));
                accepted += usize::from(Header::decode(&reply).unwrap().status == Status::OK);
            }
            wait(30).await;
            held.push(HELD.load(Ordering::Relaxed));
        }
        assert!(accepted > 3000, "only {accepted} requests got past the checks");
        assert!(held[5] - held[1] < 256 << 10, "the bytes held after each 3,000 requests: {held:?}");
        assert_eq!(hosts[0].with_key(Key(1)).all::<NodeRecord>().await.len(), 27);
    });
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn any_header_and_any_length_leave_the_sa_serving() {
    let lab = Lab::shape("fat-tree2:4");
    let _sm = lab.manager().await;
    let host = lab.host(5);
    let mut rng = Rng::with_seed(7);
    let mut answered = 0;
    for _ in 0..3000 {
        let mut mad = random(&mut rng);
        for _ in 0..rng.u8(..4) {
            mad[rng.usize(2..sa::DATA)] = rng.u8(..);
        }
        mad.truncate(rng.usize(24..600));
        answered += usize::from(host.exchange(mad).await.is_some());
    }
    assert!(answered > 1000, "only {answered} were answered");
    assert_eq!(host.all::<NodeRecord>().await.len(), 14);
}
