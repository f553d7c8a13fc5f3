//! The probe's connection on a real device.
#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::CStr;
use std::io;
use std::mem::forget;
use std::net::Ipv6Addr;
use std::ops::Range;

use ibverbs::{CompletionQueue, Context, MemoryRegion, ProtectionDomain, QueuePair, ibv_qp_type, ibv_wc};

use super::error::VerbsError;
use super::probe::{self, Completion, Link, Plan, Report, Slot, WINDOW};
use super::watch;
use crate::transport::umad::{Candidate, LinkLayer};
use crate::types::{Name, PortState};

/// Marks the id of a send, as its completion's opcode is undefined after a failure.
const SEND: u64 = 1 << 63;
/// 4.096 µs × 2^14, or 67 ms, before each retry.
const ACK_TIMEOUT: u8 = 14;
/// Room for a window of sends and one of receives, twice over.
const COMPLETION_QUEUE_SIZE: i32 = 4 * WINDOW as i32;

/// Whether libibverbs can open the device.
pub fn check(device: &Name) -> Result<(), VerbsError> {
    watch::Context::open(device).map(drop)
}

pub fn probe_port(at: Candidate, plan: &Plan) -> Result<Report, VerbsError> {
    let name = &at.adapter.name;
    check(name)?;
    if at.port.number != 1 {
        return Err(VerbsError::NotPortOne(at.id()));
    }
    if at.port.state != PortState::ACTIVE {
        return Err(VerbsError::PortDown(at.id()));
    }
    let devices = ibverbs::devices().map_err(failed("listing the devices"))?;
    let device = devices.iter().find(|device| device.name().map(CStr::to_bytes) == Some(name.raw().as_bytes()));
    let context = device.ok_or(VerbsError::NoDevice(name.clone()))?.open().map_err(failed("opening the device"))?;
    let gid = match at.port.link_layer {
        LinkLayer::InfiniBand if at.port.claims_qp0() => None,
        // A virtual function may need a global route on every packet.
        LinkLayer::InfiniBand => Some(0),
        LinkLayer::Ethernet => Some(best_gid(&context).ok_or(VerbsError::NoGid(at.id()))?),
    };
    let domain = context.alloc_pd().map_err(failed("allocating a protection domain"))?;
    let queue = context.create_cq(COMPLETION_QUEUE_SIZE, 0).map_err(failed("creating a completion queue"))?;
    let mut link = Loopback::connect(&domain, &queue, gid, plan)?;
    let report = probe::run(&mut link, plan).map_err(failed("posting receives"));
    // The crate panics when it cannot destroy something, as after a device has failed. Our exit frees it all.
    if !report.as_ref().is_ok_and(Report::passed) {
        forget(link);
        forget((queue, domain));
        forget(context);
    }
    report
}

fn failed(doing: &'static str) -> impl Fn(io::Error) -> VerbsError {
    move |error| VerbsError::Failed { doing, why: error.to_string() }
}

/// RoCE v2 with a routable address works most widely. The crate can use only entries that precede the table's first gap.
fn best_gid(context: &Context) -> Option<u32> {
    let usable = context.gid_table().iter().zip(0..).filter(|(entry, place)| entry.gid_index == *place);
    let best = usable.map(|(entry, _)| entry).min_by_key(|entry| {
        // SAFETY: both views of a GID are plain bytes.
        let address = Ipv6Addr::from(unsafe { ibverbs_sys::ibv_gid::from(entry.gid).raw });
        (entry.gid_type != ibverbs_sys::IBV_GID_TYPE_ROCE_V2, address.is_unicast_link_local())
    });
    best.map(|entry| entry.gid_index)
}

// The queue pairs are dropped before the memory that is posted to them.
struct Loopback<'a> {
    sender: QueuePair<'a>,
    receiver: QueuePair<'a>,
    memory: MemoryRegion<u8>,
    queue: &'a CompletionQueue<'a>,
    slot_size: usize,
    polled: Vec<ibv_wc>,
}

impl<'a> Loopback<'a> {
    fn connect(
        domain: &'a ProtectionDomain,
        queue: &'a CompletionQueue,
        gid: Option<u32>,
        plan: &Plan,
    ) -> Result<Self, VerbsError> {
        let bytes = plan.slots() * plan.slot_size();
        let memory = domain.allocate(bytes).map_err(|error| VerbsError::Memory { bytes, why: error.to_string() })?;
        let prepare = || {
            let mut builder = domain.create_qp(queue, queue, ibv_qp_type::IBV_QPT_RC);
            builder.set_max_send_wr(WINDOW.into()).set_max_recv_wr(WINDOW.into()).set_timeout(ACK_TIMEOUT);
            if let Some(index) = gid {
                builder.set_gid_index(index);
            }
            builder.build().map_err(failed("creating a queue pair"))
        };
        let sender = prepare()?;
        let receiver = prepare()?;
        let to_sender = sender.endpoint();
        let to_receiver = receiver.endpoint();
        Ok(Self {
            sender: sender.handshake(to_receiver).map_err(failed("connecting the queue pairs"))?,
            receiver: receiver.handshake(to_sender).map_err(failed("connecting the queue pairs"))?,
            memory,
            queue,
            slot_size: plan.slot_size(),
            polled: vec![ibv_wc::default(); plan.batch],
        })
    }

    fn range(&self, slot: Slot, length: usize) -> Range<usize> {
        slot * self.slot_size..slot * self.slot_size + length
    }
}

impl Link for Loopback<'_> {
    fn buffer(&mut self, slot: Slot) -> &mut [u8] {
        let range = self.range(slot, self.slot_size);
        &mut self.memory[range]
    }

    fn post_send(&mut self, slot: Slot, length: usize) -> io::Result<()> {
        let range = self.range(slot, length);
        // SAFETY: the ring leaves a posted buffer alone until it completes, and the memory outlives the queue pair.
        unsafe { self.sender.post_send(&mut self.memory, range, SEND | slot as u64) }
    }

    fn post_receive(&mut self, slot: Slot) -> io::Result<()> {
        let range = self.range(slot, self.slot_size);
        // SAFETY: as for a send.
        unsafe { self.receiver.post_receive(&mut self.memory, range, slot as u64) }
    }

    fn poll(&mut self, limit: usize, completions: &mut Vec<Completion>) -> io::Result<()> {
        completions.extend(self.queue.poll(&mut self.polled[..limit])?.iter().map(|done| {
            let slot = Slot::try_from(done.wr_id() & !SEND).expect("the id was made from a slot");
            match done.error() {
                // SAFETY: the library names every status, known or not, with a static string.
                Some((status, _)) => Completion::Failed(
                    unsafe { CStr::from_ptr(ibverbs_sys::ibv_wc_status_str(status)) }.to_string_lossy().into(),
                ),
                None if done.wr_id() & SEND != 0 => Completion::Sent(slot),
                None => Completion::Received { slot, length: done.len() },
            }
        }));
        Ok(())
    }
}
