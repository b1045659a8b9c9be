# Made by `make reference` from the declarations in rust/. Change those, not this file.

from collections.abc import Mapping

from headrace._native import Native
from headrace._secret import Secret
from headrace._units import Duration, PathLike, Size

class AWSCredentialsProviderControllerService(Native):
    r"""The keys that the S3 processors use. Without this service they come from the usual AWS environment.

    Args:
        access_key_id: The access key.
        secret_access_key: Its secret.
        session_token: For temporary keys.
        use_anonymous_credentials: Sends requests unsigned.
    """

    def __init__(
        self,
        *,
        access_key_id: str | Secret | None = None,
        secret_access_key: str | Secret | None = None,
        session_token: str | Secret | None = None,
        use_anonymous_credentials: bool | str = False,
    ) -> None: ...

class AvroReader(Native):
    r"""Reads an Avro file, which has its schema in it, as records. Needs `pip install 'headrace[avro]'`."""

    def __init__(
        self,
    ) -> None: ...

class AvroRecordSetWriter(Native):
    r"""Writes records as an Avro file, with a schema that holds them all. Needs `pip install
    'headrace[avro]'`.

    Args:
        compression_format: How the blocks are compressed.
    """

    def __init__(self, compression_format: str = "NONE") -> None: ...

class CSVReader(Native):
    r"""Reads CSV as records, named by its header.

    A column holds numbers or booleans only if all its values do, and `007` is text. An empty field is
    null.

    Args:
        value_separator: What stands between fields. Unset, it is the comma, semicolon, tab or `|` that
            the first row has.
        quote_character: What encloses a field that holds separators or line ends. Inside, it is
            doubled.
        escape_character: What takes the meaning from the next character, often a backslash.
        comment_marker: A line that starts with this is skipped.
        null_string: A field that is this, without quotes, is null.
        trim_fields: Whether to drop spaces around a field without quotes. Unset, they are dropped if
            the header has any.
        character_set: The encoding of a file without a byte order mark.
        skip_lines: How many lines, such as a title, come before the table. Unset, what looks like a
            title is an error.
        decimal_comma: Whether `1,5` is the number 1.5, or text. Unset, a column of such is an error,
            unless commas separate fields.
        csv_format: Any but `custom` fixes the separator, the quote, the escape, comments and nulls.
        schema_text: An Avro schema. Records then have just its fields, of its types.
        schema_access_strategy: `csv-header-derived` keeps every value as text. Unset, it is
            `schema_text` if there is one.
        treat_first_line_as_header: With `schema_text`: whether there is a header. If not, the columns
            are the schema's fields in order.
        ignore_csv_header_column_names: With `schema_text`: whether the columns are the schema's fields
            in order, whatever the header says.
    """

    def __init__(
        self,
        value_separator: str | None = None,
        *,
        quote_character: str = '"',
        escape_character: str = "",
        comment_marker: str = "",
        null_string: str | None = None,
        trim_fields: bool | str | None = None,
        character_set: str = "UTF-8",
        skip_lines: int | str | None = None,
        decimal_comma: bool | str | None = None,
        csv_format: str = "custom",
        schema_text: PathLike | float | None = None,
        schema_access_strategy: str | None = None,
        treat_first_line_as_header: bool | str = True,
        ignore_csv_header_column_names: bool | str = False,
    ) -> None: ...

class CSVRecordSetWriter(Native):
    r"""Writes records as CSV, with a column for every field that any of them has.

    Null is an empty field, empty text is `""`, and a list or an object is its JSON.

    Args:
        value_separator: What stands between fields.
        include_header_line: Whether the first row has the names of the fields.
        quote_mode: Which values get quotes. With `NONE`, one that would need them needs
            `escape_character`.
        quote_character: What encloses a field.
        escape_character: What comes before a quote inside a field, and before itself. Without one, the
            quote is doubled.
        comment_marker: A value that starts with this gets quotes, so that it is not taken for a
            comment.
        null_string: What is written for null.
        trim_fields: Whether to drop spaces around text.
        escape_formulas: For files that people open in a spreadsheet: puts `'` before text that starts
            with `=`, `+`, `-` or `@`.
        record_separator: What ends a row.
        include_trailing_delimiter: Whether a separator follows the last field too.
        character_set: The encoding. Text that it cannot hold is an error.
        csv_format: Any but `custom` fixes the separators, the quote, the escape, comments and nulls.
        schema_text: An Avro schema. Records then have just its fields, of its types.
        schema_access_strategy: Where the schema comes from. Unset, it is `schema_text` if there is one.
    """

    def __init__(
        self,
        value_separator: str = ",",
        *,
        include_header_line: bool | str = True,
        quote_mode: str = "MINIMAL",
        quote_character: str = '"',
        escape_character: str = "",
        comment_marker: str = "",
        null_string: str | None = None,
        trim_fields: bool | str = False,
        escape_formulas: bool | str = True,
        record_separator: str = "\\n",
        include_trailing_delimiter: bool | str = False,
        character_set: str = "UTF-8",
        csv_format: str = "custom",
        schema_text: PathLike | float | None = None,
        schema_access_strategy: str | None = None,
    ) -> None: ...

class DBCPConnectionPool(Native):
    r"""Connections to PostgreSQL or SQLite, for the SQL processors. PostgreSQL needs `pip install
    'headrace[postgres]'`.

    Args:
        database_connection_url: `postgresql://host/database`, `sqlite:path`, or either as a JDBC URL.
        database_user: The user, if the URL has none.
        password: That user's password.
        max_total_connections: The most that are open at once. A processor waits for its turn.
    """

    def __init__(
        self,
        database_connection_url: str,
        *,
        database_user: str | None = None,
        password: str | Secret | None = None,
        max_total_connections: int | str = 8,
    ) -> None: ...

