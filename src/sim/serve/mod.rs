//! Serves a simulated fabric on ibsim's sockets, to programs that run under its client library.
//!
//! Each client has a socket, a task and a bounded queue of its own, so one that stalls holds up only itself.

mod commands;
mod protocol;

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::net::UnixDatagram as Socket;
use tokio::task::JoinHandle;

use super::host::{Attachment, Interface};
use super::{SimError, Simulator};
use crate::transport::inbox::BATCH;
use crate::transport::{Address, Transport};
use crate::types::PortId;
use crate::wire::Layout;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::mad::{Class, Header};
pub use commands::{HELP, Reply};
use protocol::{CONTROL_SIZE, Control, DATAGRAM_SIZE, LONGEST_NAME, kind};

/// Each takes a descriptor, of which a process may have as few as 1024.
const MOST_CLIENTS: usize = 500;
/// A program sends half a dozen control messages in its life. Replies that it leaves unread take room from everyone's.
const MOST_REPLIES: u32 = 64;
/// How often clients are checked for having died without a word.
const PATROL: Duration = Duration::from_secs(1);
/// The protocol carries no timeout. These are for requests that went to another program, or were delayed.
const SA_TIMEOUT: Duration = Duration::from_secs(30);
/// Short of the second after which the diagnostics give up: the client library hangs if a MAD arrives as it exits.
const TIMEOUT: Duration = Duration::from_millis(700);

pub struct Server {
    simulator: Simulator,
    name: String,
    control: UnixDatagram,
    /// By the address of their control sockets.
    senders: FxHashMap<Vec<u8>, Sender>,
    /// Numbers the clients.
    admitted: u32,
}

#[derive(Default)]
struct Sender {
    replies: u32,
    client: Option<Client>,
}

struct Client {
    attachment: Arc<Attachment>,
    task: JoinHandle<()>,
}

impl Drop for Client {
    fn drop(&mut self) {
        // The task lets go of the attachment only later, by when another SM may want the port.
        let _ = self.attachment.set_sm(false);
        self.task.abort();
    }
}

impl Server {
    /// Listens under `name`, which clients take from IBSIM_SOCKNAME.
    pub fn bind(simulator: Simulator, name: &str) -> io::Result<Self> {
        // The longest of the names must fit too.
        protocol::address(name, format_args!("out{}", u32::MAX))?;
        let control = listen(&protocol::address(name, "ctl")?)?;
        simulator.with(|world| world.short_mads = true);
        Ok(Self { simulator, name: name.into(), control, senders: FxHashMap::default(), admitted: 0 })
    }

    /// Serves until the control socket fails. `complain` hears why a client was refused.
    pub async fn run(mut self, complain: impl Fn(String)) -> io::Result<()> {
        let (socket, mut buffer) = (Socket::from_std(self.control.try_clone()?)?, [0; CONTROL_SIZE + 1]);
        let mut patrol = tokio::time::interval(PATROL);
        loop {
            let (length, from) = tokio::select! {
                received = socket.recv_from(&mut buffer) => received?,
                _ = patrol.tick(), if !self.senders.is_empty() => {
                    self.forget_the_dead();
                    continue;
                }
            };
            let from = SocketAddr::from(from);
            let (Some(mut control), Some(key)) = (Control::parse(&buffer[..length]), from.as_abstract_name()) else {
                continue;
            };
            let sender = self.senders.entry(key.into()).or_default();
            if sender.replies == MOST_REPLIES {
                continue;
            }
            sender.replies += 1;
            if let Err(why) = self.obey(key, &mut control) {
                complain(format!("refused a client: {why}"));
                control.refuse();
            }
            let _ = self.control.send_to_addr(&control.0, &from);
        }
    }

