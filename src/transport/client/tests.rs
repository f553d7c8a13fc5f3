//! The client against a scripted port.
