//! An operator's everyday jobs, done in the real binary on the demo, each in a few keys.

use crate::console::harness::{LARGE, SMALL, selected};
use crate::console::pty::Pty;
use crate::local::connections::three_calls;

const MOST_KEYS: usize = 8;

/// Does a job on a small and a large terminal, once the demo's faults have been found.
fn job(keys: impl Fn(&mut Pty) + Sync) {
    std::thread::scope(|scope| {
        for size in [SMALL, LARGE] {
            let keys = &keys;
            scope.spawn(move || {
                let mut pty = Pty::demo(size);
                pty.until("the faults", |pty| pty.screen().contains("3 errors, 5 warnings, 1 note"));
                keys(&mut pty);
                assert!(pty.presses <= MOST_KEYS, "it took {} keys", pty.presses);
            });
        }
    });
}

fn selects(pty: &mut Pty, text: &str) {
    pty.until(text, |pty| selected(&pty.screen()).contains(text));
}

fn line_with(screen: &str, label: &str) -> String {
    screen.lines().find(|line| line.contains(label)).unwrap_or_default().into()
}

fn sees_counters_move(pty: &mut Pty) {
    // A wide screen has perfquery's names.
    let sent = |pty: &Pty| line_with(&pty.screen(), "Data sent") + &line_with(&pty.screen(), "PortXmitData");
    pty.until("a rate", |pty| sent(pty).contains("Gb/s"));
    let before = sent(pty);
    pty.until("another", |pty| sent(pty).contains("Gb/s") && sent(pty) != before);
}

#[test]
fn the_first_screen_says_whether_the_fabric_is_healthy() {
    job(|pty| drop(pty.sees("NOT HEALTHY")));
}

#[test]
fn see_both_ends_of_the_worst_cable_and_copy_it() {
    job(|pty| {
        selects(pty, "spine03:11 -> leaf04:30");
        pty.press("y");
        let ticket = pty.clipboard();
        assert!(["SIMULATED", "spine03:11", "leaf04:30", "symbol errors"].iter().all(|words| ticket.contains(words)));
        pty.press("enter");
        pty.until("both ends", |pty| {
            ["leaf04:30", "spine03:11"].iter().all(|end| line_with(&pty.screen(), "│ Port ").contains(end))
        });
    });
}

#[test]
fn reset_the_narrow_link_and_watch_it_return() {
    job(|pty| {
        pty.press("j j j");
        selects(pty, "runs at 1x HDR");
        pty.press("r");
        pty.sees("This cuts off 1 adapter");
        pty.sees("leaf07:20 <-> cn042 mlx5_0:1?");
        pty.press("tab enter");
        pty.sees("leaf07:20 is Active at 4x HDR");
        pty.until("the finding to go", |pty| !pty.screen().contains("▲ Degraded"));
    });
}

#[test]
fn disable_the_flapping_link_with_a_reason_and_enable_it_later() {
    job(|pty| {
        pty.press("j");
        selects(pty, "leaf09:35");
        pty.press("d");
        pty.sees("No adapter is cut off");
        pty.type_text("ticket 4711");
        pty.press("tab enter");
        pty.sees("is Down (Disabled)");
        pty.press("D");
        selects(pty, "ticket 4711");
        pty.press("e");
        pty.sees("Enable the link");
        pty.press("tab enter");
        pty.sees("No port is disabled");
    });
}

#[test]
fn find_the_cable_that_will_fail_and_copy_its_serial_number() {
    job(|pty| {
        pty.press("B");
        pty.sees("Cables by margin");
        pty.press("/");
        pty.type_text("leaf07");
        pty.press("enter");
        selects(pty, "leaf07:27");
        pty.press("y");
        let ticket = pty.clipboard();
        assert!(["leaf07:27", "bit error rate", "S/N "].iter().all(|words| ticket.contains(words)), "{ticket}");
        pty.press("enter");
        pty.sees("Raw BER into leaf07:27");
    });
}

