//! The data connection, and the upload that comes over it.

use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use headrace_engine::model::Patch;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::SUCCESS;
use super::conversation::Conversation;
use crate::network::within;
use crate::parcel::{Parcel, Sender};
use crate::tcp::{Stream, greet, listen_at};
use crate::upload::Upload;

const CONNECTING_TIME: Duration = Duration::from_secs(30);
/// How often the passive ports are gone through, with this pause after each round.
const PORT_SEARCH: (u32, Duration) = (100, Duration::from_millis(50));
const READ_BYTES: usize = 256 << 10;
const FAREWELL_TIME: Duration = Duration::from_secs(1);
/// A client that fails closes the data connection first, and aborts, quits or leaves a moment later.
const LAST_WORD_TIME: Duration = Duration::from_millis(20);
const BUSY: &str = "450 The flow cannot take data now. Try again";

impl Conversation {
    pub async fn open_passive(&mut self) -> Option<u16> {
        let (ports, turn) =
            (self.server.settings.passive_ports.range(), self.server.transfers.fetch_add(1, Relaxed));
        self.passive = None;
        for _ in 0..PORT_SEARCH.0 {
            let mut in_turn = ports.clone().cycle().skip(turn % ports.len()).take(ports.len());
            let bound = in_turn.find_map(|port| listen_at(SocketAddr::new(self.peer.local.ip(), port)).ok());
            if let Some((address, listener)) = bound {
                self.passive = Some(listener);
                return Some(address.port());
            }
            self.server.intake.scope.until_stopped(tokio::time::sleep(PORT_SEARCH.1)).await?;
        }
        None
    }

    /// `None` if the client asked for no port, or did not come to it.
    async fn connect(&mut self) -> io::Result<Option<Stream>> {
        let Some(listener) = self.passive.take() else { return Ok(None) };
        self.say("150 Go ahead").await?;
        let (client, server) = (self.peer.address.ip(), &self.server);
        let accept = async {
            loop {
                // Anyone else could slip a file in under this client's login.
                let (stream, address) = listener.accept().await.ok()?;
                if address.ip().to_canonical() == client {
                    drop(listener);
                    return Some(greet(stream, address, server.tls.as_ref()).await.ok()?.0);
                }
            }
        };
        Ok(server.intake.scope.until_stopped(within(Some(CONNECTING_TIME), accept)).await.flatten().flatten())
    }

    pub async fn list_nothing(&mut self) -> io::Result<String> {
        let Some(mut data) = self.connect().await? else {
            return Ok("425 There is no data connection".into());
        };
        within(Some(FAREWELL_TIME), async { data.shutdown().await.and(data.read(&mut [0]).await) }).await;
        Ok("226 The directory is empty".into())
    }

    pub async fn store(
        &mut self,
        directory: &str,
        name: &str,
        announced_bytes: Option<u64>,
    ) -> io::Result<String> {
        let server = self.server.clone();
        let inbox = &server.intake.inbox;
        if inbox.is_busy() {
            self.passive = None;
            self.refused("the flow had no room");
            return Ok(BUSY.into());
        }
        let Some(mut data) = self.connect().await? else {
            return Ok("425 There is no data connection".into());
        };
        let mut upload = Upload::new(&inbox.inlet, server.settings.max_file_size.0);
        let received =
            server.intake.scope.until_stopped(self.receive(&mut data, &mut upload, announced_bytes)).await;
        let content =
            match received.unwrap_or(Err(ErrorKind::Interrupted.into())).and_then(|()| upload.finish()) {
                Ok(content) => content,
                Err(error) => {
                    self.refused(&error);
                    let code = match error.kind() {
                        ErrorKind::FileTooLarge => 552,
                        ErrorKind::StorageFull => 452,
                        _ => 426,
                    };
                    return Ok(format!("{code} The file was not stored: {error}"));
                }
            };
        within(Some(FAREWELL_TIME), data.shutdown()).await;

        let sender = self.peer.address.ip().to_string();
        let mut attributes =
            Patch::from_iter([("filename", name), ("path", directory), ("ftp.sender", &sender)]);
        self.peer.name_certificate(&mut attributes);
        let mut parcel = Parcel::new(Sender::new(self.peer.uri("ftp") + directory + name, &attributes));
        parcel.add(content, &Patch::default(), SUCCESS);
        parcel.writes = Some(upload.writes.clone());
        Ok(inbox.deliver(parcel).await.map_or(BUSY, |()| "226 The file is stored").into())
    }

    /// A whole file and one that was cut off end alike. Only what the client says tells them apart.
    async fn receive(
        &mut self,
        data: &mut Stream,
        upload: &mut Upload<'_>,
        announced_bytes: Option<u64>,
    ) -> io::Result<()> {
        let idle_time = self.idle_time();
        let copy = async {
            let (mut buffer, mut total) = (vec![0; READ_BYTES], 0);
            while let size @ 1.. =
                within(idle_time, data.read(&mut buffer)).await.ok_or(ErrorKind::TimedOut)??
            {
                upload.write_all(&buffer[..size])?;
                total += size as u64;
            }
            match announced_bytes {
                Some(announced) if total < announced => {
                    return Err(io::Error::other(format!("{total} of the announced {announced} bytes came")));
                }
                Some(announced) if total == announced => {}
                _ => tokio::time::sleep(LAST_WORD_TIME).await,
            }
            Ok(())
        };
        tokio::select! {
            biased;
            () = self.control.given_up() => Err(io::Error::other("the client gave up")),
            copied = copy => copied,
        }
    }
}
