//! Carries one client's MADs between its socket and its simulated port.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixDatagram;

use super::protocol::{self, DATAGRAM_SIZE};
use crate::sim::attachment::Attachment;
use crate::transport::inbox::BATCH;
use crate::transport::{Address, Transport};
use crate::wire::Layout;
use crate::wire::mad::{Class, Header};

/// The protocol carries no timeout. These are for requests that went to another program, or were delayed.
const SA_TIMEOUT: Duration = Duration::from_secs(30);
/// Short of the second after which the diagnostics give up: the client library hangs if a MAD arrives as it exits.
const TIMEOUT: Duration = Duration::from_millis(700);

/// Runs until the socket fails.
pub async fn relay(socket: UnixDatagram, attachment: Arc<Attachment>) -> io::Result<()> {
    // The extra byte shows a datagram that is too long.
    let mut buffer = [0; DATAGRAM_SIZE + 1];
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            biased;
            _ = poll_fn(|cx| attachment.poll_receive(cx, &mut batch)) => {
                for packet in &batch {
                    socket.send(&protocol::encode_packet(packet)).await?;
                }
            }
            length = socket.recv(&mut buffer) => {
                send(&attachment, &buffer[..length?]);
                for _ in 1..BATCH {
                    let Ok(length) = socket.try_recv(&mut buffer) else { break };
                    send(&attachment, &buffer[..length]);
                }
            }
        }
    }
}

/// What makes no sense is dropped. A request that the kernel would refuse comes back as if it had timed out.
fn send(attachment: &Attachment, datagram: &[u8]) {
    let Some((lid, mad)) = protocol::decode_packet(datagram) else { return };
    let Ok(header) = Header::decode(mad) else { return };
    // The protocol has no room for a P_Key index, so the management partition is taken.
    let to = if header.class.is_smp() { Address::smp(lid) } else { Address::service(lid, attachment.pkey_index()) };
    let timeout = match header.class {
        _ if header.method.is_response() => Duration::ZERO,
        Class::SA => SA_TIMEOUT,
        _ => TIMEOUT,
    };
    if attachment.send(&to, mad, timeout).is_err() && !timeout.is_zero() {
        attachment.inbox.push(to, mad, true);
    }
}
