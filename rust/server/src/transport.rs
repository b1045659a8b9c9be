//! The socket, and the threads that serve it.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::Path;
use std::process;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use headrace_engine::{Error, Result};
use headrace_listeners::network::{Network, Scope};
use headrace_listeners::tcp::{Stream, accept_all};
use headrace_listeners::tls::{Acceptor, ClientAuth, Credentials, Versions, read_file};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;

use crate::Settings;

const MOST_CONNECTIONS: usize = 256;
const MOST_CALLS_AT_ONCE: usize = 16;
/// For the head of each request.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const CLOSING_TIME: Duration = Duration::from_secs(1);

pub struct Socket {
    listener: TcpListener,
    tls: Option<Acceptor>,
}

pub struct Transport {
    pub address: SocketAddr,
    network: Mutex<Option<Network>>,
    process: u32,
}

fn acceptor(certificate: &Path, key: &Path) -> Result<Acceptor> {
    let (certificate_chain, private_key) = (read_file(certificate)?, read_file(key)?);
    let credentials =
        Credentials { certificate_chain, private_key, authorities: None, versions: Versions::Both };
    Acceptor::new(&credentials, ClientAuth::None, &["http/1.1"])
}

impl Socket {
    pub fn bind(Settings { host, port, tls, is_behind_proxy, .. }: &Settings) -> Result<Self> {
        let refusal = |error: io::Error| {
            Error::Usage(format!("the server cannot listen on {host}, port {port}: {error}"))
        };
        let addresses: Vec<_> = (host.as_str(), *port).to_socket_addrs().map_err(refusal)?.collect();
        if tls.is_none() && !is_behind_proxy && !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(Error::Usage(format!(
                "on {host}, tokens would cross the network in the clear. Give the server a TLS certificate, \
                 or say that it is behind a proxy that has one"
            )));
        }
        let tls = tls.as_ref().map(|(certificate, key)| acceptor(certificate, key)).transpose();
        let tls = tls.map_err(|error| Error::Usage(error.to_string()))?;
        Ok(Self { listener: TcpListener::bind(&addresses[..]).map_err(refusal)?, tls })
    }

    pub fn serve(self, router: Router) -> Result<Transport> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .max_blocking_threads(MOST_CALLS_AT_ONCE)
            .thread_name("headrace-server")
            .enable_all()
            .build()?;
        let address = self.listener.local_addr()?;
        self.listener.set_nonblocking(true)?;
        let network = Network::start_on(runtime, Arc::default(), |scope| {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            accept_all(listener, self.tls, MOST_CONNECTIONS, scope.clone(), move |stream, _| {
                converse(stream, router.clone(), scope.clone())
            });
            Ok(())
        })?;
        Ok(Transport { address, network: Mutex::new(Some(network)), process: process::id() })
    }
}

impl Transport {
    pub fn close(&self) {
        let network = self.network.lock().take();
        if let Some(network) = network {
            network.stop_within(CLOSING_TIME);
        }
    }
}

impl Drop for Transport {
    /// A forked child has none of the threads, and any of them may have held a lock.
    fn drop(&mut self) {
        if self.process != process::id() {
            std::mem::forget(self.network.get_mut().take());
        }
    }
}

async fn converse(stream: Stream, router: Router, scope: Arc<Scope>) {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(LONGEST_SILENCE);
    let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    // A client that goes away, or does not speak HTTP, is no news.
    let _ = scope.until_stopped(connection).await;
}
