//! Routes.

#[derive(Debug, Default)]
pub struct Routes;
