//! Checks a request's header, and hands it to the file that answers its method and attribute.

use super::request::{Answer, Request, ensure_valid, refusal};
use super::state::Admin;
use super::{joins, omni_path, paths, records};
use crate::config::keys::DEFAULT_KEY;
use crate::engine::driver::sa_records::DeviceTable;
use crate::engine::runtime::meter::DropReason;
use crate::engine::sa::multicast::tables::MulticastTables;
use crate::transport::Packet;
use crate::types::{FabricKind, Key, PKey};
use crate::wire::mad::{Class, ClassPortInfo, Header, Method, Status};
use crate::wire::sa::*;
use crate::wire::{Attribute, Layout, opa};

/// The records that repeat what only InfiniBand's devices hold.
const INFINIBAND_ONLY: [u16; 6] = [
    PortInfoRecord::ID,
    SwitchInfoRecord::ID,
    MulticastForwardingRecord::ID,
    SlToVlRecord::ID,
    VlArbitrationRecord::ID,
    PKeyTableRecord::ID,
];

/// What a request comes to. The large variants are boxed, so that the usual one is cheap to return.
pub enum Outcome {
    Reply(Vec<u8>),
    /// It goes over the whole fabric. [`search`] answers it, on another thread.
    Search(Box<Request>),
    /// It asks for a table that only the devices hold.
    ReadDevices(Box<Request>, DeviceTable),
    /// Its sender is not in the subnet, or not yet.
    UnknownSender(Packet),
    Dropped(DropReason),
}

impl Admin {
    pub fn answer(&mut self, packet: Packet) -> Outcome {
        let (Ok(header), Ok(sa_header)) = (Header::decode(&packet.mad), SaHeader::decode(&packet.mad)) else {
            return Outcome::Dropped(DropReason::TooShort);
        };
        if matches!(header.method, Method::SEND | Method::TRAP | Method::REPORT) || header.method.is_response() {
            return Outcome::Dropped(DropReason::NoRequest);
        }
        let is_on_omni_path = self.index.driver.kind() == FabricKind::OmniPath;
        let is_in_own_dialect = is_on_omni_path && header.class_version == opa::mad::CLASS_VERSION;
        if header.class_version != Class::SA.version() && !is_in_own_dialect {
            return Outcome::Reply(refusal(header, Status::BAD_VERSION));
        }
        // A wrong key gets silence (`sa_mad_ctrl_rcv_callback` in OpenSM).
        let trusted = sa_header.sm_key != Key(0);
        if trusted && sa_header.sm_key != self.config.keys.sa_key.unwrap_or(DEFAULT_KEY) {
            return Outcome::Dropped(DropReason::WrongKey);
        }
        let Some(sender) = self.index.position(packet.from.lid) else { return Outcome::UnknownSender(packet) };
        // Omni-Path's tools send no key. Its switches decide who may be a full member of the management partition.
        let trusted =
            trusted || (is_on_omni_path && self.index.ports[sender].pkeys.get(PKey::DEFAULT) == Some(PKey::DEFAULT));
        let aliases = &self.guid_tables.aliases;
        let request = Request {
            packet,
            header,
            mask: Mask(sa_header.component_mask),
            index: self.index.clone(),
            trusted,
            aliases: (!aliases.is_empty()).then(|| aliases.clone()),
            sender,
            max_reply_bytes: self.config.sa.max_reply_bytes,
        };
        let outcome = match header.method {
            _ if is_in_own_dialect => self.answer_omni_path(request),
            _ if is_on_omni_path && INFINIBAND_ONLY.contains(&header.attribute) => Err(Status::UNSUPPORTED_ATTRIBUTE),
            Method::GET | Method::GET_TABLE => self.read(request),
            Method::SET | Method::DELETE => self.change(&request).map(Outcome::Reply),
            Method::GET_MULTI if header.attribute == MultiPathRecord::ID => Ok(Outcome::Search(request.into())),
            Method::GET_MULTI | Method::GET_TRACE_TABLE => Err(Status::UNSUPPORTED_ATTRIBUTE),
            _ => Err(Status::UNSUPPORTED_METHOD),
        };
        outcome.unwrap_or_else(|status| Outcome::Reply(refusal(header, status)))
    }

