//! Data traffic, as steady flows along the routes that the SM has programmed.
//!
//! No packet is simulated. Flows share each link's capacity, and the outcome becomes the rates at which counters grow.

mod jobs;
mod routes;
mod sharing;
