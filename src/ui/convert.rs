//! Conversions between counts, figures and screen coordinates. All of them saturate.

/// A length in terminal cells.
pub fn to_cells(length: usize) -> u16 {
    u16::try_from(length).unwrap_or(u16::MAX)
}

/// The whole part of a figure. A negative one, or NaN, gives 0.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "`as` saturates, which suits drawing")]
pub fn whole(figure: f64) -> usize {
    figure as usize
}
