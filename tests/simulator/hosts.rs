//! Ports that a host's own kernel drives, and that host's packets. tests/interop/hosts.py puts Linux in that place.

use std::sync::mpsc;
use std::time::Duration;

use fabtop::sim::serve::GuestServer;
use fabtop::sim::{Counter, Datagram, DatagramHeader, Fault, HostAdapter, HostEvent};
use fabtop::transport::Address;
use fabtop::types::{Gid, Key, Lid, Mtu, PKey, PortState};
use fabtop::wire::Layout;
use fabtop::wire::ib::port_info::capability;
use fabtop::wire::ib::smp::{self, MulticastForwardingTable, NodeInfo, PKeyTable, SmInfo, SwitchInfo};
use fabtop::wire::mad::{Header, Method, payload};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::simulator::bench::{Bench, lid, path, to, wait};

const GROUP: Lid = Lid(0xc001);

struct Host {
    adapter: HostAdapter,
    events: mpsc::Receiver<HostEvent>,
}

impl Host {
    fn on(bench: &Bench, name: &str) -> Self {
        let (sender, events) = mpsc::channel();
        let adapter = bench.sim.plug(bench.port(name, 1), move |event| drop(sender.send(event))).unwrap();
        Self { adapter, events }
    }

    fn send(&self, lid: Lid, bytes: usize) {
        let destination_gid = if lid == GROUP { Gid(0xff12 << 112) } else { Gid::default() };
        let header = DatagramHeader { lid, source_qp: 7, destination_qp: 9, destination_gid, ..Default::default() };
        self.adapter.send(Datagram { header, payload: vec![0xab; bytes] });
    }

    fn datagrams(&self) -> Vec<Datagram> {
        let datagram = |event| if let HostEvent::Datagram(datagram) = event { Some(datagram) } else { None };
        self.events.try_iter().filter_map(datagram).collect()
    }
}

fn hosts(bench: &Bench) -> [Host; 3] {
    ["beta", "gamma", "delta"].map(|name| Host::on(bench, name))
}

fn list_in_group(bench: &Bench, switch: &str, ports: &[u8]) {
    let mut port_masks = [0; 32];
    port_masks[1] = ports.iter().map(|port| 1 << port).sum();
    bench.client.set(to(switch), 0, &MulticastForwardingTable { port_masks }).unwrap().unwrap();
}

