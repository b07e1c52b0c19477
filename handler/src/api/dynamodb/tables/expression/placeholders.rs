//! A request's `#name` and `:value` placeholders, and which of them its expressions use.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::lexer::is_word_byte;
use crate::api::aws::Error;
use crate::api::dynamodb::tables::value::{Input, Value, check_name};

const NAMES: &str = "ExpressionAttributeNames";
const VALUES: &str = "ExpressionAttributeValues";
const MAX_PLACEHOLDER_BYTES: usize = 255;
/// The size of all that a request's placeholders stand for, and of all the names put in their place.
const MAX_SUBSTITUTED_BYTES: usize = 2 * 1024 * 1024;

pub type Names = BTreeMap<String, String>;
pub type Values = BTreeMap<String, Input<Value>>;

/// What each placeholder stands for, and whether an expression has used it.
pub struct Placeholders {
    names: BTreeMap<String, (String, bool)>,
    values: BTreeMap<String, (Rc<Value>, bool)>,
    substituted_bytes: usize,
}

impl Placeholders {
    pub fn new(names: Option<Names>, values: Option<Values>) -> Result<Self, Error> {
        let names = read(NAMES, '#', names, |name| match name.is_empty() {
            true => Err("Empty attribute name".into()),
            false => check_name(&name).map(|()| name),
        })?;
        let values = read(VALUES, ':', values, |value| value.0.map(Rc::new))?;
        let names_bytes = names.iter().map(|(key, (name, _))| key.len() + name.len());
        let values_bytes = values.iter().map(|(key, (value, _))| key.len() + value.size_bytes());
        if names_bytes.chain(values_bytes).sum::<usize>() > MAX_SUBSTITUTED_BYTES {
            return Err(Error::validation(format!("Combined size of {NAMES} and {VALUES} exceeds max size")));
        }
        Ok(Self { names, values, substituted_bytes: 0 })
    }

    /// Refuses placeholders that no expression has used.
    pub fn finish(self) -> Result<(), Error> {
        require_used(NAMES, &self.names)?;
        require_used(VALUES, &self.values)
    }

    pub(super) fn name(&mut self, placeholder: &str) -> Result<String, String> {
        let Some((name, used)) = self.names.get_mut(placeholder) else {
            return Err(format!(
                "An expression attribute name used in the document path is not defined; attribute name: \
                 {placeholder}"
            ));
        };
        *used = true;
        self.substituted_bytes = self.substituted_bytes.saturating_add(name.len());
        if self.substituted_bytes > MAX_SUBSTITUTED_BYTES {
            return Err("Expression size has exceeded the maximum allowed size;".into());
        }
        Ok(name.clone())
    }

    pub(super) fn value(&mut self, placeholder: &str) -> Result<Rc<Value>, String> {
        let Some((value, used)) = self.values.get_mut(placeholder) else {
            return Err(format!(
                "An expression attribute value used in expression is not defined; attribute value: {placeholder}"
            ));
        };
        *used = true;
        Ok(value.clone())
    }
}

fn read<T, U>(
    member: &str,
    sigil: char,
    given: Option<BTreeMap<String, T>>,
    check: impl Fn(T) -> Result<U, String>,
) -> Result<BTreeMap<String, (U, bool)>, Error> {
    let refuse = |why: String| Err(Error::validation(format!("{member} {why}")));
    if given.as_ref().is_some_and(BTreeMap::is_empty) {
        return refuse("must not be empty".into());
    }
    let mut checked = BTreeMap::new();
    for (key, meaning) in given.into_iter().flatten() {
        if !key.strip_prefix(sigil).is_some_and(|word| !word.is_empty() && word.bytes().all(is_word_byte)) {
            return refuse(format!("contains invalid key: Syntax error; key: \"{key}\""));
        }
        if key.len() > MAX_PLACEHOLDER_BYTES {
            let size = key.len();
            return refuse(format!(
                "contains invalid key: The expression attribute map contains a key that is too long; size of \
                 key: {size}"
            ));
        }
        match check(meaning) {
            Ok(meaning) => checked.insert(key, (meaning, false)),
            Err(why) => return refuse(format!("contains invalid value: {why} for key {key}")),
        };
    }
    Ok(checked)
}

fn require_used<T>(member: &str, placeholders: &BTreeMap<String, (T, bool)>) -> Result<(), Error> {
    let unused: Vec<&str> =
        placeholders.iter().filter(|(_, (_, used))| !used).map(|(key, _)| &**key).collect();
    if unused.is_empty() {
        return Ok(());
    }
    let keys = unused.join(", ");
    Err(Error::validation(format!("Value provided in {member} unused in expressions: keys: {{{keys}}}")))
}
