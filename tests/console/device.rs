//! Asking a device from the composer, and reading a capture file in the Packets view.

use insta::assert_snapshot;

use crate::console::harness::{SMALL, TestConsole, demo};
use crate::local::connections::three_calls;

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_switch_tells_its_routes_and_they_can_be_filtered_and_copied() {
    let (_lab, engine) = demo().await;
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("6 i").await;
    ui.type_text("leaf0").await;
    ui.press("enter").await;
    ui.assert_shows("matches 9 nodes");
    ui.press("tab tab ↓ ↓ ↓ ↓ ↓ ↓ ↓ ↓").await;
    assert_snapshot!("form", ui.body());
    ui.press("enter").await;
    ui.sees("destination").await;
    ui.assert_shows("fabtop get lft leaf02");
    ui.press("/").await;
    ui.type_text("port=17\n").await;
    ui.sees("1 row at").await;
    ui.assert_selects("gpu017 mlx5_0:1");
    ui.press("y").await;
    assert_eq!(ui.clipboard().lines().count(), 3);

    ui.press("esc esc ↑ ↑ ↑ ↑ ↑ ↑ ↑ ↑ ↓ ↓ ↓ enter").await;
    ui.sees("linear_top").await;
    ui.press("esc esc").await;
    ui.assert_shows("Ask the SA");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_packets_view_reads_connections_from_a_file() {
    let (_lab, engine) = demo().await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.pcap");
    let mut ui = TestConsole::new(&engine, SMALL).await;
    ui.press("0 o").await;
    ui.type_text(&format!("{}\n", file.display())).await;
    ui.sees("No such file").await;
    std::fs::write(&file, three_calls()).unwrap();
    ui.press("enter").await;
    ui.sees("Send ConnectRequest to 192.0.2.5:4420").await;
    ui.assert_selects("rejected: invalid service ID");
    ui.press("j enter").await;
    ui.sees("service_id").await;
    ui.press("esc c").await;
    ui.sees("following").await;
}
