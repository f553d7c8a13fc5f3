//! A host that speaks to the SA in raw MADs, as its kernel would.

use std::time::Duration;

use fabtop::config::transport::Settings;
use fabtop::sim::Fault;
use fabtop::transport::Address;
use fabtop::transport::client::{Client, Policy};
use fabtop::types::{Gid, Key, Lid, PKey, PortId};
use fabtop::wire::mad::{Header, Method, Status};
use fabtop::wire::sa::multicast::{LINK_LOCAL, broadcast_gid, join};
use fabtop::wire::sa::{self, Mask, McMemberRecord, PathRecord, SaHeader};
use fabtop::wire::{Attribute, Layout};

use crate::support::Lab;
use crate::support::shorthands::wait;

pub const SA_KEY: Key = Key(1);
/// node00005 is a full member of `storage`, and all other adapters are limited ones. Only node00005 and node00009 are
/// in `secret`. In the default partition all but the SM are limited.
pub const PARTITIONS: &str = "sm.partition = [
    { name = 'storage', pkey = 0x10, ipoib = true, limited = ['ALL_CAS'], full = ['0x0002c90300100009'] },
    { name = 'secret', pkey = 0x20, full = ['0x0002c90300100009', '0x0002c90300100011'] },
]";

#[derive(Clone)]
pub struct Host {
    pub client: Client,
    pub port: PortId,
    pub gid: Gid,
    pub key: Key,
}

impl Lab {
    /// `node00001` is number 1.
    pub fn host(&self, number: u32) -> Host {
        let port = self.port(&format!("node{number:05}"), 1);
        let client = Client::new(self.sim.attach(Some(port)).unwrap(), &Settings::default());
        tokio::task::spawn_local(client.clone().run());
        let gid = Gid::new(Gid::DEFAULT_PREFIX, client.transport().local_port().port_guid);
        Host { client, port, gid, key: Key(0) }
    }

    /// Takes a host's link down, and lets it train again.
    pub async fn bounce(&self, host: &Host) {
        self.fault(Fault::Pull { port: host.port });
        self.fault(Fault::Plug { port: host.port });
        wait(3).await;
    }
}

pub fn broadcast() -> Gid {
    broadcast_gid(PKey::DEFAULT, LINK_LOCAL)
}

pub fn group(number: u32) -> Gid {
    Gid(0xff12_1234 << 96 | u128::from(number))
}

impl Host {
    pub fn with_key(&self, key: Key) -> Self {
        Self { key, ..self.clone() }
    }

    pub fn lid(&self) -> Lid {
        self.client.transport().local_port().lid
    }

    pub fn sa(&self) -> Address {
        self.client.service(self.client.transport().local_port().sm_lid)
    }

    /// None if no reply comes.
    pub async fn exchange(&self, mad: Vec<u8>) -> Option<Vec<u8>> {
        self.client.request(self.sa(), mad, Some(Policy::once(Duration::from_secs(2)))).await.ok()
    }

    pub async fn send<R: Layout>(&self, mad: Vec<u8>) -> Result<Vec<R>, Status> {
        let reply = self.exchange(mad).await.expect("the SA should answer");
        let header = Header::decode(&reply).unwrap();
        let sa = SaHeader::decode(&reply).unwrap();
        if header.status != Status::OK {
            return Err(header.status);
        }
        let most = if sa.rmpp_flags & sa::RMPP_ACTIVE == 0 { 1 } else { usize::MAX };
        let records = reply[sa::DATA..].chunks(usize::from(sa.attribute_offset.max(1)) * 8).take(most);
        Ok(records.map(|record| R::decode(record).unwrap()).collect())
    }

    /// `fields` are those that count, parted by spaces.
    pub fn request<R: Attribute>(&self, method: Method, record: &R, fields: &str) -> Vec<u8> {
        let names: Vec<&str> = fields.split_whitespace().collect();
        assert!(names.iter().all(|name| R::fields().iter().any(|field| field.name == *name)), "{fields}");
        sa::request(method, R::ID, Mask::named::<R>(&names), self.key, &record.to_bytes())
    }

    pub async fn ask<R: Attribute>(&self, method: Method, record: R, fields: &str) -> Result<R, Status> {
        Ok(self.send(self.request(method, &record, fields)).await?.remove(0))
    }

    pub async fn table<R: Attribute>(&self, record: R, fields: &str) -> Result<Vec<R>, Status> {
        self.send(self.request(Method::GET_TABLE, &record, fields)).await
    }

    pub async fn all<R: Attribute + Default>(&self) -> Vec<R> {
        self.table(R::default(), "").await.unwrap()
    }

    /// The paths to `to` that meet `wanted` in `fields`.
    pub async fn paths(&self, to: &Host, wanted: PathRecord, fields: &str) -> Vec<PathRecord> {
        self.table(PathRecord { sgid: self.gid, dgid: to.gid, ..wanted }, &format!("sgid dgid {fields}")).await.unwrap()
    }

    pub fn membership(&self, mgid: Gid) -> McMemberRecord {
        McMemberRecord { mgid, port_gid: self.gid, join_state: join::FULL, pkey: PKey::DEFAULT, ..Default::default() }
    }

    pub async fn join(&self, mgid: Gid) -> Result<McMemberRecord, Status> {
        self.ask(Method::SET, self.membership(mgid), TO_JOIN).await
    }

    pub async fn create(&self, mgid: Gid) -> Result<McMemberRecord, Status> {
        self.ask(Method::SET, self.membership(mgid), TO_CREATE).await
    }

    /// Joins or creates a group with the parameters of the broadcast group, as `ipoib_mcast_join` does.
    pub async fn join_like(&self, broadcast: &McMemberRecord, mgid: Gid) -> Result<McMemberRecord, Status> {
        let record = McMemberRecord { mgid, port_gid: self.gid, join_state: join::FULL, ..*broadcast };
        self.ask(Method::SET, record, &format!("{TO_CREATE} mtu mtu_selector rate rate_selector hop_limit")).await
    }

    pub async fn members_of(&self, mgid: Gid) -> Vec<McMemberRecord> {
        self.with_key(SA_KEY).table(McMemberRecord { mgid, ..Default::default() }, "mgid").await.unwrap()
    }

    pub async fn leave(&self, mgid: Gid) -> Result<McMemberRecord, Status> {
        self.ask(Method::DELETE, self.membership(mgid), TO_JOIN).await
    }
}

pub const TO_JOIN: &str = "mgid port_gid join_state";
pub const TO_CREATE: &str = "mgid port_gid join_state qkey pkey sl flow_label traffic_class";
