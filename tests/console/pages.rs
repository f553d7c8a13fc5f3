//! The pages of a switch and of a port, Events and the disabled ports.

use std::time::{Duration, SystemTime};

use fabtop::api::control::{self, ActionNote, DisabledPort};
use fabtop::api::counters::{self, Counter, Detail, Freshness, PortCounters, Value};
use fabtop::api::{Answer, Command, Handle, history};
use fabtop::model::event::{Event, EventKind, Level};
use insta::assert_snapshot;

use crate::rig::{LARGE, Rig, SMALL};
use crate::stage::Stage;

pub async fn open(engine: &Handle, name: &str, size: (u16, u16)) -> Rig {
    let mut rig = Rig::new(engine, size).await;
    rig.press("2 /").await;
    rig.write(name).await;
    rig.press("enter enter").await;
    rig
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_switchs_table_sorts_and_the_selection_follows() {
    let stage = Stage::demo();
    let mut rig = open(&stage.handle, "leaf04", SMALL).await;
    rig.press("j j").await;
    assert_snapshot!("switch", rig.snapshot());
    for title in ["Peer▲", "State▲", "Link▲", "Load▼", "Sent▼", "Received▼", "Wait▼", "Errors▼"] {
        rig.press("o").await;
        assert!(rig.screen().contains(title) && rig.selected().starts_with("3 gpu047"), "{}", rig.screen());
    }
    rig.press("g").await;
    assert!(rig.selected().contains("30 spine03:11"));
    rig.press("O").await;
    assert!(rig.screen().contains("Errors▲") && rig.selected().contains("30 spine03:11"));
    rig.press("f").await;
    assert!(!rig.screen().contains("gpu0"));
    rig.press("enter").await;
    rig.sees("Out of leaf04:30").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_ports_page_shows_both_ends() {
    let stage = Stage::demo();
    let mut rig = open(&stage.handle, "leaf04:30", SMALL).await;
    assert_snapshot!("port", rig.snapshot());
    rig.press("y").await;
    let (a, b) = (stage.port("leaf04:30").guid, stage.port("spine03:11").guid);
    assert!(rig.clipboard().contains(&format!("SIMULATED leaf04:30 ({a}) <-> spine03:11 ({b}); Active 4x HDR; ")));
    assert!(rig.clipboard().ends_with("1,200 symbol errors"));
    rig.press("p").await;
    rig.sees("Out of spine03:11").await;
    assert_snapshot!("port_large", open(&stage.handle, "cn042", LARGE).await.snapshot());
    assert_snapshot!("port_down", open(&stage.handle, "cn150", SMALL).await.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn unknown_figures_are_never_shown_as_zero() {
    let stage = Stage::demo();
    stage.answer(|command| {
        let Command::Counters(counters::Command::ReadPorts(read)) = command else { return None };
        let counters = read.ports.iter().zip([Freshness::Fresh, Freshness::Stale]).map(|(&port, freshness)| {
            let mut counters = PortCounters { port, freshness, ..PortCounters::default() };
            counters.values[Counter::SymbolErrors] = Some(Value { total: 0xffff, saturated: true, ..Value::default() });
            counters
        });
        Some(Answer::Counters(counters::Answer::ReadPorts(counters.collect())))
    });
    assert_snapshot!("port_unknown", open(&stage.handle, "leaf01:2", SMALL).await.snapshot());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn details_are_read_only_on_demand() {
    let stage = Stage::demo();
    stage.answer(|command| {
        let Command::Counters(counters::Command::ReadDetails(_)) = command else { return None };
        let detail = |(name, total): (&str, _)| Detail { name: name.into(), total, saturated: false };
        let details = [("PortMalformedPktErrors", Some(17)), ("PortInactiveDiscards", None)].map(detail);
        Some(Answer::Counters(counters::Answer::ReadDetails(details.into())))
    });
    let mut rig = open(&stage.handle, "leaf01:2", SMALL).await;
    let is_details = |command: &&Command| matches!(command, Command::Counters(counters::Command::ReadDetails(_)));
    assert_eq!(stage.asked.borrow().iter().filter(is_details).count(), 0);
    rig.press("i").await;
    assert_snapshot!("port_details", rig.snapshot());
    assert_eq!(stage.asked.borrow().iter().filter(is_details).count(), 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn events_add_up_to_what_changed() {
    let stage = Stage::demo();
    stage.answer(|command| {
        let Command::History(history::Command::ReadEvents(_)) = command else { return None };
        let (time, message) = (SystemTime::now() - Duration::from_secs(1800), "before the restart".into());
        let event = Event {
            sequence: 1,
            time,
            level: Level::Info,
            kind: EventKind::Topology,
            fact: fabtop::model::event::Fact::Recorded(message),
            ports: vec![],
        };
        Some(Answer::History(history::Answer::ReadEvents(vec![event])))
    });
    for ago in [50, 40, 30].map(Duration::from_secs) {
        stage.log(Level::Warning, EventKind::LinkDown, "leaf09:35", "went down", ago);
        stage.log(Level::Info, EventKind::LinkUp, "leaf09:35", "came up", ago);
    }
    let mut rig = Rig::new(&stage.handle, SMALL).await;
    rig.press("7").await;
    assert_snapshot!("events", rig.snapshot());
    rig.press("j").await;
    stage.log(Level::Info, EventKind::Action, "leaf01:2", "was reset", Duration::ZERO);
    rig.sees("was reset").await;
    assert!(rig.selected().ends_with("went down"), "{}", rig.screen());
    rig.press("c").await;
    assert_snapshot!("changes", rig.snapshot());
    rig.press("+").await;
    rig.sees("before the restart").await;
    rig.press("/").await;
    rig.write("leaf09").await;
    rig.press("enter enter").await;
    rig.sees("Out of leaf09:35").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn disabled_ports_are_listed_with_who_and_why() {
    let stage = Stage::demo();
    let port = stage.port("leaf09:35");
    stage.answer(move |command| {
        let Command::Control(control::Command::ListDisabled(_)) = command else { return None };
        let note = ActionNote { time: SystemTime::now(), user: "ops".into(), reason: Some("ticket 4711".into()) };
        let listed = |note| DisabledPort { port, label: "leaf09:35 <-> spine05:25".into(), note };
        Some(Answer::Control(control::Answer::ListDisabled(vec![listed(Some(note)), listed(None)])))
    });
    let mut rig = Rig::new(&stage.handle, SMALL).await;
    rig.press("D").await;
    assert_snapshot!("disabled", rig.snapshot());
}
