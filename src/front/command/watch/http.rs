//! Serves the metrics, and the answers to Kubernetes' probes.

use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::sync::oneshot;

use super::metrics::METRICS;
use crate::front::command::terminal::tell;

/// Whether the models are loaded and the cameras started.
pub static IS_READY: AtomicBool = AtomicBool::new(false);

/// Dropping it closes the port.
pub struct Server {
    pub address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address).with_context(|| {
            format!("cannot serve the metrics on {address}. Give 'metrics' another port, or off")
        })?;
        listener.set_nonblocking(true)?;
        tell(format_args!(
            "Metrics are at http://{}/metrics",
            listener.local_addr()?
        ));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        runtime.spawn(axum::serve(listener, routes()).into_future());
        let (stop, stopping) = oneshot::channel();
        let thread = std::thread::Builder::new().name("rsinfer-http".into());
        (thread.spawn(move || runtime.block_on(stopping))).context("cannot start a thread")?;
        Ok(Self {
            address,
            _stop: stop,
        })
    }
}

fn routes() -> axum::Router {
    let metrics = async || {
        (
            [(
                header::CONTENT_TYPE,
                "text/plain; version=0.0.4; charset=utf-8",
            )],
            METRICS.text(),
        )
    };
    let readiness = async || match IS_READY.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "loading the models\n"),
    };
    axum::Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "alive\n"))
        .route("/readyz", get(readiness))
}
