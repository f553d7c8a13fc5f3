//! The simulated devices refuse what real ones do, or a manager that passes on them would prove nothing.

use fabtop::transport::client::{Client, RequestError};
use fabtop::types::{Lid, PKey, PortState};
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::opa::port_info::PortInfo;
use fabtop::wire::opa::tables::{PKeyTable, pkey_modifier};
use fabtop::wire::{Attribute, Layout};

use super::{directed, exchange};
use crate::counters::helpers::SMALL;
use crate::support::Lab;

const REFUSED: Result<(), RequestError> = Err(RequestError::Refused(Status::INVALID_VALUE));

async fn change_own_port(client: &Client, change: impl FnOnce(&mut PortInfo)) -> Result<(), RequestError> {
    let modifier = PortInfo::modifier(1, 1);
    let held = exchange(client, directed(&[], Method::GET, PortInfo::ID, modifier, &[])).await?;
    let mut info = PortInfo::decode(&held).unwrap().unchanged();
    change(&mut info);
    exchange(client, directed(&[], Method::SET, PortInfo::ID, modifier, &info.to_bytes())).await.map(drop)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_port_is_not_armed_before_its_configuration_has_started() {
    let lab = Lab::omni_path(SMALL);
    let port = lab.port("node00001", 1);
    let client = lab.client_at(port);
    let arm = |info: &mut PortInfo| {
        info.lid = Lid(1);
        info.sm_lid = Lid(1);
        info.states.state = PortState::ARMED;
    };
    assert_eq!(change_own_port(&client, arm).await, REFUSED);
    assert_eq!(lab.state_of(port), PortState::INIT);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_hfi_keeps_its_limited_management_key() {
    let lab = Lab::omni_path(SMALL);
    let port = lab.port("node00001", 1);
    let mut table = PKeyTable::default();
    table.pkeys[0] = PKey(0x8010);
    let set = directed(&[], Method::SET, PKeyTable::ID, pkey_modifier(0, 0, 1), &table.to_bytes());
    assert_eq!(exchange(&lab.client_at(port), set).await.map(drop), REFUSED);
    assert_eq!(lab.pkeys(port), [0x8001, 0x7fff, 0xffff]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_switch_gives_several_ports_at_once_but_none_that_it_lacks() {
    let lab = Lab::omni_path(SMALL);
    let client = lab.client_at(lab.port("node00001", 1));
    let ports = |first, count| directed(&[1], Method::GET, PortInfo::ID, PortInfo::modifier(first, count), &[]);
    let data = exchange(&client, ports(1, 4)).await.unwrap();
    let stride = PortInfo::SIZE.next_multiple_of(8);
    let neighbors: Vec<_> = data.chunks(stride).map(|port| PortInfo::decode(port).unwrap().neighbor_guid).collect();
    assert_eq!(neighbors, (1..=4).map(|port| lab.peer(lab.port("leaf000", port)).guid).collect::<Vec<_>>());
    assert_eq!(exchange(&client, ports(2, 4)).await.map(drop), REFUSED);
}
