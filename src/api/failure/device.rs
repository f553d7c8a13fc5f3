//! Why a device's attribute could not be read. `target` is a label or a route.

use serde::{Deserialize, Serialize};

use crate::model::fabric::DeviceError;
use crate::types::{Guid, PortNumber};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum DeviceFailure {
    #[error("our port cannot send SMPs, so no device can be asked; `fabtop query` asks the SA instead")]
    NoSmps,
    #[error("our port cannot send SMPs, and the SA gives no P_Key tables: {why}")]
    NoPKeys { why: String },
    #[error("cannot read {attribute} of {target}: {why}")]
    NotRead { attribute: String, target: String, why: GetError },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum GetError {
    #[error("it is not on the fabric")]
    NotOnFabric,
    #[error("{found} answers in its place; sweep, and try again")]
    OtherDevice { found: Guid },
    #[error("its last port is {last}")]
    NoSuchPort { last: PortNumber },
    #[error("only a switch has that")]
    NotASwitch,
    #[error("an adapter tells that only of the port by which it is reached, which is {reached}")]
    OtherPort { reached: PortNumber },
    #[error("no subnet manager runs on it")]
    NoManager,
    #[error("this device does not have that")]
    Unsupported,
    #[error(transparent)]
    Device(#[from] DeviceError),
}
