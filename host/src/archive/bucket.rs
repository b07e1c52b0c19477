//! A prefix in an S3 bucket, or a folder, with a bound on the time of each call.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectStore, ObjectStoreExt, RetryConfig};
use reqwest::Url;

use crate::limits;
use crate::server::tls;

const FORMS: &str = "it must be s3://BUCKET/PREFIX, or file:///ABSOLUTE/FOLDER";

pub struct Bucket {
    store: Box<dyn ObjectStore>,
    folder: Option<PathBuf>,
}

impl Bucket {
    /// S3's endpoint, region and credentials come from the `AWS_` variables. No error repeats the address.
    pub fn open(address: &str) -> Result<Self> {
        let url = Url::parse(address).ok().context(FORMS)?;
        let is_plain = url.username().is_empty() && url.password().is_none() && url.port().is_none();
        ensure!(
            is_plain && url.query().is_none() && url.fragment().is_none(),
            "{FORMS}; the endpoint and the credentials go in AWS_ENDPOINT, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        );
        match (url.scheme(), url.host_str(), url.to_file_path()) {
            ("file", None, Ok(folder)) => {
                // A folder that is missing may be a disk that is not mounted.
                ensure!(folder.is_dir(), "its folder does not exist; make it first");
                let store = LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true);
                Ok(Self { store: Box::new(store), folder: Some(folder) })
            }
            ("s3", Some(bucket), _) => {
                // The client takes its cryptography from here.
                _ = Arc::unwrap_or_clone(tls::provider()).install_default();
                let retry = RetryConfig { max_retries: 2, ..RetryConfig::default() };
                let s3 = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry).build()?;
                Ok(Self {
                    store: Box::new(PrefixStore::new(s3, Path::from_url_path(url.path())?)),
                    folder: None,
                })
            }
            _ => bail!(FORMS),
        }
    }

    /// Fails if it refuses to be written. One that does not answer may only be down, which is no reason not to start.
    pub async fn check(&self) -> Result<()> {
        let probe = async {
            self.store.put(&"probe".into(), Bytes::new().into()).await?;
            self.store.delete(&"probe".into()).await.or_else(ignore_absence)
        };
        let Err(error) = within(limits::ARCHIVE_READ, probe).await else { return Ok(()) };
        match error.downcast_ref() {
            Some(Error::NotFound { .. }) => bail!("its bucket does not exist"),
            Some(Error::PermissionDenied { .. } | Error::Unauthenticated { .. }) => {
                bail!(
                    "it refuses the credentials in the AWS_ variables, or they may not write and delete there"
                )
            }
            _ if self.folder.is_some() => return Err(error),
            _ if error.root_cause().to_string() == "URL scheme is not allowed" => {
                bail!("its endpoint is not HTTPS; set AWS_ALLOW_HTTP=true if that is meant")
            }
            _ => tracing::warn!(%error, cause = error.root_cause(), "the archive does not answer"),
        }
        Ok(())
    }

    /// It gives less if the object ends sooner.
    pub(super) async fn get(&self, name: &str, bytes: Range<u64>) -> Result<Option<Bytes>> {
        let (path, start) = (Path::from(name), bytes.start);
        let get = async {
            match self.store.get_range(&path, bytes).await {
                Err(Error::NotFound { .. }) => Ok(None),
                // A range past the end has no error of its own.
                Err(_) if self.store.head(&path).await.is_ok_and(|object| object.size <= start) => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        within(limits::ARCHIVE_READ, get).await
    }

    pub(super) async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        within(limits::ARCHIVE_WRITE, self.store.put(&name.into(), bytes.into())).await.map(drop)
    }

    pub(super) async fn delete(&self, name: &str) -> Result<()> {
        if let Some(folder) = &self.folder {
            // This is what an upload to a folder leaves if it is killed.
            _ = std::fs::remove_file(folder.join(format!("{name}#1")));
        }
        within(limits::ARCHIVE_WRITE, async { self.store.delete(&name.into()).await.or_else(ignore_absence) })
            .await
    }
}

fn ignore_absence(error: Error) -> Result<(), Error> {
    if matches!(error, Error::NotFound { .. }) { Ok(()) } else { Err(error) }
}

async fn within<T>(time: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T> {
    Ok(tokio::time::timeout(time, call)
        .await
        .ok()
        .with_context(|| format!("no answer within {time:?}"))??)
}
