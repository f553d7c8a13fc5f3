//! InfiniBand's attributes, as subnet management and performance agents send them.

pub mod cm;
pub mod extended_speeds;
pub mod lids;
pub mod notice;
pub mod perf;
pub mod port_info;
pub mod registers;
pub mod smp;
pub mod vendor;
pub mod vendor_class;
