//! The Fabric view.

use std::time::Duration;

use fabtop::api::{Command, counters};
use fabtop::formats::topology::{self, Builder};
use insta::assert_snapshot;

use crate::console::fake_engine::FakeEngine;
use crate::console::harness::{LARGE, SMALL, TestConsole};

async fn tree(fake: &FakeEngine, size: (u16, u16)) -> TestConsole {
    let mut ui = TestConsole::new(&fake.handle, size).await;
    ui.press("2").await;
    ui
}

async fn filter(ui: &mut TestConsole, text: &str) {
    ui.press("/ ctrl-u").await;
    ui.send(crossterm::event::Event::Paste(text.into())).await;
    ui.press("enter").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn faults_roll_up_to_closed_switches_and_tiers() {
    let fake = FakeEngine::demo();
    let mut ui = tree(&fake, SMALL).await;
    assert_snapshot!("tiers", ui.snapshot());
    ui.press("h h").await;
    assert!(ui.selected().starts_with("✗ ▸ Spines 6 in tier 2"), "{}", ui.screen());
    ui.press("l f").await;
    assert_snapshot!("faults_only", ui.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_wide_screen_shows_the_selections_page_until_it_is_zoomed() {
    let fake = FakeEngine::demo();
    let mut ui = tree(&fake, LARGE).await;
    assert_snapshot!("beside_a_switch", ui.snapshot());
    filter(&mut ui, "leaf04:30").await;
    ui.press("esc").await;
    assert_snapshot!("beside_a_port", ui.snapshot());
    ui.press("z").await;
    assert!(!ui.screen().contains("PortXmitData"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_filter_takes_names_guids_lids_and_fields() {
    let fake = FakeEngine::demo();
    let mut ui = tree(&fake, SMALL).await;
    let fabric = fake.handle.snapshot();
    let adapter = fake.port("cn042");
    let lid = fabric.lid(fabric.find(adapter).unwrap());
    let cases = [
        ("CN042", "1 match ", "20 cn042"),
        ("cn042 mlx5_0:1", "1 match ", "20 cn042"),
        (&adapter.guid.to_string(), "1 match ", "20 cn042"),
        (&adapter.guid.to_string()[11..], "1 match ", "20 cn042"),
        (&lid.to_string(), " match", ""),
        (&format!("lid={lid}"), "1 match ", "20 cn042"),
        ("leaf04", "1 match ", "▸ leaf04"),
        ("leaf04:30", "1 match ", "30 spine03:11"),
        ("tier=2", "6 matches", "▸ spine01"),
        ("tier=spine", "6 matches", "▸ spine01"),
        ("tier=leaf", "20 matches", "▸ leaf01"),
        ("peer=leaf04", "18 matches", "10 leaf04:23"),
        ("width<4x", "1 match ", "1x HDR↓"),
        ("speed<NDR oss !oss0", "7 matches", "oss10"),
        ("errors > 0", "1 match ", "30 spine03:11"),
        ("leaf01 load>=90%", "2 matches", ""),
        ("state=down tier=1 leaf", "1 match ", "was cn150"),
        ("state!=active spine01", "4 matches", "61"),
        ("cn150 tier>0", "1 match ", "was cn150"),
        ("speed<HDR", "Nothing matches", ""),
    ];
    for (text, note, selected) in cases {
        filter(&mut ui, text).await;
        assert!(ui.screen().contains(note) && ui.selected().contains(selected), "{text}:\n{}", ui.screen());
    }
    filter(&mut ui, &lid.to_string()).await;
    assert!(ui.screen().contains("20 cn042"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_wrong_filter_says_what_would_be_right() {
    let fake = FakeEngine::demo();
    let mut ui = tree(&fake, SMALL).await;
    for (text, complaint) in [
        ("speed<fast", "use SDR, DDR"),
        ("colour=red", "the fields are name,"),
        ("errors>many", "errors takes a whole number"),
        ("name<a", "name takes = or !="),
        ("load<>3", "<> is no comparison"),
        ("guid=xyz", "guid takes hex digits"),
    ] {
        filter(&mut ui, text).await;
        assert!(ui.screen().contains(complaint), "{text}:\n{}", ui.screen());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_selection_follows_its_port_through_sweeps_and_to_its_peer() {
    let fake = FakeEngine::demo();
    let mut ui = tree(&fake, SMALL).await;
    filter(&mut ui, "leaf04:30").await;
    ui.press("esc").await;
    fake.change(|fabric| {
        let leaf = fabric.resolve_node("leaf04").unwrap();
        fabric[leaf].name = "zone9".into();
    });
    ui.sees("Fabric › zone9").await;
    ui.assert_selects("30 spine03:11");
    ui.press("p").await;
    ui.assert_selects("11 zone9:30");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn pinned_ports_stand_at_the_top() {
    let fake = FakeEngine::demo();
    let mut ui = tree(&fake, SMALL).await;
    filter(&mut ui, "cn042").await;
    ui.press("* esc g j").await;
    ui.assert_shows("▾ Pinned 1 port");
    ui.assert_selects("cn042 mlx5_0:1");
    ui.press("*").await;
    assert!(!ui.screen().contains("▾ Pinned"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_the_ports_on_screen_are_watched() {
    let fake = FakeEngine::new(&topology::shape("fat-tree3:12").unwrap());
    let mut ui = tree(&fake, SMALL).await;
    ui.press("E pgdn pgdn G k ↑").await;
    assert!(ui.selected().starts_with("10 "), "{}", ui.screen());
    ui.wait(Duration::from_secs(3)).await;
    let asked = fake.commands.borrow();
    let sizes = asked.iter().filter_map(|command| match command {
        Command::Counters(counters::Command::ReadPorts(read)) if read.watch => Some(read.ports.len()),
        _ => None,
    });
    assert!(sizes.max().is_some_and(|most| most <= 2 * usize::from(SMALL.1)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn odd_names_stay_text_and_adapters_need_no_switch() {
    let mut builder = Builder::new();
    let a = builder.host("計算ノード一号機の長い名前です", 1);
    let b = builder.host("evil\x1b[2J", 1);
    builder.link(a, b);
    let fake = FakeEngine::new(&builder.build());
    let mut ui = tree(&fake, SMALL).await;
    ui.press("E").await;
    assert_snapshot!("back_to_back", ui.snapshot());
    ui.press("y").await;
    assert!(ui.clipboard().contains("evil\\x1b[2J:1") && ui.clipboard().contains("計算ノード"));
}
