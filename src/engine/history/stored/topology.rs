//! A topology: a line of JSON for the subnet, and then one for each node. Defaults are left out.
//!
//! Times are durations since 1970. Types and states are the numbers of NodeInfo, PortInfo and SMInfo.

use std::io::{self, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::blob;
use crate::model::event::HistoryError;

/// A node's GUID and a port's number.
pub type PortId = (u64, u8);
/// A node's place among the lines of nodes, and a port's number.
pub type PortIndex = (usize, u8);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Subnet {
    pub local: PortIndex,
    pub from_sa: bool,
    pub managers: Vec<Manager>,
    pub gaps: Vec<Gap>,
    pub duplicates: Vec<Duplicate>,
    pub lost_cables: Vec<LostCable>,
}

#[derive(Serialize, Deserialize)]
pub struct LostCable {
    pub ends: [KnownEnd; 2],
    pub last_up: Duration,
    pub forgotten: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownEnd {
    pub port: PortId,
    pub name: String,
    pub has_namesake: bool,
    pub kind: u8,
    pub system_guid: u64,
    /// The name of its model's labels.
    pub faceplate: Option<String>,
    pub is_disabled: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manager {
    pub port: PortId,
    pub port_guid: u64,
    pub lid: u32,
    pub priority: u8,
    pub state: u8,
    pub activity: u32,
    pub foreign_key: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Gap {
    pub port: PortId,
    pub why: String,
}

#[derive(Serialize, Deserialize)]
pub struct Duplicate {
    pub guid: u64,
    pub first: PortId,
    pub second: PortId,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub guid: u64,
    pub kind: u8,
    pub name: String,
    pub description: String,
    pub system_guid: u64,
    pub vendor_id: u32,
    pub device_id: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub internal: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub enhanced_port0: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub stale: bool,
    /// By number, from 0.
    pub ports: Vec<Port>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Port {
    #[serde(skip_serializing_if = "is_default")]
    pub known: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub guid: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub lid: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub lmc: u8,
    pub state: u8,
    pub physical_state: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<NameOrCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<NameOrCode>,
    /// Masks of what it supports and has enabled, in PortInfo's bits.
    pub widths: u8,
    pub speeds: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub fdr10: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu_bytes: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<PortIndex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<LostPeer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded: Option<Exclusion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<Link>,
    #[serde(skip_serializing_if = "is_default")]
    pub drained: bool,
    /// It is drained, and routes use it all the same.
    #[serde(skip_serializing_if = "is_default")]
    pub still_needed: bool,
}

/// What an Omni-Path port tells of its link. The reasons are the codes of PortInfo.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// Those that it trained with, those that still send, and those that still receive.
    pub lanes: [u8; 3],
    /// Its own, and its neighbour's.
    pub down_reasons: [u8; 2],
}

/// Such as `4x` or `HDR`, or the device's own code if fabtop had no name for it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum NameOrCode {
    Name(String),
    Code(u16),
}

#[derive(Serialize, Deserialize)]
pub struct LostPeer {
    pub port: PortId,
    pub name: String,
    pub since: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Exclusion {
    pub until: Option<Duration>,
    pub reason: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn pack(subnet: &Subnet, nodes: impl Iterator<Item = Node>) -> io::Result<Vec<u8>> {
    blob::compress(|out| {
        write_line(out, subnet)?;
        for node in nodes {
            write_line(out, &node)?;
        }
        Ok(())
    })
}

fn write_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Each node goes through `convert` as it is read, so that a large fabric is never in memory twice.
pub fn unpack<T>(blob: &[u8], convert: impl Fn(Node) -> T) -> Result<(Subnet, Vec<T>), HistoryError> {
    let text = blob::decompress(blob)?;
    let mut json = serde_json::Deserializer::from_slice(&text);
    let subnet = Subnet::deserialize(&mut json).map_err(blob::damaged)?;
    let nodes: Result<Vec<T>, _> = json.into_iter().map(|node| node.map(&convert)).collect();
    Ok((subnet, nodes.map_err(blob::damaged)?))
}
