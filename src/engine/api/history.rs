//! The past.

super::requests!(History {});
