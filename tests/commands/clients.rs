//! Clients of the daemon's sockets that stall, or speak something else.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use fabtop::socket::Interest;
use fabtop::socket::greeting;

use crate::commands::home::Home;

/// As many as a socket serves at once.
const CLIENTS: usize = 64;
/// Its snapshot is larger than a socket's buffer.
const LARGE_FABRIC: &str = "--sim fat-tree2:24";

fn connect(home: &Home, bytes: &[u8]) -> UnixStream {
    let mut stream = UnixStream::connect(home.path("open")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

#[test]
fn clients_that_read_nothing_lock_nobody_out() {
    for fabric in ["--sim fat-tree2:4", LARGE_FABRIC] {
        let home = Home::new();
        let _daemon = home.daemon(&format!("{fabric} --read-only-socket open"));
        let _stalled: Vec<_> = (0..CLIENTS).map(|_| connect(&home, &greeting(Interest::Everything))).collect();
        assert!(home.run("--attach=open topology").contains("leaf003"));
    }
}

#[test]
fn clients_that_stall_within_a_large_request_hold_little_memory() {
    const LENGTH: u32 = 16 << 20;
    let home = Home::new();
    let daemon = home.daemon("--sim fat-tree2:4 --read-only-socket open");
    let before = daemon.peak_mebibytes();
    let start = [greeting(Interest::Everything), LENGTH.to_be_bytes().into()].concat();
    let all_but_the_end = vec![b' '; LENGTH as usize - 1];
    let send = || {
        let mut stream = connect(&home, &start);
        stream.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
        // Most are made to wait, and give up.
        let _ = stream.write_all(&all_but_the_end);
        stream
    };
    let _stalled: Vec<UnixStream> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(send)).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    assert!(home.run("--attach=open topology").contains("leaf003"));
    let growth = daemon.peak_mebibytes() - before;
    assert!(growth < 128, "{growth} MiB");
}

#[test]
fn a_client_that_speaks_something_else_is_dropped() {
    let home = Home::new();
    let _daemon = home.daemon("--sim fat-tree2:4 --read-only-socket open");
    let mistakes = [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        b"fabtop\0\0\0\x63".to_vec(),
        [greeting(Interest::Everything), u32::MAX.to_be_bytes().into()].concat(),
        [greeting(Interest::Everything), b"\0\0\0\x02[}".into()].concat(),
    ];
    for bytes in mistakes {
        if let Err(why) = connect(&home, &bytes).read_to_end(&mut Vec::new()) {
            assert_eq!(why.kind(), ErrorKind::ConnectionReset, "{bytes:?}");
        }
    }
    assert!(home.run("--attach=open topology").contains("leaf003"));
}
