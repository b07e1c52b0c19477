//! Attribute values as JSON. What is written is canonical: equal values give equal bytes.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Item, MAX_LEVELS, Number, Type, Value, check_name};

pub const TOO_DEEP: &str = "Nesting Levels have exceeded supported limits: Attributes in the item have nested \
                            levels beyond supported limit";
const NO_TYPE: &str = "Supplied AttributeValue is empty, must contain exactly one of the supported datatypes";
const MANY_TYPES: &str = "Supplied AttributeValue has more than one datatypes set, must contain exactly one of \
                          the supported datatypes";

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry(self.kind().name(), &Untagged(self))?;
        map.end()
    }
}

struct Untagged<'a>(&'a Value);

impl Serialize for Untagged<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => serializer.serialize_str(text),
            Value::Number(number) => serializer.collect_str(number),
            Value::Binary(bytes) => serializer.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Null => serializer.serialize_bool(true),
            Value::Set(_, members) => serializer.collect_seq(members.iter().map(Untagged)),
            Value::List(elements) => elements.serialize(serializer),
            Value::Map(members) => members.serialize(serializer),
        }
    }
}

/// A value or an item from a request, or the message for the first rule that it breaks.
///
/// A broken rule does not stop the parse, since other faults in the request rank above it.
pub struct Input<T>(pub Result<T, String>);

impl<'de> Deserialize<'de> for Input<Value> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fault = OnceCell::new();
        let value = Reader { level: 1, checks_names: true, fault: &fault }.deserialize(deserializer)?;
        Ok(Self(fault.into_inner().map_or(Ok(value), Err)))
    }
}

impl<'de> Deserialize<'de> for Input<Item> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fault = OnceCell::new();
        let item =
            MapReader(Reader { level: 1, checks_names: true, fault: &fault }).deserialize(deserializer)?;
        Ok(Self(fault.into_inner().map_or(Ok(item.unwrap_or_default()), Err)))
    }
}

/// Reads an item that is stored. It may be from a release that took names of any length.
pub fn stored_item(json: &[u8]) -> Option<Item> {
    let (fault, mut json) = (OnceCell::new(), serde_json::Deserializer::from_slice(json));
    let item =
        MapReader(Reader { level: 1, checks_names: false, fault: &fault }).deserialize(&mut json).ok()?;
    item.filter(|_| json.end().is_ok() && fault.get().is_none())
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads one value at some level of an item.
#[derive(Clone, Copy)]
struct Reader<'a> {
    level: usize,
    checks_names: bool,
    fault: &'a OnceCell<String>,
}

impl Reader<'_> {
    /// Notes a fault, and gives a value to go on with.
    fn refuse(self, message: impl fmt::Display) -> Value {
        self.fault.get_or_init(|| message.to_string());
        Value::Null
    }

    fn refuse_parameter(self, message: &str) -> Value {
        self.refuse(format_args!("One or more parameter values were invalid: {message}"))
    }

    /// Reads what follows a type's name. JSON `null` there counts as absent.
    fn content<'de, A: MapAccess<'de>>(self, kind: Type, map: &mut A) -> Result<Option<Value>, A::Error> {
        let inner = Self { level: self.level + 1, ..self };
        Ok(match kind {
            Type::S | Type::N | Type::B => {
                map.next_value::<Option<Text>>()?.map(|text| self.scalar(kind, text.0)).transpose()?
            }
            Type::Ss | Type::Ns | Type::Bs => {
                map.next_value::<Option<Vec<Text>>>()?.map(|texts| self.set(kind, &texts)).transpose()?
            }
            Type::Bool => map.next_value::<Option<bool>>()?.map(Value::Bool),
            Type::Null => map.next_value::<Option<bool>>()?.map(|flag| match flag {
                true => Value::Null,
                false => self.refuse_parameter("Null attribute value types must have the value of true"),
            }),
            Type::L => map.next_value_seed(Elements(inner))?.map(Value::List),
            Type::M => map.next_value_seed(MapReader(inner))?.map(Value::Map),
        })
    }

    /// A scalar of this type, or a member of a set of this type.
    fn scalar<E: de::Error>(self, kind: Type, text: Cow<str>) -> Result<Value, E> {
        Ok(match kind {
            Type::N | Type::Ns => {
                text.parse::<Number>().map_or_else(|error| self.refuse(error), Value::Number)
            }
            Type::B | Type::Bs => Value::Binary(
                BASE64_STANDARD
                    .decode(&*text)
                    .map_err(|_| E::custom("a binary value is not valid Base64"))?,
            ),
            _ => Value::String(text.into_owned()),
        })
    }

    fn set<E: de::Error>(self, kind: Type, texts: &[Text]) -> Result<Value, E> {
        let members = texts.iter().map(|text| self.scalar(kind, Cow::Borrowed(&text.0)));
        let mut members = members.collect::<Result<Vec<_>, E>>()?;
        members.sort_unstable();
        members.dedup();
        let listed = || texts.iter().map(|text| &*text.0).collect::<Vec<_>>().join(", ");
        Ok(match kind {
            Type::Ss if texts.is_empty() => self.refuse_parameter("An string set  may not be empty"),
            Type::Ns if texts.is_empty() => self.refuse_parameter("An number set  may not be empty"),
            _ if texts.is_empty() => self.refuse_parameter("Binary sets should not be empty"),
            _ if members.len() == texts.len() => Value::Set(kind, members),
            Type::Ss => {
                self.refuse_parameter(&format!("Input collection [{}] contains duplicates.", listed()))
            }
            Type::Ns => self.refuse("Input collection contains duplicates"),
            _ => self
                .refuse_parameter(&format!("Input collection [{}]of type BS contains duplicates.", listed())),
        })
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.level > MAX_LEVELS {
            // Skipping does not recurse, so this is what bounds the stack.
            return IgnoredAny::deserialize(deserializer).map(|_| self.refuse(TOO_DEEP));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an attribute value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(self.refuse(NO_TYPE))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut found = None;
        while let Some(Text(name)) = map.next_key()? {
            let value = match Type::named(&name) {
                Some(kind) => self.content(kind, &mut map)?,
                None => map.next_value::<IgnoredAny>().map(|_| None)?,
            };
            if value.is_some() {
                found = if found.is_some() { Some(self.refuse(MANY_TYPES)) } else { value };
            }
        }
        Ok(found.unwrap_or_else(|| self.refuse(NO_TYPE)))
    }
}

