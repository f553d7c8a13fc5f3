//! `fabtop import`. tests/interop/migration.py holds the result against OpenSM.

use std::os::unix::fs::PermissionsExt;

use fabtop::config::import::{Import, Reason, Site};
use fabtop::config::qos::PortKind;
use fabtop::config::{Config, parse_toml};
use fabtop::formats::opensm::{Build, Known, Topic};
use fabtop::formats::partitions::Membership;

use crate::commands::home::Home;

/// The config, and each note but that on the absent partitions.conf.
fn import(text: &str) -> (Config, Vec<(String, Reason)>) {
    let nowhere = tempfile::tempdir().unwrap();
    let import = Import::parse(text, &Site { cache_dir: nowhere.path().into(), ..Site::default() }).unwrap();
    let notes = import.notes.iter().filter(|note| note.option.as_deref() != Some("partition_config_file"));
    (parse_toml(&import.config).unwrap(), notes.map(|note| (note.subject(), note.reason.clone())).collect())
}

#[test]
fn each_kind_of_port_gets_its_own_qos_and_opensms_defaults_for_the_rest() {
    let (config, notes) = import("qos TRUE\nqos_ca_vlarb_low 1:9, 2:0x10,\nqos_swe_sl2vl 1,2\nqos_sw2sw_high_limit 7");
    let qos = config.sm.qos;
    assert_eq!(qos.of(PortKind::Adapter).arbitration_low, Some(&vec![(1, 9), (2, 16)]));
    assert_eq!(qos.of(PortKind::Adapter).sl_to_vl.unwrap()[15], 7);
    assert_eq!(qos.of(PortKind::BetweenSwitches).sl_to_vl.unwrap()[..3], [1, 2, 0]);
    assert_eq!(qos.of(PortKind::BetweenSwitches).high_limit, Some(7));
    assert_eq!(qos.of(PortKind::SwitchPort).high_limit, Some(0));
    // The last option is only NVIDIA's, so that build's defaults hold.
    assert_eq!(qos.max_vls, Some(2));
    assert_eq!(notes[0], ("by default: routing_engine ar_updn".into(), Reason::Unsupported(Topic::AdaptiveRouting)));
}

#[test]
fn what_opensm_ignores_is_ignored_and_said() {
    let (config, notes) = import("lmc 2\nlmc two\nqos true\nqos_high_limit 4\nmax_op_vls 2\nsm_priority=3\n");
    assert_eq!(config.sm.lmc, Some(2));
    assert_eq!(config.sm.priority, None);
    assert_eq!(config.sm.qos.high_limit, None);
    assert!(config.sm.qos.max_vls == Some(2) && !config.sm.qos.heeds_partition_sl());
    let expected = [
        ("line 6: sm_priority", Reason::Unknown),
        ("line 2: lmc two", Reason::NotANumber),
        ("line 3: qos true", Reason::NotTrue),
        ("line 4: qos_high_limit 4", Reason::QosIsOff),
    ];
    assert_eq!(notes, expected.map(|(subject, reason)| (subject.to_owned(), reason)));
}

#[test]
fn a_file_without_options_is_said_to_be_so() {
    for text in ["", "# lmc 2\n"] {
        assert_eq!(import(text).1, [("by default".into(), Reason::NoOptions)]);
    }
}

/// Whatever its value, no option is dropped in silence, and none makes a config that fabtop refuses.
#[test]
fn every_changed_option_makes_a_setting_or_a_note() {
    // These have no effect: by themselves, in OpenSM itself, or with a value that turns a missing feature off.
    let is_idle = |name: &str| {
        name.ends_with("max_vls") || ["m_key_protection_level", "virt_enabled", "sharp_enabled"].contains(&name)
    };
    for (build, start) in [(Build::Upstream, "daemon FALSE\nqos TRUE\n"), (Build::Nvidia, "ar_mode 3\n")] {
        let unchanged = import(start);
        for known in Known::all() {
            let values: &[&str] = match known.default_in(build) {
                None => continue,
                Some("TRUE") => &["FALSE"],
                Some("FALSE") if known.name == "qos" => continue,
                Some("FALSE") => &["TRUE"],
                Some("1" | "0x1" | "0x0000000000000001") => &["3", "99999999999", "x"],
                Some(_) => &["1", "99999999999", "x"],
            };
            let results: Vec<_> =
                values.iter().map(|value| import(&format!("{start}{} {value}", known.name))).collect();
            if !is_idle(known.name) && known.name != "partition_config_file" {
                assert_ne!(results[0], unchanged, "{} of {build}", known.name);
            }
        }
    }
}

#[test]
fn keys_go_to_a_private_file_and_never_to_the_screen() {
    let home = Home::new();
    home.write("opensm.conf", "m_key 0x5ec2e7\ncc_key 0x5ec2e7\nsa_key 5ec2e7\nsm_key=0x5ec2e7\nnew_key 0x5ec2e7\n");
    for flags in ["", "--json"] {
        let done = home.command(&format!("import opensm.conf --cache-dir . {flags}")).output().unwrap();
        assert_eq!(done.status.code(), Some(1));
        let said = String::from_utf8([done.stdout.clone(), done.stderr].concat()).unwrap();
        assert!(said.contains("cc_key") && !said.contains("5ec2e7") && !said.contains("6210279"), "{said}");
        if flags.is_empty() {
            home.write("config.toml", done.stdout);
        }
    }
    assert_eq!(home.path("fabtop.keys").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(home.run("sweep --sim fat-tree2:4 --dry-run --config config.toml").contains("a new m_key"));

    home.write("opensm.conf", "m_key 0x77\n");
    home.refuses("import opensm.conf", "it exists with other contents");
    assert!(std::fs::read_to_string(home.path("fabtop.keys")).unwrap().contains("5ec2e7"));
}

#[test]
fn a_missing_partitions_file_never_opens_the_fabric() {
    let home = Home::new();
    home.write("opensm.conf", "partition_config_file tenants.conf\n");
    let done = home.command("import opensm.conf --cache-dir .").output().unwrap();
    assert_eq!(done.status.code(), Some(1));
    let config: Config = parse_toml(&String::from_utf8(done.stdout).unwrap()).unwrap();
    assert!(!config.sm.removes_other_partitions() && config.sm.load_partitions().unwrap().value.is_empty());

    home.write("tenants.conf", "a=0x10: ALL=both;");
    let config: Config = parse_toml(&home.run("import opensm.conf --cache-dir .")).unwrap();
    assert_eq!(config.sm.load_partitions().unwrap().value[1].members[0].membership, Membership::Full);
}

#[test]
fn a_file_saved_on_windows_is_the_same_file_and_another_kind_is_refused() {
    let home = Home::new();
    home.write("clean.conf", "lmc 1\nqos TRUE\n");
    let text = "\u{feff}lmc\t\"1\"  # two LIDs\r\n\r\n  qos TRUE\r\n";
    home.write("windows.conf", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(home.run("import windows.conf --cache-dir ."), home.run("import clean.conf --cache-dir ."));
    home.write("partitions.conf", "Default=0x7fff: ALL=full;\n");
    home.refuses("import partitions.conf", "as in: sm_priority 5");
}
