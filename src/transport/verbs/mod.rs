//! The data path of the local adapter.
