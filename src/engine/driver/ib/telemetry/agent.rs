//! Asking one device: whether it offers registers, and what becomes of each request.

use std::time::Duration;

use crate::engine::driver::ib::{InfiniBand, held};
use crate::engine::driver::phy_pace::Pace;
use crate::engine::driver::phy_profile::{Profile, Question, Topic, unavailable};
use crate::model::fabric::{Fabric, Node, PortRef};
use crate::model::phy::{Firmware, FirmwareVersion, Known, Unavailable};
use crate::transport::client::{Policy, RequestError};
use crate::types::{Key, Name, PortNumber};
use crate::wire::Attribute;
use crate::wire::ib::registers::ModulePage;
use crate::wire::ib::smp::NodeInfo;
use crate::wire::ib::vendor_class::{self, GeneralInfo};
use crate::wire::mad::{self, Class, Header, Status};

/// A module is read over I2C, which is slow. With its one retry a request gets at least mstflint's second.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(500);
const IBSIM_REVISION: u32 = 0xa1;
const BUSY_RETRIES: u8 = 3;
/// After this many requests in a row have gone unanswered, it is the device that is silent, and not one register.
const MOST_SILENCES: u8 = 2;

pub struct Agent<'a> {
    pub(super) ib: &'a InfiniBand,
    pub(super) fabric: &'a Fabric,
    pub(super) end_port: PortRef,
    pub(super) profile: &'a mut Profile,
    pub(super) pace: Pace<'a>,
    key: Key,
    silences: u8,
    /// Why the visit has been given up.
    given_up: Option<Unavailable>,
    /// Read for the module's identity, and not yet used for its sensors.
    pub(super) unused_module_page: Option<(PortNumber, ModulePage)>,
}

impl InfiniBand {
    pub fn phy_agent<'a>(
        &'a self,
        fabric: &'a Fabric,
        end_port: PortRef,
        profile: &'a mut Profile,
        pace: Pace<'a>,
    ) -> Known<Agent<'a>> {
        if self.is_simulated_by_ibsim(&fabric[end_port.node]) {
            return Err(Unavailable::Ibsim);
        }
        let key = self.keyring().vs_key(fabric[end_port].guid);
        profile.use_key(key);
        Ok(Agent {
            ib: self,
            fabric,
            end_port,
            profile,
            pace,
            key,
            silences: 0,
            given_up: None,
            unused_module_page: None,
        })
    }

    /// ibsim hands a request that it does not know to the SM on that node, whose client library then crashes.
    /// `fabtop sim` serves the same clients, and is told apart by its nodes' revision.
    fn is_simulated_by_ibsim(&self, node: &Node) -> bool {
        held::node_info(node).revision == IBSIM_REVISION
            && self.client.transport().local_port().device.starts_with("ibsim")
    }
}

impl<'a> Agent<'a> {
    pub fn start_afresh(&mut self, port: PortNumber) {
        self.profile.forget_port(port);
    }

