//! Checks the certificates that libpq accepts and rustls does not, as PostgreSQL's manual makes them: those of
//! version 1, those that are an authority themselves, and those that name their host only in the common name.

use std::net::IpAddr;

use rustls::Error;
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{self, Decode, Encode, Reader, SliceReader};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{TbsCertificate, Version};

use crate::limits;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

pub fn refusal(reason: &str) -> Error {
    Error::General(format!("the server's certificate {reason}"))
}

pub fn untrusted() -> Error {
    refusal("is not signed by a trusted authority; give `sslrootcert` the authority's certificate")
}

fn malformed(error: der::Error) -> Error {
    refusal(&format!("is malformed: {error}"))
}

pub struct Certificate<'a> {
    /// The encoding of `fields` that the issuer signed.
    signed: &'a [u8],
    fields: TbsCertificate,
    signature: Vec<u8>,
}

impl<'a> Certificate<'a> {
    pub fn parse(bytes: &'a CertificateDer) -> Result<Self, Error> {
        let parse = || {
            let whole = x509_cert::Certificate::from_der(bytes)?;
            let signed = SliceReader::new(AnyRef::from_der(bytes)?.value())?.tlv_bytes()?;
            Ok(Self {
                signed,
                fields: whole.tbs_certificate,
                signature: whole.signature.raw_bytes().to_vec(),
            })
        };
        parse().map_err(malformed)
    }

    pub fn is_unfit_for_the_web(&self) -> bool {
        self.fields.version != Version::V3 || self.basic_constraints().is_some_and(|basic| basic.ca)
    }

    pub fn constrains_names(&self) -> bool {
        self.fields.extensions.iter().flatten().any(|extension| extension.extn_id == NameConstraints::OID)
    }

    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
        Ok(self.fields.subject_public_key_info.to_der().map_err(malformed)?.into())
    }

    /// Whether this certificate's key made the signature, by one of the algorithms.
    pub fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: impl Iterator<Item = Algorithm>,
    ) -> bool {
        let key = &self.fields.subject_public_key_info;
        algorithms.filter(|algorithm| is(&key.algorithm, &algorithm.public_key_alg_id())).any(|algorithm| {
            algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
        })
    }

    /// Follows the issuers from this certificate to one of the `roots`, which may be itself.
    pub fn verify_chain(
        &self,
        intermediates: &[CertificateDer],
        roots: &[CertificateDer],
        now: UnixTime,
        algorithms: &[Algorithm],
    ) -> Result<(), Error> {
        let roots: Vec<_> = roots.iter().flat_map(Certificate::parse).collect();
        let intermediates = intermediates.iter().take(limits::POSTGRES_INTERMEDIATES);
        let intermediates: Vec<_> = intermediates.flat_map(Certificate::parse).collect();
        self.check_use(now)?;
        if roots.iter().any(|root| root.signed == self.signed) {
            return Ok(());
        }
        let mut last = self;
        for below in 0..=intermediates.len() {
            let has_issued = |issuer: &&Certificate| issuer.has_issued(last, algorithms);
            // A root of version 1 has no way to say that it is an authority, but by being its own issuer.
            let may_issue = |root: &&Certificate| {
                (root.fields.version == Version::V1 && root.fields.subject == root.fields.issuer)
                    || root.may_issue(below)
            };
            // An authority that has been renewed may stand in the file twice.
            let verdicts = roots.iter().filter(may_issue).filter(has_issued).map(|root| root.check_use(now));
            if let Some(verdict) = verdicts.reduce(Result::or) {
                return verdict;
            }
            let mut issuers = intermediates.iter().filter(|issuer| issuer.may_issue(below));
            last = issuers.find(has_issued).ok_or_else(untrusted)?;
            last.check_use(now)?;
        }
        Err(untrusted())
    }

    /// libpq's rule: the common name counts only if there is no alternative name of the host's kind.
    pub fn names(&self, host: &ServerName) -> bool {
        let Ok(alternatives) = self.fields.get::<SubjectAltName>() else { return false };
        let text = host.to_str();
        let address = text.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let mut has_same_kind = false;
        for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
            match name {
                GeneralName::DnsName(name) if name_matches(name.as_bytes(), &text) => return true,
                GeneralName::IpAddress(bytes) if address.as_deref() == Some(bytes.as_bytes()) => return true,
                GeneralName::DnsName(_) => has_same_kind |= address.is_none(),
                GeneralName::IpAddress(_) => has_same_kind |= address.is_some(),
                _ => {}
            }
        }
        let mut attributes = self.fields.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|attribute| attribute.oid == rfc4519::CN);
        !has_same_kind && common_name.is_some_and(|name| name_matches(name.value.value(), &text))
    }

    fn basic_constraints(&self) -> Option<BasicConstraints> {
        self.fields.get().ok().flatten().map(|(_, basic)| basic)
    }

    /// Whether this is an authority that may have so many others below it.
    fn may_issue(&self, below: usize) -> bool {
        let allows = |basic: BasicConstraints| {
            basic.ca && basic.path_len_constraint.is_none_or(|most| below <= most.into())
        };
        self.basic_constraints().is_some_and(allows)
            && self
                .fields
                .get::<KeyUsage>()
                .is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
    }

    fn has_issued(&self, other: &Certificate, algorithms: &[Algorithm]) -> bool {
        let is_used = |algorithm: &Algorithm| is(&other.fields.signature, &algorithm.signature_alg_id());
        self.fields.subject == other.fields.issuer
            && self.has_signed(other.signed, &other.signature, algorithms.iter().copied().filter(is_used))
    }

    /// Whether this may stand in a server's chain now. What restricts it in a way not checked here refuses it.
    fn check_use(&self, now: UnixTime) -> Result<(), Error> {
        let (subject, validity) = (&self.fields.subject, self.fields.validity);
        let refuse = |reason: &str| Err(refusal(&format!("cannot be used: `{subject}` {reason}")));
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return refuse(&format!("is not valid before {}", validity.not_before));
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return refuse(&format!("expired at {}", validity.not_after));
        }
        let purposes = self.fields.get::<ExtendedKeyUsage>().map_err(malformed)?;
        if purposes.is_some_and(|(_, purposes)| !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH)) {
            return refuse("is not meant for a server");
        }
        if self.constrains_names() {
            return refuse("has name constraints, which need an ordinary server certificate of version 3");
        }
        let known = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
        let mut extensions = self.fields.extensions.iter().flatten();
        match extensions.find(|extension| extension.critical && !known.contains(&extension.extn_id)) {
            Some(unknown) => refuse(&format!("has the unknown critical extension {}", unknown.extn_id)),
            None => Ok(()),
        }
    }
}

/// rustls gives an algorithm's identifier without its outer tag and length.
fn is(identifier: &AlgorithmIdentifierOwned, contents: &[u8]) -> bool {
    identifier.to_der().is_ok_and(|bytes| AnyRef::from_der(&bytes).is_ok_and(|any| any.value() == contents))
}

/// A leading `*.` stands for one label.
fn name_matches(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => !domain.is_empty() && domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
