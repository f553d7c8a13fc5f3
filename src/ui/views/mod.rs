//! A file for each tab and page.

mod about;
mod disabled;
mod events;
mod fabric;
mod faults;
mod health;
mod load;
mod local;
mod manager;
mod map;
mod packets;
mod parts;
mod port;
mod port_row;
mod switch;
mod trace;

use super::composer::Composer;
use super::keys::Tab;
use super::view::View;
use crate::types::PortId;
pub use about::ticket;
pub use disabled::Disabled;
pub use faults::Faults;

pub fn of(tab: Tab) -> Box<dyn View> {
    match tab {
        Tab::Health => Box::<health::HealthView>::default(),
        Tab::Fabric => Box::<fabric::Tree>::default(),
        Tab::Map => Box::<map::MapView>::default(),
        Tab::Load => Box::<load::LoadView>::default(),
        Tab::Trace => Box::<trace::TraceView>::default(),
        Tab::Query => Box::<Composer>::default(),
        Tab::Events => Box::<events::Events>::default(),
        Tab::Manager => Box::<manager::ManagerView>::default(),
        Tab::Local => Box::<local::LocalView>::default(),
        Tab::Packets => Box::<packets::PacketsView>::default(),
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
