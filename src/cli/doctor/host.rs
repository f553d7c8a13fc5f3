//! What this host can do, step by step, from its library up to the fabric behind its port.

use nix::sys::resource::{Resource, getrlimit};

use crate::config::Config;
use crate::engine::local::checkup::{self, Check};
use crate::transport::umad::{self, Adapter, Choice, DevicePort, OpenError};
use crate::transport::verbs::{self, VerbsError};

/// Less locked memory than this is too little for the probe, and for most programs that use RDMA.
const ENOUGH_LOCKED_MEMORY: u64 = 16 << 20;

#[derive(Default)]
pub struct Checkup {
    pub adapters: Vec<Adapter>,
    pub choice: Option<Choice>,
    /// Those that an earlier failure makes pointless are left out.
    pub checks: Vec<Check>,
}

/// The check that has ended the checkup of the management path.
struct Obstacle {
    check: &'static str,
    error: OpenError,
}

impl Checkup {
    /// An error is a mistake in `wanted`. What is wrong with the host is in the checks.
    pub async fn run(wanted: Option<&str>, config: &Config) -> Result<Self, OpenError> {
        let mut checkup = Self::default();
        if let Err(Obstacle { check, error }) = checkup.check_management(wanted, config).await {
            if matches!(error, OpenError::BadName(_) | OpenError::NoSuchPort { .. }) {
                return Err(error);
            }
            checkup.checks.push(Check::failed(check, error.cause(), error.fix()));
        }
        if let Some(port) = checkup.port_for_verbs(wanted) {
            checkup.checks.push(data_path(verbs::check(&port.device)));
        } else if let Err(not_built) = verbs::built() {
            checkup.checks.push(data_path(Err(not_built)));
        }
        Ok(checkup)
    }

    async fn check_management(&mut self, wanted: Option<&str>, config: &Config) -> Result<(), Obstacle> {
        self.adapters = umad::adapters().map_err(|error| Obstacle { check: "libibumad", error })?;
        self.checks.push(Check::ok("libibumad", "loaded"));

        let choice = umad::choose(&self.adapters, wanted).map_err(|error| Obstacle { check: "port", error })?;
        let Choice { services, smps, reason } = &*self.choice.insert(choice);
        let smps = smps.as_ref().unwrap_or(services);
        let companion = if smps == services { String::new() } else { format!(" (with QP0 on {smps})") };
        self.checks.push(Check::ok("port", format!("{services}{companion}, because {reason}")));

        let transport = umad::open(wanted).map_err(|error| Obstacle { check: "permissions", error })?;
        self.checks.push(permissions(smps));

        let adapter = self.adapters.iter().find(|adapter| adapter.name == services.device);
        if let Some(port) = adapter.and_then(|adapter| adapter.port(services.port)) {
            self.checks.extend(checkup::fabric(transport, port, config).await);
        }
        Ok(())
    }

    /// The chosen port, or else any: an Ethernet port moves data too.
    fn port_for_verbs(&self, wanted: Option<&str>) -> Option<DevicePort> {
        if let Some(choice) = &self.choice {
            return Some(choice.services.clone());
        }
        Some(umad::candidates(&self.adapters, wanted).ok()?.first()?.id())
    }
}

fn permissions(port: &DevicePort) -> Check {
    if umad::may_manage(port) {
        return Check::ok("permissions", "this user can watch, and can run a subnet manager");
    }
    Check::warning(
        "permissions",
        "this user can watch, but cannot run a subnet manager",
        "For --sm, run as root, or get read and write access to /dev/infiniband/issm*",
    )
}

fn data_path(opened: Result<(), VerbsError>) -> Check {
    let locked = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(u64::MAX, |(soft, _)| soft);
    match opened {
        Err(error) => Check::warning("verbs", error.cause(), error.fix()),
        Ok(()) if locked < ENOUGH_LOCKED_MEMORY && !nix::unistd::geteuid().is_root() => Check::warning(
            "verbs",
            format!("the device opens, but this user may lock only {} KiB of memory", locked >> 10),
            "Raise memlock in /etc/security/limits.conf, or LimitMEMLOCK for a service",
        ),
        Ok(()) => Check::ok("verbs", "the device opens; fabtop probe tests its data path"),
    }
}
