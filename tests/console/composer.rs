//! The query composer, on the demo's own SA.

use fabtop::api::fields::RecordType;
use fabtop::api::sa::{self, QueryError};
use fabtop::api::{Answer, Command};
use fabtop::types::Lid;
use insta::assert_snapshot;

use crate::console::fake_engine::FakeEngine;
use crate::console::harness::{LARGE, SMALL, TestConsole, demo};

async fn choose(ui: &mut TestConsole, row: &str) {
    ui.press("6 g").await;
    for _ in 0..60 {
        if ui.selected().split_whitespace().collect::<Vec<_>>().join(" ").starts_with(row) {
            return ui.press("enter").await;
        }
        ui.press("j").await;
    }
    panic!("no row starts with {row:?} on\n{}", ui.screen());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn names_complete_and_the_command_lines_follow() {
    let (_lab, engine) = demo().await;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("6").await;
    assert_snapshot!("menu", ui.body());
    ui.press("enter").await;
    ui.type_text("cn001").await;
    ui.press("enter").await;
    ui.type_text("oss0").await;
    ui.press("tab tab").await;
    assert_snapshot!("form", ui.body());
    ui.press("enter").await;
    ui.sees("1 record").await;
    ui.assert_selects("oss02 mlx5_0  4096  200G");
    ui.press("enter").await;
    assert_snapshot!("record", ui.body());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_wrong_value_lists_the_right_ones_and_asks_nothing() {
    let fake = FakeEngine::demo();
    let mut ui = TestConsole::new(&fake.handle, LARGE).await;
    choose(&mut ui, "record path").await;
    ui.press("↓ ↓").await;
    ui.type_text("999").await;
    ui.press("enter").await;
    let complaint = ui.screen().lines().find(|line| line.starts_with("│ ✗")).unwrap_or_default().to_owned();
    assert!(complaint.contains("mtu") && complaint.contains("4096"), "{}", ui.screen());
    assert!(!fake.commands.borrow().iter().any(|command| matches!(command, Command::Sa(_))));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn results_sort_filter_export_and_jump_to_the_tree() {
    let (_lab, engine) = demo().await;
    let mut ui = TestConsole::new(&engine, LARGE).await;
    let folder = tempfile::tempdir().unwrap();
    choose(&mut ui, "preset All switches").await;
    ui.sees("1 of 26").await;
    ui.press("o o o O /").await;
    ui.type_text("leaf0").await;
    ui.press("enter").await;
    ui.sees("1 of 9 that pass, of 26").await;
    ui.assert_selects("leaf09");

    let file = folder.path().join("leaves.json");
    ui.press("X ctrl-u").await;
    ui.type_text(file.to_str().unwrap()).await;
    ui.press("enter").await;
    ui.sees("Exported 9 records").await;
    let records: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(records.len(), 9);
    assert_eq!(records[0]["description"], "leaf09");

    ui.press("t").await;
    ui.sees("Switch, port and peer").await;
    ui.assert_selects("leaf09");
    ui.press("6 esc esc").await;
    assert!(ui.selected().starts_with("history") && ui.selected().contains("26 records"), "{}", ui.screen());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_preset_and_record_opens_a_form_or_is_answered() {
    let (_lab, engine) = demo().await;
    for row in 0..10 + RecordType::all().len() {
        let mut ui = TestConsole::new(&engine, SMALL).await;
        ui.press(&format!("6{} enter", " j".repeat(row))).await;
        let is_answer = |screen: &str| screen.lines().nth(2).is_some_and(|title| title.contains(" record"));
        let is_other = |screen: &str| {
            ["The same from a shell", "Nothing found", "Ask a device"].iter().any(|text| screen.contains(text))
        };
        ui.until("a form or an answer", |screen| is_answer(screen) || is_other(screen)).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_timeout_and_a_refusal_and_nothing_found_read_differently() {
    let timeout = QueryError::TimedOut { sm: Lid(1), tries: 4, keyed: false };
    for (error, message) in [(timeout, "Timed out: the SA at LID 1"), (QueryError::NeedsKey, "The SA refused")] {
        let fake = FakeEngine::demo();
        fake.answer(move |command| {
            matches!(command, Command::Sa(_)).then(|| Answer::Sa(sa::Answer::Query(Err(error.clone()))))
        });
        let mut ui = TestConsole::new(&fake.handle, LARGE).await;
        choose(&mut ui, "preset All switches").await;
        ui.sees(message).await;
    }
    let (_lab, engine) = demo().await;
    let mut ui = TestConsole::new(&engine, LARGE).await;
    choose(&mut ui, "record service").await;
    ui.press("enter").await;
    ui.sees("Nothing found").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_group_leads_to_the_query_for_its_members() {
    let (_lab, engine) = demo().await;
    let mut ui = TestConsole::new(&engine, LARGE).await;
    choose(&mut ui, "preset Multicast groups").await;
    ui.sees("m members").await;
    let row = ui.selected();
    let mgid = row.split_whitespace().next().unwrap();
    assert!(mgid.starts_with("ff1"), "{row}");
    ui.press("m").await;
    ui.sees(&format!("fabtop query mcmember mgid={mgid}")).await;
}
