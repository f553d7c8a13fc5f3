//! No role can send a vendor's request that could change a device, and no capture shows the VS_Key.

use std::time::Duration;

use fabtop::formats::capture::blank_keys;
use fabtop::transport::guard::{Access, Guard};
use fabtop::transport::{Address, Transport, TransportError};
use fabtop::types::{Key, Lid};
use fabtop::wire::Layout;
use fabtop::wire::ib::registers::{Mtmp, Pddr, Ppcnt};
use fabtop::wire::ib::vendor_class::{DATA, REGISTER, general_info_request, register_request};
use fabtop::wire::mad::{Class, Header, Method};

use crate::support::Lab;

const KEY: Key = Key(0x1122_3344_5566_7788);

fn counters_request() -> Vec<u8> {
    register_request(&Ppcnt { port: 3, by_ib_port: true, group: Ppcnt::ERRORS, clear: false }, KEY)
}

fn with_header(mut mad: Vec<u8>, change: impl FnOnce(&mut Header)) -> Vec<u8> {
    let mut header = Header::decode(&mad).unwrap();
    change(&mut header);
    header.encode(&mut mad);
    mad
}

fn is_forbidden(guard: &Guard, mad: &[u8]) -> bool {
    matches!(guard.send(&Address::service(Lid(1), 0), mad, Duration::ZERO), Err(TransportError::Forbidden(_)))
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn even_a_manager_sends_only_listed_reads() {
    let lab = Lab::ndr();
    for access in [Access::ReadOnly, Access::Watch, Access::Manage] {
        let guard = Guard::new(lab.sim.attach(None).unwrap(), access);
        assert!(!is_forbidden(&guard, &counters_request()));
        assert!(!is_forbidden(&guard, &general_info_request(KEY)));

        let mut later_block = counters_request();
        later_block[DATA + 1] = 1;
        let forbidden = [
            (
                "a clear",
                register_request(&Ppcnt { port: 3, group: Ppcnt::ERRORS, clear: true, ..Ppcnt::default() }, KEY),
            ),
            ("a Set", with_header(counters_request(), |header| header.method = Method::SET)),
            ("PMAOS, which resets a module", with_header(counters_request(), |header| header.modifier = 0x5012)),
            ("a modifier with more bits", with_header(counters_request(), |header| header.modifier |= 1 << 16)),
            ("configuration space", with_header(general_info_request(KEY), |header| header.attribute = 0x50)),
            ("a register by TLV", with_header(general_info_request(KEY), |header| header.attribute = 0xff52)),
            ("the vendor's other class", with_header(general_info_request(KEY), |header| header.class = Class(9))),
            ("a later block", later_block),
            ("a request that is cut short", counters_request()[..REGISTER - 1].to_vec()),
        ];
        for (what, mad) in forbidden {
            assert!(is_forbidden(&guard, &mad), "{what} passes under {access:?}");
        }
        for attribute in [0xff50, 0xff52] {
            let smp = with_header(general_info_request(KEY), |header| {
                *header = Header { class: Class::SUBNET, attribute, ..*header }
            });
            assert!(is_forbidden(&guard, &smp), "SMP {attribute:#x} passes under {access:?}");
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_bit_beyond_a_registers_index_passes() {
    let lab = Lab::ndr();
    let guard = Guard::new(lab.sim.attach(None).unwrap(), Access::Manage);
    let bits_that_pass = |blank: Vec<u8>| -> Vec<usize> {
        let passes = |&bit: &usize| {
            let mut mad = blank.clone();
            mad[REGISTER + bit / 8] = 0x80 >> (bit % 8);
            !is_forbidden(&guard, &mad)
        };
        (0..8 * 220).filter(passes).collect()
    };
    let port = || (8..16).chain([17]);
    assert_eq!(bits_that_pass(register_request(&Ppcnt::default(), KEY)), Vec::from_iter(port().chain(26..32)));
    assert_eq!(
        bits_that_pass(register_request(&Pddr::default(), KEY)),
        Vec::from_iter(port().chain([34]).chain(56..64))
    );
    assert_eq!(bits_that_pass(register_request(&Mtmp::default(), KEY)), Vec::from_iter(20..32));
}

#[test]
fn a_capture_keeps_the_register_and_loses_the_key() {
    let request = counters_request();
    assert_eq!(request[24..32], KEY.0.to_be_bytes());
    let mut captured = request.clone();
    blank_keys(&mut captured);
    assert_eq!(captured[24..32], [0; 8]);
    assert_eq!(captured[DATA..], request[DATA..]);
}
