//! Picks the page for a port. Port 0 stands for its switch.

use super::port::PortPage;
use super::switch::{Placement, SwitchPage};
use crate::types::PortId;
use crate::ui::view::View;

pub fn page(port: PortId) -> Box<dyn View> {
    create(port, Placement::FullScreen)
}

/// As [`page`], for a pane that takes no keys.
pub fn preview(port: PortId) -> Box<dyn View> {
    create(port, Placement::Preview)
}

fn create(port: PortId, placement: Placement) -> Box<dyn View> {
    if port.port == 0 { Box::new(SwitchPage::new(port.guid, placement)) } else { Box::new(PortPage::new(port)) }
}
