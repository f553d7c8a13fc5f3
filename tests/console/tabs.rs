//! Finding a view: by its key, by Tab, by the mouse and from the list, with today's views and with sixteen.

use fabtop::config;
use fabtop::ui::{Console, VIEWS, ViewGroup, ViewSpec};
use insta::assert_snapshot;

use crate::console::fake_engine::FakeEngine;
use crate::console::harness::{LARGE, SMALL, TestConsole};

/// The keys of the manual in the order of the Tab key, each with words that only its view shows.
const MANUAL: [(&str, &str); 14] = [
    ("1", "╭ Findings"),
    ("2", "Switch, port and peer"),
    ("H", "╭ Hosts"),
    ("B", "╭ Cables"),
    ("3", "Load of each port"),
    ("4", "╭ Congestion"),
    ("T", "╭ Counters"),
    ("5", "choose a sender"),
    ("6", "╭ Ask the SA"),
    ("7", "╭ Events"),
    ("8", "╭ Sweeps"),
    ("9", "╭ Adapters"),
    ("0", "╭ Packets"),
    ("P", "╭ Partitions"),
];

/// Today's views, made up to sixteen by some that only borrow the first one's logic.
fn sixteen_views() -> &'static [ViewSpec] {
    let more = [("Report", "W", ViewGroup::Diagnose), ("Inventory", "I", ViewGroup::Manage)];
    let mut views = VIEWS.to_vec();
    for (title, key, group) in more.into_iter().filter(|(_, key, _)| VIEWS.iter().all(|spec| spec.key != *key)) {
        views.push(ViewSpec { title, key, group, about: "a further view", ..VIEWS[0] });
    }
    views.leak()
}

async fn with_sixteen_views(fake: &FakeEngine, size: (u16, u16)) -> TestConsole {
    let console = Console::with_views(fake.handle.clone(), &config::Console::default(), sixteen_views());
    TestConsole::around(console, size).await
}

fn tab_line(ui: &TestConsole) -> String {
    ui.screen().lines().nth(1).unwrap().to_owned()
}

/// The key and title of the tab that is highlighted, which alone has a background of its own.
fn current_tab(ui: &TestConsole) -> String {
    let buffer = ui.terminal.backend().buffer();
    let plain = buffer[(buffer.area.width - 1, 1)].bg;
    let cells = (0..buffer.area.width).map(|x| &buffer[(x, 1)]);
    let highlighted: String = cells.filter(|cell| cell.bg != plain).map(|cell| cell.symbol()).collect();
    highlighted.trim().to_owned()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_digits_and_tab_lead_where_the_manual_says() {
    let fake = FakeEngine::demo();
    let mut ui = TestConsole::new(&fake.handle, SMALL).await;
    for (_, words) in MANUAL {
        ui.assert_shows(words);
        ui.press("tab").await;
    }
    for (_, words) in MANUAL.into_iter().rev() {
        ui.press("shift-tab").await;
        ui.assert_shows(words);
    }
    let mut ui_of_sixteen = with_sixteen_views(&fake, SMALL).await;
    for ui in [&mut ui, &mut ui_of_sixteen] {
        for (key, words) in MANUAL {
            // A second press neither moves on within the group, nor leaves open what lay over the view.
            ui.press(&format!("{key} D {key}")).await;
            ui.assert_shows(words);
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn tab_passes_sixteen_views_and_a_small_screen_always_hints_at_the_rest() {
    let fake = FakeEngine::demo();
    let mut ui = with_sixteen_views(&fake, SMALL).await;
    let mut visited = Vec::new();
    let mut tab_lines = Vec::new();
    for _ in 0..16 {
        visited.push(current_tab(&ui));
        tab_lines.push(tab_line(&ui));
        ui.assert_shows("V views");
        for spec in sixteen_views() {
            let tab = format!("{} {}", spec.key, spec.title);
            let folded = format!("{}▸", spec.group.title());
            assert!(tab_line(&ui).contains(&tab) || tab_line(&ui).contains(&folded), "{tab}:\n{}", ui.screen());
        }
        ui.press("tab").await;
    }
    assert_eq!(
        visited.join(", "),
        "1 Health, 2 Fabric, H Hosts, B Cables, 3 Map, 4 Load, T Counters, 5 Trace, 6 Query, 7 Events, W Report, \
         8 SM, 9 Local, 0 Packets, P Partitions, I Inventory"
    );
    assert_eq!(current_tab(&ui), "1 Health");

    tab_lines.dedup();
    for size in [(120, 30), LARGE, (50, 20)] {
        ui.resize(size).await;
        tab_lines.push(tab_line(&ui));
    }
    assert_snapshot!("sixteen_tabs", tab_lines.join("\n"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_list_shows_sixteen_views_at_once_and_leads_to_each() {
    let fake = FakeEngine::demo();
    let mut ui = with_sixteen_views(&fake, SMALL).await;
    ui.press("V").await;
    assert_snapshot!("sixteen_listed", ui.snapshot());
    ui.press("j j enter").await;
    assert_eq!(current_tab(&ui), "H Hosts");
    ui.press("V j esc").await;
    assert_eq!(current_tab(&ui), "H Hosts");

    for spec in sixteen_views() {
        let tab = format!("{} {}", spec.key, spec.title);
        for keys in [format!("V {}", spec.key), format!("tab {}", spec.key)] {
            ui.press(&keys).await;
            assert_eq!(current_tab(&ui), tab, "after {keys}");
            assert!(!ui.screen().contains("╭ Views"));
        }
    }
    ui.press(":").await;
    ui.type_text("partitions\n").await;
    assert_eq!(current_tab(&ui), "P Partitions");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_click_on_a_folded_group_opens_the_list() {
    let fake = FakeEngine::demo();
    let mut ui = with_sixteen_views(&fake, SMALL).await;
    let line = tab_line(&ui);
    let (before, _) = line.split_once("Manage▸").unwrap();
    ui.click(before.chars().count().try_into().unwrap(), 1).await;
    ui.assert_shows("╭ Views");
    ui.assert_shows("Partitions");
}
