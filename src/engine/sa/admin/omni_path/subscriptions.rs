//! Subscriptions are kept in InfiniBand's records. These turn a request in Omni-Path's into one in those, and its reply
//! back.

use crate::engine::sa::admin::request::{Answer, Request};
use crate::wire::Attribute;
use crate::wire::mad::{Method, Status};
use crate::wire::opa::lids;
use crate::wire::opa::sa::InformInfoRecord;
use crate::wire::sa::{self, Mask, Matcher};

/// It asks for all, since the two records name a subscriber differently.
pub fn subscriptions_request(request: &Request) -> Request {
    let mut all = request.in_infiniband_dialect(&sa::InformInfoRecord::default(), Mask::ANY);
    all.header.method = Method::GET_TABLE;
    all
}

pub fn subscriptions_reply(request: &Request, reply: &[u8]) -> Answer {
    let record = |sa::InformInfoRecord { subscriber_gid, number, info }| {
        Some(InformInfoRecord {
            subscriber_lid: request.port_with_gid(subscriber_gid)?.lid,
            number,
            gid: info.gid,
            lid_begin: if info.lid_begin == sa::InformInfo::ANY_LID { lids::PERMISSIVE } else { info.lid_begin },
            lid_end: info.lid_end,
            generic: info.generic,
            subscribe: info.subscribe,
            notice_type: info.notice_type,
            trap: info.trap,
            qpn: info.qpn,
            response_time: info.response_time,
            producer: info.producer,
        })
    };
    let matcher = Matcher::new(&request.record::<InformInfoRecord>()?, request.mask);
    request.reply_with_matching(&matcher, records_in(reply)?.filter_map(record))
}

fn records_in<R: Attribute>(reply: &[u8]) -> Result<impl Iterator<Item = R>, Status> {
    let records = sa::records_in(reply, R::SIZE).map_err(|_| Status::SA_NO_RESOURCES)?;
    Ok(records.filter_map(|record| R::decode(record).ok()))
}
