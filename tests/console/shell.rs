//! What works in every view: dialogs, time, themes, the mouse and any size of screen.

use std::time::{Duration, SystemTime};

use crossterm::event::MouseEventKind;
use fabtop::api::control::{self, Act, ActionPlan};
use fabtop::api::counters::{self, Window};
use fabtop::api::failure::Danger;
use fabtop::api::history::{self, Past};
use fabtop::api::status::{Connection, Origin};
use fabtop::api::{Answer, Command};
use fabtop::types::SmState;
use fabtop::ui::TerminalRequest;
use insta::assert_snapshot;
use ratatui::style::Color;

use crate::console::fake_engine::FakeEngine;
use crate::console::harness::{self, LARGE, SMALL, TestConsole};
use crate::console::pages::open;

fn with_plans(danger: Option<Danger>) -> FakeEngine {
    let fake = FakeEngine::demo();
    fake.answer(move |command| {
        let Command::Control(control::Command::PlanAction(ask)) = command else { return None };
        Some(Answer::Control(control::Answer::PlanAction(ActionPlan {
            action: ask.action,
            steps: vec![control::Step { port: ask.ports[0], peer: None, label: "leaf07:20 <-> cn042 mlx5_0:1".into() }],
            skipped: Vec::new(),
            cut_off: (42..50).map(|number| format!("cn0{number}").into()).collect(),
            danger,
        })))
    });
    fake
}

