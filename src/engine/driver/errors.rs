//! A failed request, as the model and the API tell of it.

use crate::model::fabric::DeviceError;
use crate::transport::client::RequestError;

impl From<RequestError> for DeviceError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::TimedOut => Self::NoAnswer,
            RequestError::Refused(status) => Self::Refused(status.to_string()),
            RequestError::Malformed(why) => Self::Malformed(why.to_string()),
            RequestError::Transport(why) => Self::NotSent(why.to_string()),
        }
    }
}
