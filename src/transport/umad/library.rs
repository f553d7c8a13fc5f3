//! libibumad, loaded at run time so that fabtop starts without it. Every foreign call of the transport is here.
#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_void};
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::sync::LazyLock;
use std::time::Duration;

use super::envelope::ENVELOPE;
use super::error::OpenError;
use crate::types::adapter::{Adapter, AdapterPort, LinkLayer};
use crate::types::{Gid, Guid, Lid, Name, NodeType, PKey, PhysicalState, PortNumber, PortState};
use crate::wire::mad::{Class, Method, rmpp};

/// `UMAD_CA_NAME_LEN`.
const NAME_SIZE: usize = 20;
const MAX_DEVICES: u8 = 128;

/// `umad_port_t`. The capability mask, the prefix and the GUID are big-endian.
#[repr(C)]
#[derive(Default)]
struct RawPort {
    device: [u8; NAME_SIZE],
    number: c_int,
    lid: c_uint,
    lmc: c_uint,
    sm_lid: c_uint,
    sm_sl: c_uint,
    state: c_uint,
    physical_state: c_uint,
    rate: c_uint,
    capability_mask: u32,
    gid_prefix: u64,
    guid: u64,
    pkey_count: c_uint,
    pkeys: *mut u16,
    link_layer: [u8; NAME_SIZE],
}

/// `umad_ca_t`.
#[repr(C)]
#[derive(Default)]
struct RawAdapter {
    name: [u8; NAME_SIZE],
    node_type: c_uint,
    port_count: c_int,
    firmware: [u8; 20],
    model: [[u8; 20]; 2],
    revision: [u8; 20],
    node_guid: u64,
    system_guid: u64,
    ports: [*mut RawPort; 10],
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        pub struct Library {
            $($name: unsafe extern "C" fn($($argument),*) -> c_int,)*
            _loaded: libloading::Library,
        }

        fn load() -> Result<Library, libloading::Error> {
            // SAFETY: loading libibumad runs no code with preconditions. The signatures are those of its header, and
            // the pointers are kept beside the library, which is never unloaded.
            unsafe {
                let loaded = libloading::Library::new("libibumad.so.3")?;
                Ok(Library { $($name: *loaded.get(stringify!($name))?,)* _loaded: loaded })
            }
        }
    };
}

functions! {
    umad_get_cas_names(*mut [u8; NAME_SIZE], c_int);
    umad_get_ca(*const c_char, *mut RawAdapter);
    umad_release_ca(*mut RawAdapter);
    umad_get_issm_path(*const c_char, c_int, *mut u8, c_int);
    umad_open_port(*const c_char, c_int);
    umad_close_port(c_int);
    umad_register(c_int, c_int, c_int, u8, *mut c_long);
    umad_send(c_int, c_int, *mut c_void, c_int, c_int, c_int);
    umad_recv(c_int, *mut c_void, *mut c_int, c_int);
    umad_poll(c_int, c_int);
}

impl Library {
    pub fn get() -> Result<&'static Self, OpenError> {
        static LIBRARY: LazyLock<Result<Library, String>> = LazyLock::new(|| {
            load().map_err(|error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))
        });
        LIBRARY.as_ref().map_err(|why| OpenError::NoLibrary(why.clone()))
    }

    pub fn adapters(&self) -> Vec<Adapter> {
        let mut names = [[0; NAME_SIZE]; MAX_DEVICES as usize];
        // SAFETY: the array has as many names as the call is told.
        let count = unsafe { (self.umad_get_cas_names)(names.as_mut_ptr(), MAX_DEVICES.into()) };
        // On a host without devices the library makes up one name, which then cannot be read.
        let listed = names.iter().take(usize::try_from(count).unwrap_or(0));
        listed.filter_map(|name| self.adapter(Name::from_padded(name).raw())).collect()
    }

    pub fn adapter(&self, name: &str) -> Option<Adapter> {
        let c_name = CString::new(name).ok()?;
        let mut raw = RawAdapter::default();
        // SAFETY: on success each port is null or valid until the release, as are its `pkey_count` keys.
        unsafe {
            if (self.umad_get_ca)(c_name.as_ptr(), &raw mut raw) < 0 {
                return None;
            }
            let ports = raw.ports.iter().filter_map(|port| port.as_ref());
            let adapter = Adapter {
                name: name.into(),
                node_type: NodeType(small(raw.node_type)),
                model: Name::from_padded(raw.model.as_flattened()),
                firmware: Name::from_padded(&raw.firmware),
                node_guid: Guid(u64::from_be(raw.node_guid)),
                ports: ports
                    .map(|port| port.decode(std::slice::from_raw_parts(port.pkeys, port.pkey_count as usize)))
                    .collect(),
            };
            (self.umad_release_ca)(&raw mut raw);
            Some(adapter)
        }
    }

    pub fn open(&'static self, device: &str, port: PortNumber) -> io::Result<Handle> {
        let device = CString::new(device)?;
        // SAFETY: the name is a C string.
        match unsafe { (self.umad_open_port)(device.as_ptr(), port.into()) } {
            // The library says EIO whatever stopped it opening the file, and leaves the cause in errno.
            code if code == -libc::EIO => Err(io::Error::last_os_error()),
            code if code < 0 => Err(io::Error::from_raw_os_error(-code)),
            fd => Ok(Handle { library: self, fd }),
        }
    }

    pub fn issm_path(&self, device: &str, port: PortNumber) -> io::Result<CString> {
        let device = CString::new(device)?;
        let mut path = [0; 256];
        // SAFETY: the name is a C string, and the buffer is as long as the call is told.
        match unsafe { (self.umad_get_issm_path)(device.as_ptr(), port.into(), path.as_mut_ptr(), 256) } {
            code if code < 0 => Err(io::Error::from_raw_os_error(-code)),
            _ => Ok(CStr::from_bytes_until_nul(&path).unwrap_or_default().into()),
        }
    }

    pub fn open_issm(&self, device: &str, port: PortNumber) -> io::Result<Issm> {
        open(&self.issm_path(device, port)?, libc::O_RDWR | libc::O_NONBLOCK).map(Issm)
    }
}

