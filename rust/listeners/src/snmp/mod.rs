pub mod ber;
pub mod trap;
pub mod usm;

use std::path::PathBuf;
use std::sync::Arc;

use headrace_engine::model::{Content, Patch};
use headrace_engine::{DataSize, Error, Port, Result, choices, processor};
use subtle::ConstantTimeEq;

use self::ber::{OCTETS, Reader};
use self::trap::{RESPONSE, Trap};
use self::usm::User;
use crate::listener::{Intake, Listener, Protocol};
use crate::parcel::{Parcel, Sender};
use crate::tls::read_file;
use crate::udp::{Datagrams, Received};

const SOCKET_BUFFER: DataSize = DataSize(4 << 20);
const MALFORMED: &str = "it is not a well-formed trap";

choices! {
    enum Version { V1 = "SNMPv1", V2c = "SNMPv2c", V3 = "SNMPv3" }
}

choices! {
    pub enum Level { Open = "noAuthNoPriv", Signed = "authNoPriv", Encrypted = "authPriv" }
}

processor! {
    /// Makes an empty FlowFile of each SNMP trap, with each variable in an attribute `snmp$<oid>$<type number>`.
    ///
    /// An SNMPv2c inform is confirmed once it is on disk. What has the wrong version, community or user is counted
    /// as `refused` in its status, and what there is no room for as `dropped`.
    #[component("org.apache.nifi.snmp.processors.ListenTrapSNMP", input = Input::Forbidden, endless = true, serial = true)]
    pub struct ListenTrapSnmp {
        /// The port. With 0, a free one is picked.
        #[listen_port(Udp, "snmptrap"; host = address)]
        #[property("SNMP Manager Port", positional, formerly = "snmp-manager-port")]
        snmp_manager_port: Port,

        /// The address to bind, in place of the engine's `listen_host`.
        #[property("Address", extension)]
        address: Option<String>,

        /// The only version to take. Unless it is set, that is SNMPv3 if there are users, and otherwise both others.
        #[property("SNMP Version", formerly = "snmp-version", nifi_default = "SNMPv1")]
        snmp_version: Option<Version>,

        /// The community that SNMPv1 and SNMPv2c traps must name. Unless it is set, that is `public`.
        #[property("SNMP Community", sensitive, formerly = "snmp-community")]
        snmp_community: Option<String>,

        /// The least protection for SNMPv3. A user who has passphrases must use them in any case.
        #[property("SNMP Security Level", default = "noAuthNoPriv", formerly = "snmp-security-level")]
        snmp_security_level: Level,

        /// A JSON array of users, each with `securityName` and perhaps `authProtocol`, `authPassphrase`,
        /// `privProtocol` and `privPassphrase`.
        #[property("USM Users JSON Content", sensitive, formerly = "snmp-usm-users-json-content", formerly = "USM Users JSON content")]
        usm_users_json_content: Option<String>,

        /// A file with such an array, read at each start.
        #[property("USM Users JSON File Path", formerly = "snmp-usm-users-file-path")]
        usm_users_json_file_path: Option<PathBuf>,

        /// Users without passphrases, with commas between them.
        #[property("SNMP Users Security Names", formerly = "snmp-usm-security-names")]
        snmp_users_security_names: Option<String>,
    }

    relationships {
        /// The traps.
        SUCCESS = "success",
        /// Those with an error status.
        FAILURE = "failure",
    }

    lacks {
        "USM Users Input Method" = "*",
        "snmp-usm-users-source" = "*",
    }

    prepare = |own: ListenTrapSnmp| own.check().and(Listener::of(own));
}

impl ListenTrapSnmp {
    fn user_sources(&self) -> usize {
        let texts = [&self.usm_users_json_content, &self.snmp_users_security_names];
        texts.into_iter().flatten().count() + usize::from(self.usm_users_json_file_path.is_some())
    }

    fn takes(&self, version: Version) -> bool {
        self.snmp_version
            .map_or((version == Version::V3) == (self.user_sources() > 0), |only| only == version)
    }

