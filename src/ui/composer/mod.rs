//! The query composer.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::context::Context;
use super::keys::Binding;
use super::scene::Scene;
use super::view::{Keys, View};
use super::widgets::{pane, placeholder};

#[derive(Default)]
pub struct Composer {}

impl Keys for Composer {
    type Action = ();
    const KEYS: &[Binding<()>] = &[];

    fn act(&mut self, (): (), _cx: &mut Context) {}
}

impl View for Composer {
    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let area = pane(frame, area, &scene.theme, "Query", "");
        placeholder(frame, area, scene.theme.dim, "No query yet");
    }
}
