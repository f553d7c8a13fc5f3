//! The SA's records of nodes, ports, switches, links and managers, as the model's values.

use rustc_hash::FxHashMap;

use super::readings;
use crate::api::failure::SweepFailure;
use crate::config::Config;
use crate::engine::driver::discovery::{SaInventory, SaManager};
use crate::engine::driver::kinds::Driver;
use crate::model::fabric::MKeyState;
use crate::types::{Lid, NodeType};
use crate::wire::Attribute;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::sa::{LinkRecord, Mask, NodeRecord, PortInfoRecord, SmInfoRecord, SwitchInfoRecord};

pub async fn read(driver: &Driver, config: &Config) -> Result<SaInventory, SweepFailure> {
    let mut inventory = SaInventory::default();
    // By the LID of each switch, its port 0 once that has been read.
    let mut switches = FxHashMap::<Lid, PortInfo>::default();
    for record in table(driver, config, &NodeRecord::default(), Mask::ANY).await? {
        if record.info.node_type == NodeType::SWITCH {
            switches.insert(record.lid, PortInfo::default());
        }
        inventory.end_ports.push((
            record.lid,
            readings::identity(&record.info),
            readings::description(&record.description),
        ));
    }

    let extended = PortInfoRecord { options: PortInfoRecord::KNOWS_EXTENDED_SPEEDS, ..PortInfoRecord::default() };
    let mut ports = table(driver, config, &extended, Mask::named::<PortInfoRecord>(&["options"])).await?;
    ports.sort_by_key(|record| record.port);
    for record in ports {
        let reading = match switches.get_mut(&record.end_port_lid) {
            Some(port0) if record.port != 0 => readings::external_port(&record.info, port0),
            Some(port0) => {
                *port0 = record.info;
                readings::end_port(&record.info, MKeyState::default())
            }
            None => readings::end_port(&record.info, MKeyState::default()),
        };
        inventory.ports.push(((record.end_port_lid, record.port), reading));
    }

    for record in table(driver, config, &SwitchInfoRecord::default(), Mask::ANY).await? {
        inventory.switches.push((record.lid, readings::switch(&record.info)));
    }
    for link in table(driver, config, &LinkRecord::default(), Mask::ANY).await? {
        inventory.links.push(((link.from_lid, link.from_port), (link.to_lid, link.to_port)));
    }
    for SmInfoRecord { lid, info } in table(driver, config, &SmInfoRecord::default(), Mask::ANY).await? {
        inventory.managers.push(SaManager {
            lid,
            priority: info.priority,
            state: info.state,
            activity: info.activity_count,
        });
    }
    Ok(inventory)
}

async fn table<R: Attribute>(
    driver: &Driver,
    config: &Config,
    template: &R,
    mask: Mask,
) -> Result<Vec<R>, SweepFailure> {
    let records = driver.sa_table(config, template, mask).await;
    records.map_err(|why| SweepFailure::SaGivesNoRecords { record: R::NAME.into(), why: why.to_string() })
}
