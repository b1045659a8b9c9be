//! Accepts TCP connections, up to a limit, with or without TLS.

use std::io;
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::model::Patch;
use headrace_engine::{Endpoint, Error, Result};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::network::{Draining, Scope};
use crate::tls::{Acceptor, ClientCertificate};

const BACKLOG: u32 = 1024;
/// Frees the place of a peer that vanished without a word.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(120));
/// The usual cause is that the process is out of file handles, which trying again at once does not cure.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub trait Io: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

pub type Stream = Box<dyn Io>;

#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    /// Where it reached us.
    pub local: SocketAddr,
    pub is_secure: bool,
    pub certificate: Option<ClientCertificate>,
    /// The connection counts against the limit for as long as this is held.
    _place: Option<Arc<OwnedSemaphorePermit>>,
}

impl Peer {
    pub fn new(address: SocketAddr, local: SocketAddr) -> Self {
        // A socket that takes both families shows IPv4 addresses in IPv6 form.
        let [address, local] =
            [address, local].map(|one| SocketAddr::new(one.ip().to_canonical(), one.port()));
        Self { address, local, is_secure: false, certificate: None, _place: None }
    }

    /// As NiFi's provenance has it: the sender's host, and our port.
    pub fn uri(&self, scheme: &str) -> String {
        format!("{scheme}://{}", SocketAddr::new(self.address.ip(), self.local.port()))
    }

    pub fn name_certificate(&self, attributes: &mut Patch) {
        if let Some(ClientCertificate { subject, issuer }) = &self.certificate {
            attributes
                .set("client.certificate.subject.dn", subject)
                .set("client.certificate.issuer.dn", issuer);
        }
    }
}

/// Binds an endpoint by way of `open`, which gives the socket and its address, and reports that address.
pub fn bind<T>(
    endpoint: &Endpoint,
    transport: &str,
    open: impl Fn(SocketAddr) -> io::Result<(SocketAddr, T)>,
) -> Result<T> {
    let (host, port) = (endpoint.host(), endpoint.number());
    // A name such as localhost has both families, and more clients try IPv4.
    let resolved = (host.trim_matches(['[', ']']), port).to_socket_addrs().and_then(|addresses| {
        addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
    });
    let reopen = |address: SocketAddr| {
        let earlier = endpoint.earlier_port().and_then(|port| open(SocketAddr::new(address.ip(), port)).ok());
        earlier.map_or_else(|| open(address), Ok)
    };
    let (address, socket) = resolved.and_then(reopen).map_err(|error| {
        Error::processing(format!("cannot listen on {transport} port {port} of {host}: {error}"))
    })?;
    endpoint.report_bound(address);
    Ok(socket)
}

pub fn listen_at(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
}

/// Binds an endpoint, and serves it by [`accept_all`].
pub fn serve<Served: Future<Output = ()> + Send + 'static>(
    endpoint: &Endpoint,
    tls: Option<Acceptor>,
    most_connections: usize,
    scope: Arc<Scope>,
    serve: impl Fn(Stream, Peer) -> Served + Send + Sync + 'static,
) -> Result<()> {
    accept_all(bind(endpoint, "TCP", listen_at)?, tls, most_connections, scope, serve);
    Ok(())
}

/// Spawns `serve` for each connection. Those past the limit wait unanswered until there is a place.
pub fn accept_all<Served: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    tls: Option<Acceptor>,
    most_connections: usize,
    scope: Arc<Scope>,
    serve: impl Fn(Stream, Peer) -> Served + Send + Sync + 'static,
) {
    let serve = Arc::new(serve);
    let places = Arc::new(Semaphore::new(most_connections.min(Semaphore::MAX_PERMITS)));
    scope.clone().spawn(async move {
        let (mut draining, mut late_connections) = (Draining::default(), 0);
        while late_connections < BACKLOG {
            let place = scope.until_stopped(places.clone().acquire_owned()).await.and_then(Result::ok);
            late_connections += u32::from(scope.is_stopping());
            let (stream, address) = match draining.wait(&scope, listener.accept()).await {
                Some(Ok(accepted)) => accepted,
                Some(Err(error)) if !scope.is_stopping() => {
                    scope.tally.add(
                        "refused",
                        1,
                        format_args!("a connection could not be accepted: {error}"),
                    );
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    continue;
                }
                _ => break,
            };
            let (tls, serve, own_scope) = (tls.clone(), serve.clone(), scope.clone());
            scope.spawn(async move {
                match Draining::default().wait(&own_scope, greet(stream, address, tls.as_ref())).await {
                    Some(Ok((stream, peer))) => {
                        serve(stream, Peer { _place: place.map(Arc::new), ..peer }).await
                    }
                    // A load balancer's probe connects and leaves.
                    Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
                        own_scope.tally.add(
                            "refused",
                            1,
                            format_args!("the handshake of {address}: {error}"),
                        );
                    }
                    _ => {}
                }
            });
        }
        // Closing alone would leave it listening while a forked child has a copy.
        let _ = SockRef::from(&listener).shutdown(Shutdown::Read);
    });
}

pub async fn greet(
    stream: TcpStream,
    address: SocketAddr,
    tls: Option<&Acceptor>,
) -> io::Result<(Stream, Peer)> {
    // These fail only if the peer has left, and what it sent may still be read.
    let _ = stream.set_nodelay(true).and(SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE));
    let peer = Peer::new(address, stream.local_addr()?);
    let Some(tls) = tls else { return Ok((Box::new(stream), peer)) };
    let (stream, certificate) = tls.accept(stream).await?;
    Ok((Box::new(stream), Peer { is_secure: true, certificate, ..peer }))
}