    fn answer_omni_path(&mut self, request: Request) -> Result<Outcome, Status> {
        let Header { method, attribute, .. } = request.header;
        let is_read = matches!(method, Method::GET | Method::GET_TABLE);
        let reply = match attribute {
            _ if method == Method::GET_TRACE_TABLE => omni_path::search(&request, &self.multicast_tables)?,
            _ if !is_read => return Err(Status::UNSUPPORTED_ATTRIBUTE),
            InformInfoRecord::ID => omni_path::subscriptions_reply(
                &request,
                &self.subscriptions.list(&omni_path::subscriptions_request(&request))?,
            )?,
            _ => match omni_path::device_table(attribute) {
                Some(table) => {
                    ensure_valid(request.trusted || attribute != PKeyTableRecord::ID)?;
                    return Ok(Outcome::ReadDevices(request.into(), DeviceTable::OmniPath(table)));
                }
                None if records::is_quick(&request) => omni_path::search(&request, &self.multicast_tables)?,
                None => return Ok(Outcome::Search(request.into())),
            },
        };
        Ok(Outcome::Reply(reply))
    }

    #[inline]
    fn read(&self, request: Request) -> Result<Outcome, Status> {
        let reply = match request.header.attribute {
            PathRecord::ID => {
                let wanted = request.record()?;
                if paths::leads_to_group(&wanted, request.mask, self.index.driver.multicast_lids()) {
                    paths::to_group(&request, wanted, &self.groups)?
                } else if paths::names_both_ends(&request) {
                    paths::between_ports(&request, wanted)?
                } else {
                    return Ok(Outcome::Search(request.into()));
                }
            }
            ClassPortInfo::ID => request.reply_with(&self.index.driver.sa_class_port_info())?,
            McMemberRecord::ID => joins::list(&request, &self.groups)?,
            ServiceRecord::ID => self.services.list(&request)?,
            InformInfoRecord::ID => self.subscriptions.list(&request)?,
            SlToVlRecord::ID => return Ok(Outcome::ReadDevices(request.into(), DeviceTable::SlToVl)),
            VlArbitrationRecord::ID => return Ok(Outcome::ReadDevices(request.into(), DeviceTable::VlArbitration)),
            GuidInfoRecord::ID => return Ok(Outcome::ReadDevices(request.into(), DeviceTable::Guids)),
            PKeyTableRecord::ID => {
                // Only for holders of the SA key (`osm_pkey_rec_rcv_process` in OpenSM).
                ensure_valid(request.trusted)?;
                return Ok(Outcome::ReadDevices(request.into(), DeviceTable::PKeys));
            }
            _ if records::is_quick(&request) => search(&request, &self.multicast_tables)?,
            _ => return Ok(Outcome::Search(request.into())),
        };
        Ok(Outcome::Reply(reply))
    }

    fn change(&mut self, request: &Request) -> Answer {
        let limits = &self.config.sa;
        let groups = &mut self.groups;
        let reply = match (request.header.method, request.header.attribute) {
            (Method::SET, McMemberRecord::ID) => joins::join(request, groups, &mut self.refused_joins, limits),
            (Method::DELETE, McMemberRecord::ID) => joins::leave(request, groups),
            (Method::SET, ServiceRecord::ID) => self.services.register(request, limits),
            (Method::DELETE, ServiceRecord::ID) => self.services.delete(request),
            (Method::SET, GuidInfoRecord::ID) => self.guid_tables.set(request, groups),
            (Method::DELETE, GuidInfoRecord::ID) => self.guid_tables.delete(request, groups),
            (Method::SET, InformInfo::ID) => self.subscriptions.set(request, limits),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }?;
        self.note_change();
        Ok(reply)
    }
}

/// Answers a request that needs only what has been published.
pub fn search(request: &Request, multicast_tables: &MulticastTables) -> Answer {
    if request.is_in_omni_path_dialect() {
        return omni_path::search(request, multicast_tables);
    }
    match request.header.attribute {
        PathRecord::ID => paths::between_ports(request, request.record()?),
        MultiPathRecord::ID if request.header.method == Method::GET_MULTI => paths::between_sets(request),
        NodeRecord::ID => records::nodes(request),
        PortInfoRecord::ID => records::port_infos(request),
        SwitchInfoRecord::ID => records::switch_infos(request),
        LinkRecord::ID => records::links(request),
        SmInfoRecord::ID => records::sm_infos(request),
        LinearForwardingRecord::ID => records::linear_tables(request),
        MulticastForwardingRecord::ID => records::multicast_tables(request, multicast_tables),
        _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
    }
}
