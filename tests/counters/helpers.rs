//! Ways to provoke and to look, which these tests share.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use fabtop::api::counters::{Collect, PortCounters, ReadPorts, Window};
use fabtop::api::health::{Check, Finding, ReadHealth, Severity};
use fabtop::config::parse_toml;
use fabtop::engine::{Options, Role};
use fabtop::sim::{Counter, Fault};
use fabtop::transport::inbox::ReceiveStats;
use fabtop::transport::{Address, LocalPort, Packet, Transport, TransportError};
use fabtop::types::PortId;
use fabtop::wire::mad::{self, Class, Header};
use tokio::time::sleep;

use crate::support::{Lab, Running};

/// 4 leaves with 2 hosts each on ports 1 and 2, and a cable to each of 2 spines on ports 3 and 4.
pub const SMALL: &str = "fat-tree2:4";

impl Lab {
    /// Sets a counter, by perfquery's name.
    pub fn set(&self, port: PortId, counter: &str, value: u64) {
        self.fault(Fault::SetCounter { port, counter: Counter::named(counter).unwrap(), value });
    }

    /// A manager that brings the fabric up and repairs it, but reads no counters.
    pub async fn quiet_manager(&self) -> Running {
        Running::start(Options { continuous: false, ..self.options(Role::Manager, None) }).await
    }

    /// The options of a read-only watcher with these settings.
    pub fn watching(&self, toml: &str) -> Options {
        Options { config: parse_toml(toml).unwrap(), ..self.options(Role::ReadOnly, None) }
    }

    /// A watcher that does only what it is asked, as that of a subcommand.
    pub async fn one_shot(&self) -> Running {
        Running::start(Options { continuous: false, ..self.watching("") }).await
    }

    /// The findings of a new `fabtop check`, in whose window `meanwhile` happens.
    pub async fn check(&self, meanwhile: impl FnOnce()) -> Vec<Finding> {
        let engine = self.one_shot().await;
        let provoke = async {
            sleep(Duration::from_secs(4)).await;
            meanwhile();
        };
        tokio::join!(engine.ask(Check::over(Duration::from_secs(10))), provoke).0.unwrap().findings
    }

    pub fn perf_packets(&self) -> u64 {
        self.sim
            .received()
            .into_iter()
            .filter(|((class, method, _), _)| *class == Class::PERF && !method.is_response())
            .map(|(_, n)| n)
            .sum()
    }
}

impl Running {
    pub async fn read(&self, port: PortId, window: Window) -> PortCounters {
        self.ask(ReadPorts { ports: vec![port], window, watch: false, charts: 1 }).await.unwrap().remove(0)
    }

    /// Reads the port from its device.
    pub async fn sample(&self, port: PortId) -> PortCounters {
        self.ask(Collect { ports: Some(vec![port]) }).await.unwrap();
        self.read(port, Window::DAY).await
    }

    /// Waits for so many more rounds to end.
    pub async fn rounds(&self, count: u64) {
        let mut summary = self.summary.clone();
        let goal = self.summary.borrow().round + count;
        summary.wait_for(|summary| summary.round >= goal).await.unwrap();
    }

    pub async fn findings(&self) -> Vec<Finding> {
        self.ask(ReadHealth { window: Window::default() }).await.unwrap().findings
    }
}

/// The kinds of the findings that are no mere notes.
pub fn kinds(findings: &[Finding]) -> Vec<&str> {
    findings.iter().filter(|finding| finding.severity > Severity::Note).map(|finding| finding.kind.name()).collect()
}

/// Makes the engine serve metrics on a free port of the loopback.
pub fn with_metrics(options: Options) -> (Options, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (Options { metrics: Some(listener), ..options }, address)
}

/// Rewrites replies, for what the simulated devices would never say.
pub fn tampered(options: Options, change: impl Fn(&Header, &mut Packet) + Send + Sync + 'static) -> Options {
    Options { transport: Arc::new(Tamperer(options.transport.clone(), change)), ..options }
}

struct Tamperer<F>(Arc<dyn Transport>, F);

impl<F: Fn(&Header, &mut Packet) + Send + Sync> Transport for Tamperer<F> {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        self.0.send(to, mad, timeout)
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        std::task::ready!(self.0.poll_receive(cx, batch))?;
        for packet in batch.iter_mut().filter(|packet| !packet.timed_out) {
            self.1(&mad::payload(&packet.mad, 0).unwrap(), packet);
        }
        Poll::Ready(Ok(()))
    }

    fn local_port(&self) -> LocalPort {
        self.0.local_port()
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        self.0.set_sm(on)
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.0.receive_stats()
    }
}
