//! The query composer, on the demo's own SA.

use fabtop::api::sa::{self, QueryError};
use fabtop::api::{Answer, Command};
use fabtop::types::Lid;
use fabtop::wire::sa::RecordType;
use insta::assert_snapshot;

use crate::rig::{LARGE, Rig, SMALL, demo};
use crate::stage::Stage;

async fn choose(rig: &mut Rig, row: &str) {
    rig.press("6 g").await;
    for _ in 0..60 {
        if rig.selected().split_whitespace().collect::<Vec<_>>().join(" ").starts_with(row) {
            return rig.press("enter").await;
        }
        rig.press("j").await;
    }
    panic!("no row starts with {row:?} on\n{}", rig.screen());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn names_complete_and_the_command_lines_follow() {
    let (_lab, engine) = demo().await;
    let mut rig = Rig::new(&engine, SMALL).await;
    rig.press("6").await;
    assert_snapshot!("menu", rig.body());
    rig.press("enter").await;
    rig.write("cn001").await;
    rig.press("enter").await;
    rig.write("oss0").await;
    rig.press("tab tab").await;
    assert_snapshot!("form", rig.body());
    rig.press("enter").await;
    rig.sees("1 record").await;
    assert!(rig.selected().contains("oss02 mlx5_0  4096  200G"), "{}", rig.screen());
    rig.press("enter").await;
    assert_snapshot!("record", rig.body());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_wrong_value_lists_the_right_ones_and_asks_nothing() {
    let stage = Stage::demo();
    let mut rig = Rig::new(&stage.handle, LARGE).await;
    choose(&mut rig, "record path").await;
    rig.press("↓ ↓").await;
    rig.write("999").await;
    rig.press("enter").await;
    let complaint = rig.screen().lines().find(|line| line.starts_with("│ ✗")).unwrap_or_default().to_owned();
    assert!(complaint.contains("mtu") && complaint.contains("4096"), "{}", rig.screen());
    assert!(!stage.asked.borrow().iter().any(|command| matches!(command, Command::Sa(_))));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn results_sort_filter_export_and_jump_to_the_tree() {
    let (_lab, engine) = demo().await;
    let (mut rig, folder) = (Rig::new(&engine, LARGE).await, tempfile::tempdir().unwrap());
    choose(&mut rig, "preset All switches").await;
    rig.sees("1 of 18").await;
    rig.press("o o o O /").await;
    rig.write("leaf0").await;
    rig.press("enter").await;
    rig.sees("1 of 9 that pass, of 18").await;
    assert!(rig.selected().contains("leaf09"), "{}", rig.screen());

    let file = folder.path().join("leaves.json");
    rig.press("X ctrl-u").await;
    rig.write(file.to_str().unwrap()).await;
    rig.press("enter").await;
    rig.sees("Exported 9 records").await;
    let records: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!((records.len(), &records[0]["description"]), (9, &"leaf09".into()));

    rig.press("t").await;
    rig.sees("Switch, port and peer").await;
    assert!(rig.selected().contains("leaf09"), "{}", rig.screen());
    rig.press("6 esc esc").await;
    assert!(rig.selected().starts_with("history") && rig.selected().contains("18 records"), "{}", rig.screen());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_preset_and_record_opens_a_form_or_is_answered() {
    let (_lab, engine) = demo().await;
    for row in 0..9 + RecordType::all().len() {
        let mut rig = Rig::new(&engine, SMALL).await;
        rig.press(&format!("6{} enter", " j".repeat(row))).await;
        let is_answer = |screen: &str| screen.lines().nth(2).is_some_and(|title| title.contains(" record"));
        let is_other = |screen: &str| screen.contains("The same from a shell") || screen.contains("Nothing found");
        rig.until("a form or an answer", |screen| is_answer(screen) || is_other(screen)).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_timeout_and_a_refusal_and_nothing_found_read_differently() {
    let timeout = QueryError::TimedOut { sm: Lid(1), tries: 4, keyed: false };
    for (error, message) in [(timeout, "Timed out: the SA at LID 1"), (QueryError::NeedsKey, "The SA refused")] {
        let stage = Stage::demo();
        stage.answer(move |command| {
            matches!(command, Command::Sa(_)).then(|| Answer::Sa(sa::Answer::Query(Err(error.clone()))))
        });
        let mut rig = Rig::new(&stage.handle, LARGE).await;
        choose(&mut rig, "preset All switches").await;
        rig.sees(message).await;
    }
    let (_lab, engine) = demo().await;
    let mut rig = Rig::new(&engine, LARGE).await;
    choose(&mut rig, "record service").await;
    rig.press("enter").await;
    rig.sees("Nothing found").await;
}
