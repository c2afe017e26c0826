//! The console and the HTTP API.
//!
//! Each request runs its SQL as an ordinary client of the server's own port, under the request's user
//! and password. So this module decides nothing about who may do what.

mod assets;
mod failure;
mod guard;
mod link;
mod metrics;
mod request;
mod rows;
mod sql;
mod subscribe;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::thread::{self, JoinHandle};

use anyhow::{Context, ensure};
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::sync::oneshot;

/// A bound port that takes no requests yet.
pub(crate) struct Port(TcpListener);

/// Dropping it closes the port and all its connections.
pub(crate) struct Http {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// Where the server speaks PostgreSQL's protocol.
#[derive(Clone, Copy)]
struct WireAddress(SocketAddr);

impl Port {
    pub(crate) fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        ensure!(
            address.ip().to_canonical().is_loopback(),
            "refusing to serve HTTP on {address}: it has no TLS, so use a loopback address such as \
             127.0.0.1, with a TLS proxy in front"
        );
        let bound = TcpListener::bind(address);
        Ok(Self(bound.with_context(|| format!("cannot serve HTTP on {address}"))?))
    }

    pub(crate) fn serve(self, mut wire: SocketAddr) -> anyhow::Result<Http> {
        match &mut wire {
            SocketAddr::V4(it) if it.ip().is_unspecified() => it.set_ip(Ipv4Addr::LOCALHOST),
            SocketAddr::V6(it) if it.ip().is_unspecified() => it.set_ip(Ipv6Addr::LOCALHOST),
            _ => {}
        }
        let address = self.0.local_addr()?;
        self.0.set_nonblocking(true)?;
        let (stop, stopped) = oneshot::channel();
        // The runtime lives only on its own thread, since the caller may be inside another.
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(self.0)?;
                tokio::select! {
                    outcome = axum::serve(listener, router(WireAddress(wire))) => outcome,
                    _ = stopped => Ok(()),
                }
            })
        };
        let thread = thread::Builder::new().name("http".into()).spawn(move || {
            if let Err(error) = run() {
                log!("cannot serve HTTP: {error}");
            }
        })?;
        Ok(Http { address, running: Some((stop, thread)) })
    }
}

impl Http {
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

fn router(wire: WireAddress) -> Router {
    Router::new()
        .route("/sql", post(sql::run))
        .route("/rows/{name}", post(rows::insert))
        .route("/rows/{schema}/{name}", post(rows::insert))
        .route("/subscribe", post(subscribe::to_query))
        .route("/subscribe/{name}", get(subscribe::to_relation))
        .route("/subscribe/{schema}/{name}", get(subscribe::to_relation))
        .route("/metrics", get(metrics::report))
        .route("/healthz", get("ok\n"))
        .merge(assets::router())
        .layer(middleware::from_fn(guard::protect))
        .with_state(wire)
}
