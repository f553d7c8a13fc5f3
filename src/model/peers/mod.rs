//! The odd ones out: switches, hosts and links that differ from their peers. It takes no plan and no history.
//!
//! Whatever could be somebody's design is passed over, since noise would cost these findings their worth. A cable that
//! is known to be lost counts as present here, because its loss is a finding of its own.

mod adapters;
mod oddity;
mod rates;
mod uplinks;

use super::fabric::Fabric;
pub use oddity::{Odd, Oddity, Oversubscription};
pub use rates::slow_links;

pub fn odd_ones_out(fabric: &Fabric) -> Vec<Odd> {
    let mut odd = uplinks::compare(fabric);
    odd.extend(adapters::missing(fabric));
    odd.extend(adapters::misplaced(fabric));
    odd.extend(slow_links(fabric));
    odd
}
