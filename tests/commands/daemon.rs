//! The daemon, and programs attached to it.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use fabtop::api::control::Sweep;
use fabtop::api::status::Connection;
use fabtop::socket::attach;
use nix::sys::signal::Signal;

use crate::commands::home::Home;

const FABRIC: &str = "--sim fat-tree2:4";

#[test]
fn every_subcommand_works_through_the_socket_several_at_once() {
    let home = Home::new();
    let _daemon = home.daemon(FABRIC);
    assert_eq!(home.json("topology --attach"), home.json(&format!("topology {FABRIC}")));
    home.write("saved.json", home.run("topology --attach --json"));
    let expected = [
        ("sweep", "Configured 6 switches, 8 adapters and 16 cables"),
        ("counters leaf001:3", "PortXmitData"),
        ("query node node_type=switch", "spine001"),
        ("check --window 1 --routes", "No findings"),
        ("trace node00001 node00008", "leaf003"),
        ("diff saved.json --json", "\"differences\": []"),
        ("stats", "Set PortInfo"),
        ("port clear leaf001:1 --yes", "cleared"),
    ];
    std::thread::scope(|scope| {
        for (arguments, text) in expected {
            let home = &home;
            scope.spawn(move || {
                let output = home.run(&format!("{arguments} --attach"));
                assert!(output.contains(text), "{arguments}: {output}");
            });
        }
    });
}

#[test]
fn a_port_disabled_through_the_socket_is_listed_and_the_counters_can_be_reset() {
    let home = Home::new();
    let daemon = home.daemon(FABRIC);
    home.refuses("--attach port disable leaf002:3", "add --yes");
    assert_eq!(home.json("--attach port disable leaf002:3 --yes --reason noisy")["physical_state"], "Disabled");
    daemon.logs("disable leaf002:3 <-> spine000:3 (noisy)");
    assert_eq!(home.json("--attach port disabled")["ports"][0]["reason"], "noisy");
    assert_eq!(home.json("--attach port enable leaf002:3 --yes")["state"], "Active");

    let sets = |arguments| {
        let stats = home.json(arguments);
        let rows = stats["counters"].as_array().unwrap();
        let row = rows.iter().find(|row| row["name"] == "Set PortInfo").unwrap();
        row["total"].as_u64().unwrap()
    };
    assert!(sets("stats --reset") > 64);
    assert_eq!(sets("stats"), 0);
}

#[test]
fn the_socket_is_the_owners_and_the_read_only_one_changes_nothing() {
    let home = Home::new();
    let _daemon = home.daemon(&format!("{FABRIC} --socket own --read-only-socket open"));
    let mode = |name| home.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode("own"), 0o600);
    assert_eq!(mode("open"), 0o666);
    assert!(home.run("--attach=open topology").contains("leaf003"));
    for arguments in ["port reset leaf000:3 --yes", "sweep", "stats --reset"] {
        home.refuses(&format!("--attach=open {arguments}"), "read-only");
        home.refuses(&format!("--attach=own --read-only {arguments}"), "read-only");
    }
    home.refuses(&format!("daemon {FABRIC} --socket own"), "another daemon is listening");
}

#[test]
fn sighup_reloads_and_sigterm_stops_cleanly() {
    let home = Home::new();
    home.write("settings.toml", "");
    let mut daemon = home.daemon(&format!("{FABRIC} --config settings.toml --socket socket"));
    home.write("settings.toml", "[sm]\npriority = 7\nlmcc = 1\n");
    daemon.signal(Signal::SIGHUP);
    daemon.logs("the settings in force stay: settings.toml: line 3: unknown field `lmcc`");
    home.write("settings.toml", "[sm]\npriority = 7\n");
    daemon.signal(Signal::SIGHUP);
    daemon.logs("(reload)");
    assert_eq!(home.json("--attach=socket query sminfo")[0]["priority"], 7);

    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_status(), Some(0));
    assert!(!home.path("socket").exists());
}

#[test]
fn a_daemon_of_another_protocol_version_is_named_as_such() {
    let home = Home::new();
    let listener = UnixListener::bind(home.path("socket")).unwrap();
    let newer = std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.write_all(b"fabtop\0\0\0\x63").unwrap();
        stream
    });
    home.refuses("--attach=socket topology", "speaks protocol 99");
    newer.join().unwrap();
}

#[tokio::test(flavor = "local")]
async fn an_attached_user_reconnects_by_itself_after_kill_9() {
    let home = Home::new();
    let daemon = home.daemon(&format!("{FABRIC} --socket socket"));
    let mut engine = attach(&home.path("socket"), false, fabtop::socket::Interest::Everything).await.unwrap();
    drop(daemon);
    drop(engine.status.wait_for(|status| status.connection == Connection::Reconnecting).await.unwrap());
    assert!(engine.ask(Sweep::NOW).await.is_err());
    assert_eq!(engine.snapshot().counts().adapters, 8);

    let _daemon = home.daemon("--sim fat-tree2:6 --socket socket");
    drop(engine.status.wait_for(|status| status.connection == Connection::Attached).await.unwrap());
    engine.ask(Sweep::NOW).await.unwrap();
    assert_eq!(engine.snapshot().counts().adapters, 18);
}
