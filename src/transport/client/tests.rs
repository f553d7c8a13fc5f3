//! The client against a scripted port, on a paused clock.

use std::task::Context;

use futures::future::join_all;
use tokio::time::sleep;

use super::*;
use crate::transport::LocalPort;
use crate::transport::guard::{Access, Guard};
use crate::transport::inbox::{Inbox, ReceiveStats};
use crate::wire::Layout;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp;
use crate::wire::ib::smp::NodeInfo;
use crate::wire::mad::{Header, Method, Status};

#[derive(Default)]
struct Wire {
    sent: Mutex<Vec<(Address, Vec<u8>)>>,
    inbox: Inbox,
}

impl Transport for Wire {
    fn send(&self, to: &Address, mad: &[u8], _: Duration) -> Result<(), TransportError> {
        lock(&self.sent).push((*to, mad.to_vec()));
        Ok(())
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.inbox.poll(cx, batch)
    }

    fn local_port(&self) -> LocalPort {
        LocalPort::default()
    }

    fn set_sm(&self, _: bool) -> Result<(), TransportError> {
        Ok(())
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.inbox.stats()
    }
}

impl Wire {
    /// What has been sent, `millis` from now, since this was last called.
    async fn after(&self, millis: u64) -> Vec<(Address, Vec<u8>)> {
        sleep(Duration::from_millis(millis)).await;
        std::mem::take(&mut lock(&self.sent))
    }

    /// Replies as the kernel delivers it, with its own high half of the transaction id.
    fn reply(&self, (to, request): &(Address, Vec<u8>), status: Status) {
        let header = Header::decode(request).unwrap();
        let mut mad = Header { transaction: header.transaction | 7 << 32, ..header.reply(status) }.into_mad();
        NodeInfo { revision: to.lid.0, ..NodeInfo::default() }.encode(&mut mad[smp::DATA..]);
        self.inbox.push(*to, &mad, false);
    }
}

fn start(smp_window: usize) -> (Arc<Wire>, Client) {
    let wire = Arc::new(Wire::default());
    let client = Client::new(wire.clone(), &Settings { smp_window: Some(smp_window), ..Settings::default() });
    tokio::spawn(client.clone().run());
    (wire, client)
}

/// Asks each LID for its NodeInfo. An answer is the LID that gave it.
fn ask(
    client: &Client,
    lids: impl IntoIterator<Item = u32>,
) -> tokio::task::JoinHandle<Vec<Result<u32, RequestError>>> {
    let one = |lid| {
        let client = client.clone();
        async move { client.get::<NodeInfo>(Lid(lid), 0).await.map(|info| info.revision) }
    };
    tokio::spawn(join_all(lids.into_iter().map(one)))
}

