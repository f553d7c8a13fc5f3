//! Subscriptions to notices. The notices lie in one bounded log, and each subscriber has its place in it.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;

use super::pkey_set::PKeySet;
use super::quota::Quota;
use super::request::{Answer, Request, ensure_valid};
use super::subnet_index::{EndPort, SubnetIndex};
use crate::config::sa::Settings;
use crate::engine::driver::sa_server::ReportAddress;
use crate::transport::Address;
use crate::types::{Gid, Guid, Lid};
use crate::wire::mad::Status;
use crate::wire::sa::{InformInfo, InformInfoRecord, Matcher, Report};

/// Enough for every port of the largest subnet to leave at once.
const LOG_LENGTH: usize = 65_536;

/// One queue pair of a port. Each program that subscribes has its own, as srp_daemon does (`srp_handle_traps.c`), and
/// each gets its own Reports (`osm_report_notice` in OpenSM).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subscriber {
    pub port: Guid,
    pub qp: u32,
}

#[derive(Default)]
pub struct Subscriptions {
    /// By port, and then by the number that its InformInfoRecord shows.
    by_port: BTreeMap<Guid, BTreeMap<u16, Subscription>>,
    /// The number of the first notice that each subscriber has not had.
    next_notices: BTreeMap<Subscriber, u64>,
    subscribed: Quota,
    log: VecDeque<LoggedNotice>,
    /// The number of the log's first entry.
    log_start: u64,
    /// Those that nobody sends Reports to yet.
    pub new_subscribers: Vec<Subscriber>,
}

struct Subscription {
    info: InformInfo,
    /// None if it was made with another master.
    subscribed_from: Option<Address>,
    trusted: bool,
}

pub struct LoggedNotice {
    pub report: Report,
    /// The port or group that it is about. A group has no LID here.
    pub subject_gid: Gid,
    pub subject_lid: Lid,
    /// Only ports that may talk to a holder of these keys hear of it.
    pub pkeys: PKeySet,
}

/// A Report that is due.
pub struct Delivery {
    pub report: Report,
    pub to: ReportAddress,
    /// Whether notices left the log before the subscriber had its turn.
    pub missed_some: bool,
    notice_number: u64,
}

impl Subscription {
    /// As OpenSM's `match_notice_to_inf_rec`.
    fn wants(&self, logged: &LoggedNotice) -> bool {
        let info = &self.info;
        let notice = &logged.report.notice;
        let source_matches = if info.gid != Gid(0) {
            info.gid == logged.report.issuer_gid || info.gid == logged.subject_gid
        } else {
            let lids = info.lid_begin..=info.lid_end.max(info.lid_begin);
            info.lid_begin == InformInfo::ANY_LID
                || lids.contains(&notice.issuer_lid)
                || lids.contains(&logged.subject_lid)
        };
        source_matches
            && (info.generic == 1) == notice.generic
            && [InformInfo::ANY, notice.notice_type.0.into()].contains(&info.notice_type)
            && [InformInfo::ANY, notice.trap.0].contains(&info.trap)
            && [InformInfo::ANY_PRODUCER, notice.producer].contains(&info.producer)
            && (self.trusted || !logged.report.quotes_keys())
    }
}

impl Subscriptions {
    /// Subscribes or unsubscribes.
    pub fn set(&mut self, request: &Request, limits: &Settings) -> Answer {
        let asked: InformInfo = request.record()?;
        ensure_valid(asked.subscribe <= 1 && asked.generic <= 1)?;
        let port = request.sender().guid;
        let from = request.packet.from;
        let subscribes = asked.subscribe == 1;
        // The QPN field counts only in a request to unsubscribe, which may come from another queue pair.
        let qpn = if subscribes || asked.qpn == 0 { from.qp } else { asked.qpn };
        let subject = request.port_with_gid(asked.gid);
        let gid = subject.map_or(asked.gid, |subject| request.index.gid(subject.guid));
        let info = InformInfo { subscribe: 1, qpn, gid, ..asked };
        let number = self.number_of(port, &info);
        if subscribes {
            let may_see_subject = subject.is_some_and(|subject| request.may_see(subject));
            ensure_valid(gid == Gid(0) || gid.is_multicast() || may_see_subject)?;
            ensure_valid(request.trusted || !info.asks_for_keys())?;
            let subscription = Subscription { info, subscribed_from: Some(from), trusted: request.trusted };
            self.insert(port, number, subscription, limits)?;
        } else {
            let number = number.ok_or(Status::SA_INVALID_REQUEST)?;
            self.remove_where(port, |held, _| held == number);
        }
        request.reply_with(&asked)
    }

    /// The number of the port's subscription to the same notices.
    fn number_of(&self, port: Guid, info: &InformInfo) -> Option<u16> {
        let is_same = |held: &Subscription| InformInfo { response_time: info.response_time, ..held.info } == *info;
        let (&number, _) = self.by_port.get(&port)?.iter().find(|(_, held)| is_same(held))?;
        Some(number)
    }

