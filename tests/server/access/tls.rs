//! TLS, with psql and a certificate that OpenSSL makes.

use std::path::{Path, PathBuf};

use tidewell::{Config, Password, Tls};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{TestServer, output, patiently, program};

#[tokio::test]
async fn psql_verifies_the_server_and_moves_rows_both_ways() {
    let folder = tempfile::tempdir().unwrap();
    let (certificate, key) = certify(folder.path(), "server").await;
    let tls = Some(Tls::from_files(&certificate, &key).unwrap());
    let server =
        TestServer::new(&Config { tls, password: Some(Password::new("pw")), ..Config::default() });
    let url = format!(
        "postgresql://postgres:pw@{}/tidewell?sslmode=verify-full&sslrootcert={}",
        server.address(),
        certificate.display()
    );
    let rows: String = (0..100_000).map(|number| format!("{number}\n")).collect();
    let file = folder.path().join("rows");
    std::fs::write(&file, &rows).unwrap();
    let copy = format!("\\copy t FROM '{}'", file.display());
    let commands =
        ["-XAtq", "-c", "CREATE TABLE t (n int)", "-c", &copy, "-c", "TABLE t ORDER BY n", &url];
    assert!(output(program("psql", &commands)).await == rows);

    // Plain text stays allowed on loopback, but none may be slipped in before the handshake.
    assert!(server.log_in("postgres:pw", "tidewell").await.is_ok());
    let (mut socket, mut answer) =
        (TcpStream::connect(server.address()).await.unwrap(), Vec::new());
    socket.write_all(b"\0\0\0\x08\x04\xd2\x16\x2fmore").await.unwrap();
    patiently("the refusal", socket.read_to_end(&mut answer)).await.unwrap();
    assert!(String::from_utf8_lossy(&answer).contains("unencrypted data after SSL request"));
}

#[tokio::test]
async fn a_wrong_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (certificate, key) = certify(folder.path(), "server").await;
    let ((_, other_key), missing) =
        (certify(folder.path(), "other").await, folder.path().join("missing"));
    for (certificate, key, cause) in [
        (&key, &key, "server.key holds no certificate"),
        (&certificate, &certificate, "server.crt holds no unencrypted private key"),
        (&certificate, &other_key, "other.key"),
        (&missing, &key, "cannot read"),
    ] {
        let error = format!("{:#}", Tls::from_files(certificate, key).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

async fn certify(folder: &Path, name: &str) -> (PathBuf, PathBuf) {
    const REQUEST: &str =
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=127.0.0.1";
    let [certificate, key] = ["crt", "key"].map(|ending| folder.join(name).with_extension(ending));
    let mut openssl = program("openssl", &REQUEST.split(' ').collect::<Vec<_>>());
    openssl.arg("-out").arg(&certificate).arg("-keyout").arg(&key);
    output(openssl).await;
    (certificate, key)
}
