use headrace_engine::{Processor, Result, Session, processor};

use crate::conversion::convert;
use crate::{Reader, Writer};

processor! {
    /// Reads records in one format and writes them in another. Sets `record.count` and `mime.type`.
    #[component("org.apache.nifi.processors.standard.ConvertRecord", input = Input::Required)]
    pub struct ConvertRecord {
        /// The service that reads the input.
        #[property("Record Reader", positional, formerly = "record-reader")]
        record_reader: Reader,

        /// The service that writes the output.
        #[property("Record Writer", positional, formerly = "record-writer")]
        record_writer: Writer,

        /// If not, a FlowFile without records is dropped.
        #[property("Include Zero Record FlowFiles", default = "true", formerly = "include-zero-record-flowfiles")]
        include_zero_record_flowfiles: bool,
    }

    relationships {
        /// The FlowFile, with its new content.
        SUCCESS = "success",
        /// One that could not be read or written, unchanged, with the cause in `error.message`.
        FAILURE = "failure",
    }
}

impl Processor for ConvertRecord {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        for mut item in super::batch(session)? {
            match convert(&self.record_reader.0, &*self.record_writer.0, &item, session) {
                Ok(written) if written.count == 0 && !self.include_zero_record_flowfiles => {
                    session.remove(item)?
                }
                Ok(written) => {
                    written.put_on(&mut item);
                    session.transfer(item, SUCCESS)?;
                }
                Err(error) => session.fail(item, error, FAILURE)?,
            }
        }
        Ok(())
    }
}