#[test]
fn write_a_burn_in_report() {
    job(|pty| {
        pty.press("B");
        pty.sees("R report");
        pty.press("R");
        pty.type_text("soon");
        pty.press("enter enter enter");
        pty.sees("is no time");
        pty.press("tab");
        pty.type_text("\x7f\x7f\x7f\x7f1h\r\r\r");
        pty.sees(".md. FAIL: ");
        let files = std::fs::read_dir(pty.home.path()).unwrap().map(|entry| entry.unwrap().path());
        let written: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "md")).collect();
        let text = std::fs::read_to_string(&written[0]).unwrap();
        for words in ["SIMULATED", "## Cables to replace", "| leaf04 | 30 |", "symbol errors", "SIM-QSFP"] {
            assert!(text.contains(words), "{words} in\n{text}");
        }
    });
}

#[test]
fn see_who_is_in_a_partition() {
    job(|pty| {
        pty.press("P");
        selects(pty, "0x7fff");
        pty.sees("cn[001-149,151-154]");
        pty.press("enter");
        selects(pty, "cn001 mlx5_0:1");
    });
}

#[test]
fn make_a_config_from_an_opensm_conf() {
    job(|pty| {
        std::fs::write(pty.home.path().join("opensm.conf"), "lmc 2\nm_key 0x5ec2e7\nrouting_engine lash\n").unwrap();
        pty.press("8");
        pty.sees("i import");
        pty.press("i");
        pty.type_text("opensm.conf");
        pty.press("enter");
        assert!(!pty.sees("routing_engine lash").contains("5ec2e7"));
        pty.press("w");
        pty.sees("Wrote fabtop.toml and a file of keys");
        assert!(std::fs::read_to_string(pty.home.path().join("fabtop.toml")).unwrap().contains("lmc = 2"));
    });
}

#[test]
fn ask_a_device_itself() {
    job(|pty| {
        pty.press("6");
        pty.sees("i ask a device");
        pty.press("i");
        pty.type_text("leaf04:30");
        pty.press("enter");
        pty.sees("fabtop get portinfo leaf04:30");
        pty.sees("sm_lid");
    });
}

#[test]
fn read_the_connections_in_a_capture() {
    job(|pty| {
        std::fs::write(pty.home.path().join("calls.pcap"), three_calls()).unwrap();
        pty.press("0");
        pty.sees("o open file");
        pty.press("o");
        pty.type_text("calls.pcap");
        pty.press("enter");
        pty.sees("Send ConnectRequest to 192.0.2.5:4420");
    });
}

#[test]
fn find_where_the_congestion_starts() {
    job(|pty| {
        pty.press("4");
        pty.sees("Congestion starts at leaf01:13 -> oss07 mlx5_0:1");
        selects(pty, "cause");
        pty.sees("victim");
    });
}

#[test]
fn find_an_adapter_by_part_of_its_name_and_watch_its_port() {
    job(|pty| {
        pty.press("2 /");
        pty.type_text("pu017");
        selects(pty, "gpu017 mlx5_0:1");
        pty.press("enter enter");
        pty.sees("Out of leaf02:17");
        sees_counters_move(pty);
    });
}

#[test]
fn learn_why_one_host_cannot_reach_another() {
    job(|pty| {
        pty.press("5 enter");
        for name in ["cn001", "cn150"] {
            pty.type_text(name);
            selects(pty, name);
            pty.press("enter");
        }
        pty.sees("cn001 mlx5_0:1 cannot reach cn150 mlx5_0:1");
        pty.sees("the link leaf12:18 <-> cn150 mlx5_0:1 is down");
    });
}

#[test]
fn see_what_changed_in_the_last_ten_minutes() {
    job(|pty| {
        pty.press("7 c");
        for text in ["What changed", "Last 10 min", "cn150 mlx5_0 is out of reach", "leaf09:35 dropped"] {
            pty.sees(text);
        }
    });
}

