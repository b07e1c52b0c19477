//! Decimal numbers of up to 38 significant digits, with exact arithmetic.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::catalog::changes::number_size;

const MAX_DIGITS: u32 = 38;
/// The powers of ten that a number's first digit may stand for.
const MAGNITUDES: std::ops::RangeInclusive<i64> = -130..=125;

/// `digits` × 10^`exponent`. `digits` never ends in a zero, so equal numbers have equal fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Number {
    negative: bool,
    digits: u128,
    exponent: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("The parameter cannot be converted to a numeric value{}{}", if .0.is_empty() { "" } else { ": " }, .0)]
    Malformed(String),
    #[error("Attempting to store more than 38 significant digits in a Number")]
    TooPrecise,
    #[error("Number overflow. Attempting to store a number with magnitude larger than supported range")]
    Overflow,
    #[error("Number underflow. Attempting to store a number with magnitude smaller than supported range")]
    Underflow,
}

impl Number {
    fn new(negative: bool, mut digits: u128, mut exponent: i64) -> Result<Self, NumberError> {
        if digits == 0 {
            return Ok(Self::default());
        }
        while digits.is_multiple_of(10) {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        check_magnitude(exponent + i64::from(digits.ilog10()))?;
        if digits.ilog10() >= MAX_DIGITS {
            return Err(NumberError::TooPrecise);
        }
        Ok(Self { negative, digits, exponent: exponent as i32 })
    }

    pub fn plus(self, other: Self) -> Result<Self, NumberError> {
        if self.digits == 0 || other.digits == 0 {
            return Ok(if self.digits == 0 { other } else { self });
        }
        let (coarse, fine) = if self.exponent >= other.exponent { (self, other) } else { (other, self) };
        // What overflows here has 39 digits or more, and the last of them, being `fine`'s, is not zero.
        let scale = 10u128.checked_pow(coarse.exponent.abs_diff(fine.exponent));
        let scaled =
            scale.and_then(|scale| coarse.digits.checked_mul(scale)).ok_or(NumberError::TooPrecise)?;
        let digits = if coarse.negative == fine.negative {
            scaled.checked_add(fine.digits).ok_or(NumberError::TooPrecise)?
        } else {
            scaled.abs_diff(fine.digits)
        };
        let negative = if scaled > fine.digits { coarse.negative } else { fine.negative };
        Self::new(negative, digits, fine.exponent.into())
    }

    pub fn minus(self, other: Self) -> Result<Self, NumberError> {
        self.plus(Self { negative: !other.negative && other.digits != 0, ..other })
    }

    /// What the number adds to an item's size.
    pub fn size_bytes(self) -> usize {
        let count = self.digit_count();
        let fraction = (-self.exponent).clamp(0, count);
        number_size::decimal(count as u32, fraction as u32, self.negative)
    }

    /// A number of seconds as whole milliseconds, rounded down, unless it is negative or too large.
    pub fn secs_as_ms(self) -> Option<u64> {
        let shift = self.exponent + 3;
        let scale = 10u128.checked_pow(shift.unsigned_abs());
        let ms =
            if shift >= 0 { self.digits.checked_mul(scale?)? } else { scale.map_or(0, |s| self.digits / s) };
        u64::try_from(ms).ok().filter(|_| !self.negative)
    }

    /// Appends bytes that sort as the numbers do, and of which none is a prefix of another.
    pub fn write_ordered(self, out: &mut Vec<u8>) {
        out.push((self.sign() + 2) as u8);
        if self.digits == 0 {
            return;
        }
        let flip = if self.negative { u8::MAX } else { 0 };
        out.push((i64::from(self.magnitude()) - MAGNITUDES.start()) as u8 ^ flip);
        for pair in self.digits.to_string().as_bytes().chunks(2) {
            let digit = |at: usize| pair.get(at).map_or(0, |digit| digit - b'0');
            out.push((1 + digit(0) * 10 + digit(1)) ^ flip);
        }
        out.push(flip);
    }

    fn sign(self) -> i8 {
        if self.negative { -1 } else { i8::from(self.digits != 0) }
    }

    fn digit_count(self) -> i32 {
        self.digits.checked_ilog10().map_or(0, |log| log as i32 + 1)
    }

    /// The power of ten that the first digit stands for.
    fn magnitude(self) -> i32 {
        self.exponent + self.digit_count() - 1
    }
}

fn check_magnitude(magnitude: i64) -> Result<(), NumberError> {
    match magnitude {
        _ if MAGNITUDES.contains(&magnitude) => Ok(()),
        0.. => Err(NumberError::Overflow),
        _ => Err(NumberError::Underflow),
    }
}

impl From<usize> for Number {
    fn from(count: usize) -> Self {
        Self::new(false, count as u128, 0).unwrap_or_default()
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        let malformed = || NumberError::Malformed(text.into());
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().map_err(|_| malformed())?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = || whole.bytes().chain(fraction.bytes());
        if all().next().is_none() || !all().all(|byte| byte.is_ascii_digit()) {
            return Err(malformed());
        }
        let Some(leading) = all().position(|byte| byte != b'0') else { return Ok(Self::default()) };
        let trailing = all().rev().take_while(|byte| *byte == b'0').count();
        let count = whole.len() + fraction.len() - leading - trailing;
        let exponent = i64::from(exponent) - fraction.len() as i64 + trailing as i64;
        check_magnitude(exponent + count as i64 - 1)?;
        if count > MAX_DIGITS as usize {
            return Err(NumberError::TooPrecise);
        }
        let digits = all().skip(leading).take(count).fold(0, |sum, byte| sum * 10 + u128::from(byte - b'0'));
        Ok(Self { negative: text.starts_with('-'), digits, exponent: exponent as i32 })
    }
}

/// The one spelling that answers use: no exponent, and no zero that could be left out.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (sign, digits) = (if self.negative { "-" } else { "" }, self.digits);
        let places = self.exponent.unsigned_abs() as usize;
        if self.exponent >= 0 {
            return write!(out, "{sign}{digits}{:0<places$}", "");
        }
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, fraction) = padded.split_at(padded.len() - places);
        write!(out, "{sign}{whole}.{fraction}")
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let absolute = |n: &Self| (n.magnitude(), n.digits * 10u128.pow(MAX_DIGITS - n.digit_count() as u32));
        let by_size = absolute(self).cmp(&absolute(other));
        self.sign().cmp(&other.sign()).then(if self.negative { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::NumberError::{Malformed, Overflow, TooPrecise, Underflow};
    use super::*;

    fn number(text: &str) -> Number {
        text.parse().unwrap()
    }

    fn ordered(number: Number) -> Vec<u8> {
        let mut bytes = Vec::new();
        number.write_ordered(&mut bytes);
        bytes
    }

    #[test]
    fn every_spelling_comes_back_in_one_form() {
        for (given, shown, size_bytes) in [
            ("-0.00", "0", 1),
            ("0e999", "0", 1),
            ("+007", "7", 2),
            ("1.50", "1.5", 3),
            (".5", "0.5", 2),
            ("5.", "5", 2),
            ("-12E+3", "-12000", 3),
            ("123e-5", "0.00123", 3),
            ("1792764001", "1792764001", 6),
        ] {
            assert_eq!((number(given).to_string().as_str(), number(given).size_bytes()), (shown, size_bytes));
        }
    }

    #[test]
    fn what_is_no_number_or_out_of_range_is_refused() {
        for text in ["", "-", ".", "e5", "1e", "1.2.3", " 1", "--1", "NaN", "0x10", "1e99999999999"] {
            assert_eq!(text.parse::<Number>(), Err(Malformed(text.into())));
        }
        for (text, error) in [("1e126", Overflow), ("-0.9e-130", Underflow), (&"1".repeat(39), TooPrecise)] {
            assert_eq!(text.parse::<Number>(), Err(error));
        }
    }

    #[test]
    fn sums_are_exact_or_refused() {
        let nines = "9".repeat(38);
        for (a, b, sum) in [
            ("0.1", "0.2", Ok("0.3")),
            (&nines, "1", Ok("1e38")),
            ("1e38", "-1", Ok(nines.as_str())),
            ("1e125", "0", Ok("1e125")),
            ("1e38", "1", Err(TooPrecise)),
            ("1e100", "-1e-100", Err(TooPrecise)),
            ("9e125", "1e125", Err(Overflow)),
            ("1.1e-130", "-1e-130", Err(Underflow)),
        ] {
            assert_eq!(number(a).plus(number(b)), sum.map(number), "{a} + {b}");
        }
    }

    proptest! {
        #[test]
        fn an_integer_has_the_same_size_in_a_table_and_in_a_feed(digits: u32, zeros in 0u32..10) {
            let integer = u64::from(digits) * 10u64.pow(zeros);
            prop_assert_eq!(number(&integer.to_string()).size_bytes(), number_size::integer(integer));
        }

        #[test]
        fn arithmetic_and_order_agree_with_integers(a: i32, b: i32, shift in 0u32..20, scale in -100i32..90) {
            let (a, b) = (i128::from(a) * 10i128.pow(shift), i128::from(b));
            let scaled = |integer: i128| number(&format!("{integer}e{scale}"));
            prop_assert_eq!(scaled(a).plus(scaled(b)), Ok(scaled(a + b)));
            prop_assert_eq!(scaled(b).minus(scaled(a)), Ok(scaled(b - a)));
            prop_assert_eq!(scaled(a).cmp(&scaled(b)), a.cmp(&b));
        }

        #[test]
        fn ordered_bytes_sort_as_the_numbers_do(
            a in "-?[019]\\.[019]{0,37}(e-?(1|90))?",
            b in "-?[019]\\.[019]{0,3}(e-?(1|90))?",
        ) {
            let (a, b) = (number(&a), number(&b));
            prop_assert_eq!(ordered(a).cmp(&ordered(b)), a.cmp(&b));
            prop_assert_eq!(ordered(a).starts_with(&ordered(b)), a == b);
            prop_assert_eq!(number(&a.to_string()), a);
        }
    }
}
