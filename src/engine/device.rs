//! Reads one attribute from a device, for the operator.

use super::driver::{Agent, Driver, Question};
use crate::api::device::{Answer, Command, Get, Reading, Target};
use crate::api::failure::{DeviceFailure, GetError, HostFailure};
use crate::api::{Asker, Failure, Handle};
use crate::model::fabric::Fabric;
use crate::types::DirectedRoute;

pub struct Service {
    pub driver: Driver,
    pub engine: Handle,
}

impl Service {
    pub async fn handle(&self, Command::Get(get): Command, asker: Asker) -> Result<Answer, Failure> {
        // A route may lead to a device that no sweep has seen, and the request carries our M_Key.
        if asker == Asker::Anybody && (get.attribute.shows_members() || matches!(get.target, Target::Route { .. })) {
            return Err(HostFailure::OwnerOnly.into());
        }
        if !self.driver.own_port().has_qp0 {
            return Err(DeviceFailure::NoSmps.into());
        }
        let fabric = self.engine.snapshot();
        let reading = self.read(&get, &fabric).await.map_err(|why| DeviceFailure::NotRead {
            attribute: get.attribute.name().into(),
            target: label(&get.target, &fabric),
            why,
        })?;
        Ok(Answer::Get(reading))
    }

    async fn read(&self, get: &Get, fabric: &Fabric) -> Result<Reading, GetError> {
        let attribute = get.attribute;
        let question = match &get.target {
            Target::Port(id) => {
                let at = fabric.find(*id).ok_or(GetError::NotOnFabric)?;
                // An adapter's port that has no cable can be asked about through another.
                let agent =
                    Agent::of_port(fabric, at).unwrap_or_else(|| Agent::at_end_of(fabric, fabric[at.node].route));
                Question { attribute, agent, node: Some(id.guid), port: Some(id.port) }
            }
            Target::Route { exits, port } => {
                let route = DirectedRoute::new(exits).ok_or(GetError::NotOnFabric)?;
                Question { attribute, agent: Agent::at_end_of(fabric, route), node: None, port: *port }
            }
        };
        self.driver.get(question).await
    }
}

fn label(target: &Target, fabric: &Fabric) -> String {
    match target {
        Target::Port(id) => fabric.label_id(*id),
        Target::Route { exits, .. } => format!("route {}", DirectedRoute::new(exits).unwrap_or_default()),
    }
}
