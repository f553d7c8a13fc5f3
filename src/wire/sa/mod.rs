//! Subnet administration (SA): its header and its records.

mod catalog;
mod header;
pub mod inform;
mod mask;
mod matcher;
pub mod multicast;
pub mod path;
mod rate;
mod records;
mod reply;
pub mod service;

use super::mad::ClassPortInfo;
pub use catalog::RecordType;
pub use header::{DATA, RMPP_ACTIVE, SaHeader, attribute_offset, request, stride};
pub use inform::{InformInfo, InformInfoRecord, Notice, Report, Trap};
pub use mask::Mask;
pub use matcher::Matcher;
pub use multicast::McMemberRecord;
pub use path::{MultiPathRecord, PathRecord, Selector};
pub use rate::{PathRate, RateSet};
pub use records::*;
pub use reply::{MalformedReply, records_in};
pub use service::ServiceRecord;

super::layout::catalogue!(
    ClassPortInfo,
    Report,
    InformInfo,
    NodeRecord,
    PortInfoRecord,
    SlToVlRecord,
    SwitchInfoRecord,
    LinearForwardingRecord,
    MulticastForwardingRecord,
    SmInfoRecord,
    LinkRecord,
    GuidInfoRecord,
    ServiceRecord,
    PKeyTableRecord,
    PathRecord,
    VlArbitrationRecord,
    McMemberRecord,
    MultiPathRecord,
    InformInfoRecord,
);
