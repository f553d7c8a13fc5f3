//! Alias GUIDs, as the mlx4 driver registers them for its virtual functions.

use fabtop::sim::Fault;
use fabtop::types::{Gid, Guid};
use fabtop::wire::Attribute;
use fabtop::wire::Layout;
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::{self, GuidInfoRecord, Mask, PathRecord, guid_info_bit as bit};

use crate::sa::host::{Host, SA_KEY, group};
use crate::sa::site::{PLAIN_IPOIB, Site};
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

const ALIAS: Guid = Guid(0x0002_c903_0bad_cafe);

impl Host {
    /// Sets or deletes one GUID of `owner`'s table, and returns what the reply has there.
    async fn change_guid(&self, method: Method, owner: &Host, index: u8, guid: Guid) -> Result<Guid, Status> {
        let slot = index % 8;
        let mut record = GuidInfoRecord { lid: owner.lid(), block: index / 8, ..Default::default() };
        record.guids[usize::from(slot)] = guid;
        let mask = Mask::of(&[bit::LID, bit::BLOCK, bit::FIRST_GUID + slot]);
        let mad = sa::request(method, GuidInfoRecord::ID, mask, self.key, &record.to_bytes());
        Ok(self.send::<GuidInfoRecord>(mad).await?[0].guids[usize::from(slot)])
    }

    async fn set_guid(&self, index: u8, guid: Guid) -> Result<Guid, Status> {
        self.change_guid(Method::SET, self, index, guid).await
    }

    /// What the port itself holds.
    async fn guid_on_port(&self, index: usize) -> Guid {
        wait(1).await;
        let blocks = self.table(GuidInfoRecord { lid: self.lid(), ..Default::default() }, "lid").await.unwrap();
        blocks[index / 8].guids[index % 8]
    }

    fn virtual_function(&self, alias: Guid) -> Self {
        Self { gid: Gid::new(Gid::DEFAULT_PREFIX, alias), ..self.clone() }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_alias_is_written_to_its_port_and_serves_in_joins_and_paths_until_it_is_deleted() {
    let lab = Lab::shape(TREE);
    let _manager = lab.manager().await;
    let host = lab.host(5);
    let peer = lab.host(20);
    assert_eq!(host.guid_on_port(9).await, Guid(0));
    assert_eq!(host.set_guid(9, ALIAS).await, Ok(ALIAS));
    assert_eq!(host.guid_on_port(9).await, ALIAS);

    let function = host.virtual_function(ALIAS);
    let path = peer.paths(&function, PathRecord::default(), "").await[0];
    assert_eq!((path.dgid, path.dlid), (function.gid, host.lid()));
    assert_eq!(function.paths(&peer, PathRecord::default(), "").await[0].sgid, function.gid);

    let mlid = peer.create(group(1)).await.unwrap().mlid;
    assert_eq!(function.join(group(1)).await.unwrap().port_gid, function.gid);
    host.join(group(1)).await.unwrap();
    host.leave(group(1)).await.unwrap();
    wait(1).await;
    lab.assert_tree(&[host.clone(), peer.clone()], mlid);

    assert_eq!(host.change_guid(Method::DELETE, &host, 9, ALIAS).await, Err(Status::SA_DENIED), "it is in a group");
    function.leave(group(1)).await.unwrap();
    assert_eq!(host.change_guid(Method::DELETE, &host, 9, ALIAS).await, Ok(Guid(0)));
    assert_eq!(host.guid_on_port(9).await, Guid(0));
    assert_eq!(peer.paths(&function, PathRecord::default(), "").await, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_guid_belongs_to_one_port_and_a_table_to_its_own() {
    let lab = Lab::shape(TREE);
    let _manager = lab.manager().await;
    let host = lab.host(5);
    let other = lab.host(20);
    host.set_guid(1, ALIAS).await.unwrap();
    assert_eq!(other.set_guid(1, ALIAS).await, Ok(Guid(0)), "another port's alias");
    assert_eq!(other.set_guid(1, host.gid.guid()).await, Ok(Guid(0)), "another port's own GUID");
    assert_eq!(host.set_guid(0, Guid(7)).await, Err(Status::SA_INVALID_REQUEST));
    assert_eq!(host.set_guid(32, Guid(7)).await, Err(Status::SA_NO_RECORDS));
    assert_eq!(other.change_guid(Method::SET, &host, 2, Guid(7)).await, Err(Status::SA_DENIED));
    assert_eq!(other.with_key(SA_KEY).change_guid(Method::SET, &host, 2, Guid(7)).await, Ok(Guid(7)));

    lab.fault(Fault::Pull { port: host.port });
    wait(3).await;
    assert_eq!(other.set_guid(1, ALIAS).await, Ok(ALIAS), "the guest has moved");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn aliases_outlast_a_restart_and_an_assigned_one_is_the_same_from_every_master() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let first = site.start(&lab).await;
    let host = lab.host(5);
    let assigned = host.set_guid(1, Guid(0)).await.unwrap();
    assert_eq!(assigned.0 >> 40, 0x00_1405);
    assert_ne!(lab.host(6).set_guid(1, Guid(0)).await, Ok(assigned));
    let function = host.virtual_function(assigned);
    function.create(group(1)).await.unwrap();
    first.stop().await;

    let second = site.start(&lab).await;
    assert_eq!(lab.host(20).paths(&function, PathRecord::default(), "").await[0].dlid, host.lid());
    assert_eq!(host.members_of(group(1)).await[0].port_gid, function.gid);
    second.stop().await;

    let _without_records = lab.manager().await;
    assert_eq!(host.set_guid(1, Guid(0)).await, Ok(assigned));
}