impl RawPort {
    fn decode(&self, pkeys: &[u16]) -> AdapterPort {
        let guid = Guid(u64::from_be(self.guid));
        AdapterPort {
            number: small(self.number),
            link_layer: match Name::from_padded(&self.link_layer).raw() {
                "InfiniBand" | "IB" => LinkLayer::InfiniBand,
                _ => LinkLayer::Ethernet,
            },
            state: PortState(small(self.state)),
            physical_state: PhysicalState(small(self.physical_state)),
            gigabits: self.rate,
            guid,
            lid: Lid(self.lid),
            lmc: small(self.lmc),
            sm_lid: Lid(self.sm_lid),
            sm_sl: small(self.sm_sl),
            capability_mask: u32::from_be(self.capability_mask),
            pkeys: pkeys.iter().copied().map(PKey).collect(),
            gids: vec![(0, Gid::new(u64::from_be(self.gid_prefix), guid))],
        }
    }
}

/// The library keeps fields of a few bits in `int`s. What does not fit is no valid value, and nor is 255.
fn small(value: impl TryInto<u8>) -> u8 {
    value.try_into().unwrap_or(u8::MAX)
}

/// Opens with `open`, which the preload libraries of simulators replace; `std::fs` calls `open64`, which they do not.
fn open(path: &CStr, flags: c_int) -> io::Result<c_int> {
    // SAFETY: the path is a C string.
    match unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        fd => Ok(fd),
    }
}

/// One of the kernel's attribute files, without its newline.
pub fn read_sysfs(path: &str) -> io::Result<String> {
    // SAFETY: nothing else owns a new descriptor.
    let file = unsafe { File::from_raw_fd(open(&CString::new(path)?, libc::O_RDONLY)?) };
    Ok(io::read_to_string(file)?.trim_end().to_owned())
}

/// An open issm device, which keeps IsSM set on its port. It is no `File`, since a simulator's descriptor is not real.
pub struct Issm(c_int);

impl Drop for Issm {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { libc::close(self.0) };
    }
}

/// A registration for one class on one handle.
#[derive(Clone, Copy)]
pub struct Agent(c_int);

/// An open umad device. Closing it ends its agents.
pub struct Handle {
    library: &'static Library,
    fd: c_int,
}

impl Handle {
    /// An agent gets the replies to its own requests, and other ports' requests that use one of `methods`.
    pub fn register(&self, class: Class, version: u8, methods: &[Method]) -> io::Result<Agent> {
        const BITS: usize = c_long::BITS as usize;
        let mut mask: [c_long; 128 / BITS] = Default::default();
        for method in methods {
            mask[usize::from(method.0) / BITS] |= 1 << (usize::from(method.0) % BITS);
        }
        let version = version.into();
        let rmpp_version = if class == Class::SA { rmpp::VERSION } else { 0 };
        // SAFETY: the mask has the 128 bits that the call reads.
        match unsafe { (self.library.umad_register)(self.fd, class.0.into(), version, rmpp_version, mask.as_mut_ptr()) }
        {
            ..0 => Err(io::Error::last_os_error()),
            id => Ok(Agent(id)),
        }
    }

    /// `message` is an envelope and a MAD.
    pub fn send(&self, agent: Agent, message: &mut [u8], timeout: Duration, retries: u8) -> io::Result<()> {
        let (length, message) = parts(message)?;
        // SAFETY: `parts` has checked the buffer.
        match unsafe {
            (self.library.umad_send)(self.fd, agent.0, message, length, milliseconds(timeout), retries.into())
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Takes a waiting message, making `buffer` longer if need be, and gives the length of the MAD in it.
    pub fn receive(&self, buffer: &mut Vec<u8>) -> io::Result<Option<usize>> {
        loop {
            let (room, message) = parts(buffer)?;
            let mut length = room;
            // SAFETY: `parts` has checked the buffer.
            match -unsafe { (self.library.umad_recv)(self.fd, message, &raw mut length, 0) } {
                ..=0 => return Ok(Some(length.clamp(0, room).unsigned_abs() as usize)),
                libc::EAGAIN | libc::EINTR => return Ok(None),
                libc::ENOSPC if length > room => buffer.resize(ENVELOPE + length.unsigned_abs() as usize, 0),
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    }

    /// Says whether a message may be waiting. A failure of the device shows in the next receive.
    pub fn wait(&self, limit: Duration) -> bool {
        // SAFETY: the call takes only numbers.
        unsafe { (self.library.umad_poll)(self.fd, milliseconds(limit)) != -libc::ETIMEDOUT }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and no other thread can still hold the handle.
        unsafe { (self.library.umad_close_port)(self.fd) };
    }
}

/// The room for a MAD in `message`, and its start, if it can be used as an `ib_user_mad`.
fn parts(message: &mut [u8]) -> io::Result<(c_int, *mut c_void)> {
    let room = message.len().checked_sub(ENVELOPE).and_then(|room| c_int::try_from(room).ok());
    match room {
        Some(room) if message.as_ptr().cast::<u32>().is_aligned() => Ok((room, message.as_mut_ptr().cast())),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

/// Rounds up, since zero would mean that no reply is wanted.
fn milliseconds(time: Duration) -> c_int {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(c_int::MAX)
}
