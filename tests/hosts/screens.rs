//! The Hosts view, and muting and forgetting from the console.

use fabtop::sim::Fault;

use super::POD;
use crate::console::harness::{SMALL, TestConsole, demo};
use crate::support::Lab;

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_grid_shows_each_fault_of_the_pod_on_its_rail() {
    let (_lab, engine) = demo().await;
    engine.rounds(2).await;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("H /").await;
    ui.type_text("dgx[01-16]\n").await;
    ui.sees("14 of 16 hosts healthy").await;
    for line in ["rail 0  ················", "rail 1  ··········↔····· 1", "rail 2  ····?·····↔····· 2"]
    {
        ui.assert_shows(line);
    }
    ui.assert_selects("dgx05");
    ui.press("f").await;
    ui.sees("faults only · 2 hosts").await;
    ui.press("Y").await;
    assert_eq!(ui.clipboard(), "dgx[05,11]");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_fault_is_muted_and_then_forgotten() {
    let lab = Lab::shape(POD);
    let engine = lab.manager().await;
    engine.rounds(2).await;
    lab.fault(Fault::Pull { port: lab.port("leaf001-r2", 7) });
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.sees("M mute").await;
    ui.press("M").await;
    ui.type_text("soon\nticket 4711\n").await;
    ui.assert_shows("Give a span such as 4h");
    ui.press("tab ctrl-u").await;
    ui.type_text("4h\n\n").await;
    ui.sees("⊘ Link down").await;
    ui.assert_shows("1 muted");
    assert!(ui.screen().lines().take(2).any(|line| line.contains('⊘')), "{}", ui.screen());

    ui.press("K enter").await;
    ui.sees("Forgot 1 cable").await;
    ui.until("the fault to go", |screen| !screen.contains("1 muted")).await;
}
