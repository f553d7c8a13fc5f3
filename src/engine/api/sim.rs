//! Faults on a simulated fabric.

super::requests!(Sim {});
