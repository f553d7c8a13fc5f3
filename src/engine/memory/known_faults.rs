//! `known-faults.json`: what operators have muted, and the cables that they have lately forgotten.
//!
//! A daemon and a subcommand may both change it. So each change reads the file again under a lock, and a daemon keeps
//! looking at it.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::downs::CableId;
use crate::api::mutes::{Baseline, Mute, MuteTarget};
use crate::engine::runtime::state_file::{self, Stored};
use crate::formats::text;
use crate::model::finding::{FindingKind, Severity};
use crate::types::{Name, PortId};

/// By then every fabtop that runs has put it into its `cables.json`.
const FORGETTING_KEPT: Duration = Duration::from_secs(86_400);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownFaults {
    mutes: Vec<StoredMute>,
    forgotten: Vec<Forgetting>,
}

/// Kinds go by their names. One that only a newer fabtop knows stays in the file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredMute {
    kind: Option<String>,
    ports: Vec<PortId>,
    label: String,
    #[serde(with = "humantime_serde")]
    since: SystemTime,
    #[serde(with = "humantime_serde")]
    until: SystemTime,
    user: Name,
    reason: Name,
    baselines: Vec<StoredBaseline>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredBaseline {
    kind: String,
    port: Option<PortId>,
    severity: Severity,
    extent: f64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Forgetting {
    ends: CableId,
    #[serde(with = "humantime_serde")]
    time: SystemTime,
}

impl Stored for KnownFaults {
    const FILE: &'static str = "known-faults.json";
    const VERSION: u32 = 1;
}

impl KnownFaults {
    /// It blocks. A file that is not there holds nothing.
    pub fn read(file: &Path) -> Result<Self, String> {
        match file.try_exists() {
            Ok(true) => state_file::read(file),
            Ok(false) => Ok(Self::default()),
            Err(why) => Err(why.to_string()),
        }
    }

    /// It blocks. A file that cannot be read is left as it is.
    pub fn change_file<T>(file: &Path, change: impl FnOnce(&mut Self) -> T) -> Result<(Self, T), String> {
        let worded = |why: std::io::Error| why.to_string();
        std::fs::create_dir_all(file.parent().unwrap_or(Path::new("."))).map_err(worded)?;
        let lock = File::options().create(true).append(true).open(file.with_extension("lock")).map_err(worded)?;
        lock.lock().map_err(worded)?;
        let mut known = Self::read(file)?;
        let result = change(&mut known);
        text::store(file, &state_file::encode(&known)).map_err(worded)?;
        Ok((known, result))
    }

    pub fn expire(&mut self, now: SystemTime) {
        self.mutes.retain(|mute| mute.until > now);
        self.forgotten.retain(|forgetting| forgetting.time + FORGETTING_KEPT > now);
    }

    pub fn mutes(&self, now: SystemTime) -> Vec<Mute> {
        self.mutes.iter().filter(|mute| mute.until > now).filter_map(StoredMute::load).collect()
    }

    /// It takes the place of an earlier one of the same target.
    pub fn mute(&mut self, mute: &Mute) {
        self.mutes.retain(|old| old.load().is_none_or(|old| old.target != mute.target));
        self.mutes.push(StoredMute::of(mute));
    }

    /// Returns the mutes that it has ended: those whose target overlaps this one.
    pub fn unmute(&mut self, target: &MuteTarget) -> Vec<Mute> {
        let ended = self.mutes.extract_if(.., |mute| mute.load().is_some_and(|mute| mute.target.overlaps(target)));
        ended.filter_map(|mute| mute.load()).collect()
    }

    pub fn forget(&mut self, ends: CableId, time: SystemTime) {
        self.forgotten.push(Forgetting { ends, time });
    }

    /// Each cable with when it was forgotten.
    pub fn forgotten(&self) -> impl ExactSizeIterator<Item = (CableId, SystemTime)> {
        self.forgotten.iter().map(|forgetting| (forgetting.ends, forgetting.time))
    }
}

impl StoredMute {
    fn of(mute: &Mute) -> Self {
        let (kind, ports) = match &mute.target {
            MuteTarget::Kind(kind) => (Some(kind.name().into()), Vec::new()),
            MuteTarget::Ports(ports) => (None, ports.clone()),
        };
        let baseline = |&Baseline { kind, port, severity, extent }: &Baseline| StoredBaseline {
            kind: kind.name().into(),
            port,
            severity,
            extent,
        };
        Self {
            kind,
            ports,
            label: mute.label.clone(),
            since: mute.since,
            until: mute.until,
            user: mute.user.clone(),
            reason: mute.reason.clone(),
            baselines: mute.baselines.iter().map(baseline).collect(),
        }
    }

    fn load(&self) -> Option<Mute> {
        let target = match &self.kind {
            Some(kind) => MuteTarget::Kind(FindingKind::from_name(kind)?),
            None => MuteTarget::Ports(self.ports.clone()),
        };
        let baseline = |&StoredBaseline { ref kind, port, severity, extent }: &StoredBaseline| {
            Some(Baseline { kind: FindingKind::from_name(kind)?, port, severity, extent })
        };
        Some(Mute {
            target,
            label: self.label.clone(),
            since: self.since,
            until: self.until,
            user: self.user.clone(),
            reason: self.reason.clone(),
            baselines: self.baselines.iter().filter_map(baseline).collect(),
        })
    }
}
