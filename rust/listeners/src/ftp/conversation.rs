//! The commands of one client, and their replies.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::Server;
use super::control::{Control, LONGEST_COMMAND};
use crate::network::{as_limit, within};
use crate::tcp::{Peer, Stream};

const LOGIN_TRIES: u32 = 3;
/// Makes guessing passwords slow.
const PAUSE_AFTER_WRONG_LOGIN: Duration = Duration::from_millis(250);

pub struct Conversation {
    pub server: Arc<Server>,
    pub control: Control,
    pub peer: Peer,
    pub passive: Option<TcpListener>,
    user: String,
    is_logged_in: bool,
    wrong_logins: u32,
    is_data_protected: bool,
    directory: String,
    /// The size that `ALLO` gave for the next file.
    announced_bytes: Option<u64>,
}

/// An absolute path without `.` and `..`, which cannot lead above the root. It ends in a slash.
fn resolve(directory: &str, path: &str) -> String {
    let mut names = Vec::new();
    let start = if path.starts_with(['/', '\\']) { "" } else { directory };
    for name in start.split('/').chain(path.split(['/', '\\'])) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.iter().fold("/".into(), |path, name| path + name + "/")
}

fn quoted(directory: &str) -> String {
    format!("\"{}\"", directory[..(directory.len() - 1).max(1)].replace('"', "\"\""))
}

impl Conversation {
    pub fn new(server: Arc<Server>, stream: Stream, peer: Peer) -> Self {
        Self {
            server,
            control: Control::new(stream),
            peer,
            passive: None,
            user: String::new(),
            is_logged_in: false,
            wrong_logins: 0,
            is_data_protected: false,
            directory: "/".into(),
            announced_bytes: None,
        }
    }

    pub async fn run(mut self) {
        let _the_client_has_left = self.converse().await;
        let _ = within(Some(Duration::from_millis(100)), self.control.stream.shutdown()).await;
    }

    pub fn idle_time(&self) -> Option<Duration> {
        as_limit(self.server.settings.idle_connection_timeout)
    }

    pub async fn say(&mut self, reply: &str) -> io::Result<()> {
        within(self.idle_time(), async {
            self.control.stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
            self.control.stream.flush().await
        })
        .await
        .ok_or(io::ErrorKind::TimedOut)?
    }

    async fn converse(&mut self) -> io::Result<()> {
        let scope = self.server.intake.scope.clone();
        self.say("220 Ready for uploads").await?;
        while self.wrong_logins < LOGIN_TRIES && !scope.is_stopping() {
            let next = within(self.idle_time(), self.control.line());
            let Some(line) = scope.until_stopped(next).await.flatten().transpose()?.flatten() else { break };
            // An abort may come after Telnet's signals.
            let start = line.iter().position(u8::is_ascii).unwrap_or(0);
            let text = str::from_utf8(&line[start..]).map(|text| text.trim_end_matches(['\r', '\n']));
            let Some(text) = text.ok().filter(|text| !text.contains(char::is_control)) else {
                self.say("501 A command must be UTF-8, without control characters").await?;
                continue;
            };
            let (command, argument) = text.split_once(' ').unwrap_or((text, ""));
            match &*command.to_ascii_uppercase() {
                "QUIT" => return self.say("221 Goodbye").await,
                "AUTH" => self.secure(argument).await?,
                command => {
                    let reply = self.obey(command, argument).await?;
                    self.say(&reply).await?;
                }
            }
        }
        self.say("421 Closing the connection").await
    }

    async fn secure(&mut self, mechanism: &str) -> io::Result<()> {
        let is_tls = ["TLS", "SSL", "TLS-C"].iter().any(|name| name.eq_ignore_ascii_case(mechanism));
        let Some(tls) = self.server.tls.clone().filter(|_| is_tls && !self.peer.is_secure) else {
            return self.say("504 That is not on offer").await;
        };
        self.say("234 Go ahead with TLS").await?;
        // What was sent ahead in the clear is dropped with the buffer.
        let plain = std::mem::replace(&mut self.control, Control::new(Box::new(tokio::io::empty()))).stream;
        let (stream, certificate) = tls.accept(plain).await.inspect_err(|error| self.refused(error))?;
        self.control = Control::new(Box::new(stream));
        (self.peer.is_secure, self.peer.certificate) = (true, certificate);
        Ok(())
    }

    pub fn refused(&self, reason: impl std::fmt::Display) {
        self.server.intake.scope.tally.add("refused", 1, format_args!("{}: {reason}", self.peer.address));
    }

