//! The subnet administrator's state and its answers. No I/O: a request's bytes go in, and a reply's come out.

mod bounds;
pub(super) mod groups;
mod joins;
mod paths;
mod quota;
pub(super) mod records;
pub(super) mod request;
mod services;
pub(super) mod subscriptions;
pub(super) mod view;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use super::multicast::Tables;
use super::server::Estate;
use crate::config::Config;
use crate::config::keys::DEFAULT_KEY;
use crate::engine::subnet::Subnet;
use crate::transport::Packet;
use crate::types::{Gid, Guid, Key, Lid};
use crate::wire::ib::notice::{GidDetails, Notice, NoticeType, Trap};
use crate::wire::ib::port_info::capability;
use crate::wire::mad::{Class, ClassPortInfo, Header, Method, Status};
use crate::wire::sa::*;
use crate::wire::{Attribute, Layout};
use groups::Groups;
pub use request::Request;
use request::{refusal, valid};
use services::Services;
use subscriptions::{News, Subscriptions};
use view::{Keys, View};

/// How long the records of a port that is out of reach are kept, when its own link may well be up.
const ABSENCE: Duration = Duration::from_secs(600);
/// How long a port that was asked to register again stays in the last master's trees without doing so.
const REREGISTRATION: Duration = Duration::from_secs(120);
/// The producer of the SA's own notices.
const CLASS_MANAGER: u32 = 4;

pub struct Admin {
    pub(super) config: Arc<Config>,
    pub(super) view: Arc<View>,
    /// What the switches hold.
    pub(super) tables: Tables,
    pub(super) groups: Groups,
    pub(super) subscriptions: Subscriptions,
    services: Services,
    /// Rises with each change of the subnet, a group, a service or a subscription.
    pub(super) revision: u64,
    /// How many configured groups found no multicast LID.
    pub(super) left_out: usize,
    absent: FxHashMap<Guid, Instant>,
    began: Instant,
}

/// What a request comes to.
pub enum Outcome {
    Reply(Vec<u8>),
    /// It goes over the whole fabric. [`search`] answers it, on another thread.
    Search(Request),
    /// It asks for tables that only the devices hold.
    Read(Request),
    /// Its sender is not in the subnet, or not yet.
    Stranger(Packet),
    /// It gets no reply, for this reason.
    Ignored(&'static str),
}

impl Admin {
    /// Starts from what an earlier master knew.
    pub fn new(subnet: Arc<Subnet>, config: Arc<Config>, estate: &Estate) -> Self {
        let (view, limits) = (Arc::new(View::new(subnet)), &config.sa);
        let (mut groups, mut services, mut subscriptions): (Groups, Services, Subscriptions) = Default::default();
        groups.measure(&view);
        groups.restore(&view, &estate.members, limits);
        let left_out = groups.configure(&view, limits);
        groups.drop_unowned();
        groups.news.clear();
        for service in
            estate.services.iter().filter(|it| it.gid.is_multicast() || view.at_guid(it.gid.guid()).is_some())
        {
            let _ = services.insert(*service, service.gid.guid(), limits);
        }
        let present = estate.subscriptions.iter().filter(|it| view.at_gid(it.subscriber_gid).is_some());
        present.for_each(|record| subscriptions.restore(record, limits));
        let (tables, absent, began) = (Tables::default(), FxHashMap::default(), Instant::now());
        Self { config, view, tables, groups, subscriptions, services, revision: 1, left_out, absent, began }
    }

    pub(super) fn estate(&self) -> Estate {
        let members = self.groups.select(None).flat_map(|group| {
            group.members.iter().map(|(&port, &member)| group.record_of(self.view.gid(port), member))
        });
        let subscriptions = self.subscriptions.records(&self.view).collect();
        Estate { members: members.collect(), services: self.services.records(), subscriptions }
    }

