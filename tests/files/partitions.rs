//! OpenSM's partitions.conf.

use fabtop::formats::partitions::Membership::{Both, Full, Limited};
use fabtop::formats::partitions::{Membership, Partition, Ports, parse};
use fabtop::types::{Guid, Mtu};

use crate::files::PARTITIONS;

fn members(partition: &Partition) -> Vec<(Ports, Membership)> {
    partition.members.iter().map(|member| (member.ports, member.membership)).collect()
}

#[test]
fn entries_span_lines_share_them_and_merge() {
    let loaded = parse(PARTITIONS).unwrap();
    assert_eq!(loaded.warnings, []);
    let keys: Vec<_> = loaded.value.iter().map(|partition| (partition.name.raw(), partition.pkey.0)).collect();
    assert_eq!(keys, [("Default", 0x7fff), ("storage", 0x10), ("spare", 1)]);
    let [default, storage, _] = &loaded.value[..] else { panic!() };
    assert_eq!(
        members(default)[1..4],
        [(Ports::AllSwitches, Full), (Ports::AllCas, Limited), (Ports::SubnetManager, Full)]
    );
    let port = |guid| Ports::One(Guid(guid));
    assert_eq!(
        members(storage),
        [(port(0x2_c903_0000_0012), Full), (port(783_964_675_506_208), Both), (Ports::All, Limited)]
    );
    assert!(storage.index0 && !storage.ipoib && default.ipoib);
}

#[test]
fn groups_get_their_key_scope_and_defaults() {
    let groups = parse(PARTITIONS).unwrap().value.remove(0).groups;
    let found: Vec<_> = groups.iter().map(|group| format!("{} {:#x} {}", group.mgid, group.q_key, group.sl)).collect();
    let expected =
        ["ff12:401b:ffff::ffff:ffff 0xb1b 0", "ff12:401b:ffff::16 0xb1b 0", "ff12::1 0xbeef 1", "ff15::1 0xbeef 1"];
    assert_eq!(found, expected);
    assert!(groups.iter().all(|group| (group.mtu, group.rate) == (Mtu::B4096, 3)));
}

#[test]
fn the_default_partition_is_implied() {
    let partitions = parse("a : ALL; b=1 : ALL; a : SELF=full;").unwrap().value;
    assert_eq!(members(&partitions[0]), [(Ports::All, Limited), (Ports::SubnetManager, Full)]);
    assert_eq!((partitions.len(), partitions[1].pkey.0, partitions[1].members.len()), (3, 2, 2));
}

#[test]
fn what_has_no_effect_is_reported() {
    let text =
        "a=1, colour=red :\nALL=most,\nmgid=ff12:401b:8002::1\nmgid=ff12::2, ALL=full\n;\nb=2, mtu=5 : ;\nc=3 : ALL";
    let loaded = parse(text).unwrap();
    assert_eq!(loaded.warnings.iter().flat_map(|warning| warning.line).collect::<Vec<_>>(), [1, 2, 3, 4, 6, 7]);
    assert_eq!(members(&loaded.value[1]), [(Ports::All, Limited)]);
}

#[test]
fn mistakes_name_their_line() {
    for (text, line, cause) in [
        ("a=1 : ALL\nb=2 : ALL;", 2, "`;` before it missing"),
        ("\na=0x10000 : ALL;", 2, "not a P_Key"),
        ("a=1, ipoib, mtu=4096 : ALL;", 1, "5 for 4096"),
        ("a=1 :\nmgid=fe80::1\n;", 2, "multicast GID"),
        ("a=1 : ALL;\n\nsweep_interval 10\n", 3, "expected a partition"),
        ("Our partitions\na=1 : ALL;", 1, "a comment starts with"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.line == Some(line) && error.cause.contains(cause), "{text}: {error}");
    }
}

#[test]
fn virtual_ports_get_a_warning_and_the_rest_holds() {
    let expected = parse("Default=0x7fff, ipoib : ALL=full ;\nstorage=2 : 0x12=full ;\nguests=3 : ;").unwrap().value;
    for member in ["ALL_VCAS=full", "ALL_VCAS=limited", "ALL_VCAS", "all_vcas = both", "ALL_V"] {
        let text = format!(
            "Default=0x7fff, ipoib : ALL=full, {member} ;\nstorage=2 : {member}, 0x12=full ;\nguests=3 : {member} ;"
        );
        let loaded = parse(&text).unwrap();
        assert_eq!(loaded.value, expected, "{member}");
        assert_eq!(loaded.warnings.iter().flat_map(|warning| warning.line).collect::<Vec<_>>(), [1, 2, 3]);
        assert!(loaded.warnings.iter().all(|warning| warning.cause.contains("ignored ALL_VCAS")));
    }
    // A misspelt keyword would silently leave real ports out.
    assert!(parse("a=1 : ALL_HCAS ;").unwrap_err().cause.contains("not a port GUID"));
}
