//! How a view is declared, and what the shell asks of it. Tabs, the pages opened over them and dialogs are all views.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use tui_input::Input;

use super::context::Context;
use super::keys::{Action, Binding, Motion};
use super::state::State;
use super::widgets::Cursor;
use crate::api::health::Finding;
use crate::api::table::Column;
use crate::types::PortId;

/// The declaration of a view that has a tab. Its key, its tab, and its rows in the menu of views, the help and the
/// palette all come from this.
#[derive(Clone, Copy)]
pub struct ViewSpec {
    pub title: &'static str,
    /// A digit, or a capital letter that no other action uses.
    pub key: &'static str,
    pub group: ViewGroup,
    /// Follows the title wherever the view is listed.
    pub about: &'static str,
    pub create: fn() -> Box<dyn View>,
}

/// Views that stand together. Where the tabs do not all fit, a group folds into its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ViewGroup {
    /// What the fabric is made of, and what is wrong with it.
    Status,
    /// What the counters say.
    Traffic,
    /// Tools for finding a cause.
    Diagnose,
    /// The subnet manager, and this host's part in the fabric.
    Manage,
}

impl ViewGroup {
    pub fn title(self) -> &'static str {
        match self {
            Self::Status => "Status",
            Self::Traffic => "Traffic",
            Self::Diagnose => "Diagnose",
            Self::Manage => "Manage",
        }
    }
}

/// A view's own rows in the table of actions. They win over the shared rows with the same keys.
pub trait Keys {
    type Action: Copy + 'static;
    const KEYS: &'static [Binding<Self::Action>];

    /// An action that is not offered now has no key, no hint and no place in the palette.
    fn offers(&self, _action: Self::Action) -> bool {
        true
    }

    fn act(&mut self, action: Self::Action, cx: &mut Context);
}

/// [`Keys`] without its type, so that the shell can hold any view.
pub trait AnyKeys {
    /// Every key that the view ever takes for itself.
    fn declared_keys(&self) -> Vec<&'static str>;
    fn offered(&self) -> Vec<Binding<Action>>;
    fn run(&mut self, row: usize, cx: &mut Context);
}

impl<V: Keys> AnyKeys for V {
    fn declared_keys(&self) -> Vec<&'static str> {
        V::KEYS.iter().flat_map(|row| row.keys).copied().collect()
    }
    fn offered(&self) -> Vec<Binding<Action>> {
        let rows = V::KEYS.iter().enumerate().filter(|(_, row)| self.offers(row.action));
        rows.map(|(index, row)| row.with(Action::Own(index))).collect()
    }

    fn run(&mut self, row: usize, cx: &mut Context) {
        self.act(V::KEYS[row].action, cx);
    }
}

pub trait View: AnyKeys {
    /// Builds only the rows that are on screen. `area` may be of any size.
    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State);

    /// Takes in answers and asks for more. It runs before each draw and once a second, while the view is on screen.
    fn update(&mut self, _cx: &mut Context) {}

    /// The list that the moving keys and the mouse work on.
    fn cursor(&mut self) -> Option<&mut Cursor> {
        None
    }

    fn go(&mut self, motion: Motion, _cx: &mut Context) {
        if let Some(cursor) = self.cursor() {
            cursor.go(motion);
        }
    }

    /// A key that no row of the table of actions takes, named as [`super::keys::name`] does.
    fn unbound_key(&mut self, _key: &str, _cx: &mut Context) {}

    /// Returns whether the click fell on what was selected already, which then counts as Enter.
    fn click(&mut self, at: Position) -> bool {
        self.cursor().is_some_and(|cursor| cursor.click(at))
    }

    /// The port that the shared actions work on. Port 0 stands for its switch.
    fn port(&self, _state: &State) -> Option<PortId> {
        None
    }

    /// The ports that pass the view's filter, for marking them.
    fn passing(&self, _state: &State) -> Vec<PortId> {
        Vec::new()
    }

    /// Whether it has [`Self::passing`], which may take long.
    fn lists_ports(&self) -> bool {
        false
    }

    /// The counter that is selected, which a graph starts with.
    fn column(&self) -> Option<Column> {
        None
    }

    /// The finding that is selected, which muting and forgetting go by in place of the port.
    fn finding(&self) -> Option<&Finding> {
        None
    }

    /// The port or switch that this is the page of.
    fn subject(&self) -> Option<PortId> {
        None
    }

    /// The page that Enter opens for a port, if that is not the usual one.
    fn page_of(&self, _port: PortId) -> Option<Box<dyn View>> {
        None
    }

    /// Moves the selection to a port, if this view has a place for it.
    fn reveal(&mut self, _port: PortId, _state: &State) -> bool {
        false
    }

    /// What `y` copies, if that is not the line about the port's cable.
    fn text_to_copy(&self, _state: &State) -> Option<String> {
        None
    }

    /// The field being typed in. It gets all text and editing keys, so the shared letters and digits do nothing.
    fn field(&mut self) -> Option<&mut Input> {
        None
    }

    /// The text of [`Self::field`] has changed.
    fn edited(&mut self, _cx: &mut Context) {}

    /// Examples of what `/` takes, if this view has a filter.
    fn filter_examples(&self) -> Option<&'static str> {
        None
    }

    /// Follows the filter as it is typed. An error is shown beside it.
    fn set_filter(&mut self, _text: &str) -> Result<(), String> {
        Ok(())
    }
}
