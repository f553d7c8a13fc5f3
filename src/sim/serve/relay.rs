//! Carries one client's MADs between its socket and its simulated port.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::datagram_socket::DatagramSocket;
use super::protocol;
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
pub async fn relay(mut socket: DatagramSocket, attachment: Arc<Attachment>) -> io::Result<()> {
    let mut batch = Vec::new();
    let mut replies = Vec::new();
    loop {
        tokio::select! {
            biased;
            _ = poll_fn(|cx| attachment.poll_receive(cx, &mut batch)) => {
                replies.clear();
                replies.extend(batch.iter().map(protocol::encode_packet));
                socket.send(&replies).await?;
            }
            readable = socket.readable() => {
                readable?;
                let datagrams = socket.receive()?;
                let may_have_more = datagrams.len() == BATCH;
                datagrams.for_each(|datagram| send(&attachment, datagram));
                // A client whose socket is never empty must not keep the others from their turn.
                if may_have_more {
                    tokio::task::yield_now().await;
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
