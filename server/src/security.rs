//! The secrets that a server is started with. Neither shows in a message or a `Debug` text.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use rustls::ServerConfig;
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tidewell_data::{Error, Result, SqlState};
use tidewell_planner::Verifier;
use tidewell_syntax::ast::Secret;

/// A password, or PostgreSQL's SCRAM-SHA-256 verifier of one.
#[derive(Clone, Debug)]
pub struct Password(Secret);

/// A certificate and its key.
#[derive(Clone)]
pub struct Tls(pub(crate) Arc<ServerConfig>);

impl Password {
    pub fn new(text: impl Into<String>) -> Self {
        Self(Secret::new(text.into()))
    }

    pub(crate) fn verifier(&self) -> Result<Verifier> {
        if self.0.reveal().is_empty() {
            return Err(Error::new(SqlState::INVALID_PASSWORD, "the password is empty"));
        }
        Verifier::of(&self.0)
    }
}

impl Tls {
    /// Reads PEM files: a chain that starts with the server's certificate, and an unencrypted key.
    pub fn from_files(certificate: &Path, key: &Path) -> anyhow::Result<Self> {
        let read = |path: &Path| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(&read(certificate)?).collect();
        let chain = chain.unwrap_or_default();
        ensure!(!chain.is_empty(), "{} holds no certificate in PEM format", certificate.display());
        let secret = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(|_| {
            anyhow!("{} holds no unencrypted private key in PEM format", key.display())
        })?;
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
        let builder = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()));
        let config = builder
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, secret);
        let config = config.with_context(|| {
            format!("cannot use {} with the key {}", certificate.display(), key.display())
        })?;
        Ok(Self(Arc::new(config)))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Tls").finish_non_exhaustive()
    }
}
