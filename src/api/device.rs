//! What a device itself says of one attribute, whatever the last sweep or the SA believe.

use serde::{Deserialize, Serialize};

use super::fields::{Value, same_word};
use crate::model::fabric::Fabric;
use crate::types::{DirectedRoute, Lid, PortId, PortNumber};

super::requests!(Device {
    Get => Reading,
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Get {
    pub attribute: Attribute,
    pub target: Target,
}

macro_rules! attributes {
    ($($variant:ident: $name:literal, $aliases:expr, $about:literal;)*) => {
        /// What can be asked for. The names and aliases are smpquery's, where it has the attribute.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Attribute {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Attribute {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn aliases(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &$aliases,)* }
            }

            pub fn about(self) -> &'static str {
                match self { $(Self::$variant => $about,)* }
            }
        }
    };
}

attributes! {
    PortInfo: "portinfo", ["PI"], "a port's state, rates, VLs and limits";
    NodeInfo: "nodeinfo", ["NI"], "a node's type, GUIDs and number of ports";
    NodeDescription: "nodedesc", ["ND", "NodeDescription"], "the name that a node gives itself";
    SwitchInfo: "switchinfo", ["SI"], "a switch's table sizes and settings";
    PKeys: "pkeys", ["PKeyTable", "pkey"], "the partitions in a port's table";
    SlToVl: "sl2vl", ["SL2VLTable"], "the VL of each service level, out of a port";
    VlArbitration: "vlarb", ["VLArbitration"], "how a port shares its link among the VLs";
    Guids: "guids", ["GI", "GUIDInfo"], "a port's own GUID and its aliases";
    Lft: "lft", ["LinearForwardingTable", "routes"], "a switch's exit port for each LID";
    Mft: "mft", ["MulticastForwardingTable"], "a switch's exit ports for each multicast LID";
    SmInfo: "sminfo", ["SMI"], "the state and priority of the SM on a port";
    MellanoxPortInfo: "mepi", ["MlnxExtPortInfo"], "FDR10, on Mellanox's older devices";
    BufferControl: "bfrctrl", ["BufferControlTable"], "the credits of each VL, on Omni-Path";
    PortStatus: "portstatus", ["PS"], "every counter of a port and its link quality, on Omni-Path";
    CableInfo: "cableinfo", ["CI"], "the make, serial number and health of a cable, on Omni-Path";
}

impl Attribute {
    /// The error lists the right names.
    pub fn named(text: &str) -> Result<Self, String> {
        let is_named =
            |known: &Self| [known.name()].iter().chain(known.aliases()).any(|name| same_word(name, text.trim()));
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
            let names: Vec<&str> = Self::ALL.iter().map(|known| known.name()).collect();
            format!("no attribute is named {text:?}: use {}", names.join(", "))
        })
    }

    pub fn is_of_switches(self) -> bool {
        matches!(self, Self::SwitchInfo | Self::Lft | Self::Mft)
    }

    /// Whether it tells who is in a partition or a group, which an SA tells only those who have its key.
    pub fn shows_members(self) -> bool {
        matches!(self, Self::PKeys | Self::Mft)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Port(PortId),
    /// Whoever is at the end of a directed route. It needs no sweep. Without a port it is the end port that answers.
    Route {
        exits: Vec<PortNumber>,
        port: Option<PortNumber>,
    },
}

impl Target {
    /// Reads `NODE[:PORT]`, or a directed route in place of NODE.
    pub fn parse(text: &str, fabric: &Fabric) -> Result<Self, String> {
        match Self::parse_route(text) {
            Some(route) => route,
            None => fabric.resolve_port(text).map(|at| Self::Port(fabric.id(at))),
        }
    }

    /// None unless the text begins as a directed route does: with 0, which is nobody's LID.
    pub fn parse_route(text: &str) -> Option<Result<Self, String>> {
        let text = text.trim();
        let (route, port) = text.split_once(':').map_or((text, None), |(route, port)| (route, Some(port)));
        let mut hops = route.split(',').map(str::trim);
        if hops.next() != Some("0") {
            return None;
        }
        let exits: Result<Vec<PortNumber>, _> = hops.map(str::parse).collect();
        Some(match (exits, port.map(|port| port.trim().parse()).transpose()) {
            (Ok(exits), Ok(port)) if DirectedRoute::new(&exits).is_some() => Ok(Self::Route { exits, port }),
            _ => Err(format!(
                "{text:?} is not a directed route of up to {} hops, such as 0,1,17 or with a port 0,1,17:3",
                DirectedRoute::MAX_HOPS
            )),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub attribute: Attribute,
    /// Whom it is about, by the device's own word.
    pub port: PortId,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// By name, in the order of the layout. No key is among them.
    Fields(Vec<(String, Value)>),
    /// The LIDs that a switch forwards, each with its exit.
    Routes(Vec<(Lid, PortNumber)>),
    Table(Table),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Table {
    pub fn new<const N: usize>(columns: [&str; N], rows: impl IntoIterator<Item = [Value; N]>) -> Self {
        Self { columns: columns.map(String::from).into(), rows: rows.into_iter().map(Vec::from).collect() }
    }
}

impl Content {
    /// `fabric` says whose each LID is.
    pub fn to_table(&self, fabric: &Fabric) -> Table {
        match self {
            Self::Fields(fields) => {
                Table::new(["field", "value"], fields.iter().map(|(name, value)| [Value::text(name), value.clone()]))
            }
            Self::Routes(routes) => {
                let row = |&(lid, port): &(Lid, PortNumber)| {
                    let owner = fabric.port_at(lid);
                    let guid = owner.map(|at| fabric[at].guid.to_string()).unwrap_or_default();
                    let name = owner.map(|at| fabric.label(at)).unwrap_or_default();
                    [Value::Number(lid.0.into()), Value::Number(port.into()), Value::text(guid), Value::text(name)]
                };
                Table::new(["lid", "port", "port_guid", "destination"], routes.iter().map(row))
            }
            Self::Table(table) => table.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smpquerys_names_hold() {
        assert_eq!(Attribute::named("PortInfo"), Ok(Attribute::PortInfo));
        assert_eq!(Attribute::named("SL2VLTable"), Ok(Attribute::SlToVl));
        assert!(Attribute::named("port").unwrap_err().contains("use portinfo, nodeinfo"));
    }

    #[test]
    fn a_route_is_told_from_a_lid_and_a_guid() {
        let route = |exits: &[u8], port| Some(Ok(Target::Route { exits: exits.into(), port }));
        assert_eq!(Target::parse_route("0"), route(&[], None));
        assert_eq!(Target::parse_route("0,1, 17:3"), route(&[1, 17], Some(3)));
        for other in ["7", "7:1", "0x2c9", "007"] {
            assert_eq!(Target::parse_route(other), None, "{other}");
        }
        for wrong in ["0,", "0,256", "0,1:x", &format!("0{}", ",1".repeat(64))] {
            assert!(Target::parse_route(wrong).unwrap().unwrap_err().contains("such as 0,1,17"), "{wrong}");
        }
    }
}
