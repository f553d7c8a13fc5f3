//! The file `sa.records`.

use fabtop::engine::sa::admin::Registrations;
use fabtop::model::finding::FindingKind;
use fabtop::types::{Guid, Lid};

use crate::sa::host::{broadcast, group};
use crate::sa::site::{PLAIN_IPOIB, Site};
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

/// As fabtop 0.1.0 stored it, with two members of the broadcast group.
const VERSION_1: &[u8] = include_bytes!("version-1.records");

#[tokio::test(flavor = "local", start_paused = true)]
async fn version_1_opens_whole() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    site.start(&lab).await.stop().await;
    std::fs::write(site.records_file(), VERSION_1).unwrap();
    let _manager = site.start(&lab).await;
    let members = lab.host(5).members_of(broadcast()).await;
    assert_eq!(members, Registrations::parse(VERSION_1).unwrap().members);
    let found: Vec<_> = members.iter().map(|member| (member.port_gid.guid(), member.mlid)).collect();
    assert_eq!(found, [(Guid(0x0002_c903_0010_000d), Lid(0xc000)), (Guid(0x0002_c903_0010_0029), Lid(0xc000))]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_damaged_or_newer_file_is_reported_and_never_overwritten() {
    let newer = b"fabtop SA records 3\nwho knows";
    for (contents, reason) in [(&VERSION_1[..100], "damaged"), (&[][..], "damaged"), (newer, "from a newer fabtop")] {
        let lab = Lab::shape(TREE);
        let site = Site::new(PLAIN_IPOIB);
        std::fs::write(site.records_file(), contents).unwrap();
        let manager = site.start(&lab).await;
        lab.host(5).create(group(1)).await.unwrap();
        wait(30).await;
        assert_eq!(std::fs::read(site.records_file()).unwrap(), contents);
        assert!(manager.findings_of(FindingKind::UnreadableRecords).await[0].contains(reason));
        assert_eq!(manager.logged("sa.records cannot be read"), 1);

        std::fs::remove_file(site.records_file()).unwrap();
        wait(15).await;
        let stored = Registrations::parse(&std::fs::read(site.records_file()).unwrap()).unwrap();
        assert_eq!(stored.members[0].mgid, group(1));
        assert!(manager.findings_of(FindingKind::UnreadableRecords).await.is_empty());
    }
}
