//! A simulated InfiniBand device: its agents, M_Keys, traps and factory settings. Omni-Path's start from the last three.

mod agents;
mod device_registers;
mod extended_speeds_agent;
mod factory;
mod m_key;
mod perf_agent;
mod port_agent;
mod port_registers;
mod request;
mod subnet_agent;
mod switch_agent;
mod traps;
mod vendor_agent;
mod vendor_class;