    pub(super) fn node(&self) -> &'a Node {
        &self.fabric[self.end_port.node]
    }

    /// The result of a visit, unless the device has stopped answering during it.
    pub(super) fn unless_given_up<T>(&self, result: T) -> Known<T> {
        self.given_up.map_or(Ok(result), Err)
    }

    /// Why the device's registers cannot be read, if they cannot.
    pub(super) async fn check_registers(&mut self) -> Known<()> {
        if self.profile.firmware.is_none() || self.profile.has_setback((Topic::GeneralInfo, None)) {
            self.firmware().await?;
        }
        if self.profile.has_registers { Ok(()) } else { Err(Unavailable::NoRegisters) }
    }

    pub(super) async fn firmware(&mut self) -> Known<Firmware> {
        // The vendor's attribute ids mean other things on other vendors' devices.
        if self.node().vendor_id != NodeInfo::NVIDIA {
            return Err(Unavailable::OtherVendor);
        }
        let request = vendor_class::general_info_request(self.key);
        let decode = |reply: &[u8]| {
            let info: GeneralInfo = decoded(reply, vendor_class::DATA)?;
            Ok((firmware(&info)?, info.has_registers))
        };
        match self.ask((Topic::GeneralInfo, None), request, decode).await {
            Ok((firmware, has_registers)) => {
                self.profile.note_firmware(firmware.clone(), has_registers);
                Ok(firmware)
            }
            Err(why @ (Unavailable::NoAnswer | Unavailable::Busy)) if self.profile.firmware.is_some() => {
                self.given_up = Some(why);
                Err(why)
            }
            Err(Unavailable::NoAnswer) if self.key == Key::default() => Err(Unavailable::MayWantKey),
            Err(Unavailable::NoAnswer) => Err(Unavailable::KeyMayBeWrong),
            Err(Unavailable::Unsupported) => Err(Unavailable::NoRegisters),
            Err(why) => Err(why),
        }
    }

    /// Reads a register. `decode` gets the register's bytes, which start with its index.
    pub(super) async fn register<R: Attribute, T>(
        &mut self,
        index: R,
        page: u8,
        about: Option<u8>,
        decode: impl FnOnce(&[u8]) -> Known<T>,
    ) -> Known<T> {
        let request = vendor_class::register_request(&index, self.key);
        let decode = |reply: &[u8]| {
            sensible(decoded::<Header>(reply, 0)?.modifier == u32::from(R::ID))?;
            decode(reply.get(vendor_class::REGISTER..).unwrap_or_default())
        };
        self.ask((Topic::Register(R::ID, page), about), request, decode).await
    }

    /// Sends a request to the device's LID, unless it has lately failed.
    pub(super) async fn ask<T>(
        &mut self,
        question: Question,
        request: Vec<u8>,
        decode: impl FnOnce(&[u8]) -> Known<T>,
    ) -> Known<T> {
        self.await_turn(question).await?;
        let client = &self.ib.client;
        let timeout = client.policy(Class::VENDOR).timeout.max(SHORTEST_TIMEOUT);
        let policy = Policy { timeout, retries: 1, busy_retries: BUSY_RETRIES };
        let reply = client.request(client.service(self.fabric.lid(self.end_port)), request, Some(policy)).await;
        let answer = reply.map_err(unavailable).and_then(|reply| match decoded::<Header>(&reply, 0)?.status {
            Status::OK => decode(&reply),
            status => Err(unavailable(RequestError::Refused(status))),
        });
        self.note(question, answer)
    }

    pub(super) async fn await_turn(&self, question: Question) -> Known<()> {
        if let Some(why) = self.given_up.or_else(|| self.profile.obstacle(question)) {
            return Err(why);
        }
        self.pace.wait().await;
        Ok(())
    }

    /// Remembers how a request has ended.
    pub(super) fn note<T>(&mut self, question: Question, answer: Known<T>) -> Known<T> {
        let (topic, _) = question;
        let Err(why) = answer else {
            self.silences = 0;
            self.profile.note_answer(question);
            return answer;
        };
        let is_silence = matches!(why, Unavailable::NoAnswer | Unavailable::Busy | Unavailable::NotSent);
        // Some firmware drops a request for what it lacks, instead of refusing it.
        let is_lacking = why == Unavailable::Unsupported || (is_silence && !self.profile.has_answered(topic));
        self.profile.note_setback(if is_lacking { (topic, None) } else { question }, why);
        if is_silence && !is_lacking {
            self.silences += 1;
            if self.silences >= MOST_SILENCES {
                self.given_up = Some(why);
                self.profile.note_setback((Topic::GeneralInfo, None), why);
            }
        }
        answer
    }
}

pub(super) fn decoded<L: crate::wire::Layout>(bytes: &[u8], offset: usize) -> Known<L> {
    mad::payload(bytes, offset).map_err(|_| Unavailable::Nonsense)
}

pub(super) fn sensible(is_sensible: bool) -> Known<()> {
    if is_sensible { Ok(()) } else { Err(Unavailable::Nonsense) }
}

/// A field of text, which is padded with zeros or spaces.
pub(super) fn text(bytes: &[u8]) -> Name {
    Name::from_padded(bytes).raw().trim().into()
}

fn firmware(info: &GeneralInfo) -> Known<Firmware> {
    let version = if info.version == [0; 3] { info.short_version.map(u32::from) } else { info.version };
    sensible(version != [0; 3] && version.iter().all(|&part| part <= u16::MAX.into()))?;
    Ok(Firmware {
        version: FirmwareVersion(version),
        psid: text(&info.psid),
        uptime: Duration::from_secs(info.uptime_seconds.into()),
    })
}
