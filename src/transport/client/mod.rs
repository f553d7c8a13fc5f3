//! The request client.
