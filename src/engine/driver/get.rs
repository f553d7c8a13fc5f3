//! One attribute, whole, as the device holds it now.

use super::agent::Agent;
use super::kinds::Driver;
use crate::api::device::{Attribute, Reading};
use crate::api::failure::GetError;
use crate::types::{Guid, PortNumber};

#[derive(Clone, Copy, Debug)]
pub struct Question {
    pub attribute: Attribute,
    pub agent: Agent,
    /// Who must be there. None takes anybody.
    pub node: Option<Guid>,
    /// None is the end port that answers: port 0 of a switch, or an adapter's port by which the request arrives.
    pub port: Option<PortNumber>,
}

impl Driver {
    /// It takes nothing from the model: the device also says how many ports it has, and how long its tables are.
    pub async fn get(&self, question: Question) -> Result<Reading, GetError> {
        match self {
            Self::InfiniBand(ib) => ib.read_attribute(question).await,
        }
    }
}
