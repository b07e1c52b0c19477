//! The names of the attributes in a key, which are stored and shown as a `KeySchema` member.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Element>", into = "Vec<Element>")]
pub struct KeyNames {
    pub partition: String,
    pub sort: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum KeyType {
    Hash,
    Range,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Element {
    attribute_name: String,
    key_type: KeyType,
}

impl From<KeyNames> for Vec<Element> {
    fn from(KeyNames { partition, sort }: KeyNames) -> Self {
        let roles = std::iter::once(partition).chain(sort).zip([KeyType::Hash, KeyType::Range]);
        roles.map(|(attribute_name, key_type)| Element { attribute_name, key_type }).collect()
    }
}

impl TryFrom<Vec<Element>> for KeyNames {
    type Error = &'static str;

    fn try_from(elements: Vec<Element>) -> Result<Self, Self::Error> {
        let mut elements = elements.into_iter().map(|element| (element.attribute_name, element.key_type));
        match (elements.next(), elements.next(), elements.next()) {
            (Some((partition, KeyType::Hash)), sort @ (None | Some((_, KeyType::Range))), None) => {
                Ok(Self { partition, sort: sort.map(|(name, _)| name) })
            }
            _ => Err("a key schema is a HASH key and at most one RANGE key"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::KeyNames;

    const HASH: &str = r#"{"AttributeName":"pk","KeyType":"HASH"}"#;
    const RANGE: &str = r#"{"AttributeName":"sk","KeyType":"RANGE"}"#;

    #[test]
    fn the_stored_form_is_fixed() {
        for (sort, json) in [(None, format!("[{HASH}]")), (Some("sk".into()), format!("[{HASH},{RANGE}]"))] {
            let names = KeyNames { partition: "pk".into(), sort };
            assert_eq!(serde_json::to_string(&names).unwrap(), json);
            assert_eq!(serde_json::from_str::<KeyNames>(&json).unwrap(), names);
        }
    }

    #[test]
    fn a_list_that_is_no_key_is_refused() {
        for elements in [&[][..], &[RANGE], &[HASH, HASH], &[HASH, RANGE, RANGE]] {
            let json = format!("[{}]", elements.join(","));
            assert!(serde_json::from_str::<KeyNames>(&json).is_err(), "{json}");
        }
    }
}
