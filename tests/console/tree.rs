//! The Fabric view.

use std::time::Duration;

use fabtop::api::{Command, counters};
use fabtop::formats::topology::{self, Builder};
use insta::assert_snapshot;

use crate::rig::{LARGE, Rig, SMALL};
use crate::stage::Stage;

async fn tree(stage: &Stage, size: (u16, u16)) -> Rig {
    let mut rig = Rig::new(&stage.handle, size).await;
    rig.press("2").await;
    rig
}

async fn filter(rig: &mut Rig, text: &str) {
    rig.press("/ ctrl-u").await;
    rig.send(crossterm::event::Event::Paste(text.into())).await;
    rig.press("enter").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn faults_roll_up_to_closed_switches_and_tiers() {
    let stage = Stage::demo();
    let mut rig = tree(&stage, SMALL).await;
    assert_snapshot!("tiers", rig.snapshot());
    rig.press("h h").await;
    assert!(rig.selected().starts_with("✗ ▸ Tier 2"), "{}", rig.screen());
    rig.press("l f").await;
    assert_snapshot!("faults_only", rig.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_wide_screen_shows_the_selections_page_until_it_is_zoomed() {
    let stage = Stage::demo();
    let mut rig = tree(&stage, LARGE).await;
    assert_snapshot!("beside_a_switch", rig.snapshot());
    filter(&mut rig, "leaf04:30").await;
    rig.press("esc").await;
    assert_snapshot!("beside_a_port", rig.snapshot());
    rig.press("z").await;
    assert!(!rig.screen().contains("PortXmitData"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_filter_takes_names_guids_lids_and_fields() {
    let stage = Stage::demo();
    let mut rig = tree(&stage, SMALL).await;
    let (fabric, host) = (stage.handle.snapshot(), stage.port("cn042"));
    let lid = fabric.lid(fabric.find(host).unwrap());
    let cases = [
        ("CN042", "1 match ", "20 cn042"),
        ("cn042 mlx5_0:1", "1 match ", "20 cn042"),
        (&host.guid.to_string(), "1 match ", "20 cn042"),
        (&host.guid.to_string()[11..], "1 match ", "20 cn042"),
        (&lid.to_string(), " match", ""),
        (&format!("lid={lid}"), "1 match ", "20 cn042"),
        ("leaf04", "1 match ", "▸ leaf04"),
        ("leaf04:30", "1 match ", "30 spine03:11"),
        ("tier=2", "6 matches", "▸ spine01"),
        ("peer=leaf04", "18 matches", "10 leaf04:23"),
        ("width<4x", "1 match ", "1x HDR↓"),
        ("speed<NDR oss !oss0", "7 matches", "oss10"),
        ("errors > 0", "1 match ", "30 spine03:11"),
        ("leaf01 load>=90%", "2 matches", ""),
        ("state=down tier=1", "1 match ", "was cn150"),
        ("state!=active spine01", "4 matches", "37"),
        ("cn150 tier>0", "1 match ", "was cn150"),
        ("speed<HDR", "Nothing matches", ""),
    ];
    for (text, note, selected) in cases {
        filter(&mut rig, text).await;
        assert!(rig.screen().contains(note) && rig.selected().contains(selected), "{text}:\n{}", rig.screen());
    }
    filter(&mut rig, &lid.to_string()).await;
    assert!(rig.screen().contains("20 cn042"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_wrong_filter_says_what_would_be_right() {
    let stage = Stage::demo();
    let mut rig = tree(&stage, SMALL).await;
    for (text, complaint) in [
        ("speed<fast", "use SDR, DDR"),
        ("colour=red", "the fields are name,"),
        ("errors>many", "errors takes a whole number"),
        ("name<a", "name takes = or !="),
        ("load<>3", "<> is no comparison"),
        ("guid=xyz", "guid takes hex digits"),
    ] {
        filter(&mut rig, text).await;
        assert!(rig.screen().contains(complaint), "{text}:\n{}", rig.screen());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_selection_follows_its_port_through_sweeps_and_to_its_peer() {
    let stage = Stage::demo();
    let mut rig = tree(&stage, SMALL).await;
    filter(&mut rig, "leaf04:30").await;
    rig.press("esc").await;
    stage.change(|fabric| {
        let leaf = fabric.resolve_node("leaf04").unwrap();
        fabric[leaf].name = "zone9".into();
    });
    rig.sees("Fabric › zone9").await;
    assert!(rig.selected().contains("30 spine03:11"), "{}", rig.screen());
    rig.press("p").await;
    assert!(rig.selected().contains("11 zone9:30"), "{}", rig.screen());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn pinned_ports_stand_at_the_top() {
    let stage = Stage::demo();
    let mut rig = tree(&stage, SMALL).await;
    filter(&mut rig, "cn042").await;
    rig.press("* esc g j").await;
    assert!(rig.screen().contains("▾ Pinned 1 port") && rig.selected().contains("cn042 mlx5_0:1"), "{}", rig.screen());
    rig.press("*").await;
    assert!(!rig.screen().contains("▾ Pinned"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_the_ports_on_screen_are_watched() {
    let stage = Stage::new(&topology::shape("fat-tree3:12").unwrap());
    let mut rig = tree(&stage, SMALL).await;
    rig.press("E pgdn pgdn G k ↑").await;
    assert!(rig.selected().starts_with("10 "), "{}", rig.screen());
    rig.wait(Duration::from_secs(3)).await;
    let asked = stage.asked.borrow();
    let sizes = asked.iter().filter_map(|command| match command {
        Command::Counters(counters::Command::ReadPorts(read)) if read.watch => Some(read.ports.len()),
        _ => None,
    });
    assert!(sizes.max().is_some_and(|most| most <= 2 * usize::from(SMALL.1)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn odd_names_stay_text_and_adapters_need_no_switch() {
    let mut builder = Builder::new();
    let (a, b) = (builder.host("計算ノード一号機の長い名前です", 1), builder.host("evil\x1b[2J", 1));
    builder.link(a, b);
    let stage = Stage::new(&builder.build());
    let mut rig = tree(&stage, SMALL).await;
    rig.press("E").await;
    assert_snapshot!("back_to_back", rig.snapshot());
    rig.press("y").await;
    assert!(rig.clipboard().contains("evil\\x1b[2J:1") && rig.clipboard().contains("計算ノード"));
}
