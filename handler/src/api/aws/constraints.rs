//! Checks a request's members against the constraints of the API model.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::enums::{Choice, Named};
use super::error::Error;

/// How many broken constraints one error lists, and how much of a value it quotes.
const MAX_CLAUSES: usize = 10;
const MAX_QUOTED_CHARS: usize = 1100;
const MAX_QUOTED_ELEMENTS: usize = 101;
const NAME_CHARS: RangeInclusive<usize> = 3..=255;

/// Gathers the constraints that a request breaks, in the order of checking, to report them together.
///
/// A member that is absent breaks none, except where a method says that it is required.
pub struct Constraints {
    quotes_values: bool,
    /// What the paths of the members being checked start with.
    within: String,
    clauses: Vec<String>,
}

impl Constraints {
    /// In DynamoDB's words: `Value 'x' at 'tableName' failed`.
    pub fn quoting() -> Self {
        Self { quotes_values: true, within: String::new(), clauses: Vec::new() }
    }

    /// In the words of DynamoDB Streams: `Value at 'tableName' failed`.
    pub fn unquoted() -> Self {
        Self { quotes_values: false, ..Self::quoting() }
    }

    /// Fails if anything checked so far is wrong. Only then may the values that checks gave be relied on.
    pub fn finish(&mut self) -> Result<(), Error> {
        let clauses = std::mem::take(&mut self.clauses);
        if clauses.is_empty() { Ok(()) } else { Err(Error::constraints(clauses)) }
    }

    /// Checks the members of a member.
    pub fn within<T>(&mut self, member: impl Display, check: impl FnOnce(&mut Self) -> T) -> T {
        let inner = format!("{}{member}.", self.within);
        let outer = std::mem::replace(&mut self.within, inner);
        let checked = check(self);
        self.within = outer;
        checked
    }

    /// Checks a member that the service names without its path.
    pub fn at_top(&mut self, check: impl FnOnce(&mut Self)) {
        let path = std::mem::take(&mut self.within);
        check(self);
        self.within = path;
    }

    /// Checks the members of each element of a list.
    pub fn each<T, U>(
        &mut self,
        member: &str,
        list: Vec<T>,
        mut check: impl FnMut(&mut Self, T) -> U,
    ) -> Vec<U> {
        let check =
            |(element, number)| self.within(format_args!("{member}.{number}.member"), |c| check(c, element));
        list.into_iter().zip(1usize..).map(check).collect()
    }

    fn fail(&mut self, member: &str, value: &str, rule: impl Display) {
        if self.clauses.len() < MAX_CLAUSES {
            let (within, value) = (&self.within, if self.quotes_values { value } else { "" });
            self.clauses.push(format!(
                "Value {value}at '{within}{member}' failed to satisfy constraint: Member must {rule}"
            ));
        }
    }

    fn fail_quoting(&mut self, member: &str, value: impl Display, rule: impl Display) {
        self.fail(member, &format!("'{value:.MAX_QUOTED_CHARS$}' "), rule);
    }

    /// Checks that a required member is there.
    pub fn present<T>(&mut self, member: &str, value: Option<T>) -> Option<T> {
        if value.is_none() {
            self.fail(member, "null ", "not be null");
        }
        value
    }

    /// As `present`, with a stand-in for what is absent.
    pub fn required<T: Default>(&mut self, member: &str, value: Option<T>) -> T {
        self.present(member, value).unwrap_or_default()
    }

    pub fn number(&mut self, member: &str, value: Option<i64>, range: RangeInclusive<i64>) {
        if let Some(value) = value
            && let Some(rule) = broken_bound(value, range)
        {
            self.fail_quoting(member, value, format_args!("have value {rule}"));
        }
    }

    /// Checks the length of a list or a map.
    pub fn count(&mut self, member: &str, len: Option<usize>, range: RangeInclusive<usize>) {
        if let Some(rule) = len.and_then(|len| broken_bound(len, range)) {
            self.fail(member, if len == Some(0) { "'[]' " } else { "" }, format_args!("have length {rule}"));
        }
    }

    /// As `count`, for a list whose elements the error shows.
    pub fn count_showing<T>(
        &mut self,
        member: &str,
        list: Option<&[T]>,
        range: RangeInclusive<usize>,
        show: impl Fn(&T) -> String,
    ) {
        if let Some(list) = list
            && let Some(rule) = broken_bound(list.len(), range)
        {
            let shown: Vec<String> = list.iter().take(MAX_QUOTED_ELEMENTS).map(show).collect();
            self.fail_quoting(member, format!("[{}]", shown.join(", ")), format_args!("have length {rule}"));
        }
    }

