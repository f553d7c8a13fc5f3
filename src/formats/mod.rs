//! Files that people bring or take away.

pub mod topology;
