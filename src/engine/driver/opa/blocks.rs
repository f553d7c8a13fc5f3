//! SMPs that hold several ports or blocks of one attribute.

use super::OmniPath;
use crate::engine::driver::agent::Agent;
use crate::engine::driver::smp::RawSmp;
use crate::transport::client::RequestError;
use crate::wire::opa::mad::{count_in, padded};
use crate::wire::opa::smp::{self, MOST_DATA};
use crate::wire::{Attribute, Layout};

/// How many blocks of an attribute fit in any SMP.
pub fn most_per_smp<L: Layout>() -> u8 {
    u8::try_from(MOST_DATA / padded(L::SIZE)).unwrap_or(u8::MAX)
}

impl OmniPath {
    /// As many as the modifier counts.
    pub(super) async fn get_blocks<A: Attribute>(&self, agent: Agent, modifier: u32) -> Result<Vec<A>, RequestError> {
        let (reply, _) = self.exchange(&RawSmp { agent, attribute: A::ID, modifier, data: None, policy: None }).await?;
        let data = smp::data(&reply)?;
        let block = |place: usize| A::decode(data.get(place * padded(A::SIZE)..).unwrap_or_default());
        Ok((0..usize::from(count_in(modifier))).map(block).collect::<Result<_, _>>()?)
    }

    pub(super) async fn set_bytes(
        &self,
        agent: Agent,
        attribute: u16,
        modifier: u32,
        data: &[u8],
    ) -> Result<(), RequestError> {
        self.exchange(&RawSmp { agent, attribute, modifier, data: Some(data), policy: None }).await.map(drop)
    }
}
