//! Views that lie over the page and take all keys until they close.

mod buttons;
mod confirm;
mod filter;
mod help;
mod import;
pub mod known_faults;
mod outcomes;
mod palette;
mod prompt;
mod quit;
pub mod report;
pub mod times;
mod view_menu;

pub use confirm::Confirm;
pub use filter::FilterLine;
pub use help::Help;
pub use import::ImportDialog;
pub use palette::Palette;
pub use prompt::Prompt;
pub use quit::QuitQuestion;
pub use view_menu::ViewMenu;
