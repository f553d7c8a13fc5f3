//! /metrics, over a real socket on the loopback.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use fabtop::engine::Role;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Guid, PortId};

use crate::counters::helpers::{SMALL, with_metrics};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

/// The value of each series.
pub struct Scraped(pub BTreeMap<String, f64>);

/// A blocking task holds the paused clock, so that no timeout runs out while the kernel carries the bytes.
async fn exchange(address: SocketAddr, request: &'static [u8]) -> String {
    let exchange = move || {
        let mut stream = TcpStream::connect(address)?;
        let mut answer = String::new();
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        stream.write_all(request)?;
        stream.read_to_string(&mut answer).map(|_| answer)
    };
    tokio::task::spawn_blocking(exchange).await.unwrap().unwrap()
}

impl Scraped {
    pub async fn from(address: SocketAddr) -> Self {
        let answer = exchange(address, b"GET /metrics HTTP/1.0\r\n\r\n").await;
        let mut all = BTreeMap::new();
        for line in answer.split_once("\r\n\r\n").unwrap().1.lines().filter(|line| !line.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ').unwrap();
            assert_eq!(all.insert(series.into(), value.parse().unwrap()), None, "{series} is there twice");
        }
        Self(all)
    }

    pub fn of(&self, name: &str, port: PortId) -> Option<f64> {
        self.0.get(&format!("{name}{{guid=\"{}\",port=\"{}\"}}", port.guid, port.port)).copied()
    }

    /// Over all series that start so.
    pub fn sum(&self, start: &str) -> f64 {
        self.0
            .iter()
            .filter(|(series, _)| series.starts_with(start))
            .map(|(_, value)| *value)
            .reduce(|a, b| a + b)
            .unwrap()
    }
}

async fn served(lab: &Lab) -> (Running, SocketAddr) {
    let (options, address) = with_metrics(lab.options(Role::Manager, None));
    let engine = Running::start(options).await;
    engine.rounds(2).await;
    (engine, address)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_series_are_the_exporters_and_a_scrape_sends_no_packet() {
    let lab = Lab::shape(SMALL);
    let host = lab.port("node00003", 1);
    let port = lab.port("leaf001", 4);
    lab.set(host, "PortRcvErrors", 3);
    lab.set(port, "PortXmitData", 1 << 40);
    let (_engine, address) = served(&lab).await;
    wait(1).await;
    let before = lab.sim.received();
    let scraped = Scraped::from(address).await;
    assert_eq!(lab.sim.received(), before);

    for series in [
        r#"infiniband_switch_info{guid="0x0002c90300a00001",switch="leaf001",lid="3"}"#,
        r#"infiniband_switch_uplink_info{guid="0x0002c90300a00001",port="1",switch="leaf001",uplink="node00003 mlx5_0",uplink_guid="0x0002c90300100005",uplink_lid="9",uplink_port="1",uplink_type="CA"}"#,
        r#"infiniband_hca_info{guid="0x0002c90300100005",hca="node00003 mlx5_0",lid="9"}"#,
        r#"infiniband_hca_uplink_info{guid="0x0002c90300100005",port="1",hca="node00003 mlx5_0",uplink="leaf001",uplink_guid="0x0002c90300a00001",uplink_lid="3",uplink_port="1",uplink_type="SW"}"#,
        "fabtop_masters",
    ] {
        assert_eq!(scraped.0.get(series), Some(&1.0), "{series}");
    }
    let by_port_guid = PortId { guid: Guid(host.guid.0 + 1), port: 1 };
    assert_eq!(scraped.of("infiniband_hca_port_receive_errors_total", by_port_guid), Some(3.0));
    let terabytes = scraped.of("infiniband_switch_port_transmit_data_bytes_total", port).unwrap() / (1u64 << 40) as f64;
    assert!((4.0..4.001).contains(&terabytes));
    assert_eq!(
        scraped.0.keys().filter(|series| series.contains("_port_") && series.contains("_total")).count(),
        32 * 22
    );
    assert_eq!(scraped.sum("infiniband_hca_rate_bytes_per_second"), 8.0 * 25e9);
    assert_eq!(scraped.sum("fabtop_findings"), 0.0);
    assert!(scraped.sum(r#"fabtop_sm_events_total{group="attributes",name="Set PortInfo"}"#) >= 32.0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn what_is_unsupported_saturated_or_stale_is_never_a_plain_number() {
    let lab = Lab::shape(SMALL);
    let old = lab.port("leaf001", 1);
    let silent = lab.port("node00008", 1);
    lab.quirk("leaf001", Quirk::PerfCapabilities { mask: 0, mask2: 0 });
    lab.set(old, "PortXmitData", 1 << 32);
    let (_engine, address) = served(&lab).await;
    lab.fault(Fault::Silence { node: silent.guid });
    wait(40).await;
    let scraped = Scraped::from(address).await;
    let has = |stem| scraped.of(&format!("infiniband_switch_port_{stem}_total"), old).is_some();
    assert!(!has("transmit_wait"));
    assert!(!has("transmit_data_bytes"));
    assert!(has("receive_data_bytes"));
    assert_eq!(scraped.sum(r#"fabtop_port_saturated{guid="0x0002c90300a00001",port="1",counter="PortXmitData"}"#), 1.0);
    for flag in ["fabtop_port_stale", "infiniband_hca_collect_timeout", r#"fabtop_finding_info{kind="silent""#] {
        assert_eq!(scraped.sum(flag), 1.0, "{flag}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn other_requests_are_refused_and_an_idle_client_holds_up_nobody() {
    let lab = Lab::shape(SMALL);
    let (_engine, address) = served(&lab).await;
    let _idle = TcpStream::connect(address).unwrap();
    let requests: [(&[u8], _); 4] = [
        (b"GET / HTTP/1.1\r\n\r\n", 404),
        (b"POST /metrics HTTP/1.1\r\n\r\n", 405),
        (b"\x16\x03\x01 no HTTP\r\n\r\n", 400),
        (b"HEAD /metrics?x=1 HTTP/1.1\r\n\r\n", 200),
    ];
    for (request, status) in requests {
        let answer = exchange(address, request).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{answer}");
        assert!(answer.len() < 300, "{answer}");
    }
    let answer = exchange(address, b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
    assert!(answer.contains("Transfer-Encoding: chunked\r\n"));
    assert!(answer.ends_with("\n\r\n0\r\n\r\n"));
}
