//! A device's model, firmware, temperature, fans and power supplies, on one line.

use ratatui::text::Line;

use crate::api::telemetry::{DeviceReport, ReadDevices, not_available};
use crate::types::Guid;
use crate::ui::context::Context;
use crate::ui::remote::Remote;
use crate::ui::state::State;

#[derive(Default)]
pub struct Hardware(Remote<Vec<DeviceReport>>);

impl Hardware {
    pub fn watch(&mut self, cx: &mut Context, node: Guid) {
        self.0.refresh(cx, || ReadDevices { nodes: Some(vec![node]) });
    }

    /// None in the past, which holds only the findings.
    pub fn line(&self, state: &State) -> Option<Line<'static>> {
        let report = self.0.get()?.first().filter(|_| state.past.is_none())?;
        let device = &report.device;
        let firmware = match &device.firmware {
            Ok(firmware) => firmware.version,
            Err(why) => return Some(Line::styled(format!("Hardware {}", not_available(*why)), state.theme.dim)),
        };
        let or_missing = |words: Option<String>| words.unwrap_or_else(|| "n/a".into());
        let mut facts = Vec::from_iter(device.label.as_ref().ok().map(|label| label.part.to_string()));
        facts.push(firmware.to_string());
        facts.push(format!("{} °C", or_missing(device.temperature.ok().map(|it| format!("{:.0}", it.celsius)))));
        facts.extend(report.supplies().map(|supplies| format!("power {}", or_missing(supplies.ok()))));
        facts.extend(report.fans().map(|fans| format!("fans {}", or_missing(fans.ok()))));
        facts.extend(device.label.as_ref().ok().map(|label| format!("S/N {}", label.serial)));
        Some(Line::styled(facts.join(" · "), state.theme.dim))
    }
}
