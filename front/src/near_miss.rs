//! Tells a slip in a name from a name that is merely unknown.

/// No name that anyone mistypes is longer, and comparing takes time that grows with the length.
const MAX_NAME_BYTES: usize = 64;

/// The known name that `name` was probably meant to be. Case and punctuation do not count.
pub fn near_miss<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = letters(name);
    let slips = |known: &'k str| {
        let wanted = letters(known);
        let most = match wanted.len() {
            ..=2 => 0,
            3..=7 => 1,
            _ => 2,
        };
        Some((strsim::osa_distance(&name, &wanted), known)).filter(|(slips, _)| *slips <= most)
    };
    known.into_iter().filter_map(slips).min().map(|(_, known)| known)
}

fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_name_may_have_more_slips() {
        for (name, meant) in [
            ("expiresAt", Some("expires_at")),
            ("EXPIRES-AT ", Some("expires_at")),
            ("epxire_at", Some("expires_at")),
            ("scopes", Some("scope")),
            ("Id", Some("id")),
            ("ip", None),
            ("score_", Some("scope")),
            ("slopes", None),
            ("created_at", None),
            ("", None),
        ] {
            assert_eq!(near_miss(name, ["id", "scope", "expires_at"]), meant, "{name}");
        }
    }
}
