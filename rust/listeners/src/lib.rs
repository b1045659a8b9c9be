//! The processors and services that listen on the network. They use only the engine's public API.
//!
//! Each runs its sockets on threads of its own. Those read and parse, and leave parcels in an inbox; the
//! processor's trigger commits all that are waiting together, and then lets the senders be acknowledged.

mod ftp;
mod http;
mod inbox;
mod listener;
pub mod network;
mod otlp;
mod parcel;
mod snmp;
mod sockets;
mod syslog;
mod tally;
pub mod tcp;
pub mod tls;
mod udp;
mod upload;
mod websocket;

use std::sync::Arc;

use headrace_engine::Native;

/// For the fuzzer alone.
#[doc(hidden)]
pub mod parsers {
    pub use crate::otlp::{schema as otlp_schema, transcode as otlp};
    pub use crate::snmp::{Level, ber, trap, usm};
    pub use crate::sockets::framing;
    pub use crate::syslog::{parser as syslog, time as syslog_time};
}

/// Every type that is declared here.
pub fn catalog() -> Vec<Arc<Native>> {
    let types = [
        ftp::ListenFtp::native(),
        http::ContextMap::native(),
        http::HandleHttpRequest::native(),
        http::HandleHttpResponse::native(),
        http::ListenHttp::native(),
        otlp::ListenOtlp::native(),
        snmp::ListenTrapSnmp::native(),
        sockets::ListenTcp::native(),
        sockets::ListenUdp::native(),
        sockets::ListenUdpRecord::native(),
        syslog::ListenSyslog::native(),
        tls::PemSslContext::native(),
        websocket::ListenWebSocket::native(),
        websocket::WebSocketServer::native(),
    ];
    types.into_iter().map(Arc::new).collect()
}
