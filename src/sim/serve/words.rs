//! Reads the arguments of a command of ibsim's console.

use crate::formats::text;
use crate::sim::error::SimError;
use crate::sim::world::{NodeIx, PortIx, World};

/// What is left of a line.
pub struct Words<'a>(pub &'a str);

/// A node, or one of its ports.
#[derive(Clone, Copy)]
pub struct Place {
    pub node: NodeIx,
    pub port: Option<PortIx>,
}

pub fn expected(what: &str, found: &str) -> SimError {
    let found = if found.trim().is_empty() { "nothing".into() } else { text::excerpt(found.trim()) };
    SimError::Invalid(format!("expected {what}, but found {found}"))
}

impl Words<'_> {
    /// `"NODE"` or `"NODE"[PORT]`.
    pub fn place(&mut self, world: &World) -> Result<Place, SimError> {
        let quoted = self.0.trim_start().strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (name, rest) = quoted.ok_or_else(|| expected("a node's name in quotes", self.0))?;
        let node = world.node_named(name)?;
        self.0 = rest;

        let Some(rest) = rest.trim_start().strip_prefix('[') else { return Ok(Place { node, port: None }) };
        let (number, rest) = rest.split_once(']').ok_or_else(|| expected("[PORT]", self.0))?;
        self.0 = rest;
        let port = number.trim().parse().ok().and_then(|number| world.nodes[node].port(number));
        if port.is_none() {
            let node = world.nodes[node].label();
            return Err(SimError::Invalid(format!("{node} has no port {}", text::excerpt(number))));
        }
        Ok(Place { node, port })
    }

    pub fn port(&mut self, world: &World) -> Result<PortIx, SimError> {
        self.place(world)?.port.ok_or_else(|| expected("[PORT]", self.0))
    }

    pub fn number<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T, SimError> {
        let rest = self.0.trim_start();
        let (word, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        self.0 = rest;
        text::number(word).and_then(|number| number.try_into().ok()).ok_or_else(|| expected(what, word))
    }

    /// Whether at most a comment is left.
    pub fn is_empty(&self) -> bool {
        let rest = self.0.trim();
        rest.is_empty() || rest.starts_with('#')
    }

    /// Something left over may be a mistyped port, without which the command would hit the whole node.
    pub fn end(&self) -> Result<(), SimError> {
        if self.is_empty() { Ok(()) } else { Err(expected("the end of the line", self.0)) }
    }
}
