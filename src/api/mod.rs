//! All that a console or a subcommand sees of the engine. Everything here is a serde type, so the same code works
//! in process and through the daemon's socket.
//!
//! State streams through the watch channels of a [`Handle`]. Everything else is a [`Request`] and its answer.

pub mod control;
pub mod counters;
pub mod coverage;
pub mod device;
pub mod drain;
pub mod failure;
pub mod fields;
pub mod filter;
mod handle;
pub mod health;
pub mod history;
pub mod hosts;
pub mod local;
pub mod mutes;
pub mod partitions;
pub mod report;
pub mod sa;
pub mod seats;
pub mod sim;
pub mod status;
pub mod table;
pub mod telemetry;
mod user;

use serde::{Deserialize, Serialize};

pub use failure::Failure;
pub use handle::{Asker, Call, Handle, Publishers};

/// Something that [`Handle::ask`] takes.
pub trait Request {
    type Answer;

    fn into_command(self) -> Command;
    fn from_answer(answer: Answer) -> Option<Self::Answer>;
}

/// Declares an area's `Command` and `Answer` enums from lines of `RequestType => AnswerType`.
/// `[writes]` after a line keeps the request off the read-only socket.
macro_rules! requests {
    ($area:ident { $($request:ident => $answer:ty $([$writes:ident])?,)* }) => {
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub enum Command {
            $($request($request),)*
        }

        #[allow(clippy::large_enum_variant, reason = "it is moved once, so boxing would gain nothing")]
        #[derive(Debug, serde::Serialize, serde::Deserialize)]
        pub enum Answer {
            $($request($answer),)*
        }

        impl Command {
            pub fn writes(&self) -> bool {
                match *self {
                    $(Self::$request(_) => !stringify!($($writes)?).is_empty(),)*
                }
            }
        }

        $(impl $crate::api::Request for $request {
            type Answer = $answer;

            fn into_command(self) -> $crate::api::Command {
                $crate::api::Command::$area(Command::$request(self))
            }

            fn from_answer(answer: $crate::api::Answer) -> Option<$answer> {
                match answer {
                    $crate::api::Answer::$area(Answer::$request(answer)) => Some(answer),
                    _ => None,
                }
            }
        })*
    };
}
use requests;

macro_rules! areas {
    ($($area:ident($module:ident),)*) => {
        #[allow(clippy::large_enum_variant, reason = "it is moved once, so boxing would gain nothing")]
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Command {
            $($area($module::Command),)*
        }

        #[allow(clippy::large_enum_variant, reason = "it is moved once, so boxing would gain nothing")]
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Answer {
            $($area($module::Answer),)*
        }

        impl Command {
            /// Whether it can change the fabric, or the engine for other users.
            pub fn writes(&self) -> bool {
                match self {
                    $(Self::$area(command) => command.writes(),)*
                }
            }
        }
    };
}

areas! {
    Control(control),
    Counters(counters),
    Device(device),
    Health(health),
    History(history),
    Local(local),
    Mutes(mutes),
    Partitions(partitions),
    Report(report),
    Sa(sa),
    Sim(sim),
    Table(table),
    Telemetry(telemetry),
}
