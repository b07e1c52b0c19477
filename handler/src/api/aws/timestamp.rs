//! Reads a JSON number of epoch seconds as milliseconds, digit by digit.
//!
//! A float will not do: the nearest one to a whole millisecond may lie just below it.

/// The number as written, floored to a millisecond and saturating. `None` unless it is above zero.
pub fn positive_ms(number: &str) -> Option<u64> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.chars().chain(fraction.chars()).filter_map(|digit| digit.to_digit(10));
    if number.starts_with('-') {
        return None;
    }
    let leading_zeros = digits().position(|digit| digit != 0)?;
    let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i32::MIN } else { i32::MAX });
    // Twenty-one digits are enough to overflow.
    let ms_digits = (whole.len() as i64 - leading_zeros as i64 + i64::from(exponent) + 3).clamp(0, 21);
    let digits = digits().skip(leading_zeros).chain(std::iter::repeat(0)).take(ms_digits as usize);
    Some(digits.fold(0, |ms: u64, digit| ms.saturating_mul(10).saturating_add(digit.into())))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::positive_ms;

    #[test]
    fn a_number_is_floored_as_written() {
        for (number, ms) in [
            ("1792764248", Some(1_792_764_248_000)),
            ("1792764248.1239996", Some(1_792_764_248_123)),
            ("1.793723928E9", Some(1_793_723_928_000)),
            ("17937239281239e-4", Some(1_793_723_928_123)),
            ("0.00001e+5", Some(1000)),
            ("0.0004", Some(0)),
            ("1e-99999999999999999999", Some(0)),
            ("1e18", Some(u64::MAX)),
            ("1e99999999999999999999", Some(u64::MAX)),
            ("0", None),
            ("0.000e99", None),
            ("-0.0004", None),
            ("-1", None),
        ] {
            assert_eq!(positive_ms(number), ms, "{number}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]

        #[test]
        fn every_millisecond_of_a_second_is_read_exactly(secs in 1..10_000_000_000_u64, rest in "[0-9]{0,9}") {
            for fraction in 0..1000 {
                let ms = secs * 1000 + fraction;
                prop_assert_eq!(positive_ms(&format!("{secs}.{fraction:03}{rest}")), Some(ms));
                prop_assert_eq!(positive_ms(&format!("{ms}E-3")), Some(ms));
            }
        }
    }
}
