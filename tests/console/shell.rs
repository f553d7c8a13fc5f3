//! What works in every view: dialogs, time, themes, the mouse and any size of screen.

use std::time::{Duration, SystemTime};

use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use fabtop::api::control::{self, Act, ActionPlan};
use fabtop::api::counters::{self, Window};
use fabtop::api::history::{self, Past};
use fabtop::api::status::{Connection, Origin};
use fabtop::api::{Answer, Command};
use fabtop::types::SmState;
use fabtop::ui::Order;
use insta::assert_snapshot;
use ratatui::style::Color;

use crate::pages::open;
use crate::rig::{self, LARGE, Rig, SMALL};
use crate::stage::Stage;

fn with_plans(danger: Option<fabtop::api::failure::Danger>) -> Stage {
    let stage = Stage::demo();
    stage.answer(move |command| {
        let Command::Control(control::Command::PlanAction(ask)) = command else { return None };
        Some(Answer::Control(control::Answer::PlanAction(ActionPlan {
            action: ask.action,
            port: ask.port,
            peer: None,
            question: "Do that to leaf07:20 <-> cn042 mlx5_0:1?".into(),
            cut_off: (42..50).map(|number| format!("cn0{number}").into()).collect(),
            danger,
        })))
    });
    stage
}

fn acts(stage: &Stage) -> Vec<Act> {
    let asked = stage.asked.borrow();
    let acts = asked.iter().filter_map(|command| match command {
        Command::Control(control::Command::Act(act)) => Some(act.clone()),
        _ => None,
    });
    acts.collect()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_action_is_sent_only_once_it_is_confirmed() {
    let stage = with_plans(None);
    let mut rig = open(&stage.handle, "cn042", SMALL).await;
    rig.press("r").await;
    assert_snapshot!("confirm", rig.snapshot());
    rig.press("enter r esc r tab tab enter r ctrl-c").await;
    assert!(acts(&stage).is_empty() && !rig.orders.contains(&Order::Quit));
    rig.press("d").await;
    rig.write("quite dead").await;
    rig.press("enter enter r → enter").await;
    let [disable, reset] = &acts(&stage)[..] else { panic!("{:?}", acts(&stage)) };
    assert_eq!((disable.plan.port, disable.plan.action), (stage.port("leaf07:20"), control::Action::Disable));
    assert_eq!((disable.reason.as_deref(), disable.force, &reset.reason), (Some("quite dead"), false, &None));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dangerous_action_says_that_it_is_forced() {
    let stage = with_plans(Some(fabtop::api::failure::Danger::OwnLink));
    let mut rig = open(&stage.handle, "cn042", SMALL).await;
    rig.press("d tab").await;
    assert!(rig.screen().contains("✗ This is fabtop's own link") && rig.screen().contains("[ Disable by force ]"));
    rig.press("enter").await;
    assert!(acts(&stage)[0].force);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_confirmation_names_both_ends_and_the_host_cut_off() {
    let (_lab, engine) = rig::demo().await;
    let mut rig = Rig::new(&engine, SMALL).await;
    rig.press("2 /").await;
    rig.write("gpu001").await;
    rig.press("enter d").await;
    rig.sees("Disable the link leaf02:1 <-> gpu001 mlx5_0:1?").await;
    rig.sees("This cuts off 1 adapter until it is enabled: gpu001").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_console_that_cannot_act_says_why() {
    let stage = with_plans(None);
    let mut rig = open(&stage.handle, "cn042", SMALL).await;
    stage.publish.status.send_modify(|status| status.connection = Connection::Reconnecting);
    rig.sees("RECONNECTING").await;
    rig.press("r").await;
    rig.sees("The daemon is not answering").await;
    stage.publish.status.send_modify(|status| (status.connection, status.read_only) = (Connection::Attached, true));
    rig.sees("· read-only").await;
    rig.press("d").await;
    assert!(rig.screen().contains("This console is read-only") && !rig.screen().contains("r reset"));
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
        let stage = Stage::demo();
        stage.publish.status.send_modify(|status| {
            (status.origin, status.sm) = (Origin { simulated, name: "mlx5_0:1".into() }, sm);
            status.connection = connection;
        });
        let mut rig = Rig::new(&stage.handle, SMALL).await;
        rig.press("2 q").await;
        assert_eq!(rig.orders.is_empty(), asks);
        if asks {
            assert_snapshot!("quit", rig.snapshot());
            rig.press("enter ctrl-z").await;
            assert_eq!(rig.orders, []);
            rig.press("q tab enter").await;
        }
        assert_eq!(rig.orders, [Order::Quit]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn help_and_the_palette_come_from_the_table_of_keys() {
    let stage = Stage::demo();
    let mut rig = Rig::new(&stage.handle, SMALL).await;
    rig.press("2 ?").await;
    assert_snapshot!("help", rig.snapshot());
    rig.press("esc :").await;
    assert_snapshot!("palette", rig.snapshot());
    rig.write("events").await;
    rig.press("enter").await;
    rig.sees("what changed").await;
    rig.press("shift-tab").await;
    assert!(!rig.screen().contains("what changed"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_view_has_a_colour_in_the_colourless_theme() {
    let stage = Stage::demo();
    let mut rig = Rig::new(&stage.handle, LARGE).await;
    rig.press(":").await;
    rig.write("colourless").await;
    rig.press("enter").await;
    for keys in ["1", "2 j l j", "enter", "?", "esc 3", "4", "7", "8", "9", "0", "5", "esc 6"] {
        rig.press(keys).await;
        let cells = &rig.terminal.backend().buffer().content;
        assert!(cells.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)), "{}", rig.screen());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_quiet_or_frozen_screen_is_not_drawn_again() {
    let stage = Stage::demo();
    let mut rig = open(&stage.handle, "gpu001", SMALL).await;
    let frames = rig.frames;
    rig.wait(Duration::from_secs(30)).await;
    assert_eq!(rig.frames, frames);
    rig.press("F").await;
    let (frames, screen) = (rig.frames, rig.screen());
    stage.pull("gpu001");
    rig.wait(Duration::from_secs(30)).await;
    assert!(screen.contains("FROZEN") && (rig.frames, rig.screen()) == (frames, screen));
    rig.press("F").await;
    rig.sees("down since").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn windows_and_baselines_are_the_consoles_own() {
    let stage = Stage::demo();
    let mut rig = open(&stage.handle, "leaf04:30", SMALL).await;
    let window = || {
        let asked = stage.asked.borrow();
        asked.iter().rev().find_map(|command| match command {
            Command::Counters(counters::Command::ReadPorts(read)) => Some(read.window),
            _ => None,
        })
    };
    for expected in [Window::HOUR, Window::DAY, Window::FIVE_MINUTES] {
        rig.press("w").await;
        assert_eq!(window(), Some(expected));
    }
    rig.press("Z").await;
    assert!(matches!(window(), Some(Window::Since(_))));
    assert!(stage.asked.borrow().iter().all(|command| !command.writes()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn stepping_back_shows_the_fabric_as_it_was() {
    let stage = with_plans(None);
    let (fabric, time) = (stage.handle.snapshot(), SystemTime::now() - Duration::from_secs(90));
    stage.answer(move |command| {
        let Command::History(history::Command::ReadPast(_)) = command else { return None };
        let (summary, health, events) = Default::default();
        let past =
            Past { time, earlier: None, later: None, first: time, fabric: fabric.clone(), summary, health, events };
        Some(Answer::History(history::Answer::ReadPast(past)))
    });
    stage.pull("gpu001");
    let mut rig = open(&stage.handle, "gpu001", SMALL).await;
    rig.sees("down since").await;
    rig.press("[").await;
    assert!(rig.screen().contains(" PAST ") && rig.screen().contains("Cable · 4x HDR"), "{}", rig.screen());
    assert!(matches!(stage.asked.borrow().last(), Some(Command::History(history::Command::ReadPastPorts(_)))));
    rig.press("r").await;
    rig.sees("This is the past").await;
    rig.press("[").await;
    rig.sees("This is the oldest record").await;
    rig.press("]").await;
    rig.sees("down since").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_mouse_picks_tabs_and_rows() {
    let stage = Stage::demo();
    let mut rig = Rig::new(&stage.handle, SMALL).await;
    let at = |kind, column, row| Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE });
    let click = |column, row| at(MouseEventKind::Down(MouseButton::Left), column, row);
    rig.send(click(13, 1)).await;
    rig.send(click(20, 7)).await;
    assert!(rig.selected().contains("spine03"), "{}", rig.screen());
    rig.send(at(MouseEventKind::ScrollDown, 20, 7)).await;
    assert!(rig.selected().contains("spine06"));
    rig.send(click(20, 10)).await;
    rig.sees("╭ spine06").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_screen_fits_any_terminal() {
    let stage = with_plans(None);
    let mut rig = Rig::new(&stage.handle, SMALL).await;
    let screens =
        ["1", "2 E pgdn", "h enter", "enter", "i", "r", "esc ?", "esc :", "esc /", "esc D", "3", "4", "7", "c"];
    for keys in screens.into_iter().chain(["8", "9", "0", "5", "esc 6"]) {
        rig.press(keys).await;
        for size in [(0, 0), (1, 1), (2, 9), (7, 5), (170, 6), (5, 44), (24, 8), (40, 12), (161, 42), SMALL] {
            rig.resize(size).await;
            assert!(size.0 < 40 || rig.screen().contains("SIMULATED"), "{keys}:\n{}", rig.screen());
        }
    }
}
