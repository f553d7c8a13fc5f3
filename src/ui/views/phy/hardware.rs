//! A device's model, firmware, temperature, fans and power supplies, in a line or two.

use ratatui::text::Line;

use crate::api::telemetry::{DeviceReport, ReadDevices, not_available};
use crate::types::Guid;
use crate::ui::context::Context;
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::widgets::wrap;

#[derive(Default)]
pub struct Hardware(Remote<Vec<DeviceReport>>);

impl Hardware {
    pub fn watch(&mut self, cx: &mut Context, node: Guid) {
        self.0.refresh(cx, || ReadDevices { nodes: Some(vec![node]) });
    }

    /// There are none in the past, which holds only the findings.
    pub fn lines(&self, state: &State, width: u16) -> Vec<Line<'static>> {
        if state.past.is_some() {
            return Vec::new();
        }
        let report = self.0.get().and_then(|reports| reports.first());
        report.map(|report| wrap(&Self::words(report), width, state.theme.dim)).unwrap_or_default()
    }

    fn words(report: &DeviceReport) -> String {
        let device = &report.device;
        let firmware = match &device.firmware {
            Ok(firmware) => firmware.version,
            Err(why) => return format!("Hardware {}", not_available(*why)),
        };
        let or_missing = |words: Option<String>| words.unwrap_or_else(|| "n/a".into());
        let mut facts = Vec::from_iter(device.label.as_ref().ok().map(|label| label.part.to_string()));
        facts.push(firmware.to_string());
        facts.push(format!("{} °C", or_missing(device.temperature.ok().map(|it| format!("{:.0}", it.celsius)))));
        facts.extend(report.supplies().map(|supplies| format!("power {}", or_missing(supplies.ok()))));
        facts.extend(report.fans().map(|fans| format!("fans {}", or_missing(fans.ok()))));
        facts.extend(device.label.as_ref().ok().map(|label| format!("S/N {}", label.serial)));
        facts.join(" · ")
    }
}
