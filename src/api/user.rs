//! The commands that are logged with who gave them.

use super::{Command, control, mutes};

impl Command {
    /// Where a command that is logged with its user says who that is.
    pub fn user_mut(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::Control(control::Command::Act(act)) => Some(&mut act.user),
            Self::Mutes(mutes::Command::AddMute(add)) => Some(&mut add.user),
            Self::Mutes(mutes::Command::Unmute(unmute)) => Some(&mut unmute.user),
            Self::Mutes(mutes::Command::Forget(forget)) => Some(&mut forget.user),
            _ => None,
        }
    }
}