    fn obey(&mut self, key: &[u8], control: &mut Control) -> Result<(), Box<dyn std::error::Error>> {
        match control.kind() {
            kind::CONNECT => return self.admit(key, control),
            kind::DISCONNECT => {
                self.senders.remove(key);
                return Ok(());
            }
            kind::SET_IS_SM => self.forget_the_dead(),
            _ => {}
        }
        let client = self.senders.get(key).and_then(|sender| sender.client.as_ref()).ok_or("it is not connected")?;
        let port = client.attachment.port;
        let (node, info, pkeys) = self
            .simulator
            .with(|world| (world.node_info(port), world.ports[port].info, world.ports[port].pkeys().to_vec()));
        match control.kind() {
            kind::GET_VENDOR => {
                control.answer(
                    [node.vendor_id, node.device_id.into(), node.revision].into_iter().flat_map(u32::to_ne_bytes),
                );
            }
            kind::GET_NODE_INFO => control.answer(node.to_bytes()),
            kind::GET_PORT_INFO => {
                let m_key = Default::default();
                control.answer(PortInfo { local_port: node.local_port, m_key, ..info }.to_bytes());
            }
            kind::GET_PKEYS => control.answer(pkeys.iter().flat_map(|key| key.0.to_be_bytes())),
            kind::SET_IS_SM => client.attachment.set_sm(control.argument() != 0)?,
            other => return Err(format!("it sent a control message of the unknown kind {other}").into()),
        }
        Ok(())
    }

    fn admit(&mut self, key: &[u8], control: &mut Control) -> Result<(), Box<dyn std::error::Error>> {
        if self.senders.values().filter(|sender| sender.client.is_some()).count() >= MOST_CLIENTS {
            return Err(format!("there are {MOST_CLIENTS} already").into());
        }
        let wanted = control.node_name();
        let (port, id) = self.place(&wanted)?;
        self.admitted = self.admitted % i32::MAX as u32 + 1;
        let socket = listen(&protocol::address(&self.name, format_args!("out{}", self.admitted))?)?;
        socket.connect_addr(&protocol::address(&self.name, format_args!("in{}", control.argument()))?)?;
        let attachment = Arc::new(Attachment::new(&self.simulator, Some(port), Interface::Ibsim)?);
        let relay = relay(Socket::from_std(socket)?, attachment.clone());
        // However the relay ends, the client is gone, and the patrol will find that out.
        let task = tokio::spawn(async { drop(relay.await) });
        self.senders.entry(key.into()).or_default().client = Some(Client { attachment, task });
        control.accept(self.admitted, if wanted.is_empty() { &id } else { &wanted });
        Ok(())
    }

    /// The port for a client that asks for a node, or for none, and that node's id.
    fn place(&self, name: &str) -> Result<(PortId, String), SimError> {
        self.simulator.with(|world| {
            let port = match world.node_named(name) {
                _ if name.is_empty() => world.origin,
                Ok(node) => world.usual_port(&world.nodes[node]),
                Err(why) => match world.nodes_named(&format!("{name}*")).as_deref() {
                    Ok(&[node]) if name.len() == LONGEST_NAME => world.usual_port(&world.nodes[node]),
                    _ => return Err(why),
                },
            };
            Ok((world.port_id(port), world.node_of(port).ibsim_id()))
        })
    }

    /// An abstract address goes with its process. Connecting to one finds that out, and sends nothing.
    fn forget_the_dead(&mut self) {
        let Ok(probe) = UnixDatagram::unbound() else { return };
        self.senders.retain(|key, _| {
            let connected = SocketAddr::from_abstract_name(key).and_then(|address| probe.connect_addr(&address));
            connected.err().is_none_or(|error| error.kind() != ErrorKind::ConnectionRefused)
        });
    }
}

fn listen(address: &SocketAddr) -> io::Result<UnixDatagram> {
    let socket = UnixDatagram::bind_addr(address)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Carries one client's MADs both ways.
async fn relay(socket: Socket, attachment: Arc<Attachment>) -> io::Result<()> {
    let (mut buffer, mut batch) = ([0; DATAGRAM_SIZE + 1], Vec::new());
    loop {
        tokio::select! {
            biased;
            _ = poll_fn(|cx| attachment.poll_receive(cx, &mut batch)) => {
                for packet in &batch {
                    socket.send(&protocol::wrap(packet)).await?;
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
    let Some((lid, mad)) = protocol::unwrap(datagram) else { return };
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
