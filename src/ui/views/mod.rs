//! A file for each tab and page.

mod about;
mod disabled;
mod events;
mod fabric;
mod port;
mod port_row;
mod switch;

use super::composer::Composer;
use super::keys::Tab;
use super::view::View;
use crate::wire::PortId;
pub use about::ticket;
pub use disabled::Disabled;

pub fn of(tab: Tab) -> Box<dyn View> {
    match tab {
        Tab::Fabric => Box::<fabric::Tree>::default(),
        Tab::Events => Box::<events::Events>::default(),
        _ => Box::<Composer>::default(),
    }
}

/// A port's page, or for port 0 its switch's.
pub fn page(port: PortId) -> Box<dyn View> {
    if port.port == 0 { Box::new(switch::SwitchPage::new(port.guid, false)) } else { preview(port) }
}

/// As [`page`], for a pane that takes no keys.
fn preview(port: PortId) -> Box<dyn View> {
    if port.port == 0 {
        Box::new(switch::SwitchPage::new(port.guid, true))
    } else {
        Box::new(port::PortPage::new(port))
    }
}
