//! Real connections on loopback.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyy_net::websocket::{self, Message};
use anyy_net::{BodyError, read_body, read_prefix};
use futures_util::{SinkExt, StreamExt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn greet_websocket(stream: impl AsyncRead + AsyncWrite + Unpin) {
    let mut socket = tokio_tungstenite::accept_async(stream).await.unwrap();
    socket.send(Message::text("hello")).await.unwrap();
    socket.next().await;
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

#[tokio::test]
async fn a_websocket_keeps_a_message_that_comes_with_the_handshake() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}/path?ticket=1", listener.local_addr().unwrap());
    tokio::spawn(async move { greet_websocket(listener.accept().await.unwrap().0).await });
    assert_eq!(websocket::connect(&url).await.unwrap().next().await.unwrap().unwrap(), Message::text("hello"));
}

#[tokio::test]
async fn a_body_is_read_up_to_its_limit() {
    let response = || {
        let chunks = futures_util::stream::iter(["abc", "def"].map(Ok::<_, std::io::Error>));
        reqwest::Response::from(http::Response::new(reqwest::Body::wrap_stream(chunks)))
    };
    assert_eq!(read_body(response(), 6).await.unwrap(), b"abcdef");
    assert!(matches!(read_body(response(), 5).await, Err(BodyError::TooLarge(5))));
    assert_eq!(read_prefix(response(), 4).await.unwrap(), (b"abcd".to_vec(), true));
}

/// Proxies and trust come from the environment, so the test runs itself again with the one that it needs.
#[tokio::test]
#[ignore = "needs openssl"]
async fn a_company_proxy_and_certificate_authority_are_honoured() {
    if std::env::var_os("INSIDE_THE_COMPANY").is_some() {
        let text = anyy_net::client().get("https://web.test/").send().await.unwrap().text().await.unwrap();
        assert_eq!(text, "ok");
        let greeting = websocket::connect("wss://chat.test/").await.unwrap().next().await;
        assert_eq!(greeting.unwrap().unwrap(), Message::text("hello"));
        let refusal = anyy_net::describe(anyy_net::client().get("https://other.test/secret").send().await.unwrap_err());
        assert!(refusal.contains("certificate") && !refusal.contains("secret"), "{refusal}");
        return;
    }

    let folder = tempfile::tempdir().unwrap();
    let acceptor = company_acceptor(folder.path());
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", "a_company_proxy"]).env_clear().env("INSIDE_THE_COMPANY", "1");
    child.env("SSL_CERT_FILE", folder.path().join("ca.pem"));
    child.env("HTTPS_PROXY", format!("http://me:pw@{}", proxy.local_addr().unwrap()));
    tokio::spawn(async move {
        loop {
            tokio::spawn(intercept(proxy.accept().await.unwrap().0, acceptor.clone()));
        }
    });
    let output = tokio::task::spawn_blocking(move || child.output().unwrap()).await.unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
}

/// Answers in place of the host that the client asked for, as an inspecting proxy does.
async fn intercept(mut stream: TcpStream, acceptor: tokio_rustls::TlsAcceptor) {
    let head = read_head(&mut stream).await;
    assert!(head.contains("Basic bWU6cHc="), "{head}");
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    let Ok(mut stream) = acceptor.accept(stream).await else { return };
    if head.starts_with("CONNECT chat.test:443") {
        return greet_websocket(stream).await;
    }
    read_head(&mut stream).await;
    stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").await.unwrap();
    stream.shutdown().await.unwrap();
}

fn company_acceptor(folder: &Path) -> tokio_rustls::TlsAcceptor {
    for arguments in [
        "-subj /CN=company -keyout ca.key -out ca.pem",
        "-subj /CN=web.test -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:web.test,DNS:chat.test",
    ] {
        let arguments = format!("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {arguments}");
        let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let chain = vec![CertificateDer::from_pem_file(folder.join("site.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.join("site.key")).unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(anyy_net::tls::config().crypto_provider().clone());
    Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    )
    .into()
}
