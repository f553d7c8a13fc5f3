//! Prometheus metrics.

use std::sync::Arc;

use super::Context;

/// Serves /metrics for as long as the engine runs.
pub fn start(_cx: &Arc<Context>, _counters: &super::counters::Service, _listener: std::net::TcpListener) {}