    /// Replaces the subscription that has this number, or adds one.
    fn insert(&mut self, port: Guid, number: Option<u16>, new: Subscription, limits: &Settings) -> Result<(), Status> {
        if number.is_none() {
            self.subscribed.take(port, limits.max_subscriptions, limits.max_per_port.min(u16::MAX.into()))?;
        }
        let subscriber = Subscriber { port, qp: new.info.qpn };
        if !self.has(subscriber) {
            self.next_notices.insert(subscriber, self.log_end());
            self.new_subscribers.push(subscriber);
        }
        let subscriptions = self.by_port.entry(port).or_default();
        let first_free = || (0..=u16::MAX).find(|number| !subscriptions.contains_key(number));
        subscriptions.insert(number.or_else(first_free).unwrap_or_default(), new);
        Ok(())
    }

    fn remove_where(&mut self, port: Guid, ends: impl Fn(u16, &Subscription) -> bool) {
        let Some(subscriptions) = self.by_port.get_mut(&port) else { return };
        let ended: Vec<_> = subscriptions.extract_if(.., |&number, subscription| ends(number, subscription)).collect();
        for (_, subscription) in ended {
            self.subscribed.give_back(port);
            let qp = subscription.info.qpn;
            if !subscriptions.values().any(|other| other.info.qpn == qp) {
                self.next_notices.remove(&Subscriber { port, qp });
            }
        }
        if subscriptions.is_empty() {
            self.by_port.remove(&port);
        }
    }

    /// Takes in one that an earlier master had, if there is room.
    pub fn restore(&mut self, record: &InformInfoRecord, limits: &Settings) {
        let trusted = record.info.asks_for_keys();
        let subscription = Subscription { info: record.info, subscribed_from: None, trusted };
        let _ = self.insert(record.subscriber_gid.guid(), None, subscription, limits);
    }

    pub fn forget_ports(&mut self, gone: &FxHashSet<Guid>) {
        for &port in gone {
            self.remove_where(port, |_, _| true);
        }
    }

    pub fn forget_subscriber(&mut self, subscriber: Subscriber) {
        self.remove_where(subscriber.port, |_, subscription| subscription.info.qpn == subscriber.qp);
    }

    pub fn records<'a>(&'a self, index: &'a SubnetIndex) -> impl Iterator<Item = InformInfoRecord> + 'a {
        self.by_port.iter().flat_map(|(&port, subscriptions)| {
            let subscriber_gid = index.gid(port);
            subscriptions.iter().map(move |(&number, held)| InformInfoRecord {
                subscriber_gid,
                number,
                info: held.info,
            })
        })
    }

    /// A queue pair's number is shown only to those who hold the SA key.
    pub fn list(&self, request: &Request) -> Answer {
        let mut wanted: InformInfoRecord = request.record()?;
        let named = request.port_with_gid(wanted.subscriber_gid);
        wanted.subscriber_gid = named.map_or(Gid(0), |port| request.index.gid(port.guid));
        let is_visible = |record: &InformInfoRecord| {
            request.port_with_gid(record.subscriber_gid).is_some_and(|port| request.may_see(port))
        };
        let shown = self.records(&request.index).filter(is_visible).map(|mut record| {
            if !request.trusted {
                record.info.qpn = 0;
            }
            record
        });
        request.reply_with_matching(&Matcher::new(&wanted, request.mask), shown)
    }

    pub fn has(&self, subscriber: Subscriber) -> bool {
        self.next_notices.contains_key(&subscriber)
    }

    /// The number that the next notice will have.
    pub fn log_end(&self) -> u64 {
        self.log_start + self.log.len() as u64
    }

    pub fn log(&mut self, notice: LoggedNotice) {
        if self.by_port.is_empty() {
            return;
        }
        if self.log.len() == LOG_LENGTH {
            self.log.pop_front();
            self.log_start += 1;
        }
        self.log.push_back(notice);
    }

    /// The oldest Report that is due to a queue pair of `port`, looking at no more than `max_notices`.
    pub fn next_delivery(&mut self, port: &EndPort, qp: u32, max_notices: usize) -> Option<Delivery> {
        let next = self.next_notices.get_mut(&Subscriber { port: port.guid, qp })?;
        let subscriptions = self.by_port.get(&port.guid)?;
        let missed_some = *next < self.log_start;
        *next = self.log_start.max(*next);
        let already_had = usize::try_from(*next - self.log_start).ok()?;
        for logged in self.log.range(already_had..).take(max_notices) {
            let may_hear = logged.subject_lid == port.lid || port.pkeys.may_talk_to(&logged.pkeys);
            let is_due = |held: &&Subscription| held.info.qpn == qp && held.wants(logged) && (may_hear || held.trusted);
            if let Some(subscription) = subscriptions.values().find(is_due) {
                let to = ReportAddress { lid: port.lid, qp, subscribed_from: subscription.subscribed_from };
                return Some(Delivery { report: logged.report, to, missed_some, notice_number: *next });
            }
            *next += 1;
        }
        None
    }

    pub fn is_behind(&self, subscriber: Subscriber) -> bool {
        self.next_notices.get(&subscriber).is_some_and(|&next| next < self.log_end())
    }

    /// Moves a subscriber past a Report that it has answered, or that was given up.
    pub fn finish(&mut self, subscriber: Subscriber, delivery: &Delivery) {
        if let Some(next) = self.next_notices.get_mut(&subscriber) {
            *next = (delivery.notice_number + 1).max(*next);
        }
    }
}
