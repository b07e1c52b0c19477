//! The function that a mapping invokes. No part of its name can lead a request to another host or route.

use serde::{Deserialize, Serialize};

use crate::base::is_region;
use crate::catalog::changes::ACCOUNT_ID;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// The region and the account are only echoed.
    region: String,
    account: String,
    pub name: String,
    qualifier: Option<String>,
}

impl Function {
    /// Takes a name, a partial ARN or an ARN, each with or without a version or an alias.
    pub fn parse(text: &str, default_region: &str) -> Option<Self> {
        let parts: Vec<&str> = text.split(':').collect();
        let (region, account, rest) = match parts[..] {
            ["arn", "aws", "lambda", region, account, "function", ref rest @ ..] => (region, account, rest),
            [account, "function", ref rest @ ..] if !rest.is_empty() => (default_region, account, rest),
            ref rest => (default_region, ACCOUNT_ID, rest),
        };
        let (name, qualifier) = match *rest {
            [name] => (name, None),
            [name, qualifier] => (name, Some(qualifier)),
            _ => return None,
        };
        let is_valid = is_region(region)
            && account.len() == ACCOUNT_ID.len()
            && account.bytes().all(|byte| byte.is_ascii_digit())
            && is_word(name)
            && qualifier.is_none_or(|qualifier| is_word(qualifier.strip_prefix('$').unwrap_or(qualifier)));
        is_valid.then(|| Self {
            region: region.into(),
            account: account.into(),
            name: name.into(),
            qualifier: qualifier.map(Into::into),
        })
    }

    pub fn arn(&self) -> String {
        let Self { region, account, name, qualifier } = self;
        let qualifier = qualifier.as_ref().map(|qualifier| format!(":{qualifier}")).unwrap_or_default();
        format!("arn:aws:lambda:{region}:{account}:function:{name}{qualifier}")
    }

    pub fn version(&self) -> &str {
        self.qualifier.as_deref().unwrap_or("$LATEST")
    }

    /// Its Invoke route.
    pub fn url(&self, endpoint: &str) -> String {
        let query = self.qualifier.as_ref().map(|qualifier| format!("?Qualifier={qualifier}"));
        format!("{endpoint}/2015-03-31/functions/{}/invocations{}", self.name, query.unwrap_or_default())
    }

    /// Whether both are invoked at the same route.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.name, &self.qualifier) == (&other.name, &other.qualifier)
    }
}

fn is_word(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with('.')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::Function;

    #[test]
    fn every_form_of_a_name_leads_to_its_route_and_no_other_text_leads_anywhere() {
        let route = |text| Function::parse(text, "us-east-1").map(|function| function.url(""));
        for (text, rest) in [
            ("f", "f/invocations"),
            ("function", "function/invocations"),
            ("f:function", "f/invocations?Qualifier=function"),
            ("f:$LATEST", "f/invocations?Qualifier=$LATEST"),
            ("123456789012:function:f", "f/invocations"),
            ("arn:aws:lambda:eu-west-2:123456789012:function:f:7", "f/invocations?Qualifier=7"),
        ] {
            assert_eq!(route(text), Some(format!("/2015-03-31/functions/{rest}")), "{text}");
        }
        for text in
            ["", "..", "a/b", "a?b", "a#b", "@host", "a%2f", "a b", "f:", "f:a&b", "f:1:2", "1:function:f"]
        {
            assert_eq!(route(text), None, "{text}");
        }
    }
}
