//! A file for each tab and page.

use super::composer::Composer;
use super::keys::Tab;
use super::scene::Scene;
use super::view::View;
use crate::wire::PortId;

pub fn of(_tab: Tab) -> Box<dyn View> {
    Box::<Composer>::default()
}

pub fn page(_port: PortId) -> Box<dyn View> {
    Box::<Composer>::default()
}

pub fn ticket(scene: &Scene, port: PortId) -> String {
    scene.fabric.label_id(port)
}
