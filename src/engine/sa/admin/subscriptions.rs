//! Subscriptions to notices. The notices lie in one bounded log, and each subscriber has its place in it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use super::quota::Quota;
use super::request::{Request, valid};
use super::view::{End, Keys, View};
use crate::config::sa::Settings;
use crate::transport::Address;
use crate::types::{Gid, Guid, Lid};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::notice::Trap;
use crate::wire::mad::Status;
use crate::wire::sa::{InformInfo, InformInfoRecord, Matcher, Report};

/// Enough for every port of the largest subnet to leave at once.
const LOG: usize = 65_536;
/// These tell of wrong keys, and quote them.
const SECURITY: RangeInclusive<Trap> = Trap::BAD_M_KEY..=Trap::BAD_SWITCH_P_KEY;

#[derive(Default)]
pub struct Subscriptions {
    subscribers: BTreeMap<Guid, Subscriber>,
    subscribed: Quota,
    log: VecDeque<News>,
    /// The number of the log's first entry.
    first: u64,
    /// Subscribers that nobody delivers to yet.
    pub newcomers: Vec<Guid>,
}

struct Subscriber {
    subscriptions: BTreeMap<u16, Subscription>,
    /// The number of the first notice that it has not had.
    next: u64,
}

struct Subscription {
    info: InformInfo,
    /// None if it was made with another master.
    address: Option<Address>,
    trusted: bool,
}

pub struct News {
    pub report: Report,
    /// The port or group that it is about.
    pub subject: (Gid, Lid),
    /// Only ports that may talk to a holder of these keys hear of it.
    pub keys: Keys,
}

/// A report that waits for its answer.
pub struct Delivery {
    pub report: Report,
    pub number: u64,
    pub lid: Lid,
    pub qp: u32,
    pub address: Option<Address>,
    /// How many notices left the log before the subscriber had its turn.
    pub missed: u64,
}

impl Subscription {
    fn wants(&self, news: &News) -> bool {
        let (info, notice) = (&self.info, &news.report.notice);
        let lids = info.lid_begin..=info.lid_end.max(info.lid_begin);
        let source = match info.gid {
            Gid(0) => {
                info.lid_begin == Lid::PERMISSIVE
                    || [notice.issuer_lid, news.subject.1].iter().any(|lid| lids.contains(lid))
            }
            gid => [news.report.issuer_gid, news.subject.0].contains(&gid),
        };
        source
            && (info.generic == 1) == notice.generic
            && [InformInfo::ANY, notice.notice_type.0.into()].contains(&info.notice_type)
            && [InformInfo::ANY, notice.trap.0].contains(&info.trap)
            && [InformInfo::ANY_PRODUCER, notice.producer].contains(&info.producer)
            && (self.trusted || !(notice.generic && SECURITY.contains(&notice.trap)))
    }
}

fn is_for_security(info: &InformInfo) -> bool {
    info.generic == 1 && SECURITY.contains(&Trap(info.trap))
}

impl Subscriptions {
    /// Subscribes or unsubscribes.
    pub fn set(&mut self, request: &Request, limits: &Settings) -> Result<Vec<u8>, Status> {
        let (asked, port, from) = (request.record::<InformInfo>()?, request.sender().guid, request.from());
        valid(asked.subscribe <= 1 && asked.generic <= 1)?;
        let qpn = if asked.subscribe == 1 || asked.qpn == 0 { from.qp } else { asked.qpn };
        let named = request.view.at_gid(asked.gid);
        let gid = named.map_or(asked.gid, |end| request.view.gid(end.guid));
        let info = InformInfo { subscribe: 1, qpn, gid, ..asked };
        let held = self.subscribers.get(&port).into_iter().flat_map(|subscriber| &subscriber.subscriptions);
        let mut same = held.filter(|(_, it)| InformInfo { response_time: info.response_time, ..it.info } == info);
        let number = same.next().map(|(&number, _)| number);
        if asked.subscribe == 0 {
            self.remove(port, number.ok_or(Status::SA_INVALID_REQUEST)?);
        } else {
            valid(gid == Gid(0) || gid.is_multicast() || named.is_some_and(|end| request.sees(end)))?;
            valid(request.trusted || !is_for_security(&info))?;
            self.insert(port, number, Subscription { info, address: Some(from), trusted: request.trusted }, limits)?;
        }
        request.one(&asked)
    }

