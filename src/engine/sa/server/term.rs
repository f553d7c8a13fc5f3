//! What the SA's tasks share during one term as master.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::watch;

use super::handles::Handles;
use crate::engine::sa::admin::state::Admin;
use crate::engine::sa::admin::subnet_index::SubnetIndex;

pub struct Term {
    pub handles: Rc<Handles>,
    /// Never borrowed across an await.
    pub admin: RefCell<Admin>,
    /// Those of the admin, for tasks to wait on.
    pub revision: watch::Sender<u64>,
    pub notice_log_end: watch::Sender<u64>,
    /// How often a port's table of GUIDs has been written, which outdates what was read of it.
    pub guid_writes: Cell<u64>,
    pub trees_have_credit_loop: Cell<bool>,
}

impl Term {
    pub fn new(handles: Rc<Handles>, admin: Admin) -> Self {
        Self {
            handles,
            revision: watch::Sender::new(admin.revision),
            notice_log_end: watch::Sender::default(),
            admin: admin.into(),
            guid_writes: Cell::default(),
            trees_have_credit_loop: Cell::default(),
        }
    }

    pub fn index(&self) -> Arc<SubnetIndex> {
        self.admin.borrow().index.clone()
    }

    /// Wakes the tasks that the latest changes have made work for.
    pub fn wake_tasks(&self) {
        let admin = self.admin.borrow();
        send_if_new(&self.revision, admin.revision);
        send_if_new(&self.notice_log_end, admin.subscriptions.log_end());
    }
}

fn send_if_new(sender: &watch::Sender<u64>, value: u64) {
    sender.send_if_modified(|known| std::mem::replace(known, value) != value);
}
