//! Receives datagrams. UDP cannot push back, so what there is no room for is dropped and counted.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::{DataSize, Endpoint, Result};
use socket2::SockRef;
use tokio::net::UdpSocket;
use tokio::time::Instant;

use crate::listener::Intake;
use crate::network::{Draining, within};
use crate::tcp::{Peer, bind};

const LARGEST_DATAGRAM: usize = 1 << 16;
/// How often the system is asked for its own losses, while datagrams come.
const LOSS_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub struct Datagrams {
    pub socket: Arc<UdpSocket>,
    intake: Intake,
    local: SocketAddr,
    buffer: Vec<u8>,
    draining: Draining,
    loss_check_due: Option<Instant>,
    lost_by_system: usize,
}

pub enum Received<'a> {
    Datagram(&'a [u8], Peer),
    Silence,
    End,
}

impl Datagrams {
    pub fn bind(endpoint: &Endpoint, socket_buffer: DataSize, intake: Intake) -> Result<Self> {
        let open = |address| {
            let socket = std::net::UdpSocket::bind(address)?;
            // The system grants what its own limit allows, or refuses and keeps its default.
            let _ =
                SockRef::from(&socket).set_recv_buffer_size(socket_buffer.0.min(i32::MAX as u64) as usize);
            socket.set_nonblocking(true)?;
            let local = socket.local_addr()?;
            Ok((local, (local, Arc::new(UdpSocket::from_std(socket)?))))
        };
        let ((local, socket), buffer) = (bind(endpoint, "UDP", open)?, vec![0; LARGEST_DATAGRAM]);
        intake.scope.tally.add("dropped", 0, "");
        Ok(Self {
            socket,
            intake,
            local,
            buffer,
            draining: Draining::default(),
            loss_check_due: None,
            lost_by_system: 0,
        })
    }

    /// The next datagram that there is room for, if one comes within `patience`.
    pub async fn next(&mut self, patience: Option<Duration>) -> Received<'_> {
        loop {
            // Under a flood nothing below waits, and other tasks would never run.
            tokio::task::coop::consume_budget().await;
            if self.loss_check_due.take_if(|due| *due <= Instant::now()).is_some() {
                self.count_losses();
            }
            let received = match self.socket.try_recv_from(&mut self.buffer) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => continue,
                Ok(received) => received,
                Err(_) if patience == Some(Duration::ZERO) => return Received::Silence,
                Err(_) => {
                    let limit = patience.or(self.loss_check_due.map(|_| LOSS_CHECK_INTERVAL));
                    let receive = within(limit, self.socket.recv_from(&mut self.buffer));
                    match self.draining.wait(&self.intake.scope, receive).await {
                        Some(Some(Ok(received))) => received,
                        Some(None) if patience.is_some() => return Received::Silence,
                        Some(_) => continue,
                        None => return self.end(),
                    }
                }
            };
            let (size, address) = received;
            self.loss_check_due.get_or_insert_with(|| Instant::now() + LOSS_CHECK_INTERVAL);
            if self.draining.is_over(&self.intake.scope, size) {
                return self.end();
            } else if !self.intake.inbox.is_full() {
                return Received::Datagram(&self.buffer[..size], Peer::new(address, self.local));
            }
            self.intake.scope.tally.add("dropped", 1, "a datagram came while the flow had no room");
            if patience.is_some() {
                return Received::Silence;
            }
        }
    }

    fn end(&mut self) -> Received<'static> {
        self.count_losses();
        Received::End
    }

    /// Counts the datagrams that overflowed the socket's buffer. Only Linux tells.
    fn count_losses(&mut self) {
        let ask = || {
            let link = std::fs::read_link(format!("/proc/self/fd/{}", self.socket.as_raw_fd())).ok()?;
            let inode = link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?;
            let table = if self.local.is_ipv4() { "/proc/self/net/udp" } else { "/proc/self/net/udp6" };
            let rows = std::fs::read_to_string(table).ok()?;
            let own = rows.lines().find(|row| row.split_whitespace().nth(9) == Some(inode))?;
            own.split_whitespace().last()?.parse::<usize>().ok()
        };
        if let Some(total) = ask() {
            let new = total.saturating_sub(std::mem::replace(&mut self.lost_by_system, total));
            self.intake.scope.tally.add("dropped", new, "a datagram came while the socket's buffer was full");
        }
    }
}
