//! CableInfo: the memory of the module at each end of a cable. Cables between switches are optical, and others copper.

use super::request::{Request, Served, ensure};
use crate::sim::world::{CableIx, World};
use crate::wire::Layout;
use crate::wire::mad::Status;
use crate::wire::opa::cable::{ModuleIdentity, ModuleMonitors, Window};
use crate::wire::opa::mad::port_in;

const VCSEL_850_NM: u8 = 0;
const CERTIFIED: u8 = 0xab;
const FOUR_LANES_OF_25G: u8 = 2;

impl World {
    pub(super) fn serve_cable(&mut self, request: &mut Request<'_>) -> Served {
        if request.is_set {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let port = &self.ports[self.named_ports(request.arrival, port_in(request.modifier), 1)?[0]];
        let Window { address, length } = Window::in_modifier(request.modifier);
        ensure(port.number != 0 && address % Window::PAGE + u16::from(length) <= Window::PAGE)?;
        // As hfi1 answers for an empty cage.
        let cable = port.cable.filter(|&cable| self.cables[cable].plugged).ok_or(Status::UNSUPPORTED_ATTRIBUTE)?;
        let memory = self.module_memory(cable);
        let window: Vec<u8> = (address..address + u16::from(length))
            .map(|at| memory.get(usize::from(at)).copied().unwrap_or(0))
            .collect();
        request.push_bytes(&window);
        Ok(())
    }

    fn module_memory(&self, index: CableIx) -> Vec<u8> {
        let is_optical = self.cables[index].ends.iter().all(|&end| self.node_of(end).is_switch());
        let mut monitors = ModuleMonitors { identifier: ModuleIdentity::QSFP28, ..ModuleMonitors::default() };
        if is_optical {
            // From 38 to 45 °C, 3.3 V, and 0.8 mW.
            monitors.temperature = (38 + (index.0 % 8) as u16) << 8;
            monitors.voltage = 33_000;
            monitors.rx_power = [8000; 4];
        }
        let identity = ModuleIdentity {
            identifier: ModuleIdentity::QSFP28,
            connector: ModuleIdentity::NO_SEPARABLE_CONNECTOR,
            length: if is_optical { 10 } else { 2 },
            technology: if is_optical { VCSEL_850_NM } else { ModuleIdentity::FIRST_COPPER_TECHNOLOGY },
            vendor: spaced("Simulated"),
            part: spaced(if is_optical { "OPTICAL-10M" } else { "COPPER-2M" }),
            revision: spaced("A"),
            serial: spaced(&format!("SIM{:08}", index.0)),
            date: spaced("26010100"),
            certified: CERTIFIED,
            certified_rate: FOUR_LANES_OF_25G,
        };
        let mut memory = monitors.to_bytes();
        memory.resize(ModuleIdentity::ADDRESS.into(), 0);
        memory.extend(identity.to_bytes());
        memory
    }
}

/// A module pads its text with spaces.
fn spaced<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|place| text.as_bytes().get(place).copied().unwrap_or(b' '))
}