    async fn obey(&mut self, command: &str, argument: &str) -> io::Result<String> {
        let (has_tls, is) = (self.server.tls.is_some(), |value: &str| argument.eq_ignore_ascii_case(value));
        let reply = match command {
            "FEAT" if has_tls => {
                "211-Features\r\n EPSV\r\n PASV\r\n UTF8\r\n AUTH TLS\r\n PBSZ\r\n PROT\r\n211 End"
            }
            "FEAT" => "211-Features\r\n EPSV\r\n PASV\r\n UTF8\r\n211 End",
            "SYST" => "215 UNIX Type: L8",
            "NOOP" | "OPTS" => "200 Fine",
            _ if has_tls && !self.peer.is_secure => "534 Use AUTH TLS first",
            "PBSZ" if has_tls => "200 PBSZ=0",
            "PROT" if has_tls && is("P") => {
                self.is_data_protected = true;
                "200 Files are protected"
            }
            "USER" => {
                (self.user, self.is_logged_in) = (argument.into(), false);
                "331 Send the password"
            }
            "PASS" => self.log_in(argument).await,
            _ if !self.is_logged_in => "530 Log in first",
            "TYPE" => "200 Fine",
            "ALLO" => self.announce(argument),
            "MODE" if is("S") => "200 Fine",
            "STRU" if is("F") => "200 Fine",
            "ABOR" => "226 Nothing is being sent",
            "PWD" | "XPWD" => return Ok(format!("257 {}", quoted(&self.directory))),
            "MKD" | "XMKD" => {
                return Ok(format!("257 {} exists", quoted(&resolve(&self.directory, argument))));
            }
            "CWD" | "XCWD" => self.enter(argument),
            "CDUP" | "XCUP" => self.enter(".."),
            "PASV" | "EPSV" => return Ok(self.offer_port(command == "EPSV").await),
            "STOR" | "LIST" | "NLST" if has_tls && !self.is_data_protected => "521 Use PROT P first",
            "LIST" | "NLST" => return self.list_nothing().await,
            "STOR" => {
                let (path, size) = (resolve(&self.directory, argument), self.announced_bytes.take());
                match path[..path.len() - 1].rsplit_once('/') {
                    Some((directory, name)) => return self.store(&format!("{directory}/"), name, size).await,
                    None => "501 The file needs a name",
                }
            }
            "RETR" | "SIZE" | "MDTM" | "DELE" | "RMD" | "RNFR" => {
                "550 Files are passed on as they come, and not kept here"
            }
            "PORT" | "EPRT" => "502 Use passive mode",
            _ => "502 That is not supported",
        };
        Ok(reply.into())
    }

    async fn log_in(&mut self, password: &str) -> &'static str {
        let matches = |own: &Option<String>, given: &str| {
            own.as_ref().is_none_or(|own| own.as_bytes().ct_eq(given.as_bytes()).into())
        };
        let settings = &self.server.settings;
        self.is_logged_in = matches(&settings.username, &self.user) & matches(&settings.password, password);
        if self.is_logged_in {
            return "230 Logged in";
        }
        self.wrong_logins += 1;
        self.refused("a wrong user name or password");
        tokio::time::sleep(PAUSE_AFTER_WRONG_LOGIN).await;
        "530 The user name or the password is wrong"
    }

    fn announce(&mut self, argument: &str) -> &'static str {
        self.announced_bytes = argument.split(' ').next().and_then(|size| size.parse().ok());
        if self.announced_bytes.is_some() { "200 Fine" } else { "501 ALLO takes a number of bytes" }
    }

    fn enter(&mut self, path: &str) -> &'static str {
        match resolve(&self.directory, path) {
            directory if directory.len() > LONGEST_COMMAND => "550 That path is too long",
            directory => {
                self.directory = directory;
                "250 Fine"
            }
        }
    }

    async fn offer_port(&mut self, is_extended: bool) -> String {
        let told = self.server.settings.passive_address.as_ref().and_then(|text| text.parse().ok());
        match (self.open_passive().await, told.unwrap_or(self.peer.local.ip())) {
            (None, _) => "425 No passive port is free".into(),
            (Some(port), _) if is_extended => format!("229 Entering Extended Passive Mode (|||{port}|)"),
            (Some(port), IpAddr::V4(host)) => {
                format!(
                    "227 Entering Passive Mode ({},{},{})",
                    host.to_string().replace('.', ","),
                    port >> 8,
                    port & 0xFF
                )
            }
            (Some(_), IpAddr::V6(_)) => "522 Use EPSV".into(),
        }
    }
}
