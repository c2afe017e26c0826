//! A server with HTTP, and a client that sends just the headers that a test gives it.

use std::net::{Ipv4Addr, SocketAddr};

use tidewell::Config;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::{Connection, TestServer, patiently};

pub(super) struct Site {
    pub(super) server: TestServer,
    /// The superuser, on PostgreSQL's protocol.
    pub(super) admin: Connection,
}

#[derive(Debug)]
pub(super) struct Response {
    pub(super) status: u16,
    /// In lower case.
    pub(super) head: String,
    body: BufReader<TcpStream>,
}

impl Site {
    pub(super) async fn with(setup: &str) -> Self {
        let http = Some((Ipv4Addr::LOCALHOST, 0).into());
        let server = TestServer::new(&Config { http, workers: 2, ..Config::default() });
        let admin = server.connect().await;
        admin.run(setup).await;
        Self { server, admin }
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.server.http_address().unwrap()
    }

    pub(super) async fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &[], "").await
    }

    pub(super) async fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.send(&format!("POST {path}"), &[], body).await
    }

    /// `route` is a method and a path. `Host` is the server's, unless `headers` has one.
    pub(super) async fn send(
        &self,
        route: &str,
        headers: &[&str],
        body: impl AsRef<[u8]>,
    ) -> Response {
        let body = body.as_ref();
        // The answer to HTTP/1.0 has no chunks, and ends with its connection.
        let mut request = format!("{route} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            request += &format!("Host: {}\r\n", self.address());
        }
        request.extend(headers.iter().flat_map(|header| [header, "\r\n"]));
        let mut socket = TcpStream::connect(self.address()).await.unwrap();
        socket.write_all(&[request.as_bytes(), b"\r\n", body].concat()).await.unwrap();
        let mut body = BufReader::new(socket);
        let head = paragraph(&mut body).await.to_lowercase();
        Response { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body }
    }
}

impl Response {
    /// The body of a success.
    pub(super) async fn text(self) -> String {
        let (status, text) = self.finish().await;
        assert_eq!(status, 200, "{text}");
        text
    }

    /// The status and the SQLSTATE.
    pub(super) async fn refusal(self) -> String {
        let (status, text) = self.finish().await;
        let code = text.strip_prefix(r#"{"error":{"code":""#).map_or(&*text, |rest| &rest[..5]);
        format!("{status} {code}")
    }

    pub(super) async fn finish(mut self) -> (u16, String) {
        let mut text = String::new();
        patiently("a body", self.body.read_to_string(&mut text)).await.unwrap();
        (self.status, text.trim_end().to_owned())
    }

    /// The next server-sent events up to a progress event or the end, without their times; and the
    /// id of that progress event. It skips progress that follows nothing.
    pub(super) async fn events(&mut self) -> (Vec<String>, Option<u64>) {
        assert!(self.head.contains("content-type: text/event-stream"), "{}", self.head);
        let mut events = Vec::new();
        let read = async {
            loop {
                let event = paragraph(&mut self.body).await;
                match Vec::from_iter(event.lines().map(|it| it.split_once(": ").unwrap()))[..] {
                    [] => return None,
                    [("id", _), ("event", "progress"), _] if events.is_empty() => {}
                    [("id", id), ("event", "progress"), _] => return Some(id.parse().unwrap()),
                    [("event", name), ("data", data)] => {
                        let timeless =
                            data.split_once(r#","time":"#).map(|it| [it.0, "}"].concat());
                        events.push(format!("{name} {}", timeless.as_deref().unwrap_or(data)));
                    }
                    _ => panic!("a malformed event: {event}"),
                }
            }
        };
        let id = patiently("events", read).await;
        (events, id)
    }
}

/// The lines up to an empty one, or the end.
async fn paragraph(from: &mut BufReader<TcpStream>) -> String {
    let (mut text, mut lines) = (String::new(), from.lines());
    while let Some(line) = patiently("a line", lines.next_line()).await.unwrap()
        && !line.is_empty()
    {
        text.extend([&line, "\n"]);
    }
    text
}