/// Reads a list's elements, or `null`.
struct Elements<'a>(Reader<'a>);

impl<'de> DeserializeSeed<'de> for Elements<'_> {
    type Value = Option<Vec<Value>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Elements<'_> {
    type Value = Option<Vec<Value>>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of attribute values")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = seq.next_element_seed(self.0)? {
            // A refused list is thrown away, and may be millions of `{}`.
            if self.0.fault.get().is_none() {
                elements.push(element);
            }
        }
        Ok(Some(elements))
    }
}

/// Reads a map's members, or `null`.
struct MapReader<'a>(Reader<'a>);

impl<'de> DeserializeSeed<'de> for MapReader<'_> {
    type Value = Option<Item>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for MapReader<'_> {
    type Value = Option<Item>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a map of attribute values")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Item::new();
        while let Some(name) = map.next_key::<String>()? {
            if let Some(fault) = check_name(&name).err().filter(|_| self.0.checks_names) {
                self.0.refuse(fault);
            }
            members.insert(name, map.next_value_seed(self.0)?);
        }
        Ok(Some(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Result<Value, String> {
        serde_json::from_str::<Input<Value>>(json).unwrap().0
    }

    fn nested(lists: usize) -> String {
        format!("{}{{\"NULL\":true}}{}", "{\"L\":[".repeat(lists), "]}".repeat(lists))
    }

    #[test]
    fn values_are_written_in_canonical_form_and_measured() {
        for (given, written, size_bytes) in [
            (r#"{"S":"\u00e9","N":null,"other":[1]}"#, r#"{"S":"é"}"#, 2),
            (r#"{"NS":["10","9.0"]}"#, r#"{"NS":["9","10"]}"#, 4),
            (r#"{"BS":["/w==",""]}"#, r#"{"BS":["","/w=="]}"#, 1),
            (r#"{"M":{"b":{"BOOL":false},"a":{"L":[]}}}"#, r#"{"M":{"a":{"L":[]},"b":{"BOOL":false}}}"#, 11),
            (&nested(31), &nested(31), 125),
        ] {
            let value = read(given).unwrap();
            assert_eq!(
                (serde_json::to_string(&value).unwrap().as_str(), value.size_bytes()),
                (written, size_bytes)
            );
        }
    }

    #[test]
    fn a_name_that_a_request_may_not_have_is_still_read_from_the_store() {
        let json = format!(r#"{{"{}":{{"NULL":true}}}}"#, "n".repeat(65_536));
        assert!(serde_json::from_str::<Input<Item>>(&json).unwrap().0.is_err());
        assert_eq!(stored_item(json.as_bytes()), Some(Item::from([("n".repeat(65_536), Value::Null)])));
    }

    #[test]
    fn a_value_that_breaks_a_rule_gives_that_rules_message() {
        for (given, ending) in [
            ("{}", NO_TYPE),
            (r#"{"L":[null]}"#, NO_TYPE),
            (r#"{"S":"a","N":"1"}"#, MANY_TYPES),
            (r#"{"NULL":false}"#, "must have the value of true"),
            (r#"{"SS":[]}"#, "An string set  may not be empty"),
            (r#"{"SS":["a","a"]}"#, "Input collection [a, a] contains duplicates."),
            (r#"{"NS":["1","1.0"]}"#, "Input collection contains duplicates"),
            (r#"{"M":{"a":{"N":"x"}}}"#, "numeric value: x"),
            (&nested(32), TOO_DEEP),
            (&nested(100_000), TOO_DEEP),
        ] {
            let message = read(given).unwrap_err();
            assert!(message.ends_with(ending), "{message}");
        }
    }
}
