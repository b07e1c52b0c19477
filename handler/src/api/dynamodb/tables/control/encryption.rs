//! `SSESpecification`. The key that it names is kept and described, and nothing is encrypted with it.

use serde::{Deserialize, Serialize};

use crate::api::aws::{Constraints, Error, Named, choice};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::base::Env;
use crate::catalog::changes::ACCOUNT_ID;

/// The key that AWS manages, which serves if a request names none.
const DEFAULT_KEY: &str = "alias/aws/dynamodb";

choice! {
    enum SseType {
        Aes256 = "AES256",
        Kms = "KMS",
    }
}

#[derive(Deserialize)]
pub struct SseSpecification {
    #[serde(rename = "Enabled")]
    enabled: Option<bool>,
    #[serde(rename = "SSEType")]
    kind: Option<Named<SseType>>,
    #[serde(rename = "KMSMasterKeyId")]
    key: Option<String>,
}

/// A specification that meets the model's constraints.
pub struct Encryption {
    enabled: Option<bool>,
    kind: Option<SseType>,
    key: Option<String>,
}

#[derive(Serialize)]
pub struct SseDescription {
    #[serde(rename = "KMSMasterKeyArn")]
    key_arn: String,
    #[serde(rename = "SSEType")]
    kind: SseType,
    #[serde(rename = "Status")]
    status: &'static str,
}

impl SseSpecification {
    pub fn check(self, checks: &mut Constraints) -> Encryption {
        checks.length("sSESpecification.kMSMasterKeyId", self.key.as_deref(), 1..=2048);
        let kind = checks.choice("sSESpecification.sSEType", self.kind);
        Encryption { enabled: self.enabled, kind, key: self.key }
    }
}

impl Encryption {
    /// The key, unless the table is to have none of its own.
    pub fn key(&self) -> Result<Option<String>, Error> {
        Err(Error::invalid_parameter(match (self.enabled, self.kind, &self.key) {
            (Some(false) | None, None, None) => return Ok(None),
            (Some(false), Some(_), _) => "SSEType can not be specified if Enabled is false",
            (Some(false), None, Some(_)) => "KMSMasterKeyId can not be specified if Enabled is false",
            (_, Some(SseType::Aes256), _) => "SSEType AES256 is not supported",
            (_, None, Some(_)) => "SSEType KMS is required if KMSMasterKeyId is specified",
            (_, _, key) => return Ok(Some(key.as_deref().unwrap_or(DEFAULT_KEY).to_owned())),
        }))
    }
}

/// Gives the table another key, or none. As on the service, only an ARN is known for the present key.
pub fn change(env: &Env, table: &mut Table, key: Option<&str>) -> Result<(), Error> {
    if key == table.kms_key.as_deref().map(|present| key_arn(env, present)).as_deref() {
        return Err(Error::invalid_parameter(match key {
            None => "Table is already encrypted by default",
            Some(_) => {
                "Table is already encrypted with given KMSMasterKeyId. Use KMSMasterKeyId parameter if you \
                 want to change Master Key"
            }
        }));
    }
    table.kms_key = key.map(String::from);
    Ok(())
}

pub fn describe(env: &Env, table: &Table) -> Option<SseDescription> {
    let key_arn = key_arn(env, table.kms_key.as_deref()?);
    Some(SseDescription { key_arn, kind: SseType::Kms, status: "ENABLED" })
}

/// With no KMS to resolve it, an alias stays one.
fn key_arn(env: &Env, key: &str) -> String {
    if key.starts_with("arn:") {
        return key.to_owned();
    }
    let kind = if key.starts_with("alias/") { "" } else { "key/" };
    format!("arn:aws:kms:{}:{ACCOUNT_ID}:{kind}{key}", env.region())
}
