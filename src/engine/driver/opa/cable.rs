//! What the module in a port says of itself and of its cable.

use super::OmniPath;
use crate::engine::driver::agent::Agent;
use crate::transport::client::RequestError;
use crate::types::PortNumber;
use crate::wire::Layout;
use crate::wire::field::Value;
use crate::wire::opa::cable::{CableInfo, ModuleIdentity, ModuleMonitors, Window};

pub struct Module {
    pub identity: ModuleIdentity,
    pub monitors: ModuleMonitors,
}

impl OmniPath {
    /// None if the module is no QSFP, whose memory is laid out otherwise.
    pub async fn read_module(&self, agent: Agent, port: PortNumber) -> Result<Option<Module>, RequestError> {
        const LENGTH: u8 = 64;
        let window =
            async |address| self.get_from::<CableInfo>(agent, Window { address, length: LENGTH }.modifier(port)).await;
        let monitors = ModuleMonitors::decode(&window(0).await?.data)?;
        if !ModuleIdentity::QSFP.contains(&monitors.identifier) {
            return Ok(None);
        }
        let first_half = window(ModuleIdentity::ADDRESS).await?;
        let second_half = window(ModuleIdentity::ADDRESS + u16::from(LENGTH)).await?;
        let identity = ModuleIdentity::decode(&[first_half.data, second_half.data].concat())?;
        Ok(Some(Module { identity, monitors }))
    }
}

impl Module {
    /// A module leaves at 0 what it does not measure, and that is left out here.
    pub fn facts(&self) -> Vec<(String, Value)> {
        let Self { identity, monitors } = self;
        let text = |bytes: &[u8]| Value::text(String::from_utf8_lossy(bytes).trim_end_matches([' ', '\0']));
        let is_optical = identity.technology < ModuleIdentity::FIRST_COPPER_TECHNOLOGY;
        let mut facts = vec![
            ("vendor", text(&identity.vendor)),
            ("part", text(&identity.part)),
            ("revision", text(&identity.revision)),
            ("serial", text(&identity.serial)),
            ("medium", Value::text(if is_optical { "optical" } else { "copper" })),
            ("length_m", Value::Number(identity.length.into())),
        ];
        if monitors.temperature != 0 {
            let celsius = f64::from(monitors.temperature.cast_signed()) / 256.0;
            facts.push(("temperature_c", Value::text(format_args!("{celsius:.2}"))));
        }
        if monitors.voltage != 0 {
            facts.push(("voltage_v", Value::text(format_args!("{:.2}", f64::from(monitors.voltage) / 1e4))));
        }
        if is_optical && monitors.rx_power != [0; 4] {
            let milliwatts = monitors.rx_power.map(|power| format!("{:.3}", f64::from(power) / 1e4));
            facts.push(("rx_power_mw", Value::Words(milliwatts.into())));
        }
        facts.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }
}
