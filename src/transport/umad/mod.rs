//! The hardware transport.
