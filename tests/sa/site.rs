//! A manager's files, which outlast its runs.

use std::path::PathBuf;

use fabtop::api::control::Reload;
use fabtop::engine::{Options, Role};
use fabtop::model::finding::FindingKind;
use tempfile::TempDir;

use crate::support::shorthands::{config, wait};
use crate::support::{Lab, Running};

pub struct Site(TempDir);

impl Site {
    pub fn new(partitions: &str) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.set_partitions(partitions);
        site
    }

    /// In the format of OpenSM's partitions.conf.
    pub fn set_partitions(&self, partitions: &str) {
        std::fs::write(self.0.path().join("partitions.conf"), partitions).unwrap();
    }

    pub fn records_file(&self) -> PathBuf {
        self.0.path().join("sa.records")
    }

    pub fn options(&self, lab: &Lab, more_toml: &str) -> Options {
        let config = config(self.0.path(), &format!("sm.partitions_file = 'partitions.conf'\n{more_toml}"));
        Options { config, state_dir: Some(self.0.path().into()), ..lab.options(Role::Manager, None) }
    }

    pub async fn start(&self, lab: &Lab) -> Running {
        Running::start(self.options(lab, "")).await
    }

    pub async fn reload(&self, manager: &Running, partitions: &str) {
        self.set_partitions(partitions);
        manager.ask(Reload).await.unwrap();
        wait(2).await;
    }
}

pub const PLAIN_IPOIB: &str = "Default=0x7fff, ipoib : ALL=full ;";

impl Running {
    /// Stops it once it has stored its records.
    pub async fn stop(self) {
        wait(2).await;
        drop(self);
        wait(1).await;
    }

    /// The messages of the findings of one kind, after they have had time to appear.
    pub async fn findings_of(&self, kind: FindingKind) -> Vec<String> {
        wait(3).await;
        let health = self.health.borrow();
        let findings = health.findings.iter().filter(|finding| finding.kind == kind);
        findings.map(|finding| finding.message.clone()).collect()
    }
}
