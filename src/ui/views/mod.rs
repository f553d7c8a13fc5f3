//! The table of views, and a file or folder for each view and page.

mod cables;
mod counters;
mod describe;
mod events;
mod fabric;
mod faults;
mod graph;
mod health;
mod hosts;
mod load;
mod local;
mod manager;
mod map;
mod out_of_service;
mod packets;
mod pages;
mod partitions;
mod parts;
mod phy;
mod port;
mod port_row;
mod switch;
mod trace;

use super::composer::Composer;
use super::view::{ViewGroup, ViewSpec};
pub use describe::ticket;
pub use faults::Faults;
pub use graph::Graph;
pub use out_of_service::OutOfServicePage;
pub use pages::page;

/// The key of the view to which searches and jumps lead.
pub const FABRIC_KEY: &str = "2";

/// Every view that has a tab. Within a group, the tabs are in this order.
pub const VIEWS: &[ViewSpec] = &[
    ViewSpec {
        title: "Health",
        key: "1",
        group: ViewGroup::Status,
        about: "what is wrong, worst first",
        create: || Box::<health::HealthView>::default(),
    },
    ViewSpec {
        title: "Fabric",
        key: FABRIC_KEY,
        group: ViewGroup::Status,
        about: "the tree of switches and ports",
        create: || Box::<fabric::Tree>::default(),
    },
    ViewSpec {
        title: "Hosts",
        key: "H",
        group: ViewGroup::Status,
        about: "the machines by their rails",
        create: || Box::<hosts::HostsView>::default(),
    },
    ViewSpec {
        title: "Cables",
        key: "B",
        group: ViewGroup::Status,
        about: "every link by its margin",
        create: || Box::<cables::CablesView>::default(),
    },
    ViewSpec {
        title: "Map",
        key: "3",
        group: ViewGroup::Traffic,
        about: "the heat of every port",
        create: || Box::<map::MapView>::default(),
    },
    ViewSpec {
        title: "Load",
        key: "4",
        group: ViewGroup::Traffic,
        about: "congestion and the busiest ports",
        create: || Box::<load::LoadView>::default(),
    },
    ViewSpec {
        title: "Counters",
        key: "T",
        group: ViewGroup::Traffic,
        about: "any counter of every port, over any span",
        create: || Box::<counters::CountersView>::default(),
    },
    ViewSpec {
        title: "Trace",
        key: "5",
        group: ViewGroup::Diagnose,
        about: "the path from A to B",
        create: || Box::<trace::TraceView>::default(),
    },
    ViewSpec {
        title: "Query",
        key: "6",
        group: ViewGroup::Diagnose,
        about: "ask the SA",
        create: || Box::<Composer>::default(),
    },
    ViewSpec {
        title: "Events",
        key: "7",
        group: ViewGroup::Diagnose,
        about: "what happened and what changed",
        create: || Box::<events::Events>::default(),
    },
    ViewSpec {
        title: "SM",
        key: "8",
        group: ViewGroup::Manage,
        about: "sweeps, managers and their counters",
        create: || Box::<manager::ManagerView>::default(),
    },
    ViewSpec {
        title: "Local",
        key: "9",
        group: ViewGroup::Manage,
        about: "this host's adapters",
        create: || Box::<local::LocalView>::default(),
    },
    ViewSpec {
        title: "Packets",
        key: "0",
        group: ViewGroup::Manage,
        about: "the latest MADs, decoded",
        create: || Box::<packets::PacketsView>::default(),
    },
    ViewSpec {
        title: "Partitions",
        key: "P",
        group: ViewGroup::Manage,
        about: "tenants, groups and their members",
        create: || Box::<partitions::PartitionsView>::default(),
    },
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Guid, PortId};
    use crate::ui::keys;

    #[test]
    fn nothing_else_takes_the_key_of_a_view() {
        let mut taken: Vec<&str> = keys::shared().flat_map(|row| row.keys).copied().collect();
        for spec in VIEWS {
            taken.extend((spec.create)().declared_keys());
        }
        for port in [0, 1] {
            taken.extend(page(PortId { guid: Guid(1), port }).declared_keys());
        }
        for spec in VIEWS {
            assert!(!taken.contains(&spec.key), "the key of {} is taken", spec.title);
            taken.push(spec.key);
        }
    }

    #[test]
    fn the_manual_has_every_view() {
        let manual = include_str!("../../../docs/console.md");
        for spec in VIEWS {
            let row = format!("| `{}` | {} | {}: {} |", spec.key, spec.group.title(), spec.title, spec.about);
            assert!(manual.contains(&row), "docs/console.md lacks {row}");
        }
    }
}
