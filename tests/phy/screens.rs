//! The Cables view, and the physical layer on a port's page and in a ticket.

use std::time::Duration;

use fabtop::sim::Fault;
use fabtop::ui::TerminalRequest;

use super::helpers::{MINUTE, ndr};
use crate::console::harness::{LARGE, SMALL, TestConsole};
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_worst_cable_comes_first_and_opens_on_its_histogram_light_and_trend() {
    let lab = Lab::new(ndr(TREE));
    let port = lab.leaf(2, 6);
    lab.fault(Fault::Decay { port, from: Some(1e-6), rate: 3e-5, over: Duration::from_secs(10 * MINUTE) });
    let engine = lab.manager().await;
    wait(20 * MINUTE).await;
    let label = engine.snapshot().label_id(port);
    let serial = engine.end(port).await.phy.link.module.unwrap().id.serial;

    for size in [SMALL, LARGE] {
        let mut ui = TestConsole::new(&engine, size).await;
        ui.press("B").await;
        ui.sees("effective BER").await;
        ui.assert_selects(&label);
        ui.assert_selects("3e-5");
        for words in ["Cables by margin", "▲", "64 cables", "known at 128 of 128 link ends"] {
            ui.assert_shows(words);
        }

        ui.press("y").await;
        let Some(TerminalRequest::Copy(ticket)) = ui.terminal_requests.last() else { panic!("nothing was copied") };
        assert!([&label, "SIM-OSFP-2SR4", serial.raw()].iter().all(|words| ticket.contains(words)), "{ticket}");

        ui.press("enter").await;
        ui.sees("Effective BER").await;
        ui.assert_shows("Raw BER into");
        ui.assert_shows("1e-4┤");
        ui.press("G").await;
        ui.assert_shows("lane 3");
        ui.press("b").await;
        ui.sees("Out of").await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_list_filters_keeps_its_selection_and_fits_any_screen() {
    let lab = Lab::new(ndr(TREE));
    let engine = lab.manager().await;
    wait(MINUTE).await;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("B /").await;
    ui.type_text("spine001\n").await;
    ui.sees("8 cables").await;
    ui.press("G").await;
    let ends = |row: String| {
        row.split_whitespace()
            .filter(|word| word.contains(':'))
            .map(String::from)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let selected = ends(ui.selected());
    for leaf in 0..4 {
        lab.decay(lab.leaf(leaf, 5), 3e-5, 0);
        lab.decay(lab.leaf(leaf, 6), 3e-5, 0);
    }
    ui.wait(Duration::from_secs(6 * MINUTE)).await;
    ui.assert_shows("BER");
    assert_eq!(ends(ui.selected()), selected);

    for keys in ["j", "enter"] {
        ui.press(keys).await;
        for size in [(1, 1), (9, 7), (40, 12), (139, 9), (140, 30), (170, 8), (400, 120), SMALL] {
            ui.resize(size).await;
        }
    }
    ui.assert_shows("Raw BER");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_switchs_page_has_its_hardware_and_the_labels_on_its_box() {
    let mut topology = ndr("fat-tree2:4");
    topology.nodes.iter_mut().filter(|node| node.is_switch()).for_each(|switch| switch.port_count = 64);
    let lab = Lab::new(topology);
    let engine = lab.manager().await;
    wait(MINUTE).await;
    let serial = engine.device(lab.port("spine000", 0)).await.device.label.unwrap().serial;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("2 enter").await;
    ui.sees(serial.raw()).await;
    for words in ["31.2012.1068", "power 2/2", "fans 6/6", " 4 (2/2)"] {
        ui.assert_shows(words);
    }
}