fn acts(fake: &FakeEngine) -> Vec<Act> {
    let asked = fake.commands.borrow();
    let acts = asked.iter().filter_map(|command| match command {
        Command::Control(control::Command::Act(act)) => Some(act.clone()),
        _ => None,
    });
    acts.collect()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_action_is_sent_only_once_it_is_confirmed() {
    let fake = with_plans(None);
    let mut ui = open(&fake.handle, "cn042", SMALL).await;
    ui.press("r").await;
    assert_snapshot!("confirm", ui.snapshot());
    ui.press("enter r esc r tab tab enter r ctrl-c").await;
    assert!(acts(&fake).is_empty());
    assert!(!ui.terminal_requests.contains(&TerminalRequest::Quit));
    ui.press("d").await;
    ui.type_text("quite dead").await;
    ui.press("enter enter r → enter").await;
    let [disable, reset] = &acts(&fake)[..] else { panic!("{:?}", acts(&fake)) };
    assert_eq!(disable.plan.steps[0].port, fake.port("leaf07:20"));
    assert_eq!(disable.plan.action, control::Action::Disable);
    assert_eq!(disable.reason.as_deref(), Some("quite dead"));
    assert!(!disable.force);
    assert_eq!(reset.reason, None);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dangerous_action_says_that_it_is_forced() {
    let fake = with_plans(Some(Danger::OwnLink));
    let mut ui = open(&fake.handle, "cn042", SMALL).await;
    ui.press("d tab").await;
    ui.assert_shows("✗ This is fabtop's own link");
    ui.assert_shows("[ Disable by force ]");
    ui.press("enter").await;
    assert!(acts(&fake)[0].force);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_confirmation_names_both_ends_and_the_adapter_cut_off() {
    let (_lab, engine) = harness::demo().await;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("2 /").await;
    ui.type_text("gpu001").await;
    ui.press("enter d").await;
    ui.sees("Disable the link leaf02:1 <-> gpu001 mlx5_0:1?").await;
    ui.sees("This cuts off 1 adapter: gpu001").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_console_that_cannot_act_says_why() {
    let fake = with_plans(None);
    let mut ui = open(&fake.handle, "cn042", SMALL).await;
    fake.publish.status.send_modify(|status| status.connection = Connection::Reconnecting);
    ui.sees("RECONNECTING").await;
    ui.press("r").await;
    ui.sees("The daemon is not answering").await;
    fake.publish.status.send_modify(|status| {
        status.connection = Connection::Attached;
        status.read_only = true;
    });
    ui.sees("· read-only").await;
    ui.press("d").await;
    ui.assert_shows("This console is read-only");
    assert!(!ui.screen().contains("r reset"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_the_master_of_a_real_fabric_asks_before_quitting() {
    for (simulated, sm, connection, asks) in [
        (false, Some(SmState::MASTER), Connection::InProcess, true),
        (true, Some(SmState::MASTER), Connection::InProcess, false),
        (false, Some(SmState::MASTER), Connection::Attached, false),
        (false, Some(SmState::STANDBY), Connection::InProcess, false),
        (false, None, Connection::InProcess, false),
    ] {
        let fake = FakeEngine::demo();
        fake.publish.status.send_modify(|status| {
            status.origin = Origin { simulated, name: "mlx5_0:1".into() };
            status.sm = sm;
            status.connection = connection;
        });
        let mut ui = TestConsole::new(&fake.handle, SMALL).await;
        ui.press("2 q").await;
        assert_eq!(ui.terminal_requests.is_empty(), asks);
        if asks {
            assert_snapshot!("quit", ui.snapshot());
            ui.press("enter ctrl-z").await;
            assert_eq!(ui.terminal_requests, []);
            ui.press("q tab enter").await;
        }
        assert_eq!(ui.terminal_requests, [TerminalRequest::Quit]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn help_and_the_palette_come_from_the_table_of_keys() {
    let fake = FakeEngine::demo();
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.press("2 ?").await;
    assert_snapshot!("help", ui.snapshot());
    ui.press("esc :").await;
    assert_snapshot!("palette", ui.snapshot());
    ui.type_text("events").await;
    ui.press("enter").await;
    ui.sees("what changed").await;
    ui.press("shift-tab").await;
    assert!(!ui.screen().contains("what changed"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_view_has_a_colour_in_the_colourless_theme() {
    let fake = FakeEngine::demo();
    let mut ui = TestConsole::new(&fake.handle, LARGE).await;
    ui.press(":").await;
    ui.type_text("colourless").await;
    ui.press("enter").await;
    for keys in ["1", "2 j l j", "enter", "?", "esc 3", "4", "7", "8", "9", "0", "5", "esc 6"] {
        ui.press(keys).await;
        let cells = &ui.terminal.backend().buffer().content;
        assert!(cells.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)), "{}", ui.screen());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_quiet_or_frozen_screen_is_not_drawn_again() {
    let fake = FakeEngine::demo();
    let mut ui = open(&fake.handle, "gpu001", SMALL).await;
    let frames = ui.frames;
    ui.wait(Duration::from_secs(30)).await;
    assert_eq!(ui.frames, frames);
    ui.press("F").await;
    ui.assert_shows("FROZEN");
    let frames = ui.frames;
    let screen = ui.screen();
    fake.pull_cable("gpu001");
    ui.wait(Duration::from_secs(30)).await;
    assert_eq!(ui.frames, frames);
    assert_eq!(ui.screen(), screen);
    ui.press("F").await;
    ui.sees("down since").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn windows_and_baselines_are_the_consoles_own() {
    let fake = FakeEngine::demo();
    let mut ui = open(&fake.handle, "leaf04:30", SMALL).await;
    let window = || {
        let asked = fake.commands.borrow();
        asked.iter().rev().find_map(|command| match command {
            Command::Counters(counters::Command::ReadPorts(read)) => Some(read.window),
            _ => None,
        })
    };
    for expected in [Window::HOUR, Window::DAY, Window::FIVE_MINUTES] {
        ui.press("w").await;
        assert_eq!(window(), Some(expected));
    }
    ui.press("Z").await;
    assert!(matches!(window(), Some(Window::Since(_))));
    assert!(fake.commands.borrow().iter().all(|command| !command.writes()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn stepping_back_shows_the_fabric_as_it_was() {
    let fake = with_plans(None);
    let fabric = fake.handle.snapshot();
    let time = SystemTime::now() - Duration::from_secs(90);
    fake.answer(move |command| {
        let Command::History(history::Command::ReadPast(_)) = command else { return None };
        let past = Past {
            time,
            earlier: None,
            later: None,
            first: time,
            fabric: fabric.clone(),
            summary: Default::default(),
            health: Default::default(),
            events: Vec::new(),
        };
        Some(Answer::History(history::Answer::ReadPast(past)))
    });
    fake.pull_cable("gpu001");
    let mut ui = open(&fake.handle, "gpu001", SMALL).await;
    ui.sees("down since").await;
    ui.press("[").await;
    ui.assert_shows(" PAST ");
    ui.assert_shows("Cable · 4x HDR");
    assert!(matches!(fake.commands.borrow().last(), Some(Command::History(history::Command::ReadPastPorts(_)))));
    ui.press("r").await;
    ui.sees("This is the past").await;
    ui.press("[").await;
    ui.sees("This is the oldest record").await;
    ui.press("]").await;
    ui.sees("down since").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_mouse_picks_tabs_and_rows() {
    let fake = FakeEngine::demo();
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    ui.click(13, 1).await;
    ui.click(20, 7).await;
    ui.assert_selects("spine03");
    ui.mouse(MouseEventKind::ScrollDown, 20, 7).await;
    ui.assert_selects("spine06");
    ui.click(20, 10).await;
    ui.sees("╭ spine06").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_screen_fits_any_terminal() {
    let fake = with_plans(None);
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    let pages_and_dialogs =
        ["1", "2 E pgdn", "h enter", "enter", "i", "r", "esc ?", "esc :", "esc V", "esc /", "esc D"];
    let views = ["3", "4", "7", "c", "8", "9", "0", "5", "esc 6"];
    for keys in pages_and_dialogs.into_iter().chain(views) {
        ui.press(keys).await;
        for size in [(0, 0), (1, 1), (2, 9), (7, 5), (170, 6), (5, 44), (24, 8), (40, 12), (161, 42), SMALL] {
            ui.resize(size).await;
            assert!(size.0 < 40 || ui.screen().contains("SIMULATED"), "{keys}:\n{}", ui.screen());
        }
    }
}
