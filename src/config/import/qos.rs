//! The number of VLs, and the tables for each kind of port, as `qos_build_config` in OpenSM's `osm_qos.c` fills them.

use toml::Value;

use super::draft::Draft;
use super::note::Reason;
use crate::formats::opensm;

/// What `max_op_vls` 1 to 5 stand for.
const DATA_VLS: [u8; 5] = [1, 2, 4, 8, 15];

/// The start of each set of options, with its section of the config. The first is for every port.
const KINDS: [(&str, &str); 6] = [
    ("qos", "sm.qos"),
    ("qos_ca", "sm.qos.adapters"),
    ("qos_rtr", "sm.qos.routers"),
    ("qos_sw0", "sm.qos.switch_port0"),
    ("qos_swe", "sm.qos.switch_ports"),
    ("qos_sw2sw", "sm.qos.between_switches"),
];

/// One option of a set. `max_vls` is not among them, since OpenSM sets no port by it.
struct Part {
    ending: &'static str,
    key: &'static str,
    /// What OpenSM writes when no option says otherwise (`OSM_DEFAULT_QOS_*`).
    default: &'static str,
    example: &'static str,
    read: fn(&str) -> Option<Value>,
}

const PARTS: [Part; 4] = [
    Part { ending: "high_limit", key: "high_limit", default: "0", example: "255", read: high_limit },
    Part {
        ending: "sl2vl",
        key: "sl_to_vl",
        default: "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,7",
        example: "0,1,2,3,0,1,2,3,0,1,2,3,0,1,2,15",
        read: vls_of_levels,
    },
    Part {
        ending: "vlarb_high",
        key: "arbitration_high",
        default: "0:4,1:0,2:0,3:0,4:0,5:0,6:0,7:0,8:0,9:0,10:0,11:0,12:0,13:0,14:0",
        example: "0:255,1:64",
        read: weights,
    },
    Part {
        ending: "vlarb_low",
        key: "arbitration_low",
        default: "0:0,1:4,2:4,3:4,4:4,5:4,6:4,7:4,8:4,9:4,10:4,11:4,12:4,13:4,14:4",
        example: "0:255,1:64",
        read: weights,
    },
];

pub fn carry(draft: &mut Draft) {
    let is_on = draft.is_true("qos");
    // OpenSM takes a higher code for no limit.
    if draft.number("max_op_vls") < 5
        && let Some(code) = draft.number_in("max_op_vls", 1..=5)
    {
        draft.set("sm.qos.max_vls", DATA_VLS[code as usize - 1], "max_op_vls");
        if !is_on {
            draft.set("sm.qos.partition_sl", false, "qos");
        }
    }
    for (index, (start, section)) in KINDS.into_iter().enumerate() {
        for part in &PARTS {
            let option = format!("{start}_{}", part.ending);
            let key = format!("{section}.{}", part.key);
            match given(draft, &option, part, is_on) {
                Some(value) => draft.set(&key, value, &option),
                None if is_on && index == 0 => {
                    if let Some(default) = (part.read)(part.default) {
                        draft.set(&key, default, "OpenSM's default with qos TRUE");
                    }
                }
                None => {}
            }
        }
    }
}

fn given(draft: &mut Draft, option: &str, part: &Part, is_on: bool) -> Option<Value> {
    if draft.is_default(option) {
        return None;
    }
    if !is_on {
        draft.note(option, Reason::QosIsOff);
        return None;
    }
    let value = (part.read)(draft.text(option));
    if value.is_none() {
        draft.note(option, Reason::BadValue { example: part.example });
    }
    value
}

fn byte(text: &str) -> Option<u8> {
    opensm::number(text.trim())?.try_into().ok()
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.trim_end_matches([',', ' ']).split(',')
}

fn high_limit(text: &str) -> Option<Value> {
    byte(text).map(Value::from)
}

/// A short list leaves the other service levels on VL0.
fn vls_of_levels(list: &str) -> Option<Value> {
    let mut vls: Vec<u8> = entries(list).take(16).map(|vl| byte(vl).filter(|&vl| vl <= 15)).collect::<Option<_>>()?;
    vls.resize(16, 0);
    Some(vls.into())
}

fn weights(list: &str) -> Option<Value> {
    let pair = |entry: &str| {
        let (vl, weight) = entry.split_once(':')?;
        // As `parse_vlarb_entry` does, since VL15 takes no part in arbitration.
        Some(vec![byte(vl)? % 15, byte(weight)?])
    };
    entries(list).take(64).map(pair).collect::<Option<Vec<_>>>().map(Value::from)
}
