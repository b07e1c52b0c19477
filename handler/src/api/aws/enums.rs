//! Members that name one of a fixed set of values.

use serde::{Deserialize, Deserializer};

/// An enum of the API model. `choice!` declares one.
pub trait Choice: Copy + 'static {
    /// In the order that errors list them.
    const ALL: &[Self];

    fn name(self) -> &'static str;
}

/// The value that a request names, or the text if it names none. `Constraints::choice` opens it.
///
/// An unknown name does not stop the parse, since it is reported together with the other broken constraints.
pub struct Named<T>(pub(super) Result<T, String>);

impl<T: Choice> Named<T> {
    /// The value, for a member that has an error of its own when it names none.
    pub fn known(self) -> Option<T> {
        self.0.ok()
    }

    pub fn text(&self) -> &str {
        self.0.as_ref().map_or_else(String::as_str, |choice| choice.name())
    }
}

impl<T: Choice> From<String> for Named<T> {
    fn from(text: String) -> Self {
        Self(T::ALL.iter().copied().find(|choice| choice.name() == text).ok_or(text))
    }
}

impl<'de, T: Choice> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

/// Declares a `Choice`, which is shown and serialised by its names.
macro_rules! choice {
    ($(#[$doc:meta])* $visibility:vis enum $choice:ident { $($variant:ident = $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        $visibility enum $choice {
            $(#[serde(rename = $name)] $variant,)+
        }

        impl $crate::api::aws::Choice for $choice {
            const ALL: &[Self] = &[$(Self::$variant),+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::fmt::Display for $choice {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str($crate::api::aws::Choice::name(*self))
            }
        }
    };
}
pub(crate) use choice;
