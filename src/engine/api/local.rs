//! The local adapter.

super::requests!(Local {});
