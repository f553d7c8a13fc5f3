//! Queries to the SA.

mod completion;
mod input;
mod query;
mod question;
mod records;
mod saquery;

pub use completion::{Completion, complete_port};
pub use input::{Input, Problem};
pub use query::{Progress, Query, QueryError, QueryState};
pub use question::{Question, shell_quoted};
pub use records::Records;

super::requests!(Sa {
    Query => Result<Records, QueryError>,
    Progress => Option<QueryState>,
});
