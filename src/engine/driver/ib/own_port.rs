//! The questions of `fabtop doctor`, as InfiniBand's MADs.

use super::InfiniBand;
use crate::engine::driver::own_port::SmIdentity;
use crate::transport::Address;
use crate::transport::client::RequestError;
use crate::types::{DirectedRoute, Lid};
use crate::wire::Layout;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::SmInfo;
use crate::wire::mad::{Class, ClassPortInfo, Header, Method, Status};

impl InfiniBand {
    pub async fn ping_own_agent(&self) -> Result<(), RequestError> {
        self.get::<PortInfo>(DirectedRoute::LOCAL, 0).await.map(drop)
    }

    /// Asks for the ClassPortInfo, which every SA has and gives to anyone.
    pub async fn ping_sa(&self) -> Result<(), RequestError> {
        let port = self.client.transport().local_port();
        let sa = Address { sl: port.sm_sl, ..self.client.service(port.sm_lid) };
        let request = Header::request::<ClassPortInfo>(Class::SA, Method::GET, 0).into_mad();
        let reply = self.client.request(sa, request, None).await?;
        match Header::decode(&reply)?.status {
            Status::OK => Ok(()),
            status => Err(RequestError::Refused(status)),
        }
    }

    pub async fn identify_sm_at(&self, lid: Lid) -> Result<SmIdentity, RequestError> {
        let SmInfo { guid, priority, state, .. } = self.client.get(lid, 0).await?;
        Ok(SmIdentity { guid, priority, state })
    }
}
