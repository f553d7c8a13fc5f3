//! The pages of a switch and of a port, Events and the disabled ports.

use std::time::{Duration, SystemTime};

use fabtop::api::control::{self, ActionNote, OutOfService};
use fabtop::api::counters::{self, Counter, Detail, Freshness, PortCounters, Value};
use fabtop::api::{Answer, Command, Handle, history};
use fabtop::model::event::{Event, EventKind, Fact, Level};
use insta::assert_snapshot;

use crate::console::fake_engine::FakeEngine;
use crate::console::harness::{LARGE, SMALL, TestConsole};

pub async fn open(engine: &Handle, name: &str, size: (u16, u16)) -> TestConsole {
    let mut ui = TestConsole::new(engine, size).await;
    ui.press("2 /").await;
    ui.type_text(name).await;
    ui.press("enter enter").await;
    ui
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_switchs_table_sorts_and_the_selection_follows() {
    let fake = FakeEngine::demo();
    let mut ui = open(&fake.handle, "leaf04", SMALL).await;
    ui.press("j j").await;
    assert_snapshot!("switch", ui.snapshot());
    for title in ["Peer▲", "State▲", "Link▲", "Load▼", "Sent▼", "Received▼", "Wait▼", "Errors▼"] {
        ui.press("o").await;
        assert!(ui.screen().contains(title) && ui.selected().starts_with("3 gpu047"), "{}", ui.screen());
    }
    ui.press("g").await;
    ui.assert_selects("30 spine03:11");
    ui.press("O").await;
    ui.assert_shows("Errors▲");
    ui.assert_selects("30 spine03:11");
    ui.press("f").await;
    assert!(!ui.screen().contains("gpu0"));
    ui.press("enter").await;
    ui.sees("Out of leaf04:30").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_ports_page_shows_both_ends() {
    let fake = FakeEngine::demo();
    let mut ui = open(&fake.handle, "leaf04:30", SMALL).await;
    assert_snapshot!("port", ui.snapshot());
    ui.press("y").await;
    let a = fake.port("leaf04:30").guid;
    let b = fake.port("spine03:11").guid;
    assert!(ui.clipboard().contains(&format!("SIMULATED leaf04:30 ({a}) <-> spine03:11 ({b}); Active 4x HDR; ")));
    assert!(ui.clipboard().ends_with("1,200 symbol errors"));
    ui.press("p").await;
    ui.sees("Out of spine03:11").await;
    assert_snapshot!("port_large", open(&fake.handle, "cn042", LARGE).await.snapshot());
    assert_snapshot!("port_down", open(&fake.handle, "cn150", SMALL).await.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn unknown_figures_are_never_shown_as_zero() {
    let fake = FakeEngine::demo();
    fake.answer(|command| {
        let Command::Counters(counters::Command::ReadPorts(read)) = command else { return None };
        let counters = read.ports.iter().zip([Freshness::Fresh, Freshness::Stale]).map(|(&port, freshness)| {
            let mut counters = PortCounters { port, freshness, ..PortCounters::default() };
            counters.values[Counter::SymbolErrors] = Some(Value { total: 0xffff, saturated: true, ..Value::default() });
            counters
        });
        Some(Answer::Counters(counters::Answer::ReadPorts(counters.collect())))
    });
    assert_snapshot!("port_unknown", open(&fake.handle, "leaf01:2", SMALL).await.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn details_are_read_only_on_demand() {
    let fake = FakeEngine::demo();
    fake.answer(|command| {
        let Command::Counters(counters::Command::ReadDetails(_)) = command else { return None };
        let detail = |name: &str, total| Detail { name: name.into(), total, saturated: false };
        let details = vec![detail("PortMalformedPktErrors", Some(17)), detail("PortInactiveDiscards", None)];
        Some(Answer::Counters(counters::Answer::ReadDetails(details)))
    });
    let mut ui = open(&fake.handle, "leaf01:2", SMALL).await;
    let is_details = |command: &&Command| matches!(command, Command::Counters(counters::Command::ReadDetails(_)));
    assert_eq!(fake.commands.borrow().iter().filter(is_details).count(), 0);
    ui.press("i").await;
    assert_snapshot!("port_details", ui.snapshot());
    assert_eq!(fake.commands.borrow().iter().filter(is_details).count(), 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn events_add_up_to_what_changed() {
    let fake = FakeEngine::demo();
    fake.answer(|command| {
        let Command::History(history::Command::ReadEvents(_)) = command else { return None };
        let time = SystemTime::now() - Duration::from_secs(1800);
        let event = Event {
            sequence: 1,
            time,
            level: Level::Info,
            kind: EventKind::Topology,
            fact: Fact::Recorded("before the restart".into()),
            ports: vec![],
        };
        Some(Answer::History(history::Answer::ReadEvents(vec![event])))
    });
    for seconds in [50, 40, 30] {
        let ago = Duration::from_secs(seconds);
        fake.add_event(Level::Warning, EventKind::LinkDown, "leaf09:35", "went down", ago);
        fake.add_event(Level::Info, EventKind::LinkUp, "leaf09:35", "came up", ago);
    }
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.press("7").await;
    assert_snapshot!("events", ui.snapshot());
    ui.press("j").await;
    fake.add_event(Level::Info, EventKind::Action, "leaf01:2", "was reset", Duration::ZERO);
    ui.sees("was reset").await;
    assert!(ui.selected().ends_with("went down"), "{}", ui.screen());
    ui.press("c").await;
    assert_snapshot!("changes", ui.snapshot());
    ui.press("+").await;
    ui.sees("before the restart").await;
    ui.press("/").await;
    ui.type_text("leaf09").await;
    ui.press("enter enter").await;
    ui.sees("Out of leaf09:35").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_fact_that_recurs_is_one_change_and_keeps_the_selection() {
    let fake = FakeEngine::demo();
    let reset = |port| fake.add_event(Level::Info, EventKind::Action, port, "was reset", Duration::ZERO);
    reset("leaf01:2");
    reset("leaf01:2");
    reset("leaf01:3");
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.press("7 c j").await;
    ui.assert_shows("1 link down, 2 others");
    ui.assert_selects("was reset (2 times)");
    reset("leaf01:2");
    ui.sees("(3 times)").await;
    ui.assert_selects("was reset (3 times)");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn disabled_ports_are_listed_with_who_and_why() {
    let fake = FakeEngine::demo();
    let port = fake.port("leaf09:35");
    fake.answer(move |command| {
        if let Command::Control(control::Command::ListDrained(_)) = command {
            return Some(Answer::Control(control::Answer::ListDrained(Vec::new())));
        }
        let Command::Control(control::Command::ListDisabled(_)) = command else { return None };
        let note = ActionNote { time: SystemTime::now(), user: "ops".into(), reason: Some("ticket 4711".into()) };
        let listed = |note| OutOfService { port, label: "leaf09:35 <-> spine05:25".into(), note };
        Some(Answer::Control(control::Answer::ListDisabled(vec![listed(Some(note)), listed(None)])))
    });
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.press("D").await;
    assert_snapshot!("disabled", ui.snapshot());
}
