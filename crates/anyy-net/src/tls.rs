//! TLS that trusts what the operating system trusts.

use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Context, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
pub use tokio_rustls::client::TlsStream;

use crate::CONNECT_TIMEOUT;

/// The shared client settings. The first call also makes ring the process's provider, for libraries that build
/// settings of their own.
pub fn config() -> Arc<ClientConfig> {
    static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no more than a C compiler")]
        let provider = rustls::crypto::ring::default_provider();
        // This fails only if a provider is installed already.
        let _ = provider.clone().install_default();
        let provider = Arc::new(provider);
        let verifier = SystemTrust { provider: provider.clone(), loaded: OnceLock::new() };
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        Arc::new(config)
    });
    CONFIG.clone()
}

/// Opens a direct TLS connection, for protocols other than HTTP.
pub async fn connect(host: &str, port: u16) -> Result<TlsStream<TcpStream>> {
    let failed = || format!("cannot connect to {host}:{port}");
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await;
    upgrade(host, stream.with_context(failed)?.with_context(failed)?).await
}

/// Starts TLS on an open connection, as after `STARTTLS`.
pub async fn upgrade<S: AsyncRead + AsyncWrite + Unpin>(host: &str, stream: S) -> Result<TlsStream<S>> {
    let failed = || format!("cannot start TLS with {host}");
    let name = ServerName::try_from(host.to_owned()).with_context(failed)?;
    let handshake = TlsConnector::from(config()).connect(name, stream);
    timeout(CONNECT_TIMEOUT, handshake).await.with_context(failed)?.with_context(failed)
}

/// The platform's verifier, loaded at the first handshake. Reading the trust store takes milliseconds and memory
/// that a process talking only to a local model never needs.
#[derive(Debug)]
struct SystemTrust {
    provider: Arc<CryptoProvider>,
    loaded: OnceLock<Result<Verifier, Error>>,
}

impl SystemTrust {
    fn verifier(&self) -> Result<&Verifier, Error> {
        self.loaded.get_or_init(|| Verifier::new(self.provider.clone())).as_ref().map_err(Clone::clone)
    }
}

impl ServerCertVerifier for SystemTrust {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verifier()?.verify_server_cert(end_entity, intermediates, server_name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier()?.verify_tls12_signature(message, cert, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier()?.verify_tls13_signature(message, cert, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
