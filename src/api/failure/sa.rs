//! Why a query was not even sent to the subnet administrator.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SaFailure {
    #[error("{waiting} queries are waiting already")]
    TooManyQueries { waiting: usize },
    #[error("the query is longer than any that an SA takes")]
    QueryTooLong,
}
