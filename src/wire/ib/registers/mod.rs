//! The registers of NVIDIA's devices that describe the physical layer.
//!
//! Names and offsets are those of mstflint's `register_access_table.adb`. A layout's id is that of its register, and
//! every field that fabtop reads lies in the register's first block.

mod counters;
mod device;
mod diagnostics;
mod lanes;

pub use counters::*;
pub use device::*;
pub use diagnostics::*;
pub use lanes::*;

use crate::wire::layout::catalogue;

/// Where PPCNT's group and PDDR's page start, in bytes.
pub const PAGE: usize = 8;

catalogue!(Ppcnt, Pphcr, Pddr, Plib, Pmlp, Msgi, Mtmp, Mfcr, Mfsm, Fore, Msps);
