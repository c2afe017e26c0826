//! Checks upstream's certificate as far as `sslmode` asks.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore};
use tidewell_data::{Error, Result, SqlState};

use super::address::{Address, SslMode};
use super::disconnected;

#[derive(Debug)]
struct Verifier {
    mode: SslMode,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

pub(super) fn client(address: &Address) -> Result<ClientConnection> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
    let provider = Arc::new(ring::default_provider());
    let mode = address.ssl_mode;
    let trusted = if mode >= SslMode::VerifyCa { authorities(address)? } else { Vec::new() };
    let algorithms = provider.signature_verification_algorithms;
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(disconnected)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { mode, trusted, algorithms }))
        .with_no_client_auth();
    let name = ServerName::try_from(address.host.clone()).map_err(disconnected)?;
    ClientConnection::new(Arc::new(config), name).map_err(disconnected)
}

fn authorities(address: &Address) -> Result<Vec<CertificateDer<'static>>> {
    let Some(path) = &address.root_certificates else {
        return Ok(rustls_native_certs::load_native_certs().certs);
    };
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    // A parser's complaint could quote a file that holds something else.
    read.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
        let message = format!("could not read a certificate from \"{}\"", path.display());
        Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
            .with_hint("sslrootcert names a PEM file on Tidewell's machine, or is \"system\".")
    })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode >= SslMode::VerifyCa {
            let parsed = ParsedCertificate::try_from(own)?;
            // OpenSSL marks a self-signed certificate as an authority, which no chain may end in.
            if !self.trusted.iter().any(|it| it == own) {
                let (mut roots, all) = (RootCertStore::empty(), self.algorithms.all);
                roots.add_parsable_certificates(self.trusted.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, all)?;
            }
            if self.mode == SslMode::VerifyFull {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
