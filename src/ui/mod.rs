//! The console.

use crate::config::Console;
use crate::engine::api::Handle;

/// Takes over the terminal until the operator quits.
pub async fn run(_engine: Handle, _settings: &Console) -> std::io::Result<()> {
    Ok(())
}
