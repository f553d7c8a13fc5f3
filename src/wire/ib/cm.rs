//! The connection manager's messages, by which two hosts set up a pair of QPs. fabtop only reads them.
//!
//! The layouts are those of the kernel's `ibta_vol1_c12.h`. Each ends where the message's private data begins, or the
//! further information of a refusal.

use crate::types::codes::codes;
use crate::types::{Gid, Guid, Lid, Mtu, PKey};
use crate::wire::Attribute;
use crate::wire::field::Kind;
use crate::wire::layout::{catalogue, layout};
use crate::wire::sa::PathRate;

/// The class has no header of its own.
pub const DATA: usize = 24;

codes! {
    /// `enum ib_cm_rej_reason` in the kernel's `ib_cm.h`.
    pub struct RejectReason(u16) {
        NO_QP = 1 "no QP",
        NO_EEC = 2 "no EEC",
        NO_RESOURCES = 3 "no resources",
        TIMEOUT = 4 "timeout",
        UNSUPPORTED = 5 "unsupported",
        COMM_ID = 6 "invalid comm ID",
        COMM_INSTANCE = 7 "invalid comm instance",
        SERVICE_ID = 8 "invalid service ID",
        TRANSPORT = 9 "invalid transport type",
        STALE = 10 "stale connection",
        NO_RDC = 11 "no such RDC",
        GID = 12 "invalid GID",
        LID = 13 "invalid LID",
        SL = 14 "invalid SL",
        TRAFFIC_CLASS = 15 "invalid traffic class",
        HOP_LIMIT = 16 "invalid hop limit",
        RATE = 17 "invalid packet rate",
        ALTERNATE_GID = 18 "invalid alternate GID",
        ALTERNATE_LID = 19 "invalid alternate LID",
        ALTERNATE_SL = 20 "invalid alternate SL",
        ALTERNATE_TRAFFIC_CLASS = 21 "invalid alternate traffic class",
        ALTERNATE_HOP_LIMIT = 22 "invalid alternate hop limit",
        ALTERNATE_RATE = 23 "invalid alternate packet rate",
        PORT_AND_CM_REDIRECT = 24 "port and CM redirect",
        PORT_REDIRECT = 25 "port redirect",
        MTU = 26 "invalid MTU",
        RESPONDER_RESOURCES = 27 "too few responder resources",
        CONSUMER = 28 "by the application",
        RNR_RETRY = 29 "invalid RNR retry count",
        DUPLICATE_COMM_ID = 30 "duplicate comm ID",
        CLASS_VERSION = 31 "invalid class version",
        FLOW_LABEL = 32 "invalid flow label",
        ALTERNATE_FLOW_LABEL = 33 "invalid alternate flow label",
    }

    /// `enum ib_cm_sidr_status`.
    pub struct ServiceStatus(u8) {
        OK = 0 "ok",
        UNSUPPORTED = 1 "no such service",
        REJECTED = 2 "by the application",
        NO_QP = 3 "no QP",
        REDIRECT = 4 "redirect",
        VERSION = 5 "invalid class version",
    }

    pub struct Transport(u8) {
        RELIABLE = 0 "RC",
        UNRELIABLE = 1 "UC",
        RELIABLE_DATAGRAM = 2 "RD",
    }

    /// The message that a receipt or a refusal is about.
    pub struct Answered(u8) {
        REQUEST = 0 "request",
        REPLY = 1 "reply",
        OTHER = 2 "other",
    }
}

