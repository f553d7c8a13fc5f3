//! What is printed on a switch's box beside a port. The rules are those by which NVIDIA's mstlink reads its `-p`.

use super::description::Managed;
use super::ids::PortNumber;

pub const QUANTUM: u16 = 0xd2f0;
pub const QUANTUM_2: u16 = 0xd2f2;

/// A model whose labels differ from its ports' numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Faceplate {
    /// 40 cages, each of which may be split in two: `7` and `7/2`.
    QuantumSplit,
    /// 32 cages with two ports each: `19/1` and `19/2`.
    Quantum2,
    /// Each of those may be split again: `19/2` and `19/2/2`.
    Quantum2Split,
}

impl Faceplate {
    /// None unless the box labels its ports otherwise than by their numbers. A director's chips have no box of their own.
    pub fn of_switch(device_id: u16, port_count: PortNumber, description: &str) -> Option<Self> {
        if Managed::parse(description).is_some_and(|switch| switch.chip.is_some()) {
            return None;
        }
        // A switch may count one port more than it has on its box, which leads to its SHARP node.
        match (device_id, port_count) {
            (QUANTUM, 80 | 81) => Some(Self::QuantumSplit),
            (QUANTUM_2, 64 | 65) => Some(Self::Quantum2),
            (QUANTUM_2, 128 | 129) => Some(Self::Quantum2Split),
            _ => None,
        }
    }

    /// As stored files have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::QuantumSplit => "quantum-split",
            Self::Quantum2 => "quantum-2",
            Self::Quantum2Split => "quantum-2-split",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::QuantumSplit, Self::Quantum2, Self::Quantum2Split].into_iter().find(|faceplate| faceplate.name() == name)
    }

    fn last_port(self) -> PortNumber {
        match self {
            Self::QuantumSplit => 80,
            Self::Quantum2 => 64,
            Self::Quantum2Split => 128,
        }
    }

    /// None for a port that is not on the box.
    pub fn label(self, port: PortNumber) -> Option<String> {
        if !(1..=self.last_port()).contains(&port) {
            return None;
        }
        let in_twin_cage = |port: PortNumber| format!("{}/{}", port.div_ceil(2), 2 - port % 2);
        let second_half = if port.is_multiple_of(2) { "/2" } else { "" };
        Some(match self {
            Self::QuantumSplit => format!("{}{second_half}", port.div_ceil(2)),
            Self::Quantum2 => in_twin_cage(port),
            Self::Quantum2Split => format!("{}{second_half}", in_twin_cage(port.div_ceil(2))),
        })
    }

    /// Reads a label with a slash; a bare number is always a port's own. The first half of a split port may end in `/1`.
    pub fn port(self, label: &str) -> Option<PortNumber> {
        let parts = label.split('/').map(|part| part.trim().parse().ok()).collect::<Option<Vec<u16>>>()?;
        let half = |whole: u16, half: u16| match half {
            1 | 2 => whole.checked_sub(1)?.checked_mul(2)?.checked_add(half),
            _ => None,
        };
        let port = match (self, &parts[..]) {
            (Self::QuantumSplit | Self::Quantum2, &[cage, port]) => half(cage, port),
            (Self::Quantum2Split, &[cage, port]) => half(half(cage, port)?, 1),
            (Self::Quantum2Split, &[cage, port, split]) => half(half(cage, port)?, split),
            _ => None,
        };
        PortNumber::try_from(port?).ok().filter(|&port| port <= self.last_port())
    }

    /// Whether the text has the form of a label, such as `19/2`.
    pub fn is_label(text: &str) -> bool {
        text.contains('/') && text.split('/').all(|part| part.trim().parse::<u16>().is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_follow_the_vendors_table_and_read_back() {
        for (faceplate, port, label) in [
            (Faceplate::Quantum2, 38, "19/2"),
            (Faceplate::Quantum2, 1, "1/1"),
            (Faceplate::QuantumSplit, 38, "19/2"),
            (Faceplate::Quantum2Split, 75, "19/2"),
            (Faceplate::Quantum2Split, 76, "19/2/2"),
        ] {
            assert_eq!(faceplate.label(port).as_deref(), Some(label));
            assert_eq!(faceplate.port(label), Some(port));
        }
        assert_eq!(Faceplate::QuantumSplit.label(37).as_deref(), Some("19"));
        assert_eq!(Faceplate::Quantum2.label(65), None);
        for nonsense in ["0/1", "33/1", "1/3", "1/1/1", "65535/2", "7"] {
            assert_eq!(Faceplate::Quantum2.port(nonsense), None, "{nonsense}");
        }
    }
}