class JsonRecordSetWriter(Native):
    r"""Writes records as JSON objects. Numbers stay as they were written.

    Args:
        output_grouping: Whether to write one array, or an object on each line.
        pretty_print_json: Whether to indent an array over many lines.
        suppress_null_values: `always-suppress` leaves out a record's fields that are null. A field that
            a record lacks is never added.
        schema_text: An Avro schema. Records then have just its fields, of its types.
        schema_access_strategy: Where the schema comes from. Unset, it is `schema_text` if there is one.
    """

    def __init__(
        self,
        output_grouping: str = "output-array",
        *,
        pretty_print_json: bool | str = False,
        suppress_null_values: str = "never-suppress",
        schema_text: PathLike | float | None = None,
        schema_access_strategy: str | None = None,
    ) -> None: ...

class JsonTreeReader(Native):
    r"""Reads JSON objects as records: an array of them, one on each line, or one after another.

    Numbers stay as they were written, and a record keeps its own fields in its own order.

    Args:
        starting_field_name: Takes the records from the first field of this name, as in `{"data":
            [...]}`.
        starting_field_strategy: `ROOT_NODE` sets `starting_field_name` aside.
        schema_text: An Avro schema. Records then have just its fields, of its types.
        schema_access_strategy: Where the schema comes from. Unset, it is `schema_text` if there is one.
    """

    def __init__(
        self,
        *,
        starting_field_name: str | None = None,
        starting_field_strategy: str = "NESTED_FIELD",
        schema_text: PathLike | float | None = None,
        schema_access_strategy: str | None = None,
    ) -> None: ...

class Kafka3ConnectionService(Native):
    r"""Says how ConsumeKafka and PublishKafka reach the brokers. Needs `pip install 'headrace[kafka]'`.

    Args:
        bootstrap_servers: Brokers as `host:port`, separated by commas.
        security_protocol: How connections are protected.
        sasl_mechanism: Such as `PLAIN` or `SCRAM-SHA-512`.
        sasl_username: The user to log in as.
        sasl_password: That user's password.
        ssl_key_pem: The client's private key.
        transaction_isolation_level: Whether to read the messages of transactions that have not
            committed.
        max_poll_records: The most messages to take at a time.
        acknowledgment_wait_time: How long to wait for a silent broker before counting it as away.
        settings: More of librdkafka's settings, such as `ssl.ca.location`.
    """

    def __init__(
        self,
        bootstrap_servers: str,
        *,
        security_protocol: str = "PLAINTEXT",
        sasl_mechanism: str = "PLAIN",
        sasl_username: str | None = None,
        sasl_password: str | Secret | None = None,
        ssl_key_pem: str | Secret | None = None,
        transaction_isolation_level: str = "read_committed",
        max_poll_records: int | str = 10000,
        acknowledgment_wait_time: Duration = "15 sec",
        settings: Mapping[str, str] | None = None,
    ) -> None: ...

class PEMEncodedSSLContextProvider(Native):
    r"""The certificate and key with which listeners speak TLS, and the authorities for their clients'
    certificates.

    Files are read whenever a listener starts, so restarting it takes up a renewed certificate.

    Args:
        certificate_chain_location: A PEM file with the server's certificate, followed by any
            intermediate ones.
        private_key_location: A PEM file with the key, not encrypted.
        certificate_chain: The chain as PEM text, in place of a file.
        private_key: The key as PEM text, in place of a file.
        certificate_authorities: Who may sign the certificates of clients: a PEM file, or PEM text.
        tls_protocol: The versions to accept. `TLS` means 1.2 and 1.3.
    """

    def __init__(
        self,
        *,
        certificate_chain_location: PathLike | None = None,
        private_key_location: PathLike | None = None,
        certificate_chain: str | None = None,
        private_key: str | Secret | None = None,
        certificate_authorities: PathLike | None = None,
        tls_protocol: str = "TLS",
    ) -> None: ...

class ParquetReader(Native):
    r"""Reads a Parquet file as records. Needs `pip install 'headrace[arrow]'`."""

    def __init__(
        self,
    ) -> None: ...

class ParquetRecordSetWriter(Native):
    r"""Writes records as a Parquet file. Needs `pip install 'headrace[arrow]'`.

    Args:
        compression_type: How the columns are compressed.
    """

    def __init__(self, compression_type: str = "SNAPPY") -> None: ...

class StandardHttpContextMap(Native):
    r"""Holds the requests of `HandleHttpRequest` open until `HandleHttpResponse` answers them.

    Args:
        maximum_outstanding_requests: Further requests are answered with 503.
        request_expiration: A request that has had no answer for this long gets 503.
    """

    def __init__(
        self, *, maximum_outstanding_requests: int | str = 5000, request_expiration: Duration = "1 min"
    ) -> None: ...

class WebSocketServer(Native):
    r"""A port for WebSocket connections, which each `ListenWebSocket` takes a path of.

    Args:
        port: The port. With 0, a free one is picked.
        address: The address to bind, in place of the engine's `listen_host`.
        max_text_message_size: A longer text message ends its connection.
        max_binary_message_size: A longer binary message ends its connection.
        max_connections: Further connections wait until one has closed.
        idle_timeout: Closes a connection that is silent for this long. With 0 it stays open.
        ssl_context_service: A `PEMEncodedSSLContextProvider`, to speak TLS.
        client_authentication: Whether clients must show a certificate.
    """

    def __init__(
        self,
        port: int | str,
        *,
        address: str | None = None,
        max_text_message_size: Size = "1 MB",
        max_binary_message_size: Size = "1 MB",
        max_connections: int | str = 500,
        idle_timeout: Duration = "0 sec",
        ssl_context_service: str | None = None,
        client_authentication: str = "no",
    ) -> None: ...
