//! The control socket, on which clients connect, ask about their ports and say that they are SMs.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::task::JoinHandle;

use super::datagram_socket::DatagramSocket;
use super::protocol::{self, CONTROL_SIZE, Control, LONGEST_NAME, kind};
use super::relay::relay;
use crate::sim::attachment::Attachment;
use crate::sim::error::SimError;
use crate::sim::simulator::Simulator;
use crate::sim::world::{Interface, PortIx, World};
use crate::transport::Transport;
use crate::types::Key;
use crate::wire::Layout;
use crate::wire::ib::port_info::PortInfo;

/// Each takes a descriptor, of which a process may have as few as 1024.
const MOST_CLIENTS: usize = 500;
/// A program sends half a dozen control messages in its life. Replies that it leaves unread take room from everyone's.
const MOST_REPLIES: u32 = 64;
/// How often clients are checked for having died without a word.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);
/// The client library keeps its number in an `int`.
const HIGHEST_CLIENT_NUMBER: u32 = i32::MAX.unsigned_abs();

pub struct Server {
    simulator: Simulator,
    name: String,
    control: UnixDatagram,
    /// By the address of their control sockets.
    programs: FxHashMap<Vec<u8>, Program>,
    last_client_number: u32,
}

/// Somebody who has sent a control message.
#[derive(Default)]
struct Program {
    replies: u32,
    connection: Option<Connection>,
}

struct Connection {
    attachment: Arc<Attachment>,
    relay: JoinHandle<()>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // The task lets go of the attachment only later, by when another SM may want the port.
        let _ = self.attachment.set_sm(false);
        self.relay.abort();
    }
}

impl Server {
    /// Listens under `name`, which clients take from IBSIM_SOCKNAME.
    pub fn bind(simulator: Simulator, name: &str) -> io::Result<Self> {
        // The longest of the names must fit too.
        protocol::address(name, format_args!("out{}", u32::MAX))?;
        let control = listen(&protocol::address(name, "ctl")?)?;
        simulator.with(|world| world.short_mads = true);
        Ok(Self { simulator, name: name.into(), control, programs: FxHashMap::default(), last_client_number: 0 })
    }

    /// Serves until the control socket fails. `complain` hears why a client was refused. It needs a `LocalSet`.
    pub async fn run(mut self, complain: impl Fn(String)) -> io::Result<()> {
        let socket = tokio::net::UnixDatagram::from_std(self.control.try_clone()?)?;
        // The extra byte shows a datagram that is too long.
        let mut buffer = [0; CONTROL_SIZE + 1];
        let mut liveness = tokio::time::interval(LIVENESS_INTERVAL);
        loop {
            tokio::select! {
                received = socket.recv_from(&mut buffer) => {
                    let (length, from) = received?;
                    self.answer(&buffer[..length], &from.into(), &complain);
                }
                _ = liveness.tick(), if !self.programs.is_empty() => self.forget_dead_programs(),
            }
        }
    }

    fn answer(&mut self, datagram: &[u8], from: &SocketAddr, complain: &impl Fn(String)) {
        let Some(mut control) = Control::parse(datagram) else { return };
        let Some(address) = from.as_abstract_name() else { return };
        let program = self.programs.entry(address.into()).or_default();
        if program.replies == MOST_REPLIES {
            return;
        }
        program.replies += 1;
        if let Err(why) = self.carry_out(address, &mut control) {
            complain(format!("refused a client: {why}"));
            control.refuse();
        }
        // A program that has gone, or does not read, loses its reply.
        let _ = self.control.send_to_addr(&control.0, from);
    }

    fn carry_out(&mut self, address: &[u8], control: &mut Control) -> Result<(), Box<dyn Error>> {
        match control.kind() {
            kind::CONNECT => self.connect(address, control)?,
            kind::DISCONNECT => drop(self.programs.remove(address)),
            kind::SET_IS_SM => {
                // An SM that was killed a moment ago may still hold the port.
                self.forget_dead_programs();
                self.attachment(address)?.set_sm(control.argument() != 0)?;
            }
            _ => {
                let port = self.attachment(address)?.port;
                self.simulator.with(|world| describe(world, port, control))?;
            }
        }
        Ok(())
    }

