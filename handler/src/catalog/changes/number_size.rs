//! What a number adds to the size of an item, and so to a change record's `SizeBytes`.

/// The size of a number with `digits` significant digits, of which `fraction_digits` follow the point.
///
/// It is one byte, one for every two digits on each side of the point, and one for a minus sign.
pub fn decimal(digits: u32, fraction_digits: u32, is_negative: bool) -> usize {
    (1 + (digits - fraction_digits).div_ceil(2) + fraction_digits.div_ceil(2) + u32::from(is_negative))
        as usize
}

pub fn integer(mut number: u64) -> usize {
    while number > 0 && number.is_multiple_of(10) {
        number /= 10;
    }
    decimal(number.checked_ilog10().map_or(0, |log| log + 1), 0, false)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_number_takes_a_byte_for_every_two_significant_digits() {
        assert_eq!([0, 1, 99, 990, 101, 1_792_764_001, u64::MAX].map(super::integer), [1, 2, 2, 2, 3, 6, 11]);
    }
}
