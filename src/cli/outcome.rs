//! How a subcommand ends.

pub const EXIT_FOUND: u8 = 1;
pub const EXIT_FAILED: u8 = 2;

/// How a subcommand ended, if it could do its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// There are findings or differences.
    Found,
}

impl Outcome {
    pub fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Done }
    }
}