    /// Replaces the subscription that has this number, or adds one.
    fn insert(&mut self, port: Guid, number: Option<u16>, new: Subscription, limits: &Settings) -> Result<(), Status> {
        if number.is_none() {
            self.subscribed.take(port, limits.max_subscriptions, limits.max_per_port.min(u16::MAX.into()))?;
        }
        let next = self.end();
        let Subscriber { subscriptions, .. } = self.subscribers.entry(port).or_insert_with(|| {
            self.newcomers.push(port);
            Subscriber { subscriptions: BTreeMap::new(), next }
        });
        let free = || (0..=u16::MAX).find(|number| !subscriptions.contains_key(number));
        subscriptions.insert(number.or_else(free).unwrap_or_default(), new);
        Ok(())
    }

    fn remove(&mut self, port: Guid, number: u16) {
        let Some(subscriber) = self.subscribers.get_mut(&port) else { return };
        subscriber.subscriptions.remove(&number);
        self.subscribed.give_back(port);
        if subscriber.subscriptions.is_empty() {
            self.subscribers.remove(&port);
        }
    }

    /// Takes in one that an earlier master had, if there is room.
    pub fn restore(&mut self, record: &InformInfoRecord, limits: &Settings) {
        let new = Subscription { info: record.info, address: None, trusted: is_for_security(&record.info) };
        let _ = self.insert(record.subscriber_gid.guid(), None, new, limits);
    }

    pub fn retain(&mut self, stays: impl Fn(Guid) -> bool) {
        for (port, gone) in self.subscribers.extract_if(.., |&port, _| !stays(port)) {
            gone.subscriptions.keys().for_each(|_| self.subscribed.give_back(port));
        }
    }

    pub fn records<'a>(&'a self, view: &'a View) -> impl Iterator<Item = InformInfoRecord> + 'a {
        self.subscribers.iter().flat_map(|(&port, subscriber)| {
            let subscriber_gid = view.gid(port);
            subscriber.subscriptions.iter().map(move |(&number, it)| InformInfoRecord {
                subscriber_gid,
                number,
                info: it.info,
            })
        })
    }

    /// A queue pair's number is shown only to those who hold the SA key.
    pub fn list(&self, request: &Request) -> Result<Vec<u8>, Status> {
        let (view, mut wanted) = (&request.view, request.record::<InformInfoRecord>()?);
        wanted.subscriber_gid = view.at_gid(wanted.subscriber_gid).map_or(Gid(0), |end| view.gid(end.guid));
        let seen = self.records(view).filter(|it| view.at_gid(it.subscriber_gid).is_some_and(|end| request.sees(end)));
        let shown = seen.map(|mut record| {
            record.info.qpn *= u32::from(request.trusted);
            record
        });
        request.all(&Matcher::new(&wanted, request.mask), shown)
    }

    pub fn has(&self, port: Guid) -> bool {
        self.subscribers.contains_key(&port)
    }

    /// The number that the next notice will have.
    pub fn end(&self) -> u64 {
        self.first + self.log.len() as u64
    }

    pub fn post(&mut self, news: News) {
        if self.subscribers.is_empty() {
            return;
        }
        if self.log.len() == LOG {
            self.log.pop_front();
            self.first += 1;
        }
        self.log.push_back(news);
    }

    /// The oldest report that a port has not answered, looking at no more than `most` notices.
    pub fn next_for(&mut self, port: &End, most: usize) -> Option<Delivery> {
        let subscriber = self.subscribers.get_mut(&port.guid)?;
        let missed = self.first.saturating_sub(subscriber.next);
        subscriber.next += missed;
        for news in self.log.range((subscriber.next - self.first) as usize..).take(most) {
            let may_hear = news.subject.1 == port.lid || port.keys.admit(&news.keys);
            let wanting = subscriber.subscriptions.values().find(|it| it.wants(news) && (may_hear || it.trusted));
            if let Some(Subscription { info, address, .. }) = wanting {
                let (report, number, address) = (news.report, subscriber.next, *address);
                return Some(Delivery { report, number, lid: port.lid, qp: info.qpn, address, missed });
            }
            subscriber.next += 1;
        }
        None
    }

    pub fn is_behind(&self, port: Guid) -> bool {
        self.subscribers.get(&port).is_some_and(|subscriber| subscriber.next < self.end())
    }

    pub fn answered(&mut self, port: Guid, delivery: &Delivery) {
        self.subscribers.entry(port).and_modify(|it| it.next = it.next.max(delivery.number + 1));
    }
}
