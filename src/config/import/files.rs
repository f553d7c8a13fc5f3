//! The keys, and the other files that OpenSM reads. Each is read now, so that a fault shows before fabtop starts.

use std::path::{Path, PathBuf};

use super::Site;
use super::draft::Draft;
use super::note::{Note, Reason};
use crate::config::keys::Keys;
use crate::formats::name_map::NameMap;
use crate::formats::{Error, guid2lid, opensm, partitions};

/// Where Red Hat's build looks, unless the file says otherwise.
const RED_HAT_PARTITIONS: &str = "/etc/rdma/partitions.conf";
/// What NVIDIA's build forces with `m_key_per_port`.
const REFUSES_GETS: u32 = 2;

/// The text of the file of keys. None if all have their defaults.
pub fn carry_keys(draft: &mut Draft, site: &Site) -> Option<String> {
    let has_m_key = !draft.is_default("m_key");
    if draft.is_true("m_key_per_port") {
        carry_keys_of_ports(draft, site);
        draft.set("sm.m_key_protection_level", REFUSES_GETS, "m_key_per_port");
    } else if has_m_key && let Some(level) = draft.number_in("m_key_protection_level", 0..=3) {
        draft.set("sm.m_key_protection_level", level, "m_key_protection_level");
    }
    if !has_m_key && draft.is_default("sm_key") && draft.is_default("sa_key") {
        return None;
    }
    draft.set("keys_file", as_text(&site.keys_file), "m_key, sm_key, sa_key");
    let names = ["m_key", "sm_key", "sa_key"].into_iter().filter(|&name| has_m_key || name != "m_key");
    Some(names.map(|name| format!("{name} = {:#018x}\n", draft.number(name))).collect())
}

fn carry_keys_of_ports(draft: &mut Draft, site: &Site) {
    const OPTION: &str = "m_key_per_port";
    draft.note(OPTION, Reason::KeysOfPorts);
    let keys = site.cache_dir.join("guid2mkey");
    let neighbors = site.cache_dir.join("neighbors");
    carry_file(draft, "guid2mkey_file", OPTION, &keys, |file| Keys::default().load_guid2mkey(file));
    carry_file(draft, "neighbors_file", OPTION, &neighbors, |file| Keys::default().load_neighbors(file));
}

pub fn carry_files(draft: &mut Draft, site: &Site) {
    let name_map = draft.text("node_name_map_name");
    if !opensm::is_null(name_map) {
        carry_file(draft, "node_name_map", "node_name_map_name", name_map.as_ref(), |file| {
            NameMap::load(file).map(drop)
        });
    }
    carry_partitions(draft, site);
    let lids = site.cache_dir.join("guid2lid");
    if !draft.is_true("reassign_lids") && guid2lid::load(&lids).is_ok() {
        draft.set("sm.import_guid2lid", as_text(&lids), "OpenSM's cache");
    }
}

/// Without its file OpenSM opens the fabric to all. That is not copied, since the file may only be on another host.
fn carry_partitions(draft: &mut Draft, site: &Site) {
    const OPTION: &str = "partition_config_file";
    let named = Path::new(draft.text(OPTION));
    let (file, source) = match &site.partitions {
        Some(file) => (&**file, "--partitions"),
        None if draft.line(OPTION).is_none() && !named.exists() && Path::new(RED_HAT_PARTITIONS).exists() => {
            (Path::new(RED_HAT_PARTITIONS), OPTION)
        }
        None if named.exists() => (named, OPTION),
        None if draft.is_default(OPTION) => return draft.note(OPTION, Reason::NoPartitionsFile),
        None => return draft.note(OPTION, Reason::NoFile),
    };
    carry_file(draft, "sm.partitions_file", source, file, |file| partitions::load(file).map(drop));
}

/// A file that is there but bad stays in the config: fabtop must not start as if it did not exist.
fn carry_file(draft: &mut Draft, key: &str, source: &str, file: &Path, load: impl FnOnce(&Path) -> Result<(), Error>) {
    let reason = if file.exists() {
        draft.set(key, as_text(file), source);
        let Err(error) = load(file) else { return };
        Reason::BadFile { cause: Error { file: None, ..error }.to_string() }
    } else {
        Reason::NoFile
    };
    let line = draft.line(source).map(|line| line.number);
    draft.notes.push(Note { line, option: Some(source.into()), value: Some(file.display().to_string()), reason });
}

/// The config may be saved in any folder, and its paths count from there.
pub fn absolute(file: &Path) -> PathBuf {
    std::path::absolute(file).unwrap_or_else(|_| file.into())
}

fn as_text(file: &Path) -> String {
    absolute(file).display().to_string()
}
