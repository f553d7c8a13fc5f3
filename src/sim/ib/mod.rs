//! What is InfiniBand's own in a simulated device: its agents, directed routes, M_Keys, traps and factory settings.

mod agents;
mod directed;
mod factory;
mod m_key;
mod perf_agent;
mod port_agent;
mod request;
mod subnet_agent;
mod switch_agent;
mod traps;
mod vendor_agent;
