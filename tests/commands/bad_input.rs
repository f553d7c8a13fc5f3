//! Each mistake gets its cause, and exit status 2.

use std::os::unix::fs::PermissionsExt;

use crate::commands::home::Home;

#[test]
fn mistakes_on_the_command_line() {
    let home = Home::new();
    for (arguments, cause) in [
        ("--demo", "needs a terminal"),
        ("--demo --sim fat-tree2:4 sweep", "cannot be used together"),
        ("--sm sweep --read-only", "cannot be used together"),
        ("sweep --dry-run", "add --sm"),
        ("sweep --priority 3", "add --sm"),
        ("sweep --sm --priority 16", "0..=15"),
        ("sweep --sim fat-tree9:4", "use one of"),
        ("sweep --sim missing.topo", "missing.topo"),
        ("sweep --device no_such_adapter", "--demo"),
        ("topology --attach=nowhere", "no daemon listens on nowhere"),
        ("daemon --demo --metrics nonsense", "cannot serve metrics on nonsense"),
    ] {
        home.refuses(arguments, cause);
    }
}

#[test]
fn ports_that_are_not_there_or_not_one() {
    let home = Home::new();
    for (port, cause) in [
        ("nobody:1", "no node is named \"nobody\""),
        ("0x1234:1", "no node or port has the GUID 0x0000000000001234"),
        ("999:1", "no port has LID 999"),
        ("leaf:1", "matches 4 nodes"),
        ("leaf001:5", "has no port 5"),
        ("leaf001:99999999999", "has no port"),
        ("leaf001:0", "management port"),
    ] {
        home.refuses(&format!("--sim fat-tree2:4 port reset --yes {port}"), cause);
    }
    home.refuses("--sim fat-tree2:4 port disable --yes leaf000:1", "own link");
    home.refuses("--sim fat-tree2:4 --read-only port clear --yes leaf000:1", "--read-only");
}

#[test]
fn broken_settings_name_their_file_and_line() {
    let home = Home::new();
    home.write("broken.conf", "good=0x1: ALL;\nbad=0xzz: ALL;\n");
    home.write("keys", "m_key = 0x77\n");
    std::fs::set_permissions(home.path("keys"), PermissionsExt::from_mode(0o644)).unwrap();
    for (text, cause) in [
        ("[sm]\nrouting_engine = 'ftree'", "settings.toml: line 2: unknown field `routing_engine`"),
        ("\n\n[sweep", "settings.toml: line 3"),
        ("[sweep]\ninterval = 10", "settings.toml: line 2"),
        ("[sweep]\ninterval = '0s'", "settings.toml: line 2: expected a time from"),
        ("[transport]\ntimeout = '500years'", "settings.toml: line 2: expected a time from"),
        ("[transport]\nsmp_window = 0", "settings.toml: line 2: expected a number from 1"),
        ("[sm.quarantine]\nwindow = '90000000000years'", "settings.toml: line 2: expected a time from"),
        ("[sm]\nlmc = 8", "settings.toml: line 2: expected a number from 0 to 7"),
        ("[[sm.partition]]\nname = 'a'\npkey = 0x10\nfull = ['node7']", "settings.toml: line 4: expected port GUIDs"),
        ("sm.partitions_file = 'broken.conf'", "broken.conf: line 2"),
        ("keys_file = 'keys'", "chmod 600"),
    ] {
        home.write("settings.toml", text);
        home.refuses("sweep --sim fat-tree2:4 --config settings.toml", cause);
    }
    home.refuses("sweep --demo --config absent.toml", "absent.toml");
}
