//! What the blobs of format 2 hold. These types belong to the file, so that the model can change freely.
//!
//! Everything in a blob has a name. A reader passes over the names that it does not know, and takes a default for
//! those that are missing. So adding a field, a counter or a gauge is no new format, but renaming one is.

pub mod blob;
pub mod columns;
pub mod heading;
pub mod ports;
pub mod topology;
