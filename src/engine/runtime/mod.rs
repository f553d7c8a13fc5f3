//! What every area of the engine runs on. Each handle is cheap to clone, and an area is given only those it needs.

mod clock;
mod disk;
mod events;
pub mod meter;
mod settings;
pub mod state_file;
mod state_files;
pub mod tasks;
pub mod triggers;
mod user;

pub use clock::Clock;
pub use disk::{DiskQueue, on_disk};
pub use events::Events;
pub use settings::Settings;
pub use state_files::StateFiles;
pub use user::user;
