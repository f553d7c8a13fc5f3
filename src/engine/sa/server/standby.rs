//! A standby copies what hosts have registered from the master's SA, whoever runs it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::handles::Handles;
use crate::api::sa::QueryError;
use crate::config::keys::DEFAULT_KEY;
use crate::engine::sa::admin::registrations::Registrations;
use crate::engine::subnet::Subnet;
use crate::types::SmState;
use crate::wire::sa::Mask;

/// The pause after a copy is this long, and this many times as long as the copy took.
const COPY_PAUSE: Duration = Duration::from_secs(5);
const PAUSE_FACTOR: u32 = 30;

pub async fn copy_while_standing_by(
    handles: Rc<Handles>,
    own_subnet: watch::Receiver<Option<Arc<Subnet>>>,
    latest_copy: Rc<RefCell<Registrations>>,
) {
    let mut status = handles.status.subscribe();
    while status.wait_for(|status| status.sm == Some(SmState::STANDBY)).await.is_ok() {
        let began = Instant::now();
        if let Ok(copy) = copy(&handles).await
            && own_subnet.borrow().is_none()
        {
            latest_copy.replace(copy);
        }
        let state_changed = status.wait_for(|status| status.sm != Some(SmState::STANDBY));
        let _ = timeout(COPY_PAUSE + began.elapsed() * PAUSE_FACTOR, state_changed).await;
    }
}

async fn copy(handles: &Handles) -> Result<Registrations, QueryError> {
    let config = handles.settings.get();
    let driver = &handles.driver;
    // The SMs of a subnet share their keys, so a standby may use the default one as the master does.
    let key = config.keys.sa_key.unwrap_or(DEFAULT_KEY);
    Ok(Registrations {
        members: driver.sa_table_with_key(&config.sa, key, &Default::default(), Mask::ANY).await?,
        services: driver.sa_table_with_key(&config.sa, key, &Default::default(), Mask::ANY).await?,
        subscriptions: driver.sa_table_with_key(&config.sa, key, &Default::default(), Mask::ANY).await?,
        // The master would have to read every port for these. The ports keep them, and their hosts register them
        // again when asked (`mlx4_ib_invalidate_all_guid_record`).
        aliases: Vec::new(),
    })
}
