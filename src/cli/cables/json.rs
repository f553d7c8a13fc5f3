//! What `fabtop cables --json` prints. A figure that is not known is null, and `unavailable` says why.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Map, Value, json};

use super::Cable;
use crate::api::telemetry::{End, Verdict};
use crate::model::fabric::Fabric;
use crate::model::phy::{Known, Light, Measure, dbm};
use crate::types::time;

/// Each cable is turned into JSON only as it is written, since a large fabric has a hundred thousand.
struct Document<'a> {
    fabric: &'a Fabric,
    cables: &'a [Cable],
}

pub(super) fn document<'a>(fabric: &'a Fabric, cables: &'a [Cable]) -> impl Serialize + 'a {
    Document { fabric, cables }
}

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        struct Cables<'a>(&'a Document<'a>);
        impl Serialize for Cables<'_> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_seq(self.0.cables.iter().map(|each| cable(self.0.fabric, each)))
            }
        }
        let mut map = to.serialize_map(Some(1))?;
        map.serialize_entry("cables", &Cables(self))?;
        map.end()
    }
}

fn cable(fabric: &Fabric, Cable { ranked, ends: [a, b] }: &Cable) -> Value {
    json!({
        "margin": ranked.margin.map(|margin| rounded(margin.decades.into())),
        "severity": (ranked.verdict != Verdict::NoFinding).then_some(ranked.verdict),
        "a": end(fabric, a),
        "b": end(fabric, b),
    })
}

#[derive(Default)]
struct Keys {
    values: Map<String, Value>,
    unavailable: Map<String, Value>,
}

impl Keys {
    fn put(&mut self, key: &str, value: Value) {
        self.values.insert(key.into(), value);
    }

    fn put_known<T>(&mut self, key: &str, known: &Known<T>, value: impl FnOnce(&T) -> Value) {
        if let Err(why) = known {
            self.unavailable.insert(key.into(), why.to_string().into());
        }
        self.put(key, known.as_ref().map_or(Value::Null, value));
    }
}

fn end(fabric: &Fabric, end: &End) -> Value {
    let phy = &end.phy;
    let mut keys = Keys::default();
    keys.put("guid", json!(end.port.guid));
    keys.put("port", json!(end.port.port));
    keys.put("name", json!(fabric.name_of(end.port.guid)));
    keys.put("label", json!(fabric.find(end.port).and_then(|at| fabric.faceplate(at))));
    keys.put("read_at", json!(phy.read_at.map(time::rfc3339)));
    keys.put("stale", json!(phy.stale.map(|why| why.to_string())));
    keys.put("margin", json!(end.margin.map(|margin| rounded(margin.decades.into()))));
    keys.put("findings", end.concerns.iter().map(ToString::to_string).collect());

    for measure in Measure::BIT_ERRORS {
        let rate = phy.rate(measure);
        keys.put_known(&format!("{measure}_ber"), &rate, |rate| json!(rate.ratio));
        keys.put(&format!("{measure}_ber_seconds"), json!(rate.ok().map(|rate| rate.span.as_secs())));
        keys.put(&format!("{measure}_ber_limit"), json!(end.limits.map(|limits| limits[measure as usize])));
    }
    keys.put_known("counts", &phy.signal.errors, |counts| {
        json!({
            "source": counts.source,
            "seconds": counts.elapsed.map(|elapsed| elapsed.as_secs()),
            "bits": counts.bits,
            "raw_by_lane": counts.raw_by_lane,
            "effective": counts.effective,
            "symbol": counts.symbol,
        })
    });
    keys.put_known("fec", &phy.link.fec, |fec| json!(fec.to_string()));
    keys.put_known("histogram", &phy.signal.histogram, |histogram| json!(histogram.bins));
    keys.put_known("retransmission", &phy.signal.retransmission, |counts| json!(counts));
    keys.put_known("last_down", &phy.link.last_down, |down| {
        json!(down.map(|down| json!({
            "by": down.blame.to_string(),
            "local_reason": down.local_reason.to_string(),
            "local_code": down.local_reason,
            "remote_reason": down.remote_reason.to_string(),
            "remote_code": down.remote_reason,
        })))
    });

    let module = &phy.link.module;
    keys.put_known("vendor", module, |module| json!(module.id.vendor));
    keys.put_known("part", module, |module| json!(module.id.part));
    keys.put_known("serial", module, |module| json!(module.id.serial));
    keys.put_known("kind", module, |module| json!(module.kind.to_string()));
    keys.put_known("form", module, |module| json!(module.form.to_string()));
    keys.put_known("metres", module, |module| json!(module.metres));

    keys.put_known("celsius", &phy.temperature(), |temperature| json!(rounded(temperature.celsius)));
    keys.put("celsius_alarm", json!(phy.temperature().ok().and_then(|temperature| temperature.limit)));
    keys.put_known("volts", &phy.signal.optics, |optics| json!(optics.volts));
    keys.put_known("bias_milliamps", &phy.signal.optics, |optics| {
        optics.bias_milliamps.iter().map(|&lane| rounded(lane)).collect()
    });
    keys.put_known("received_dbm", &phy.received_light(), |lanes| light(lanes));
    keys.put_known("sent_dbm", &phy.sent_light(), |lanes| light(lanes));

    keys.values.insert("unavailable".into(), keys.unavailable.into());
    keys.values.into()
}

fn light(light: &Light) -> Value {
    let in_dbm = |microwatts| rounded(dbm(microwatts));
    json!({
        "lanes": light.lanes.iter().map(|&lane| in_dbm(lane)).collect::<Vec<_>>(),
        "low_alarm": light.alarms.map(|(low, _)| in_dbm(low)),
        "high_alarm": light.alarms.map(|(_, high)| in_dbm(high)),
    })
}

fn rounded(figure: f64) -> f64 {
    (figure * 1000.0).round() / 1000.0
}
