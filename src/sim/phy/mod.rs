//! The physical layer of simulated links and devices: bit errors behind FEC, modules, fans and power supplies.
//!
//! The figures are made up to be plausible, and to differ from lane to lane and from port to port. They follow from a
//! port's place in the topology, so they take no memory until a port is read, and nothing from the world's dice.

mod device;
mod faults;
mod fec;
mod module;
mod receiver;

pub use device::{Chip, FANS, SUPPLIES};
pub use fec::{Counts, fec_mode};
pub use module::ModuleState;

/// A number from 0 to 1 that is always the same for the same `seed` and `purpose`.
fn fixed_share(seed: u64, purpose: u64) -> f64 {
    fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ purpose).f64()
}

/// The nearest whole number that `T` holds.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "`as` saturates, as a counter does")]
pub fn whole<T: TryFrom<u64> + Default + std::ops::Not<Output = T>>(figure: f64) -> T {
    T::try_from(figure.round() as u64).unwrap_or(!T::default())
}
