//! The write guard.
