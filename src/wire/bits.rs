//! Big-endian bit fields. Bit 0 is the most significant bit of byte 0, as in the standard's tables.

use std::ops::Range;

/// The bytes that hold a field.
#[inline]
pub fn span(offset: usize, bits: usize) -> Range<usize> {
    offset / 8..(offset + bits).div_ceil(8)
}

/// Reads a field of at most 64 bits. The caller has checked the buffer's length.
#[inline]
pub fn read(bytes: &[u8], offset: usize, bits: usize) -> u64 {
    let span = span(offset, bits);
    let bits_after = span.end * 8 - offset - bits;
    // 64 bits that do not start on a byte touch nine of them, so a u64 would not hold them.
    let whole_bytes = bytes[span].iter().fold(0u128, |sum, &byte| (sum << 8) | u128::from(byte));
    ((whole_bytes >> bits_after) & 0xffff_ffff_ffff_ffff) as u64 & ones(bits)
}

/// Writes the low `bits` bits of `value`, and leaves the neighbours alone.
#[inline]
pub fn write(bytes: &mut [u8], offset: usize, bits: usize, value: u64) {
    let span = span(offset, bits);
    let bits_after = span.end * 8 - offset - bits;
    let mut mask = u128::from(ones(bits)) << bits_after;
    let mut value = (u128::from(value) << bits_after) & mask;
    for byte in bytes[span].iter_mut().rev() {
        *byte = (*byte & !((mask & 0xff) as u8)) | (value & 0xff) as u8;
        mask >>= 8;
        value >>= 8;
    }
}

/// The largest value that a field of 1 to 64 bits holds.
#[inline]
pub const fn ones(bits: usize) -> u64 {
    u64::MAX >> (64 - bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_straddle_bytes() {
        let mut bytes = [0xff; 4];
        write(&mut bytes, 4, 20, 0x1_2345);
        assert_eq!(bytes, [0xf1, 0x23, 0x45, 0xff]);
        assert_eq!(read(&bytes, 4, 20), 0x1_2345);
        assert_eq!(read(&bytes, 7, 1), 1);
    }

    #[test]
    fn a_value_too_wide_spares_its_neighbours() {
        let mut bytes = [0];
        write(&mut bytes, 2, 3, u64::MAX);
        assert_eq!(bytes, [0b0011_1000]);
    }
}