    pub fn answer(&mut self, packet: Packet) -> Outcome {
        let (Ok(header), Ok(sa)) = (Header::decode(&packet.mad), SaHeader::decode(&packet.mad)) else {
            return Outcome::Ignored("too short");
        };
        if matches!(header.method, Method::SEND | Method::TRAP | Method::REPORT) || header.method.is_response() {
            return Outcome::Ignored("no request");
        }
        if header.class_version != Class::SA.version() {
            return Outcome::Reply(refusal(header, Status::BAD_VERSION));
        }
        let trusted = sa.sm_key != Key(0);
        if trusted && sa.sm_key != self.config.keys.sa_key.unwrap_or(DEFAULT_KEY) {
            return Outcome::Ignored("wrong key");
        }
        let Some(sender) = self.view.index(packet.from.lid) else { return Outcome::Stranger(packet) };
        let (mask, view, most_bytes) = (Mask(sa.component_mask), self.view.clone(), self.config.sa.max_reply_bytes);
        self.dispatch(Request { packet, header, mask, view, trusted, sender, most_bytes })
            .unwrap_or_else(|status| Outcome::Reply(refusal(header, status)))
    }

    fn dispatch(&mut self, request: Request) -> Result<Outcome, Status> {
        use Method as M;
        let reply = match (request.header.method, request.header.attribute) {
            (M::GET | M::GET_TABLE, PathRecord::ID) => match request.record()? {
                wanted if paths::leads_to_group(&wanted, request.mask) => {
                    paths::to_group(&request, wanted, &self.groups)
                }
                wanted if paths::is_narrow(&request) => paths::between_ports(&request, wanted),
                _ => return Ok(Outcome::Search(request)),
            },
            (M::GET_MULTI, MultiPathRecord::ID) => return Ok(Outcome::Search(request)),
            (M::GET | M::GET_TABLE, ClassPortInfo::ID) => request.one(&records::class_port_info()),
            (M::GET | M::GET_TABLE, McMemberRecord::ID) => joins::list(&request, &self.groups),
            (M::GET | M::GET_TABLE, ServiceRecord::ID) => self.services.list(&request),
            (M::GET | M::GET_TABLE, InformInfoRecord::ID) => self.subscriptions.list(&request),
            (M::GET | M::GET_TABLE, SlToVlRecord::ID | VlArbitrationRecord::ID | GuidInfoRecord::ID) => {
                return Ok(Outcome::Read(request));
            }
            (M::GET | M::GET_TABLE, PKeyTableRecord::ID) => {
                return valid(request.trusted).map(|()| Outcome::Read(request));
            }
            (M::GET | M::GET_TABLE, _) if records::is_narrow(&request) => search(&request, &self.tables),
            (M::GET | M::GET_TABLE, _) => return Ok(Outcome::Search(request)),
            (M::SET | M::DELETE, _) => self.change(&request),
            (M::GET_MULTI | M::GET_TRACE_TABLE, _) => Err(Status::UNSUPPORTED_ATTRIBUTE),
            _ => Err(Status::UNSUPPORTED_METHOD),
        };
        reply.map(Outcome::Reply)
    }

    fn change(&mut self, request: &Request) -> Result<Vec<u8>, Status> {
        let limits = &self.config.sa;
        let reply = match (request.header.method, request.header.attribute) {
            (Method::SET, McMemberRecord::ID) => joins::join(request, &mut self.groups, limits),
            (Method::DELETE, McMemberRecord::ID) => joins::leave(request, &mut self.groups),
            (Method::SET, ServiceRecord::ID) => self.services.register(request, limits),
            (Method::DELETE, ServiceRecord::ID) => self.services.delete(request),
            (Method::SET, InformInfo::ID) => self.subscriptions.set(request, limits),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }?;
        self.changed();
        Ok(reply)
    }