    /// Checks a list that is required.
    pub fn list<T>(&mut self, member: &str, list: Option<Vec<T>>, range: RangeInclusive<usize>) -> Vec<T> {
        self.count(member, list.as_ref().map(Vec::len), range);
        self.required(member, list)
    }

    /// Checks the length of a string.
    pub fn length(&mut self, member: &str, text: Option<&str>, chars: RangeInclusive<usize>) {
        if let Some(text) = text
            && let Some(rule) = broken_bound(text.chars().count(), chars)
        {
            self.fail_quoting(member, text, format_args!("have length {rule}"));
        }
    }

    /// Checks a string that is required.
    pub fn text(&mut self, member: &str, text: Option<String>, chars: RangeInclusive<usize>) -> String {
        self.length(member, text.as_deref(), chars);
        self.required(member, text)
    }

    /// Checks that a member names a value of its enum, and gives that value.
    pub fn choice<T: Choice>(&mut self, member: &str, named: Option<Named<T>>) -> Option<T> {
        let refuse = |text: &String| {
            let names: Vec<&str> = T::ALL.iter().map(|choice| choice.name()).collect();
            self.fail_quoting(member, text, format_args!("satisfy enum value set: [{}]", names.join(", ")));
        };
        named?.0.inspect_err(refuse).ok()
    }

    /// As `choice`, for a member that is required.
    pub fn required_choice<T: Choice>(&mut self, member: &str, named: Option<Named<T>>) -> T {
        let named = self.present(member, named);
        self.choice(member, named).unwrap_or(T::ALL[0])
    }

    /// Checks the name of a table or an index.
    pub fn name(&mut self, member: &str, name: Option<&str>) {
        name.inspect(|name| self.name_pattern(member, name));
        self.length(member, name, NAME_CHARS);
    }

    /// As `name`, in the way of the operations on a table itself: they count UTF-16 units, and do so first.
    pub fn name_in_utf16(&mut self, member: &str, name: &str) {
        if let Some(rule) = broken_bound(name.encode_utf16().count(), NAME_CHARS) {
            self.fail_quoting(member, name, format_args!("have length {rule}"));
        }
        self.name_pattern(member, name);
    }

    fn name_pattern(&mut self, member: &str, name: &str) {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        if name.is_empty() || !name.bytes().all(is_allowed) {
            self.fail_quoting(member, name, "satisfy regular expression pattern: [a-zA-Z0-9_.-]+");
        }
    }

    /// As `name`, for a member that is required.
    pub fn required_name(&mut self, member: &str, name: Option<String>) -> String {
        self.name(member, name.as_deref());
        self.required(member, name)
    }
}

fn broken_bound<T: PartialOrd + Display>(value: T, range: RangeInclusive<T>) -> Option<String> {
    if value < *range.start() {
        Some(format!("greater than or equal to {}", range.start()))
    } else {
        (value > *range.end()).then(|| format!("less than or equal to {}", range.end()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::enums::choice;
    use super::*;

    choice! {
        enum Side {
            Right = "RIGHT",
            Left = "LEFT",
        }
    }

    #[test]
    fn the_two_wordings_differ_only_in_the_values() {
        for (mut checks, values) in [
            (Constraints::quoting(), ["null ", "'0' ", "'UP' ", "'é' ", "'é' "]),
            (Constraints::unquoted(), [""; 5]),
        ] {
            checks.present("a", None::<()>);
            checks.number("b", Some(0), 1..=9);
            assert_eq!(checks.choice("c", Some("LEFT".to_owned().into())), Some(Side::Left));
            assert_eq!(checks.choice::<Side>("c", Some("UP".to_owned().into())), None);
            checks.within("d", |checks| checks.name("e", Some("é")));
            let broken = [
                ("a", "not be null"),
                ("b", "have value greater than or equal to 1"),
                ("c", "satisfy enum value set: [RIGHT, LEFT]"),
                ("d.e", "satisfy regular expression pattern: [a-zA-Z0-9_.-]+"),
                ("d.e", "have length greater than or equal to 3"),
            ];
            let clauses = values.iter().zip(broken).map(|(value, (path, rule))| {
                format!("Value {value}at '{path}' failed to satisfy constraint: Member must {rule}")
            });
            assert_eq!(checks.finish(), Err(Error::constraints(clauses.collect())));
        }
    }
}
