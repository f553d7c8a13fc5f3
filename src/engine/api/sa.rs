//! Queries to the SA.

super::requests!(Sa {});
