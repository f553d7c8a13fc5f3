//! Asking the subnet's SA, whoever runs it.

use super::kinds::Driver;
use crate::api::sa::{QueryError, QueryState};
use crate::config::Config;
use crate::config::sa::Settings;
use crate::types::Key;
use crate::wire::Attribute;
use crate::wire::mad::Method;
use crate::wire::sa::{self, Mask};

impl Driver {
    /// Every record that matches `template` in the fields of `mask`. Finding none is no error.
    ///
    /// The query carries the configured SA key, or none: an SA drops a request with a wrong key, so none is guessed.
    pub async fn sa_table<R: Attribute>(
        &self,
        config: &Config,
        template: &R,
        mask: Mask,
    ) -> Result<Vec<R>, QueryError> {
        let key = config.keys.sa_key.unwrap_or_default();
        self.sa_table_with_key(&config.sa, key, template, mask).await
    }

    pub async fn sa_table_with_key<R: Attribute>(
        &self,
        settings: &Settings,
        key: Key,
        template: &R,
        mask: Mask,
    ) -> Result<Vec<R>, QueryError> {
        let request = sa::request(Method::GET_TABLE, R::ID, mask, key, &template.to_bytes());
        let reply = self.ask_sa(settings, &request, |_| {}).await?;
        let records = sa::records_in(&reply, R::SIZE)?;
        Ok(records.filter_map(|record| R::decode(record).ok()).collect())
    }

    /// Sends a request until it is answered, and returns the reply. Dropping the future cancels it.
    pub async fn ask_sa(
        &self,
        settings: &Settings,
        request: &[u8],
        on_progress: impl Fn(QueryState),
    ) -> Result<Vec<u8>, QueryError> {
        self.connection().ask_sa(settings, request, on_progress).await
    }
}
