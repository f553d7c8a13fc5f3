//! A thread that passes on a device's asynchronous events.
//!
//! It uses the raw bindings: the ibverbs crate has no events, and does not open a device whose port is down.
#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CStr, OsStr};
use std::io::{self, PipeReader, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::thread::{self, JoinHandle};

use ibverbs_sys as sys;
use nix::poll::{PollFd, PollFlags, poll};

use super::error::VerbsError;
use crate::model::event::{AdapterChange as Change, AdapterEvent};
use crate::types::{Name, PortNumber};

/// Some drivers announce no removal, and hold it up until every user has closed the device. So its file is checked.
const REMOVAL_CHECK_MS: u16 = 1000;

/// Dropping it ends the thread.
pub struct Watcher(Option<Running>);

struct Running {
    /// Closing it wakes the thread.
    stop: PipeWriter,
    thread: JoinHandle<()>,
}

impl Watcher {
    pub fn start(device: &Name, mut tell: impl FnMut(AdapterEvent) + Send + 'static) -> Result<Self, VerbsError> {
        let failed = |error: io::Error| VerbsError::Failed { doing: "starting a thread", why: error.to_string() };
        let context = Context::open(device)?;
        let device = device.clone();
        let (stopped, stop) = io::pipe().map_err(failed)?;
        let run =
            move || context.watch(&stopped, |port, change| tell(AdapterEvent { device: device.clone(), port, change }));
        let thread = thread::Builder::new().name("verbs events".into()).spawn(run).map_err(failed)?;
        Ok(Self(Some(Running { stop, thread })))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some(Running { stop, thread }) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

pub struct Context {
    raw: NonNull<sys::ibv_context>,
    sysfs: PathBuf,
}

// SAFETY: libibverbs lets any thread use a context.
unsafe impl Send for Context {}

impl Context {
    pub fn open(name: &Name) -> Result<Self, VerbsError> {
        let mut count = 0;
        // SAFETY: a list that is not null has `count` valid devices, whose strings end in a zero. An open context
        // outlives the list.
        unsafe {
            let list =
                NonNull::new(sys::ibv_get_device_list(&raw mut count)).ok_or(VerbsError::NoDevice(name.clone()))?;
            let devices = std::slice::from_raw_parts(list.as_ptr(), usize::try_from(count).unwrap_or(0));
            let named =
                devices.iter().find(|d| CStr::from_ptr((***d).name.as_ptr()).to_bytes() == name.raw().as_bytes());
            let opened = named.ok_or(VerbsError::NoDevice(name.clone())).and_then(|&device| {
                let sysfs = OsStr::from_bytes(CStr::from_ptr((*device).dev_path.as_ptr()).to_bytes()).into();
                let refused = || VerbsError::Open { device: name.clone(), why: io::Error::last_os_error().to_string() };
                Ok(Self { raw: NonNull::new(sys::ibv_open_device(device)).ok_or_else(refused)?, sysfs })
            });
            sys::ibv_free_device_list(list.as_ptr());
            opened
        }
    }

    fn watch(&self, stopped: &PipeReader, mut tell: impl FnMut(Option<PortNumber>, Change)) {
        // SAFETY: the descriptor stays open as long as the context.
        let events = unsafe { BorrowedFd::borrow_raw(self.raw.as_ref().async_fd) };
        while self.sysfs.exists() {
            let mut fds = [PollFd::new(stopped.as_fd(), PollFlags::POLLIN), PollFd::new(events, PollFlags::POLLIN)];
            // A signal is the only failure possible here, and leaves both descriptors unready.
            let _ = poll(&mut fds, REMOVAL_CHECK_MS);
            let is_ready = |fd: &PollFd<'_>| fd.any().unwrap_or(true);
            let [stop_pipe, event_file] = &fds;
            if is_ready(stop_pipe) {
                return;
            }
            if is_ready(event_file) {
                match self.take_event() {
                    Some((Some(Change::DeviceFailed), _)) => tell(None, Change::DeviceFailed),
                    Some((Some(change), port)) => tell(Some(port), change),
                    Some((None, _)) => {}
                    None => break,
                }
            }
        }
        tell(None, Change::DeviceRemoved);
    }

    /// Gives nothing once the device is gone.
    fn take_event(&self) -> Option<(Option<Change>, PortNumber)> {
        let mut event = MaybeUninit::<sys::ibv_async_event>::zeroed();
        let event = event.as_mut_ptr();
        // SAFETY: the event is all initialised. Its type is read as an integer, since a newer kernel may send a code
        // that the bindings' enum lacks.
        unsafe {
            if sys::ibv_get_async_event(self.raw.as_ptr(), event) != 0 {
                return None;
            }
            let code = (&raw const (*event).event_type).cast::<u32>().read();
            // An event of the whole device leaves something else here, which is then not used.
            let port = PortNumber::try_from((*event).element.port_num).unwrap_or(0);
            sys::ibv_ack_async_event(event);
            Some((Change::from_code(code), port))
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and owns nothing.
        unsafe { sys::ibv_close_device(self.raw.as_ptr()) };
    }
}
