//! Which folder holds a fabric's state.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::options::Options;
use crate::api::status::Origin;
use crate::config;
use crate::engine::history;

/// Where the systemd unit keeps it.
const SYSTEM_STATE_DIR: &str = "/var/lib/fabtop";
/// A simulated fabric's folder is named after its file, whose path can be longer than a folder's name may be.
const LONGEST_FOLDER_NAME: usize = 100;

pub fn default_state_dir() -> Option<PathBuf> {
    config::xdg_dir("XDG_STATE_HOME", ".local/state")
}

pub fn simulated_origin(options: &Options) -> Origin {
    Origin { simulated: true, name: options.sim.as_deref().unwrap_or("demo").into() }
}

/// A simulated fabric starts afresh on every run, so it stores something only in a folder that the user names, and
/// there apart from real fabrics.
pub fn of(options: &Options, origin: &Origin) -> Option<PathBuf> {
    let named = options.state_dir.clone();
    let folder = folder_name(origin.name.raw());
    if origin.simulated {
        let tail = &folder[folder.len().saturating_sub(LONGEST_FOLDER_NAME)..];
        return Some(named?.join("simulated").join(tail.trim_start_matches(['.', '-'])));
    }
    Some(named.or_else(default_state_dir)?.join(folder))
}

fn folder_name(origin: &str) -> String {
    origin.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"_.".contains(letter), "-")
}

/// The folder with the history that the options mean. It opens no adapter, since the host may have none any more.
pub fn with_history(options: &Options) -> Result<(PathBuf, Origin)> {
    if options.is_simulated() {
        let origin = simulated_origin(options);
        let folder = of(options, &origin).ok_or(anyhow!("a simulated fabric keeps a history only with --state-dir"))?;
        if !has_history(&folder) {
            bail!("{} holds no history; the console and `fabtop daemon` record one", folder.display());
        }
        return Ok((folder, origin));
    }
    let roots: Vec<PathBuf> = match &options.state_dir {
        Some(named) => vec![named.clone()],
        None => default_state_dir().into_iter().chain([SYSTEM_STATE_DIR.into()]).collect(),
    };
    let device = options.device.as_deref().map(folder_name);
    let is_meant = |port: &String| device.as_ref().is_none_or(|it| port == it || port.starts_with(&format!("{it}-")));
    for root in &roots {
        match &Vec::from_iter(histories_in(root).into_iter().filter(is_meant))[..] {
            [] => {}
            [port] => return Ok((root.join(port), Origin { simulated: false, name: as_device(port).into() })),
            several => {
                let devices: Vec<String> = several.iter().map(|port| as_device(port)).collect();
                bail!("{} has the histories of {}: choose one with --device", root.display(), devices.join(", "));
            }
        }
    }
    let has_simulated = roots.iter().any(|root| !histories_in(&root.join("simulated")).is_empty());
    let hint = if has_simulated {
        "for that of a simulated fabric, add its --sim or --demo"
    } else {
        "the console and `fabtop daemon` record one"
    };
    let places: Vec<String> = roots.iter().map(|root| root.display().to_string()).collect();
    bail!("no history that can be read is in {}; {hint}", places.join(" or "))
}

fn has_history(folder: &Path) -> bool {
    folder.join(history::FILE).is_file()
}

fn histories_in(root: &Path) -> Vec<String> {
    let folders = root.read_dir().into_iter().flatten().flatten().filter(|entry| has_history(&entry.path()));
    let mut names: Vec<String> = folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// `mlx5_0:1` from `mlx5_0-1`.
fn as_device(folder: &str) -> String {
    folder.rsplit_once('-').map_or(folder.into(), |(device, port)| format!("{device}:{port}"))
}
