//! What one master leaves to the next: memberships, services and subscriptions. The master stores them, and a
//! standby copies them from the master's SA.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::Term;
use crate::api::sa::QueryError;
use crate::config::keys::DEFAULT_KEY;
use crate::engine::Context;
use crate::formats::text;
use crate::model::event::{EventKind, Level};
use crate::types::SmState;
use crate::wire::Layout;
use crate::wire::sa::{InformInfoRecord, Mask, McMemberRecord, ServiceRecord};

const FILE: &str = "sa.records";
/// The file's first line. Three tables follow, each a big-endian 32-bit count and that many records.
const HEADING: &[u8] = b"fabtop SA records 1\n";
/// The rest after storing or copying is this long, and this many times as long as the work took.
const STORE_REST: (Duration, u32) = (Duration::from_millis(200), 20);
const MIRROR_REST: (Duration, u32) = (Duration::from_secs(5), 30);

#[derive(Debug, Default, PartialEq)]
pub struct Estate {
    pub members: Vec<McMemberRecord>,
    pub services: Vec<ServiceRecord>,
    pub subscriptions: Vec<InformInfoRecord>,
}

impl Estate {
    fn to_bytes(&self) -> Vec<u8> {
        fn put<R: Layout>(bytes: &mut Vec<u8>, records: &[R]) {
            bytes.extend((records.len() as u32).to_be_bytes());
            records.iter().for_each(|record| bytes.extend(record.to_bytes()));
        }
        let mut bytes = HEADING.to_vec();
        put(&mut bytes, &self.members);
        put(&mut bytes, &self.services);
        put(&mut bytes, &self.subscriptions);
        bytes
    }

    fn parse(bytes: &[u8]) -> Result<Self, &'static str> {
        fn take<R: Layout>(rest: &mut &[u8]) -> Option<Vec<R>> {
            let count = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?) as usize;
            rest.split_off(..count.checked_mul(R::SIZE)?)?
                .chunks(R::SIZE)
                .map(|record| R::decode(record).ok())
                .collect()
        }
        let rest = &mut bytes.strip_prefix(HEADING).ok_or("it is damaged, or from a newer fabtop")?;
        let mut tables = || Some(Self { members: take(rest)?, services: take(rest)?, subscriptions: take(rest)? });
        tables().ok_or("it is cut short")
    }
}

/// What the last run stored. A file that cannot be used costs a warning.
pub fn load(cx: &Context) -> Estate {
    let Some(file) = cx.state_file(FILE).filter(|file| file.exists()) else { return Estate::default() };
    let read = std::fs::read(&file).map_err(|why| why.to_string()).and_then(|bytes| Ok(Estate::parse(&bytes)?));
    let mut estate = read.unwrap_or_else(|why| {
        let message = format!("{}: {why}; hosts must join their groups again", file.display());
        cx.event(Level::Warning, EventKind::Sa, message, Vec::new());
        Estate::default()
    });
    let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|then| then.elapsed().ok());
    let age = u32::try_from(age.unwrap_or_default().as_secs()).unwrap_or(u32::MAX);
    let leased = estate.services.iter_mut().filter(|service| service.lease != ServiceRecord::FOREVER);
    leased.for_each(|service| service.lease = service.lease.saturating_sub(age));
    estate
}

/// Stores the records whenever they change.
pub async fn keep(term: Rc<Term>) {
    let Some(file) = term.cx.state_file(FILE) else { return };
    let (mut changes, mut stored, mut failing) = (term.changes.subscribe(), None, false);
    loop {
        let (began, estate) = (Instant::now(), Arc::new(term.admin.borrow().estate()));
        if stored.as_ref().map_or(file.exists() || *estate != Estate::default(), |stored| *stored != estate) {
            let (path, records) = (file.clone(), estate.clone());
            let done = spawn_blocking(move || text::store(&path, &records.to_bytes())).await;
            let done = done.unwrap_or_else(|why| Err(io::Error::from(why)));
            if let (Err(why), false) = (&done, failing) {
                let message = format!("{}: cannot store the SA's records: {why}", file.display());
                term.cx.event(Level::Warning, EventKind::Sa, message, Vec::new());
            }
            (failing, stored) = (done.is_err(), done.is_ok().then_some(estate));
        }
        sleep(STORE_REST.0 + began.elapsed().min(STORE_REST.0) * STORE_REST.1).await;
        let _ = changes.changed().await;
    }
}

/// While we stand by, keeps a copy of the master's records.
pub async fn mirror(cx: Arc<Context>, estate: Rc<RefCell<Estate>>) {
    let mut status = cx.handle.status.clone();
    while status.wait_for(|status| status.sm == Some(SmState::STANDBY)).await.is_ok() {
        let began = Instant::now();
        if let Ok(copy) = copy(&cx).await
            && cx.subnet.borrow().is_none()
        {
            *estate.borrow_mut() = copy;
        }
        let elsewhere = status.wait_for(|status| status.sm != Some(SmState::STANDBY));
        let _ = tokio::time::timeout(MIRROR_REST.0 + began.elapsed() * MIRROR_REST.1, elsewhere).await;
    }
}

/// The SMs of a subnet share their keys, so a standby may use the default one as the master does.
async fn copy(cx: &Context) -> Result<Estate, QueryError> {
    let key = cx.settings().keys.sa_key.unwrap_or(DEFAULT_KEY);
    Ok(Estate {
        members: cx.driver.sa_table_with_key(&cx.settings().sa, key, &Default::default(), Mask::ANY).await?,
        services: cx.driver.sa_table_with_key(&cx.settings().sa, key, &Default::default(), Mask::ANY).await?,
        subscriptions: cx.driver.sa_table_with_key(&cx.settings().sa, key, &Default::default(), Mask::ANY).await?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_damage_is_named() {
        let file = [HEADING, &[0, 0, 0, 1, 0xff], &[0; 51], &[0; 8]].concat();
        let estate = Estate::parse(&file).unwrap();
        assert_eq!((estate.members[0].mgid.to_string(), estate.to_bytes()), ("ff00::".into(), file.clone()));
        assert!((0..file.len()).all(|length| Estate::parse(&file[..length]).is_err()));
        assert!(Estate::parse(b"fabtop SA records 2\n").unwrap_err().contains("newer"));
    }
}
