//! An FTP server that only takes uploads, in passive mode. Its directories are names and nothing more.

mod control;
mod conversation;
mod transfer;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use headrace_engine::{DataSize, Port, PortRange, Result, processor};

use self::conversation::Conversation;
use crate::listener::{Intake, Listener, Protocol};
use crate::tcp;
use crate::tls::{self, Acceptor, ClientAuth, SslContext};

processor! {
    /// Takes files that are uploaded by FTP in passive mode, and confirms each once it is on disk.
    ///
    /// Sets `filename`, `path` and `ftp.sender`. The bytes are kept as they were sent. Nothing can be downloaded.
    #[component("org.apache.nifi.processors.standard.ListenFTP", input = Input::Forbidden, endless = true, serial = true)]
    pub struct ListenFtp {
        /// The port for commands. With 0, a free one is picked.
        #[listen_port(Tcp, "ftp"; host = address)]
        #[property("Port", positional, default = "2221", formerly = "listening-port")]
        port: Port,

        /// The ports for the files themselves. With 0, any free one is used.
        #[listen_port(Tcp, "ftp-data"; host = address)]
        #[property("Passive Ports", default = "21100-21109", extension)]
        passive_ports: PortRange,

        /// The address to bind, in place of the engine's `listen_host`.
        #[property("Address", formerly = "bind-address")]
        address: Option<String>,

        /// The IPv4 address that clients are told to send files to, if they reach this machine through a gateway.
        #[property("Passive Address", extension)]
        passive_address: Option<String>,

        /// Who may log in. Without it, anyone may.
        #[property("Username", formerly = "username")]
        username: Option<String>,

        /// That user's password.
        #[property("Password", sensitive, formerly = "password")]
        password: Option<String>,

        /// The size of the largest file. It is streamed to disk.
        #[property("Max File Size", default = "100 GB", extension)]
        max_file_size: DataSize,

        /// Further connections wait until one has closed.
        #[property("Max Connections", default = "100", extension)]
        max_connections: NonZeroUsize,

        /// Closes a connection that is silent for this long, between commands or within a file.
        #[property("Idle Connection Timeout", default = "5 min", extension)]
        idle_connection_timeout: Duration,

        /// A `PEMEncodedSSLContextProvider`. Clients must then use `AUTH TLS`, for files too.
        #[property("SSL Context Service", formerly = "ssl-context-service")]
        ssl_context_service: SslContext,

        /// Whether clients must show a certificate. `AUTO` demands one if the service has authorities.
        #[property("Client Authentication", default = "AUTO", extension)]
        client_authentication: ClientAuth,
    }

    relationships {
        /// The files.
        SUCCESS = "success",
    }

    prepare = |own: ListenFtp| own.check().and(Listener::of(own));
}

/// What all connections share.
struct Server {
    settings: Arc<ListenFtp>,
    intake: Intake,
    tls: Option<Acceptor>,
    /// Passive ports take turns.
    transfers: AtomicUsize,
}

impl ListenFtp {
    fn check(&self) -> Result<(), String> {
        if self.username.is_some() != self.password.is_some() {
            Err("set both username and password, or neither".into())
        } else if self
            .passive_address
            .as_ref()
            .is_some_and(|text| text.parse::<std::net::Ipv4Addr>().is_err())
        {
            Err("passive_address must be an IPv4 address".into())
        } else {
            tls::check_demand(&self.ssl_context_service, self.client_authentication)
        }
    }
}

impl Protocol for ListenFtp {
    fn open(self: Arc<Self>, intake: Intake) -> Result<()> {
        let (tls, scope) = (
            tls::acceptor(&self.ssl_context_service, self.client_authentication, &[])?,
            intake.scope.clone(),
        );
        let server = Arc::new(Server { settings: self.clone(), intake, tls, transfers: 0.into() });
        tcp::serve(&self.port, None, self.max_connections.get(), scope, move |stream, peer| {
            Conversation::new(server.clone(), stream, peer).run()
        })
    }
}