    /// Moves on to the outcome of a sweep.
    pub(super) fn follow(&mut self, subnet: Arc<Subnet>) {
        let old = std::mem::replace(&mut self.view, Arc::new(View::new(subnet)));
        let (new, now) = (self.view.clone(), Instant::now());
        for end in old.ends.iter().filter(|end| new.at_guid(end.guid).is_none()) {
            let neighbour = old.fabric()[end.at].peer.map(|peer| old.fabric()[peer.node].guid);
            let unplugged = neighbour.is_some_and(|guid| new.fabric().node_id(guid).is_some());
            self.absent.insert(end.guid, if unplugged { now } else { now + ABSENCE });
            self.announce(Trap::PORT_OUT_OF_SERVICE, (old.gid(end.guid), end.lid), end.keys.clone());
        }
        let mut rekeyed = false;
        for end in &new.ends {
            if let Some(before) = old.at_guid(end.guid) {
                rekeyed |= before.keys != end.keys;
            } else {
                rekeyed |= self.absent.remove(&end.guid).is_some();
                self.announce(Trap::PORT_IN_SERVICE, (new.gid(end.guid), end.lid), end.keys.clone());
            }
        }
        if rekeyed {
            let is_known = |end: &&view::End| new.fabric()[end.at].pkeys.is_some();
            let stays = |port, key| new.at_guid(port).filter(is_known).is_none_or(|end| end.keys.get(key).is_some());
            self.groups.retain_members(stays);
        }
        self.groups.measure(&new);
        self.left_out = self.groups.configure(&new, &self.config.sa);
        self.expire();
        self.changed();
    }

    /// Drops what has had its time.
    pub(super) fn expire(&mut self) {
        let (now, view) = (Instant::now(), &self.view);
        let gone: FxHashSet<Guid> = self.absent.extract_if(|_, until| *until <= now).map(|(port, _)| port).collect();
        let was_asked =
            |port| view.at_guid(port).is_some_and(|end| view.fabric()[end.at].info.has(capability::CLIENT_REREGISTER));
        let overdue = now >= self.began + REREGISTRATION;
        self.groups.retain_inherited(|port| !(gone.contains(&port) || overdue && was_asked(port)));
        self.services.retain(|port| !gone.contains(&port));
        if !gone.is_empty() {
            self.groups.retain_members(|port, _| !gone.contains(&port));
            self.subscriptions.retain(|port| !gone.contains(&port));
        }
        if !gone.is_empty() || !self.groups.dirty.is_empty() {
            self.changed();
        }
    }

    /// Passes a device's trap on to subscribers.
    pub(super) fn forward(&mut self, notice: Notice, issuer_gid: Gid) {
        let Some(issuer) = self.view.at_guid(issuer_gid.guid()) else { return };
        let (issuer_gid, keys) = (self.view.gid(issuer.guid), issuer.keys.clone());
        self.subscriptions.post(News {
            report: Report { notice, issuer_gid },
            subject: (issuer_gid, issuer.lid),
            keys,
        });
    }

    fn changed(&mut self) {
        self.revision += 1;
        for (trap, mgid, pkey) in std::mem::take(&mut self.groups.news) {
            self.announce(trap, (mgid, Lid::NONE), Keys::only(pkey));
        }
    }

    fn announce(&mut self, trap: Trap, subject: (Gid, Lid), keys: Keys) {
        let own = &self.view.fabric()[self.view.fabric().local];
        let details = GidDetails { gid: subject.0 };
        let notice = Notice::new(NoticeType::SUBNET_MANAGEMENT, CLASS_MANAGER, trap, own.lid, &details);
        self.subscriptions.post(News { report: Report { notice, issuer_gid: self.view.gid(own.guid) }, subject, keys });
    }
}

/// Answers a request that needs only what has been published.
pub(super) fn search(request: &Request, tables: &Tables) -> Result<Vec<u8>, Status> {
    match request.header.attribute {
        PathRecord::ID => paths::between_ports(request, request.record()?),
        MultiPathRecord::ID if request.header.method == Method::GET_MULTI => paths::between_sets(request),
        NodeRecord::ID => records::nodes(request),
        PortInfoRecord::ID => records::port_infos(request),
        SwitchInfoRecord::ID => records::switch_infos(request),
        LinkRecord::ID => records::links(request),
        SmInfoRecord::ID => records::sm_infos(request),
        LinearForwardingRecord::ID => records::linear_tables(request),
        MulticastForwardingRecord::ID => records::multicast_tables(request, tables),
        _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
    }
}