#[tokio::test(start_paused = true)]
async fn requests_are_capped_overall_and_per_node_and_replies_find_them_in_any_order() {
    let (wire, client) = start(8);
    let lids = || [1; 5].into_iter().chain(2..20);
    let answers = ask(&client, lids());
    let mut flying = wire.after(1).await;
    assert_eq!(flying.iter().map(|(to, _)| to.lid.0).collect::<Vec<_>>(), [1, 1, 2, 3]);
    let mut windows = Vec::new();
    while !flying.is_empty() {
        windows.push(flying.len());
        assert!(flying.iter().filter(|(to, _)| to.lid == Lid(1)).count() <= 2);
        flying.iter().rev().for_each(|request| wire.reply(request, Status::OK));
        flying = wire.after(1).await;
    }
    assert_eq!(windows, [4, 8, 8, 2, 1]);
    assert_eq!(answers.await.unwrap(), lids().map(Ok).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn silent_nodes_get_four_tries_with_new_ids_and_hold_nobody_up() {
    let (wire, client) = start(16);
    let silent = ask(&client, 1..=4);
    let healthy = ask(&client, [9]);
    let early = wire.after(25).await;
    wire.reply(&early[4], Status::OK);
    assert_eq!(healthy.await.unwrap(), [Ok(9)]);

    let sent = [early, wire.after(200 + 400 + 800 + 1600).await].concat();
    let ids: std::collections::BTreeSet<u64> =
        sent.iter().map(|(_, mad)| Header::decode(mad).unwrap().transaction).collect();
    assert!(silent.is_finished());
    assert_eq!((sent.len(), ids.len()), (17, 17));
    assert_eq!(silent.await.unwrap(), vec![Err(RequestError::TimedOut); 4]);
    assert_eq!((client.stats().retransmits, client.stats().exhausted), (12, 4));
}

#[tokio::test(start_paused = true)]
async fn overdue_requests_still_count_against_the_most_in_flight() {
    for (managing, most) in [(false, 16), (true, 32)] {
        let wire = Arc::new(Wire::default());
        let client = Client::new(wire.clone(), &Settings::default());
        client.set_managing(managing);
        tokio::spawn(client.clone().run());
        let _asking = ask(&client, 1..200);
        assert_eq!(wire.after(199).await.len(), most);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_agent_is_heard_at_the_second_try_and_from_then_on_at_the_first() {
    let (wire, client) = start(16);
    let first = ask(&client, [5]);
    let tries = wire.after(200 + 300).await;
    wire.reply(&tries[1], Status::OK);
    assert_eq!(first.await.unwrap(), [Ok(5)]);

    let second = ask(&client, [5]);
    let tries = wire.after(300).await;
    assert_eq!(tries.len(), 1);
    wire.reply(&tries[0], Status::OK);
    assert_eq!(second.await.unwrap(), [Ok(5)]);
}

#[tokio::test(start_paused = true)]
async fn late_and_duplicate_replies_are_dropped_and_loss_shrinks_the_window() {
    let (wire, client) = start(64);
    let warm_up = ask(&client, 100..200);
    while !warm_up.is_finished() {
        wire.after(1).await.iter().for_each(|request| wire.reply(request, Status::OK));
    }
    assert_eq!(client.stats().smp_window, 64);
    let answer = ask(&client, [5]);
    let tries = wire.after(250).await;
    wire.reply(&tries[0], Status::INVALID_VALUE);
    wire.reply(&tries[1], Status::OK);
    wire.reply(&tries[1], Status::INVALID_VALUE);
    assert_eq!(answer.await.unwrap(), [Ok(5)]);
    assert_eq!((client.stats().unmatched, client.stats().smp_window), (2, 32));
}

#[tokio::test(start_paused = true)]
async fn busy_doubles_the_wait_and_spends_no_retry() {
    let (wire, client) = start(4);
    let answer = ask(&client, [5]);
    let mut request = wire.after(1).await;
    for wait in [10, 20, 40, 80, 160] {
        wire.reply(&request[0], Status::BUSY);
        assert_eq!(wire.after(wait - 1).await.len(), 0);
        request = wire.after(2).await;
    }
    wire.reply(&request[0], Status::OK);
    assert_eq!((answer.await.unwrap(), client.stats().retransmits), (vec![Ok(5)], 0));
}

#[tokio::test(start_paused = true)]
async fn the_kernels_timeout_is_retried_at_once_and_a_refusal_is_not() {
    let (wire, client) = start(4);
    let answer = ask(&client, [5]);
    let (to, mad) = wire.after(1).await.remove(0);
    wire.inbox.push(to, &mad[..Header::SIZE], true);
    wire.reply(&wire.after(1).await[0], Status::UNSUPPORTED_ATTRIBUTE);
    assert_eq!(answer.await.unwrap(), [Err(RequestError::Refused(Status::UNSUPPORTED_ATTRIBUTE))]);
}

#[tokio::test(start_paused = true)]
async fn truncated_and_random_packets_are_counted_and_answer_nothing() {
    let (wire, client) = start(4);
    let answer = ask(&client, [5]);
    let request = wire.after(1).await.remove(0);
    let reply = Header::decode(&request.1).unwrap().reply(Status::INVALID_VALUE).into_mad();
    (0..reply.len()).for_each(|length| wire.inbox.push(request.0, &reply[..length], false));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let noise: Vec<u8> = std::iter::once(1).chain((0..rng.usize(..400)).map(|_| rng.u8(..))).collect();
        wire.inbox.push(request.0, &noise, false);
    }
    wire.reply(&request, Status::OK);
    assert_eq!(answer.await.unwrap(), [Ok(5)]);
    let stats = client.stats();
    assert!(stats.malformed > 256 && stats.malformed + stats.unmatched + stats.unserved == 1256, "{stats:?}");
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_request_is_never_sent_and_a_closed_port_fails_the_rest() {
    let (wire, client) = start(1);
    let first = ask(&client, [1]);
    let cancelled = ask(&client, [2]);
    let last = ask(&client, [3]);
    let flying = wire.after(1).await;
    cancelled.abort();
    sleep(Duration::from_millis(1)).await;
    wire.reply(&flying[0], Status::OK);
    assert_eq!((wire.after(1).await[0].0.lid, first.await.unwrap()), (Lid(3), vec![Ok(1)]));

    let gone = TransportError::Closed("removed".into());
    wire.inbox.close(gone.clone());
    assert_eq!(last.await.unwrap(), [Err(gone.clone().into())]);
    assert_eq!(ask(&client, [4]).await.unwrap(), [Err(gone.into())]);
}

#[test]
fn the_guard_lets_a_watcher_only_ask_and_make_one_set_for_each_permit() {
    let passes = |guard: &Guard, method| {
        let mad = Header::request::<PortInfo>(Class::DIRECTED, method, 0).into_mad();
        guard.send(&Address::default(), &mad, Duration::ZERO).is_ok()
    };
    for access in [Access::ReadOnly, Access::Watch] {
        let guard = Guard::new(Arc::new(Wire::default()), access);
        let passed: Vec<Method> = (0..=u8::MAX).map(Method).filter(|&method| passes(&guard, method)).collect();
        assert_eq!(passed, [Method::GET, Method::GET_TABLE, Method::GET_MULTI]);
        assert!(guard.set_sm(true).is_err() && guard.send(&Address::default(), &[], Duration::ZERO).is_err());

        drop(guard.permit::<PortInfo>(Class::DIRECTED));
        let _for_another_attribute = guard.permit::<NodeInfo>(Class::DIRECTED);
        assert!(!passes(&guard, Method::SET));
        let _permit = guard.permit::<PortInfo>(Class::DIRECTED);
        assert_eq!([passes(&guard, Method::SET), passes(&guard, Method::SET)], [access == Access::Watch, false]);
    }
}
