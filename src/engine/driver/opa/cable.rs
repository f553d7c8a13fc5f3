//! What the module in a port says of itself and of its cable.

use super::OmniPath;
use crate::engine::driver::agent::Agent;
use crate::transport::client::RequestError;
use crate::types::PortNumber;
use crate::wire::Layout;
use crate::wire::field::Value;
use crate::wire::opa::cable::{CableInfo, ModuleIdentity, ModuleMonitors, Window};

const WINDOW_LENGTH: u8 = 64;

pub struct Module {
    pub identity: ModuleIdentity,
    pub monitors: ModuleMonitors,
}

impl OmniPath {
    /// None if the module is no QSFP, whose memory is laid out otherwise.
    pub async fn read_module(&self, agent: Agent, port: PortNumber) -> Result<Option<Module>, RequestError> {
        let monitors = self.read_monitors(agent, port).await?;
        if !ModuleIdentity::QSFP.contains(&monitors.identifier) {
            return Ok(None);
        }
        let first_half = self.read_window(agent, port, ModuleIdentity::ADDRESS).await?;
        let second_half = self.read_window(agent, port, ModuleIdentity::ADDRESS + u16::from(WINDOW_LENGTH)).await?;
        let identity = ModuleIdentity::decode(&[first_half.data, second_half.data].concat())?;
        Ok(Some(Module { identity, monitors }))
    }

    pub async fn read_monitors(&self, agent: Agent, port: PortNumber) -> Result<ModuleMonitors, RequestError> {
        Ok(ModuleMonitors::decode(&self.read_window(agent, port, 0).await?.data)?)
    }

    async fn read_window(&self, agent: Agent, port: PortNumber, address: u16) -> Result<CableInfo, RequestError> {
        self.get_from(agent, Window { address, length: WINDOW_LENGTH }.modifier(port)).await
    }
}

impl Module {
    /// A module leaves at 0 what it does not measure, and that is left out here.
    pub fn facts(&self) -> Vec<(String, Value)> {
        let Self { identity, monitors } = self;
        let text = |bytes: &[u8]| Value::text(String::from_utf8_lossy(bytes).trim_end_matches([' ', '\0']));
        let is_optical = identity.is_optical();
        let mut facts = vec![
            ("vendor", text(&identity.vendor)),
            ("part", text(&identity.part)),
            ("revision", text(&identity.revision)),
            ("serial", text(&identity.serial)),
            ("medium", Value::text(if is_optical { "optical" } else { "copper" })),
            ("length_m", Value::Number(identity.length.into())),
        ];
        if let Some(celsius) = monitors.celsius() {
            facts.push(("temperature_c", Value::text(format_args!("{celsius:.2}"))));
        }
        if let Some(volts) = monitors.volts() {
            facts.push(("voltage_v", Value::text(format_args!("{volts:.2}"))));
        }
        if is_optical && monitors.rx_power != [0; 4] {
            let milliwatts = monitors.rx_power.map(|power| format!("{:.3}", f64::from(power) / 1e4));
            facts.push(("rx_power_mw", Value::Words(milliwatts.into())));
        }
        facts.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }
}