    fn attachment(&self, address: &[u8]) -> Result<&Attachment, &'static str> {
        let connection = self.programs.get(address).and_then(|program| program.connection.as_ref());
        Ok(&connection.ok_or("it is not connected")?.attachment)
    }

    fn connect(&mut self, address: &[u8], control: &mut Control) -> Result<(), Box<dyn Error>> {
        if self.programs.values().filter(|program| program.connection.is_some()).count() >= MOST_CLIENTS {
            return Err(format!("there are {MOST_CLIENTS} already").into());
        }
        let mut node_name = control.node_name();
        let port = self.simulator.with(|world| {
            let port = port_for(world, &node_name)?;
            if node_name.is_empty() {
                node_name = world.node_of(port).ibsim_id();
            }
            Ok::<_, SimError>(world.port_id(port))
        })?;

        let number = self.last_client_number % HIGHEST_CLIENT_NUMBER + 1;
        self.last_client_number = number;
        let process_id = control.argument();
        let socket = listen(&protocol::address(&self.name, format_args!("out{number}"))?)?;
        socket.connect_addr(&protocol::address(&self.name, format_args!("in{process_id}"))?)?;

        let attachment = Arc::new(Attachment::new(&self.simulator, Some(port), Interface::Ibsim)?);
        let relaying = relay(DatagramSocket::new(socket)?, attachment.clone());
        // However the relay ends, the client is gone, and the next check of liveness will find that out.
        let relay = tokio::task::spawn_local(async { drop(relaying.await) });
        self.programs.entry(address.into()).or_default().connection = Some(Connection { attachment, relay });
        control.accept(number, &node_name);
        Ok(())
    }

    /// An abstract address goes with its process. Connecting to one finds that out, and sends nothing.
    fn forget_dead_programs(&mut self) {
        let Ok(probe) = UnixDatagram::unbound() else { return };
        self.programs.retain(|address, _| {
            let connected = SocketAddr::from_abstract_name(address).and_then(|address| probe.connect_addr(&address));
            !connected.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        });
    }
}

/// The port for a client that asks for a node, or for none.
fn port_for(world: &World, name: &str) -> Result<PortIx, SimError> {
    if name.is_empty() {
        return Ok(world.origin);
    }
    let found = world.node_named(name);
    // The library may have cut the name short.
    if found.is_err()
        && name.len() == LONGEST_NAME
        && let Ok(&[node]) = world.nodes_named(&format!("{name}*")).as_deref()
    {
        return Ok(world.usual_port(node));
    }
    Ok(world.usual_port(found?))
}

/// Answers the questions from which the client library makes up the files that a kernel would show.
fn describe(world: &World, port: PortIx, control: &mut Control) -> Result<(), String> {
    let node = world.node_info(port);
    match control.kind() {
        kind::GET_VENDOR => {
            let numbers = [node.vendor_id, node.device_id.into(), node.revision];
            control.answer(numbers.into_iter().flat_map(u32::to_ne_bytes));
        }
        kind::GET_NODE_INFO => control.answer(node.to_bytes()),
        kind::GET_PORT_INFO => {
            let info = PortInfo { local_port: node.local_port, m_key: Key(0), ..world.ports[port].info };
            control.answer(info.to_bytes());
        }
        kind::GET_PKEYS => control.answer(world.ports[port].pkeys().iter().flat_map(|key| key.0.to_be_bytes())),
        other => return Err(format!("it sent a control message of the unknown kind {other}")),
    }
    Ok(())
}

fn listen(address: &SocketAddr) -> io::Result<UnixDatagram> {
    let socket = UnixDatagram::bind_addr(address)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
