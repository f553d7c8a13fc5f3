//! Who asks for something that changes the fabric, or what others see of it.

use super::disk::on_disk;
use crate::api::control::user_name;
use crate::types::Name;

/// `named` is who the daemon's socket says it is. Without that, it is the person behind this process, also through sudo.
pub async fn user(named: Option<&str>) -> Name {
    if let Some(named) = named {
        return named.into();
    }
    let uid = nix::unistd::getuid().as_raw();
    let account = on_disk(move || Ok(user_name(uid))).await.unwrap_or_else(|_| format!("uid {uid}"));
    match std::env::var("SUDO_USER") {
        Ok(person) => format!("{person} as {account}").into(),
        Err(_) => account.into(),
    }
}