    fn check(&self) -> Result<(), String> {
        match self.takes(Version::V3) {
            true if self.user_sources() != 1 => Err("SNMPv3 needs exactly one of usm_users_json_content, \
                usm_users_json_file_path and snmp_users_security_names"
                .into()),
            false if self.snmp_version.is_none() && self.snmp_security_level != Level::Open => {
                Err("snmp_security_level needs the users of SNMPv3".into())
            }
            _ => Ok(()),
        }
    }

    fn users(&self) -> Result<Vec<User>> {
        let json = match (&self.usm_users_json_content, &self.usm_users_json_file_path) {
            _ if !self.takes(Version::V3) => return Ok(Vec::new()),
            (Some(text), _) => text.clone().into_bytes(),
            (_, Some(path)) => read_file(path)?,
            _ => {
                let names = self.snmp_users_security_names.iter().flat_map(|names| names.split(','));
                return Ok(names.map(|name| User::plain(name.trim())).collect());
            }
        };
        User::all_in(&json).map_err(Error::Processing)
    }

    /// Gives the trap, and the answer if it wants one.
    fn read(&self, datagram: &[u8], users: &[User]) -> Result<(Trap, Option<Vec<u8>>), &'static str> {
        let mut message = Reader(datagram).sequence().ok_or(MALFORMED)?;
        let version = match message.integer() {
            Some(0) => Version::V1,
            Some(1) => Version::V2c,
            Some(3) => Version::V3,
            _ => return Err(MALFORMED),
        };
        if !self.takes(version) {
            return Err("it is of another snmp_version");
        } else if version == Version::V3 {
            let (user, scoped) = usm::unseal(datagram, message, users, self.snmp_security_level)?;
            let mut scoped = Reader(&scoped).sequence().ok_or(MALFORMED)?;
            let _context = [scoped.bytes(OCTETS), scoped.bytes(OCTETS)];
            let mut trap = Trap::read(scoped).ok_or(MALFORMED)?;
            trap.attributes.put_distinct("snmp$securityName", Some(user));
            return if trap.is_inform {
                Err("informs of SNMPv3 are not supported")
            } else {
                Ok((trap, None))
            };
        }
        let community = self.snmp_community.as_deref().unwrap_or("public");
        if !bool::from(message.bytes(OCTETS).ok_or(MALFORMED)?.ct_eq(community.as_bytes())) {
            return Err("it names another community");
        }
        let trap = Trap::read(message).ok_or(MALFORMED)?;
        let answer = trap.is_inform.then(|| {
            let mut answer = datagram.to_vec();
            answer[message.0.as_ptr().addr() - datagram.as_ptr().addr()] = RESPONSE;
            answer
        });
        Ok((trap, answer))
    }
}

impl Protocol for ListenTrapSnmp {
    fn open(self: Arc<Self>, intake: Intake) -> Result<()> {
        let users = self.users()?;
        let mut datagrams = Datagrams::bind(&self.snmp_manager_port, SOCKET_BUFFER, intake.clone())?;
        let (socket, Intake { scope, inbox }) = (datagrams.socket.clone(), intake);
        scope.clone().spawn(async move {
            while let Received::Datagram(datagram, peer) = datagrams.next(None).await {
                let address = peer.address;
                let (trap, answer) = match self.read(datagram, &users) {
                    Ok(read) => read,
                    Err(reason) => {
                        scope.tally.add("refused", 1, format_args!("a datagram of {address}: {reason}"));
                        continue;
                    }
                };
                let sender =
                    Patch::from_iter([("snmp$peerAddress", format!("{}/{}", address.ip(), address.port()))]);
                let mut parcel = Parcel::new(Sender::new(peer.uri("udp"), &sender));
                parcel.add(Content::Empty, &trap.attributes, if trap.has_error { FAILURE } else { SUCCESS });
                let Some(answer) = answer else {
                    inbox.push(parcel);
                    continue;
                };
                // Without an answer the sender tries again.
                let (socket, inbox, own_scope) = (socket.clone(), inbox.clone(), scope.clone());
                scope.spawn(async move {
                    match inbox.deliver(parcel).await {
                        Ok(()) => drop(socket.send_to(&answer, address).await),
                        Err(_) => {
                            own_scope.tally.add("refused", 1, "an inform came while the flow had no room")
                        }
                    }
                });
            }
        });
        Ok(())
    }
}