fn give_pkey(bench: &Bench, name: &str, key: u16) {
    let mut table = PKeyTable::default();
    table.pkeys[0] = PKey(key);
    bench.client.set(to(name), 0, &table).unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_datagram_follows_the_tables_and_is_counted_on_its_way() {
    let bench = Bench::new().up();
    let [beta, gamma, delta] = hosts(&bench);
    let words = |name, port| bench.counter(name, port, Counter::XmitData);
    let before = [words("beta", 1), words("left", 7), words("left", 8), words("right", 1)];
    beta.send(lid("gamma"), 1000);

    let [datagram] = &gamma.datagrams()[..] else { panic!("one should arrive") };
    let DatagramHeader { lid: source, source_qp, destination_qp, pkey, .. } = datagram.header;
    assert_eq!((source, source_qp, destination_qp, pkey), (lid("beta"), 7, 9, PKey::DEFAULT));
    assert_eq!(datagram.payload, [0xab; 1000]);
    assert_eq!(delta.datagrams(), []);
    let after = [words("beta", 1), words("left", 7), words("left", 8), words("right", 1)];
    assert_eq!([0, 1, 2, 3].map(|index| after[index] - before[index]), [258, 258, 0, 258]);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_route_or_a_pulled_cable_loses_it_and_a_slow_cable_delays_it() {
    let bench = Bench::new().up();
    let [beta, gamma, delta] = hosts(&bench);
    bench.route("right", [7, 7, 2, 2, 7, 0]);
    beta.send(lid("gamma"), 100);
    assert_eq!((gamma.datagrams(), delta.datagrams()), (vec![], vec![]));

    bench.apply(Fault::Delay { port: bench.port("left", 7), by: Duration::from_millis(30) });
    beta.send(lid("delta"), 100);
    assert_eq!(delta.datagrams(), []);
    wait(31).await;
    assert_eq!(delta.datagrams().len(), 1);

    bench.apply(Fault::Pull { port: bench.port("left", 7) });
    beta.send(lid("delta"), 100);
    wait(31).await;
    assert_eq!(delta.datagrams(), []);
    assert_eq!(bench.counter("left", 7, Counter::XmitDiscards), 1);
}

#[tokio::test(start_paused = true)]
async fn a_link_takes_no_more_than_its_mtu() {
    let bench = Bench::new().up();
    let [beta, gamma, _] = hosts(&bench);
    bench.change_port("left", 7, |info| info.neighbor_mtu = Mtu::B1024).unwrap().unwrap();
    beta.send(lid("gamma"), 1024);
    beta.send(lid("gamma"), 1025);
    assert_eq!(gamma.datagrams().len(), 1);
    assert_eq!(bench.counter("left", 7, Counter::NeighborMtuDiscards), 1);
}

#[tokio::test(start_paused = true)]
async fn a_port_takes_only_its_own_partitions_and_a_limited_member_only_from_full_ones() {
    let bench = Bench::new().up();
    let [beta, gamma, _] = hosts(&bench);
    for (sender, receiver, arrives) in
        [(0x8001, 0x0001, 1), (0x0001, 0x8001, 1), (0x0001, 0x0001, 0), (0x8002, 0x8001, 0)]
    {
        give_pkey(&bench, "beta", sender);
        give_pkey(&bench, "gamma", receiver);
        beta.send(lid("gamma"), 100);
        assert_eq!(gamma.datagrams().len(), arrives, "{sender:#x} to {receiver:#x}");
    }
    assert_eq!(bench.info("gamma", 1).p_key_violations, 2);
}

#[tokio::test(start_paused = true)]
async fn multicast_goes_where_the_tables_list_it_up_to_their_top() {
    let bench = Bench::new().up();
    let hosts = hosts(&bench);
    let copies = || {
        hosts[0].send(GROUP, 100);
        hosts.each_ref().map(|host| host.datagrams().len())
    };
    assert_eq!(copies(), [0, 0, 0]);
    list_in_group(&bench, "left", &[2, 7]);
    list_in_group(&bench, "right", &[2, 7]);
    assert_eq!(copies(), [0, 0, 1]);
    list_in_group(&bench, "right", &[1, 2, 7]);
    assert_eq!(copies(), [0, 1, 1]);
    assert_eq!(bench.counter("left", 7, Counter::MulticastXmitPackets), 2);
    assert_eq!(bench.counter("delta", 1, Counter::MulticastRcvPackets), 2);

    let top = SwitchInfo { linear_top: Lid(6), multicast_top: Lid(0xc000), ..Default::default() };
    bench.client.set(to("right"), 0, &top).unwrap().unwrap();
    assert_eq!(copies(), [0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_multicast_loop_makes_copies_and_ends() {
    let bench = Bench::new().up();
    let [beta, gamma, _] = hosts(&bench);
    list_in_group(&bench, "left", &[7, 8]);
    list_in_group(&bench, "right", &[1, 7, 8]);
    beta.send(GROUP, 100);
    assert!(gamma.datagrams().len() > 100);
}

#[tokio::test(start_paused = true)]
async fn a_host_hears_of_its_port_before_it_is_asked_to_register_again() {
    let bench = Bench::new().up();
    let beta = Host::on(&bench, "beta");
    let heard = || -> Vec<_> {
        let summary = |event| match event {
            HostEvent::Status(status) => Some((status.info.state, status.info.sm_lid)),
            _ => None,
        };
        beta.events.try_iter().map(summary).collect()
    };
    assert_eq!(heard(), [Some((PortState::ACTIVE, lid("alpha")))]);
    let changed = bench.change_port("beta", 1, |info| {
        info.sm_lid = lid("gamma");
        info.client_reregister = true;
    });
    changed.unwrap().unwrap();
    assert_eq!(heard(), [Some((PortState::ACTIVE, lid("gamma"))), None]);
    bench.apply(Fault::Pull { port: bench.port("beta", 1) });
    assert_eq!(heard(), [Some((PortState::DOWN, lid("gamma")))]);
}

#[tokio::test(start_paused = true)]
async fn the_device_answers_for_itself_and_leaves_sm_info_to_its_host() {
    let bench = Bench::new().up();
    let beta = Host::on(&bench, "beta");
    let own = beta.adapter.ask_agent(&path(&[]).request::<NodeInfo>(Method::GET, 0, Key(0), None)).unwrap();
    assert_eq!(payload::<NodeInfo>(&own, smp::DATA).unwrap().node_guid, bench.guid("beta"));
    assert!(bench.client.get::<NodeInfo>(to("beta"), 0).is_some());
    assert_eq!(beta.datagrams(), []);

    bench.client.post(Address::smp(to("beta").lid()), to("beta").request::<SmInfo>(Method::GET, 0, Key(0), None));
    let [request] = &beta.datagrams()[..] else { panic!("one should arrive") };
    let header = Header::decode(&request.payload).unwrap();
    assert_eq!((request.header.destination_qp, header.hop_pointer, header.hop_count), (0, 2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_host_that_goes_takes_its_link_and_its_sm_mark_with_it() {
    let bench = Bench::new().up();
    let beta = Host::on(&bench, "beta");
    assert!(bench.sim.plug(bench.port("beta", 1), drop).is_err());
    assert!(bench.sim.plug(bench.port("left", 1), drop).is_err());
    beta.adapter.change_capabilities(capability::IS_SM, 0);
    assert!(bench.info("beta", 1).has(capability::IS_SM));
    drop(beta);
    assert_eq!(bench.info("left", 2).state, PortState::DOWN);

    let _beta = Host::on(&bench, "beta");
    wait(600).await;
    let info = bench.info("beta", 1);
    assert_eq!((info.state, info.lid, info.has(capability::IS_SM)), (PortState::INIT, Lid::NONE, false));
}

#[tokio::test(flavor = "local")]
async fn a_guest_gets_a_status_or_a_reason_for_each_frame() {
    const PLUG: u8 = 1;
    const LOCAL_MAD: u8 = 4;
    const ANSWER: u8 = 5;
    const REFUSED: u8 = 6;
    const DATAGRAM: u8 = 7;
    const STATUS: u8 = 8;
    let bench = Bench::new();
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    tokio::task::spawn_local(GuestServer::bind(bench.sim.clone(), &socket).unwrap().run());
    let mut guest = UnixStream::connect(&socket).await.unwrap();

    let frames: [(u8, &[u8], &[u8]); 7] = [
        (LOCAL_MAD, b"", &[REFUSED]),
        (PLUG, b"nobody", &[REFUSED]),
        (PLUG, b"beta", &[STATUS, ANSWER]),
        (PLUG, b"gamma", &[REFUSED]),
        (DATAGRAM, b"short", &[]),
        (LOCAL_MAD, b"short", &[ANSWER]),
        (99, b"", &[REFUSED]),
    ];
    for (kind, body, replies) in frames {
        let header = [0, body.len().try_into().unwrap(), kind, 0, 0, 0, 0, 0];
        guest.write_all(&[&header, body].concat()).await.unwrap();
        for &expected in replies {
            let mut reply = vec![0; usize::from(guest.read_u16().await.unwrap()) + 6];
            guest.read_exact(&mut reply).await.unwrap();
            assert_eq!(reply[0], expected, "after kind {kind}: {}", String::from_utf8_lossy(&reply));
        }
    }
}