layout! {
    /// REQ. Timeouts are exponents of 4.096 µs.
    pub struct ConnectRequest[140] = 0x0010 {
        local_comm_id: u32 = (0, 32).hex(),
        service_id: u64 = (64, 64).hex(),
        local_ca_guid: Guid = (128, 64),
        local_qkey: u32 = (224, 32).hex(),
        local_qpn: u32 = (256, 24).hex(),
        responder_resources: u8 = (280, 8),
        local_eecn: u32 = (288, 24),
        initiator_depth: u8 = (312, 8),
        remote_eecn: u32 = (320, 24),
        remote_response_timeout: u8 = (344, 5),
        transport: Transport = (349, 2),
        flow_control: bool = (351, 1),
        starting_psn: u32 = (352, 24).hex(),
        local_response_timeout: u8 = (376, 5),
        retry_count: u8 = (381, 3),
        pkey: PKey = (384, 16),
        mtu: Mtu = (400, 4),
        rdc_exists: bool = (404, 1),
        rnr_retry_count: u8 = (405, 3),
        max_cm_retries: u8 = (408, 4),
        srq: bool = (412, 1),
        extended_transport: u8 = (413, 3),
        local_lid: Lid = (416, 16),
        remote_lid: Lid = (432, 16),
        local_gid: Gid = (448, 128),
        remote_gid: Gid = (576, 128),
        flow_label: u32 = (704, 20),
        rate: PathRate = (730, 6),
        traffic_class: u8 = (736, 8),
        hop_limit: u8 = (744, 8),
        sl: u8 = (752, 4),
        subnet_local: bool = (756, 1),
        ack_timeout: u8 = (760, 5),
        alternate_local_lid: Lid = (768, 16),
        alternate_remote_lid: Lid = (784, 16),
        alternate_local_gid: Gid = (800, 128),
        alternate_remote_gid: Gid = (928, 128),
        alternate_flow_label: u32 = (1056, 20),
        alternate_rate: PathRate = (1082, 6),
        alternate_traffic_class: u8 = (1088, 8),
        alternate_hop_limit: u8 = (1096, 8),
        alternate_sl: u8 = (1104, 4),
        alternate_subnet_local: bool = (1108, 1),
        alternate_ack_timeout: u8 = (1112, 5),
    }

    /// MRA: the answer will take longer.
    pub struct MessageReceipt[10] = 0x0011 {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
        answered: Answered = (64, 2),
        service_timeout: u8 = (72, 5),
    }

    /// REJ.
    pub struct ConnectReject[12] = 0x0012 {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
        answered: Answered = (64, 2),
        information_length: u8 = (72, 7),
        reason: RejectReason = (80, 16),
    }

    /// REP.
    pub struct ConnectReply[36] = 0x0013 {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
        local_qkey: u32 = (64, 32).hex(),
        local_qpn: u32 = (96, 24).hex(),
        local_eecn: u32 = (128, 24),
        starting_psn: u32 = (160, 24).hex(),
        responder_resources: u8 = (192, 8),
        initiator_depth: u8 = (200, 8),
        target_ack_delay: u8 = (208, 5),
        failover_accepted: u8 = (213, 2),
        flow_control: bool = (215, 1),
        rnr_retry_count: u8 = (216, 3),
        srq: bool = (219, 1),
        local_ca_guid: Guid = (224, 64),
    }

    /// RTU.
    pub struct ReadyToUse[8] = 0x0014 {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
    }

    /// DREQ.
    pub struct DisconnectRequest[12] = 0x0015 {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
        remote_qpn: u32 = (64, 24).hex(),
    }

    /// DREP.
    pub struct DisconnectReply[8] = 0x0016 {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
    }

    /// SIDR_REQ: which QP takes the datagrams of a service.
    pub struct ServiceRequest[16] = 0x0017 {
        request_id: u32 = (0, 32).hex(),
        pkey: PKey = (32, 16),
        service_id: u64 = (64, 64).hex(),
    }

    /// SIDR_REP.
    pub struct ServiceReply[24] = 0x0018 {
        request_id: u32 = (0, 32).hex(),
        service_status: ServiceStatus = (32, 8),
        information_length: u8 = (40, 8),
        qpn: u32 = (64, 24).hex(),
        service_id: u64 = (96, 64).hex(),
        qkey: u32 = (160, 32).hex(),
    }

    /// LAP.
    pub struct AlternatePathRequest[64] = 0x0019 {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
        remote_qpn: u32 = (96, 24).hex(),
        remote_response_timeout: u8 = (120, 5),
        local_lid: Lid = (160, 16),
        remote_lid: Lid = (176, 16),
        local_gid: Gid = (192, 128),
        remote_gid: Gid = (320, 128),
        flow_label: u32 = (448, 20),
        traffic_class: u8 = (472, 8),
        hop_limit: u8 = (480, 8),
        rate: PathRate = (490, 6),
        sl: u8 = (496, 4),
        subnet_local: bool = (500, 1),
        ack_timeout: u8 = (504, 5),
    }

    /// APR.
    pub struct AlternatePathReply[12] = 0x001a {
        local_comm_id: u32 = (0, 32).hex(),
        remote_comm_id: u32 = (32, 32).hex(),
        information_length: u8 = (64, 8),
        /// 0 if the path was taken.
        path_status: u8 = (72, 8),
    }

    /// With this RDMA CM begins the private data of a request (`struct cma_hdr` in the kernel's `cma.c`).
    pub struct Ipv4Addresses[36] {
        ip_version: u8 = (8, 4),
        source_port: u16 = (16, 16),
        source_ip: u32 = (128, 32).kind(Kind::Ipv4),
        destination_ip: u32 = (256, 32).kind(Kind::Ipv4),
    }

    /// The same, for the other version of IP.
    pub struct Ipv6Addresses[36] {
        ip_version: u8 = (8, 4),
        source_port: u16 = (16, 16),
        source_ip: Gid = (32, 128),
        destination_ip: Gid = (160, 128),
    }
}

catalogue!(
    ConnectRequest,
    MessageReceipt,
    ConnectReject,
    ConnectReply,
    ReadyToUse,
    DisconnectRequest,
    DisconnectReply,
    ServiceRequest,
    ServiceReply,
    AlternatePathRequest,
    AlternatePathReply,
);

/// Every message is a Send, so only its attribute tells whether an answer is due. That has the same transaction id.
pub fn is_request(attribute: u16) -> bool {
    matches!(attribute, ConnectRequest::ID | DisconnectRequest::ID | ServiceRequest::ID | AlternatePathRequest::ID)
}

pub fn is_reply(attribute: u16) -> bool {
    let replies = [ConnectReply::ID, ConnectReject::ID, DisconnectReply::ID, ServiceReply::ID, AlternatePathReply::ID];
    replies.contains(&attribute)
}

/// The port of a service of RDMA CM. Its id is a 1, a byte for the protocol, and the port (`RDMA_IB_IP_PS_*`).
pub fn ip_port(service_id: u64) -> Option<u16> {
    let [.., high, low] = service_id.to_be_bytes();
    (service_id >> 24 == 1).then_some(u16::from_be_bytes([high, low]))
}
