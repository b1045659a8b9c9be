use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::model::FlowFile;
use headrace_engine::{DataSize, Error, Port, Result, processor};
use headrace_records::{Input, Reader, Records, Writer, Written};

use super::batching::Format;
use super::listen_udp::{only_from, sender_of};
use super::reading::serve_datagrams;
use crate::listener::{Intake, Listener, Protocol};
use crate::parcel::{Parcel, Sender};
use crate::tcp::Peer;

processor! {
    /// Reads each UDP datagram as records, and writes those of one sender together into a FlowFile.
    ///
    /// Sets `record.count`, `mime.type` and the attributes of `ListenUDP`, and counts losses as that does.
    #[component("org.apache.nifi.processors.standard.ListenUDPRecord", input = Input::Forbidden, endless = true, serial = true)]
    pub struct ListenUdpRecord {
        /// The port. With 0, a free one is picked.
        #[listen_port(Udp; host = address)]
        #[property("Port", positional)]
        port: Port,

        /// The service that parses each datagram. Without its `schema_text`, a column of CSV is typed by that datagram alone.
        #[property("Record Reader", formerly = "record-reader")]
        record_reader: Reader,

        /// The service that writes the records.
        #[property("Record Writer", formerly = "record-writer")]
        record_writer: Writer,

        /// The address to bind, in place of the engine's `listen_host`.
        #[property("Address", extension)]
        address: Option<String>,

        /// The most datagrams that go into a FlowFile.
        #[property("Batch Size", default = "1000", formerly = "batch-size")]
        batch_size: NonZeroUsize,

        /// How long a batch that is not full waits for its next datagram.
        #[property("Poll Timeout", default = "50 ms", formerly = "poll-timeout")]
        poll_timeout: Duration,

        /// The size of the largest datagram.
        #[property("Receive Buffer Size", default = "65507 B")]
        receive_buffer_size: DataSize,

        /// Datagrams are dropped while this many FlowFiles wait in memory for their commit.
        #[property("Max Size of Message Queue", default = "10000")]
        max_size_of_message_queue: NonZeroUsize,

        /// The buffer to ask the system for, which absorbs bursts.
        #[property("Max Size of Socket Buffer", default = "4 MB")]
        max_size_of_socket_buffer: DataSize,

        /// Takes datagrams from this host alone.
        #[property("Sending Host", formerly = "sending-host")]
        sending_host: Option<String>,

        /// Takes datagrams from this port alone.
        #[property("Sending Host Port", formerly = "sending-host-port")]
        sending_host_port: Option<u64>,
    }

    relationships {
        /// The records.
        SUCCESS = "success",
        /// A datagram that has no records, or that could not be read or written, as it came.
        PARSE_FAILURE = "parse.failure",
    }

    lacks {
        "Local Network Interface",
        "Character Set" = "UTF-8",
    }

    prepare = Listener::of;
}

impl ListenUdpRecord {
    fn read(&self, datagram: &[u8]) -> Result<Records> {
        let records = Records::open(&self.record_reader.0, Input::of_bytes(datagram))?;
        if records.count() == 0 {
            Err(Error::processing("the datagram holds no records"))
        } else {
            // Which datagrams share a batch is a matter of timing, and must not decide a value's type.
            records.settled()
        }
    }

    fn write(&self, parts: &[(&[u8], Records)]) -> Result<Written> {
        let mut all = Records::default();
        parts.iter().try_for_each(|part| all.append(part.1.clone()))?;
        self.record_writer.format(all.schema(), &FlowFile::default())?.output(None).write_all(&all)
    }

    /// Halves a batch that cannot be written, so that only the datagrams at fault fail.
    fn put(&self, parts: &[(&[u8], Records)], parcel: &mut Parcel) {
        match (self.write(parts), parts) {
            (Ok(written), _) => {
                let attributes = written.attributes();
                parcel.add(written.content, &attributes, SUCCESS);
            }
            (Err(error), [(datagram, _)]) => self.reject(datagram, error.to_string(), parcel),
            (Err(_), _) => parts.chunks(parts.len().div_ceil(2)).for_each(|half| self.put(half, parcel)),
        }
    }
}

impl Protocol for ListenUdpRecord {
    fn open(self: Arc<Self>, intake: Intake) -> Result<()> {
        let is_welcome = only_from(self.sending_host.as_deref(), self.sending_host_port)?;
        serve_datagrams(&self.port, self.max_size_of_socket_buffer, is_welcome, self.clone(), intake)
    }

    fn queue_size(&self) -> usize {
        self.max_size_of_message_queue.get()
    }
}

impl Format for ListenUdpRecord {
    fn sender(&self, peer: &Peer) -> Sender {
        sender_of(peer)
    }

    fn batch_size(&self) -> NonZeroUsize {
        self.batch_size
    }

    fn linger(&self) -> Duration {
        self.poll_timeout
    }

    fn most_message_bytes(&self) -> usize {
        self.receive_buffer_size.0 as usize
    }

    fn convert(&self, datagrams: &[&[u8]], parcel: &mut Parcel) {
        let mut parts = Vec::new();
        for &datagram in datagrams {
            match self.read(datagram) {
                Ok(records) => parts.push((datagram, records)),
                Err(error) => self.reject(datagram, error.to_string(), parcel),
            }
        }
        parts.chunks(self.batch_size.get()).for_each(|batch| self.put(batch, parcel));
    }

    fn reject(&self, datagram: &[u8], reason: String, parcel: &mut Parcel) {
        parcel.refuse(datagram, &reason, PARSE_FAILURE);
    }
}