#[test]
fn ask_for_the_paths_between_two_adapters_and_export_them() {
    job(|pty| {
        pty.press("6 enter");
        for name in ["cn001", "oss07"] {
            pty.type_text(name);
            pty.press("enter");
        }
        selects(pty, "oss07 mlx5_0");
        pty.press("x enter");
        pty.sees("Exported 1 record");
        let files = std::fs::read_dir(pty.home.path()).unwrap().map(|entry| entry.unwrap().path());
        let exported: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "csv")).collect();
        let text = std::fs::read_to_string(&exported[0]).unwrap();
        assert!(text.lines().count() == 2 && text.contains("dlid,slid") && text.contains(",200G,"), "{text}");
    });
}

#[test]
fn sweep_and_see_how_long_each_stage_took() {
    job(|pty| {
        pty.press("8 s");
        pty.sees("checked and configured");
        pty.press("/");
        pty.type_text("requested");
        pty.press("enter");
        pty.until("the time of each stage", |pty| {
            let screen = pty.screen();
            let timed = |stage: &&str| line_with(&screen, &format!("│ {stage} ")).contains("s  ");
            screen.contains(": requested") && ["discover", "assign LIDs", "route", "publish"].iter().all(timed)
        });
    });
}

#[test]
fn watch_sweep_reset_query_and_quit() {
    let mut pty = Pty::demo(SMALL);
    pty.press("2 /");
    pty.type_text("gpu001");
    selects(&mut pty, "gpu001");
    pty.press("enter enter");
    sees_counters_move(&mut pty);
    pty.press("s");
    pty.sees("checked and configured");
    pty.press("r");
    pty.sees("This cuts off 1 adapter");
    pty.press("tab enter");
    pty.sees("leaf02:1 is Active at 4x HDR");
    pty.press("6 j j enter");
    pty.sees("26 records");
    pty.press("q");
    assert_eq!(pty.exit_status(), 0);
}

#[test]
fn rank_the_ports_by_their_errors_since_friday_and_export_them() {
    job(|pty| {
        pty.press("T");
        pty.sees("S span");
        pty.press("S");
        pty.type_text("friday");
        pty.press("enter enter");
        pty.sees("▼Errors");
        selects(pty, "leaf04:30");
        pty.press("x enter");
        pty.sees("Exported ");
        let files = std::fs::read_dir(pty.home.path()).unwrap().map(|entry| entry.unwrap().path());
        let exported: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "csv")).collect();
        let text = std::fs::read_to_string(&exported[0]).unwrap();
        assert!(text.lines().nth(1).unwrap().contains(",30,leaf04,spine03:11,fresh,"), "{text}");
    });
}

#[test]
fn learn_what_happened_to_a_jobs_hosts_and_graph_the_link() {
    job(|pty| {
        pty.press("7");
        pty.sees("t time");
        pty.press("/");
        pty.type_text("cn[067-068] kind=link_down");
        pty.press("enter");
        selects(pty, "leaf09:35");
        pty.sees("v graph");
        pty.press("v");
        pty.sees("Errors at ");
        pty.until("the downs on the graph", |pty| line_with(&pty.screen(), "0└").contains('✗'));
        pty.press("t");
        pty.type_text("now");
        pty.press("enter");
        pty.sees(" PAST ");
    });
}

#[test]
fn drain_a_spine_until_it_is_safe_to_pull_and_undrain_it() {
    job(|pty| {
        pty.press("2 /");
        pty.type_text("spine02");
        pty.press("enter");
        pty.sees("n drain");
        pty.press("n");
        pty.sees("Drain these 60 links?");
        pty.press("tab enter");
        pty.sees("✓ Safe to pull: 60 drained links");
        pty.presses = 0;
        pty.press("A U");
        pty.sees("Undrain these 60 links?");
        pty.press("tab enter");
        pty.sees("Undrain: 60 done");
    });
}

#[test]
fn disable_the_ports_that_pass_a_filter_at_once() {
    job(|pty| {
        pty.press("2 /");
        pty.type_text("cn[001-012]");
        pty.press("enter");
        pty.sees("A mark all");
        pty.press("A");
        pty.sees("12 marked");
        pty.press("d");
        pty.sees("This cuts off 12 adapters, of cn[001-012]");
        pty.press("tab enter");
        pty.sees("Disable: 12 done");
        pty.sees("leaf06:1 is Down (Disabled)");
    });
}
