# Made by `make reference` from the declarations in rust/. Change those, not this file.

from collections.abc import Iterable, Mapping

from headrace._functions import FunctionLike
from headrace._native import Native
from headrace._secret import Secret
from headrace._units import Duration, PathLike, Size

class AttributesToJSON(Native):
    r"""Writes attributes as a JSON object, to the attribute `JSONAttributes` or as the content.

    Args:
        attributes_list: The attributes to write, with commas between them. With no list and no
            expression, all are written.
        attributes_regular_expression: Also writes each attribute whose whole name matches.
        destination: Where the JSON goes. As content, it also sets `mime.type`.
        include_core_attributes: Whether all attributes include `uuid`, `filename`, `path`, `mime.type`
            and NiFi's other core attributes.
        null_value: Whether a listed attribute that is missing becomes `null`, and not an empty string.
        json_handling_strategy: `NESTED` writes a value that is a JSON object or array as it is, and not
            as a string.
        pretty_print: Whether each attribute gets a line of its own, if the destination is the content.

    Relationships:
        success: FlowFiles with their JSON.
        failure: FlowFiles with a nested value that is not valid JSON.
    """

    def __init__(
        self,
        attributes_list: str | None = None,
        *,
        attributes_regular_expression: str | None = None,
        destination: str = "flowfile-attribute",
        include_core_attributes: bool | str = True,
        null_value: bool | str = False,
        json_handling_strategy: str = "ESCAPED",
        pretty_print: bool | str = False,
    ) -> None: ...

class CompressContent(Native):
    r"""Compresses or decompresses content. Compressing sets `mime.type`, and decompressing removes it.

    Args:
        compression_format: The format. Going by `mime.type`, a FlowFile of a type that is not
            compressed passes unchanged.
        mode: Which way to go.
        compression_level: From 0, the quickest, to 9, the smallest.
        update_filename: Whether to add the format's extension to `filename`, or take it off.
        maximum_expanded_size: Content that decompresses to more than this goes to failure.

    Relationships:
        success: FlowFiles with their new content.
        failure: FlowFiles that could not be converted, unchanged, with the cause in `error.message`.
    """

    def __init__(
        self,
        compression_format: str = "use mime.type attribute",
        *,
        mode: str = "compress",
        compression_level: int | str = 1,
        update_filename: bool | str = False,
        maximum_expanded_size: Size = "4 GB",
    ) -> None: ...

class ConsumeKafka(Native):
    r"""Makes a FlowFile of each message in Kafka topics. Offsets move only once the data is synced here,
    and a restart repeats nothing. Needs `pip install 'headrace[kafka]'`.

    Args:
        topics: Names separated by commas, or one regular expression.
        kafka_connection_service: A Kafka3ConnectionService.
        group_id: The consumer group. Its members share out the partitions.
        topic_format: How to read `topics`.
        auto_offset_reset: Where to start in a partition for which the group has no valid offset. `none`
            is an error.
        header_name_pattern: The headers whose whole name matches become attributes.
        header_encoding: The character set of headers' values.
        key_attribute_encoding: How `kafka.key` is written. A key that is not UTF-8 is always in `hex`.
        message_demarcator: Joins a partition's messages into one FlowFile, with this between them,
            while their headers agree.
        separate_by_key: Joins only messages that have the same key.
        processing_strategy: `FLOW_FILE` overrides a demarcator. There is no need to set it.

    Relationships:
        success: The messages, in order within each partition.
    """

    def __init__(
        self,
        topics: str,
        *,
        kafka_connection_service: str,
        group_id: str,
        topic_format: str = "names",
        auto_offset_reset: str = "earliest",
        header_name_pattern: str | None = None,
        header_encoding: str = "UTF-8",
        key_attribute_encoding: str = "utf-8",
        message_demarcator: str | None = None,
        separate_by_key: bool | str = False,
        processing_strategy: str | None = None,
    ) -> None: ...

class ControlRate(Native):
    r"""Limits how much passes in any stretch of time: bytes, FlowFiles, or the sum of an attribute.

    It counts from when the engine opened, or its own settings last changed.

    Args:
        rate_control_criteria: What is limited.
        time_duration: The stretch of time that the limits are for.
        maximum_rate: The limit, if there is only one: a size or a number, to suit the criteria.
        maximum_data_rate: The limit on content, for `data rate or flowfile count`, or in place of
            `maximum_rate`.
        maximum_flowfile_rate: The limit on FlowFiles, for `data rate or flowfile count`, or in place of
            `maximum_rate`.
        rate_exceeded_strategy: Whether FlowFiles over the limit wait, or go to the relationship `rate
            exceeded`.
        rate_controlled_attribute: For `attribute value`: the attribute to add up.
        grouping_attribute: Gives each value of this attribute limits of its own.

    Relationships:
        success: FlowFiles within the rate.
        failure: FlowFiles whose controlled attribute is not a whole number, 1 or more.
    """

    def __init__(
        self,
        *,
        rate_control_criteria: str = "data rate",
        time_duration: Duration = "1 min",
        maximum_rate: str | None = None,
        maximum_data_rate: Size | None = None,
        maximum_flowfile_rate: int | str | None = None,
        rate_exceeded_strategy: str = "Hold FlowFile",
        rate_controlled_attribute: str | None = None,
        grouping_attribute: str | None = None,
    ) -> None: ...

class ConvertRecord(Native):
    r"""Reads records in one format and writes them in another. Sets `record.count` and `mime.type`.

    Args:
        record_reader: The service that reads the input.
        record_writer: The service that writes the output.
        include_zero_record_flowfiles: If not, a FlowFile without records is dropped.

    Relationships:
        success: The FlowFile, with its new content.
        failure: One that could not be read or written, unchanged, with the cause in `error.message`.
    """

    def __init__(
        self, record_reader: str, record_writer: str, *, include_zero_record_flowfiles: bool | str = True
    ) -> None: ...

class CryptographicHashContent(Native):
    r"""Hashes the content, and puts the result in an attribute such as `content_SHA-256`, in hexadecimal.

    Args:
        hash_algorithm: Which hash to use.
        fail_when_empty: Whether empty content is a failure.

    Relationships:
        success: FlowFiles with their hash.
        failure: FlowFiles that could not be hashed.
    """

    def __init__(self, hash_algorithm: str = "SHA-256", *, fail_when_empty: bool | str = False) -> None: ...

class DuplicateFlowFile(Native):
    r"""Makes copies of each FlowFile, which share its content. `copy.index` numbers them, and is 0 on the
    original.

    Args:
        number_of_copies: How many copies to make.

    Relationships:
        success: The copies, and then the original.
    """

    def __init__(self, number_of_copies: PathLike | float = "100") -> None: ...

class EnforceOrder(Native):
    r"""Lets FlowFiles through in the order of a number in an attribute, and has early ones wait for their
    turn.

    Args:
        order_attribute: The name of the attribute that holds each FlowFile's number, a 64-bit integer.
        group_identifier: Names the FlowFile's group, such as `${device}`. Each group has an order of
            its own.
        initial_order: The first number of a new group, evaluated on the first FlowFile that arrives for
            it.
        maximum_order: The last number of a group, evaluated once for it. A higher one goes to
            `failure`.
        batch_count: How many FlowFiles to take at a time.
        wait_timeout: How long an early FlowFile waits before it goes to `overtook`. Time with the
            engine closed does not count.
        inactive_timeout: Forgets a group after this long with nothing arriving or waiting. By default
            none is forgotten.

    Relationships:
        success: FlowFiles whose turn has come.
        wait: Early FlowFiles, penalized. If it is unconnected or loops straight back, they are parked
            instead.
        overtook: FlowFiles that stopped waiting for a missing number, in order.
        skipped: FlowFiles whose number has already been passed: repeats and latecomers.
        failure: FlowFiles without a valid group or number. `EnforceOrder.detail` says why.
    """

    def __init__(
        self,
        order_attribute: str,
        *,
        group_identifier: PathLike | float = "default",
        initial_order: PathLike | float = "0",
        maximum_order: PathLike | float | None = None,
        batch_count: int | str = 1000,
        wait_timeout: Duration = "10 min",
        inactive_timeout: Duration | None = None,
    ) -> None: ...

class EvaluateJsonPath(Native):
    r"""Reads values out of JSON of up to 64 MiB, into the content or into attributes.

    Numbers stay as they were written, a string loses its quotes, and anything else is compact JSON.

    Args:
        paths: The paths, such as `$.order.id`, by the name of the attribute that each sets.
        destination: Where the results go. The content takes exactly one path.
        return_type: With `scalar`, an array or an object is a failure. `auto-detect` means `scalar` for
            attributes.
        path_not_found_behavior: For a path that is not found, `ignore` sets its attribute to nothing,
            `warn` also logs that, and `skip` leaves the attribute alone.
        null_value_representation: What a result that is `null` becomes.
        max_string_length: A document with a longer string goes to `failure`.

    Relationships:
        matched: The FlowFile with its results.
        unmatched: An input in which the path for the content was not found, unchanged.
        failure: An input that is not JSON, passes a limit, or gives no scalar where one is needed,
            unchanged.
    """

    def __init__(
        self,
        paths: Mapping[str, str] | None = None,
        *,
        destination: str = "flowfile-content",
        return_type: str = "auto-detect",
        path_not_found_behavior: str = "ignore",
        null_value_representation: str = "empty string",
        max_string_length: Size = "20 MB",
    ) -> None: ...

class ExecuteSQLRecord(Native):
    r"""Runs a query for each FlowFile, with values bound as in PutSQL, and writes its rows as records.
    Without an input it runs on its schedule, or else once a minute.

    Args:
        sql_query: By default it is the FlowFile's content.
        database_connection_pooling_service: A DBCPConnectionPool.
        record_writer: Writes the rows.
        sql_pre_query: Statements to run first, in the same transaction.
        sql_post_query: Statements to run last.
        max_rows_per_flowfile: A longer result is split. So many rows are held in memory, and `0` means
            all.
        max_wait_time: A statement that takes longer fails. `0` is no limit.
        read_only: Refuses statements that write, since after a crash they would run again.

    Relationships:
        success: The rows, with `record.count` and `fragment.identifier`, `fragment.index` and
            `fragment.count`.
        failure: FlowFiles whose query the database refuses, with `error.message`.
    """

    def __init__(
        self,
        sql_query: PathLike | float | None = None,
        *,
        database_connection_pooling_service: str,
        record_writer: str,
        sql_pre_query: PathLike | float | None = None,
        sql_post_query: PathLike | float | None = None,
        max_rows_per_flowfile: int | str = 100000,
        max_wait_time: Duration = "0 sec",
        read_only: bool | str = True,
    ) -> None: ...

class ExecuteStreamCommand(Native):
    r"""Runs a program for each FlowFile, with the content as its input. No shell is involved.

    Sets `execution.command`, `execution.command.args`, `execution.status` and `execution.error`.

    Args:
        command_path: The program: a name on the `PATH`, or a path.
        command_arguments: The arguments, parted by the delimiter except inside double quotes. The value
            of an expression stays inside its argument, whatever it holds.
        argument_delimiter: The character between arguments.
        command_arguments_strategy: Whether the arguments are those above, or `command.argument.1` and
            so on in the environment's dict.
        working_directory: Where the program runs.
        ignore_stdin: Whether to give the program no input.
        output_destination_attribute: Puts the output in this attribute of the original, which then does
            not end by default.
        max_attribute_length: The most bytes of output that go in the attribute.
        output_mime_type: The `mime.type` of the output.
        environment: Environment variables to add, by name.

    Relationships:
        output stream: The output of a program that ended with status 0.
        nonzero status: The output of a program that ended otherwise.
        original: The input.
        failure: An input for which the program could not be run, or for which it failed while
            `original` leads nowhere.
    """

    def __init__(
        self,
        command_path: PathLike | float,
        command_arguments: PathLike | float | None = None,
        *,
        argument_delimiter: str = ";",
        command_arguments_strategy: str = "Command Arguments Property",
        working_directory: PathLike | float | None = None,
        ignore_stdin: bool | str = False,
        output_destination_attribute: str | None = None,
        max_attribute_length: int | str = 256,
        output_mime_type: str | None = None,
        environment: Mapping[str, PathLike | float] | None = None,
    ) -> None: ...

class ExtractText(Native):
    r"""Copies what regular expressions capture in the content into attributes.

    The pattern `name` sets `name.0` to its match, `name.1` and onward to its groups, and `name` to the
    first group. A group that captures nothing sets nothing.

    Args:
        patterns: The regular expressions, by the name of their attributes.
        character_set: The encoding of content that has no byte order mark.
        maximum_buffer_size: Looks at only this much of the start. Without it all the content counts,
            and may have 256 MiB.
        maximum_capture_group_length: Cuts each value to this many characters. Without it, values are
            whole.
        enable_case_insensitive_matching: Ignores case, like `(?i)`.
        permit_whitespace_and_comments_in_pattern: Allows white space and `#` comments in patterns, like
            `(?x)`.
        enable_dotall_mode: Lets `.` match line endings, like `(?s)`.
        enable_literal_parsing_of_the_pattern: Takes each pattern as plain text.
        enable_multiline_mode: Lets `^` and `$` match at each line, like `(?m)`.
        enable_unicode_aware_case_folding: Like `(?u)`. Where case is ignored, it is ignored in all of
            Unicode even without this.
        enable_unicode_predefined_character_classes: Lets `\w`, `\d` and their kin match beyond ASCII,
            like `(?U)`.
        enable_unix_lines_mode: Makes `\n` the only line ending, like `(?d)`.
        include_capture_group_0: Whether the whole match is kept too.
        enable_repeating_capture_group: Takes the groups of every match, and numbers them onward.
        enable_named_groups: Sets `name.group` for each group, which must all have names, and `name` to
            the whole match.

    Relationships:
        matched: A FlowFile from which something was extracted.
        unmatched: Any other, unchanged.
        failure: An input that is not text in the character set, is too large, or gives over 16 MiB of
            attributes.
    """

    def __init__(
        self,
        patterns: Mapping[str, str] | None = None,
        *,
        character_set: str = "UTF-8",
        maximum_buffer_size: Size | None = None,
        maximum_capture_group_length: int | str | None = None,
        enable_case_insensitive_matching: bool | str = False,
        permit_whitespace_and_comments_in_pattern: bool | str = False,
        enable_dotall_mode: bool | str = False,
        enable_literal_parsing_of_the_pattern: bool | str = False,
        enable_multiline_mode: bool | str = False,
        enable_unicode_aware_case_folding: bool | str = False,
        enable_unicode_predefined_character_classes: bool | str = False,
        enable_unix_lines_mode: bool | str = False,
        include_capture_group_0: bool | str = True,
        enable_repeating_capture_group: bool | str = False,
        enable_named_groups: bool | str = False,
    ) -> None: ...

class FetchFile(Native):
    r"""Replaces each FlowFile's content with that of a file.

    Args:
        file_to_fetch: The file. What attributes add cannot lead out of the fixed part, so give one, as
            in `in/${path}/${filename}`, if they come from outside.
        completion_strategy: What to do with the file once its content is safely stored.
        move_destination_directory: Where `Move File` moves it. The directory is made if it is missing.
        move_conflict_strategy: What to do if a file of that name is there.

    Relationships:
        success: FlowFiles with the file's content.
        not.found: FlowFiles whose file does not exist.
        permission.denied: FlowFiles whose file may not be read.
        failure: FlowFiles whose path is not allowed, is not a file, or changed while it was read.
    """

    def __init__(
        self,
        file_to_fetch: PathLike | float = "${absolute.path}/${filename}",
        *,
        completion_strategy: str = "None",
        move_destination_directory: PathLike | float | None = None,
        move_conflict_strategy: str = "Rename",
    ) -> None: ...

class FetchS3Object(Native):
    r"""Streams an object into each FlowFile's content. While the store is away, FlowFiles wait. Needs `pip
    install 'headrace[s3]'`.

    Args:
        bucket: The bucket.
        aws_credentials_provider_service: An AWSCredentialsProviderControllerService.
        region: By default that of the AWS environment.
        endpoint_override_url: The address of a store other than AWS.
        communications_timeout: How long to wait for a silent server.
        requester_pays: Accepts the charges of such a bucket.
        object_key: The object's key.
        version: The object's version. By default the latest.

    Relationships:
        success: With the content, `s3.etag`, `mime.type` and the object's own metadata.
        failure: FlowFiles whose object is missing or forbidden, with `error.message`.
    """

    def __init__(
        self,
        bucket: PathLike | float = "${s3.bucket}",
        *,
        aws_credentials_provider_service: str | None = None,
        region: str | None = None,
        endpoint_override_url: str | None = None,
        communications_timeout: Duration = "30 secs",
        requester_pays: bool | str = False,
        object_key: PathLike | float = "${filename}",
        version: PathLike | float | None = None,
    ) -> None: ...

class GenerateFlowFile(Native):
    r"""Makes FlowFiles with fixed or random content, for tests and for starting work on a schedule.

    Args:
        custom_text: The content, evaluated once for each batch. Without it, the content is random.
        file_size: The size of random content.
        batch_size: How many FlowFiles each trigger makes.
        data_format: Whether random content is letters and digits, or any bytes.
        unique_flowfiles: Whether each FlowFile gets random content of its own.
        mime_type: The value of the `mime.type` attribute.
        attributes: The attributes to set, by name, evaluated once for each batch.

    Relationships:
        success: Every FlowFile.
    """

    def __init__(
        self,
        custom_text: PathLike | float | None = None,
        *,
        file_size: Size = "0B",
        batch_size: int | str = 1,
        data_format: str = "Text",
        unique_flowfiles: bool | str = False,
        mime_type: str | None = None,
        attributes: Mapping[str, PathLike | float] | None = None,
    ) -> None: ...

class GetFile(Native):
    r"""Reads the files of a directory, each version of a file once.

    A file is taken once it has settled. One that changes while it is read is left for later, and so is
    one that
    another program has open for writing and has changed within a minute.
    Sets `filename`, `path`, `absolute.path` and `file.lastModifiedTime`. Its status says how many files
    it
    had already read; clearing its state has them read again.

    Args:
        input_directory: The directory to read, or a single file.
        file_filter: A regular expression that a file's whole name must match.
        path_filter: A regular expression that a subdirectory's whole relative path must match for its
            files to be read.
        batch_size: The most files that one trigger takes.
        keep_source_file: Whether to leave files in place. If not, each is deleted once it is safely
            stored.
        recurse_subdirectories: Whether to look in subdirectories.
        polling_interval: The least time between two listings, once one has found nothing new.
        ignore_hidden_files: Whether to skip files and directories whose names start with a dot.
        ignore_temporary_files: Whether to skip names that start with `~$` or end in `.tmp`, `.temp`,
            `.part`, `.partial`, `.filepart`, `.crdownload`, `.swp` or `~`.
        minimum_file_age: A file has settled once its modification time is this old.
        maximum_file_age: Older files are skipped.
        minimum_file_size: Smaller files are skipped.
        maximum_file_size: Larger files are skipped.

    Relationships:
        success: One FlowFile for each file.
    """

    def __init__(
        self,
        input_directory: PathLike,
        *,
        file_filter: str = "[^\\.].*",
        path_filter: str | None = None,
        batch_size: int | str = 1000,
        keep_source_file: bool | str = True,
        recurse_subdirectories: bool | str = True,
        polling_interval: Duration = "0 sec",
        ignore_hidden_files: bool | str = True,
        ignore_temporary_files: bool | str = True,
        minimum_file_age: Duration = "1 sec",
        maximum_file_age: Duration | None = None,
        minimum_file_size: Size = "0 B",
        maximum_file_size: Size | None = None,
    ) -> None: ...

class HandleHttpRequest(Native):
    r"""Makes a FlowFile of each HTTP request, and holds the request open until `HandleHttpResponse` answers
    it.

    Sets `http.context.identifier`, `http.method`, `http.request.uri`, `http.query.param.<name>`,
    `http.headers.<name>` and more, which `docs/listeners.md` lists. Under back pressure it answers 503.

    Args:
        listening_port: The port. With 0, a free one is picked.
        http_context_map: The `StandardHttpContextMap` that it shares with `HandleHttpResponse`.
        hostname: The address to bind, in place of the engine's `listen_host`.
        allowed_paths: A path that does not match this as a whole is answered with 404.
        allow_get: Whether GET is taken. A method that is not is answered with 405.
        allow_post: Whether POST is taken.
        allow_put: Whether PUT is taken.
        allow_delete: Whether DELETE is taken.
        allow_head: Whether HEAD is taken.
        allow_options: Whether OPTIONS is taken.
        additional_http_methods: Other methods to take, with commas between them.
        keep_credentials: Whether such headers as `Authorization` and `Cookie` become attributes, which
            provenance stores.
        max_request_size: The size of the largest body. It is streamed to disk.
        multipart_request_max_size: A lower limit for forms, which give a FlowFile for each part.
        request_header_maximum_size: The size of all the headers of a request.
        max_connections: Further connections wait until one has closed.
        idle_connection_timeout: Closes a connection whose client is silent for this long, unless it
            awaits an answer.
        http_protocols: The versions of HTTP to speak.
        ssl_context_service: A `PEMEncodedSSLContextProvider`, to speak TLS.
        client_authentication: Whether clients must show a certificate.

    Relationships:
        success: The requests, each with its body as content.
    """

    def __init__(
        self,
        listening_port: int | str = 80,
        *,
        http_context_map: str,
        hostname: str | None = None,
        allowed_paths: str | None = None,
        allow_get: bool | str = True,
        allow_post: bool | str = True,
        allow_put: bool | str = True,
        allow_delete: bool | str = True,
        allow_head: bool | str = False,
        allow_options: bool | str = False,
        additional_http_methods: str | None = None,
        keep_credentials: bool | str = False,
        max_request_size: Size = "1 GB",
        multipart_request_max_size: Size | None = None,
        request_header_maximum_size: Size = "8 KB",
        max_connections: int | str = 500,
        idle_connection_timeout: Duration = "90 sec",
        http_protocols: str = "H2_HTTP_1_1",
        ssl_context_service: str | None = None,
        client_authentication: str = "No Authentication",
    ) -> None: ...

class HandleHttpResponse(Native):
    r"""Answers the request that `HandleHttpRequest` made a FlowFile of, with the FlowFile's content as the
    body.

    All that the flow did before is on disk by the time that the client hears of it.

    Args:
        http_status_code: The status of the answer.
        http_context_map: The `StandardHttpContextMap` that it shares with `HandleHttpRequest`.
        attributes_for_http_response: Attributes whose whole name matches are sent as headers.
        headers: Headers to send, by name. One that comes out empty is left out.

    Relationships:
        success: Those that were sent.
        failure: Those whose request is no longer open, or that make no valid answer.
    """

    def __init__(
        self,
        http_status_code: PathLike | float = "200",
        *,
        http_context_map: str,
        attributes_for_http_response: str | None = None,
        headers: Mapping[str, PathLike | float] | None = None,
    ) -> None: ...

class InvokeHTTP(Native):
    r"""Sends an HTTP request for each FlowFile, or on its schedule if it has no input. Delivery is at least
    once.

    Sets `invokehttp.status.code`, `.status.message`, `.request.url`, `.response.url`,
    `.request.duration` and
    `.tx.id`. While a host that the flow fixed cannot be reached, FlowFiles wait in their queue.

    Args:
        http_url: The URL. The value of an expression is percent-encoded, unless the expression comes
            first.
        http_method: The method. POST, PUT and PATCH send the content.
        connection_timeout: The longest wait for a connection.
        socket_read_timeout: The longest wait for the next bytes of the response.
        socket_write_timeout: The longest wait for the server to take the next bytes of the request.
        socket_idle_timeout: How long an idle connection may be used again.
        socket_idle_connections: How many idle connections are kept.
        request_username: The user name for Basic authentication.
        request_password: The password for Basic authentication.
        request_failure_penalization_enabled: Whether FlowFiles that go to `No Retry` are penalized.
        request_body_enabled: Whether to send the content.
        request_multipart_form_data_name: Sends the content as the form field of this name.
        request_multipart_form_data_filename_enabled: Whether that field names the `filename` attribute.
        request_chunked_transfer_encoding_enabled: Whether to send the body in chunks, without stating
            its length.
        request_content_encoding: Whether to compress the body, which is then sent in chunks.
        request_content_type: The type of the body. If it is empty, `application/octet-stream`.
        request_date_header_enabled: Whether to send a `Date` header.
        request_header_attributes_pattern: Attributes whose whole name matches this regular expression
            are sent as headers.
        request_user_agent: The `User-Agent` header.
        response_body_attribute_name: Puts the response's body in this attribute of the original, which
            then does not end by default.
        response_body_attribute_size: The most bytes of a body that go in an attribute.
        response_body_ignored: Whether to leave the response's body unread.
        response_generation_required: Whether every response goes to `Response`, whatever its status.
        response_flowfile_naming_strategy: With `URL_PATH`, the response to a GET is named for the end
            of the URL's path.
        response_header_request_attributes_enabled: Whether the original gets the response's headers as
            attributes too.
        response_header_request_attributes_prefix: What the names of those attributes start with.
        response_redirects_enabled: Whether to follow redirects. Credentials and added headers are not
            sent on to another host.
        headers: Headers to send, by name. `post:form:name` is a field of a form instead.

    Relationships:
        Response: The response to a request that succeeded, with its headers as attributes.
        Original: The input of a request that succeeded.
        Retry: The input of a request that got a 5xx status, penalized, with `invokehttp.response.body`.
        No Retry: The input of a request that got any other status.
        Failure: An input for which no request could be made or completed, with the cause in
            `error.message`.
    """

    def __init__(
        self,
        http_url: PathLike | float,
        *,
        http_method: PathLike | float = "GET",
        connection_timeout: Duration = "5 secs",
        socket_read_timeout: Duration = "15 secs",
        socket_write_timeout: Duration = "15 secs",
        socket_idle_timeout: Duration = "5 mins",
        socket_idle_connections: int | str = 5,
        request_username: str | None = None,
        request_password: str | Secret | None = None,
        request_failure_penalization_enabled: bool | str = False,
        request_body_enabled: bool | str = True,
        request_multipart_form_data_name: PathLike | float | None = None,
        request_multipart_form_data_filename_enabled: bool | str = True,
        request_chunked_transfer_encoding_enabled: bool | str = False,
        request_content_encoding: str = "DISABLED",
        request_content_type: PathLike | float = "${mime.type}",
        request_date_header_enabled: bool | str = True,
        request_header_attributes_pattern: str | None = None,
        request_user_agent: PathLike | float | None = None,
        response_body_attribute_name: PathLike | float | None = None,
        response_body_attribute_size: int | str = 256,
        response_body_ignored: bool | str = False,
        response_generation_required: bool | str = False,
        response_flowfile_naming_strategy: str = "RANDOM",
        response_header_request_attributes_enabled: bool | str = False,
        response_header_request_attributes_prefix: PathLike | float | None = None,
        response_redirects_enabled: bool | str = True,
        headers: Mapping[str, PathLike | float] | None = None,
    ) -> None: ...

class ListFile(Native):
    r"""Makes an empty FlowFile for each new or changed file of a directory, for FetchFile to read.

    Sets `filename`, `path`, `absolute.path`, `file.size` and `file.lastModifiedTime`. Clearing its
    state has
    all files listed again. It waits for a file's writer as GetFile does.

    Args:
        input_directory: The directory to list.
        listing_strategy: Both remember each file, so one that arrives with an old date is not missed.
        recurse_subdirectories: Whether to look in subdirectories.
        file_filter: A regular expression that a file's whole name must match.
        path_filter: A regular expression that a directory's whole relative path must match for its
            files to be listed.
        include_file_attributes: Whether to set `file.owner`, `file.group`, `file.permissions`,
            `file.creationTime` and `file.lastAccessTime` too.
        minimum_file_age: A file has settled once its modification time is this old.
        maximum_file_age: Older files are skipped.
        minimum_file_size: Smaller files are skipped.
        maximum_file_size: Larger files are skipped.
        ignore_hidden_files: Whether to skip files and directories whose names start with a dot.
        ignore_temporary_files: Whether to skip names that mark a file as unfinished, as GetFile does.

    Relationships:
        success: One FlowFile for each version of a file.
    """

    def __init__(
        self,
        input_directory: PathLike,
        *,
        listing_strategy: str = "timestamps",
        recurse_subdirectories: bool | str = True,
        file_filter: str = "[^\\.].*",
        path_filter: str | None = None,
        include_file_attributes: bool | str = True,
        minimum_file_age: Duration = "1 sec",
        maximum_file_age: Duration | None = None,
        minimum_file_size: Size = "0 B",
        maximum_file_size: Size | None = None,
        ignore_hidden_files: bool | str = True,
        ignore_temporary_files: bool | str = True,
    ) -> None: ...

class ListS3(Native):
    r"""Makes an empty FlowFile for each object that is new or has changed, for FetchS3Object to fill. Needs
    `pip install 'headrace[s3]'`.

    Args:
        bucket: The bucket.
        aws_credentials_provider_service: An AWSCredentialsProviderControllerService.
        region: By default that of the AWS environment.
        endpoint_override_url: The address of a store other than AWS.
        communications_timeout: How long to wait for a silent server.
        requester_pays: Accepts the charges of such a bucket.
        prefix: Lists only the keys that start with this.
        delimiter: Leaves out the keys that have this after the prefix.
        listing_strategy: `none` lists every object each time. The other two are alike: each object is
            remembered.
        minimum_object_age: Leaves younger objects for later.
        maximum_object_age: Ignores older objects.
        polling_interval: The pause between listings, if it has no schedule.

    Relationships:
        success: With `filename` (the key), `s3.bucket`, `s3.etag`, `s3.length` and `s3.lastModified`.
    """

    def __init__(
        self,
        bucket: str,
        *,
        aws_credentials_provider_service: str | None = None,
        region: str | None = None,
        endpoint_override_url: str | None = None,
        communications_timeout: Duration = "30 secs",
        requester_pays: bool | str = False,
        prefix: str = "",
        delimiter: str | None = None,
        listing_strategy: str = "entities",
        minimum_object_age: Duration = "0 sec",
        maximum_object_age: Duration | None = None,
        polling_interval: Duration = "10 sec",
    ) -> None: ...

class ListenFTP(Native):
    r"""Takes files that are uploaded by FTP in passive mode, and confirms each once it is on disk.

    Sets `filename`, `path` and `ftp.sender`. The bytes are kept as they were sent. Nothing can be
    downloaded.

    Args:
        port: The port for commands. With 0, a free one is picked.
        passive_ports: The ports for the files themselves. With 0, any free one is used.
        address: The address to bind, in place of the engine's `listen_host`.
        passive_address: The IPv4 address that clients are told to send files to, if they reach this
            machine through a gateway.
        username: Who may log in. Without it, anyone may.
        password: That user's password.
        max_file_size: The size of the largest file. It is streamed to disk.
        max_connections: Further connections wait until one has closed.
        idle_connection_timeout: Closes a connection that is silent for this long, between commands or
            within a file.
        ssl_context_service: A `PEMEncodedSSLContextProvider`. Clients must then use `AUTH TLS`, for
            files too.
        client_authentication: Whether clients must show a certificate. `AUTO` demands one if the
            service has authorities.

    Relationships:
        success: The files.
    """

    def __init__(
        self,
        port: int | str = 2221,
        *,
        passive_ports: str = "21100-21109",
        address: str | None = None,
        passive_address: str | None = None,
        username: str | None = None,
        password: str | Secret | None = None,
        max_file_size: Size = "100 GB",
        max_connections: int | str = 100,
        idle_connection_timeout: Duration = "5 min",
        ssl_context_service: str | None = None,
        client_authentication: str = "AUTO",
    ) -> None: ...

class ListenHTTP(Native):
    r"""Takes the body of each POST, and answers once it is on disk. Under back pressure it answers 503.

    A form gives a FlowFile for each part, and gzip is unpacked. Sets `restlistener.remote.source.host`,
    `restlistener.request.uri`, `restlistener.remote.user.dn`, `restlistener.remote.issuer.dn`,
    `mime.type`, and
    `filename` from a header of that name. A GET of `healthcheck` under the base path answers `OK`.

    Args:
        listening_port: The port. With 0, a free one is picked.
        base_path: The path to post to.
        address: The address to bind, in place of the engine's `listen_host`.
        listening_port_for_health_check_requests: A second port that answers only health checks, and
            asks for no client certificate.
        http_headers_for_attributes: Headers whose whole name matches, in any letter case, become
            attributes.
        keep_credentials: Whether such headers as `Authorization` and `Cookie` may become attributes,
            which provenance stores.
        return_code: The status of the answer to a POST that was stored.
        max_request_size: The size of the largest body, once unpacked. It is streamed to disk.
        multipart_request_max_size: A lower limit for forms.
        request_header_maximum_size: The size of all the headers of a request.
        max_connections: Further connections wait until one has closed.
        idle_connection_timeout: Closes a connection that is silent for this long, between requests or
            within one.
        http_protocols: The versions of HTTP to speak.
        ssl_context_service: A `PEMEncodedSSLContextProvider`, to speak TLS.
        client_authentication: Whether clients must show a certificate. `AUTO` demands one if the
            service has authorities.
        authorized_subject_dn_pattern: The subject of a client's certificate must match this. Without a
            certificate the subject is `none`.
        authorized_issuer_dn_pattern: The same for its issuer.

    Relationships:
        success: The bodies.
    """

    def __init__(
        self,
        listening_port: int | str,
        *,
        base_path: str = "contentListener",
        address: str | None = None,
        listening_port_for_health_check_requests: int | str | None = None,
        http_headers_for_attributes: str | None = None,
        keep_credentials: bool | str = False,
        return_code: int | str = 200,
        max_request_size: Size = "1 GB",
        multipart_request_max_size: Size | None = None,
        request_header_maximum_size: Size = "8 KB",
        max_connections: int | str = 500,
        idle_connection_timeout: Duration = "90 sec",
        http_protocols: str = "H2_HTTP_1_1",
        ssl_context_service: str | None = None,
        client_authentication: str = "AUTO",
        authorized_subject_dn_pattern: str | None = None,
        authorized_issuer_dn_pattern: str | None = None,
    ) -> None: ...

class ListenOTLP(Native):
    r"""Takes OpenTelemetry logs, metrics and traces over gRPC and HTTP on one port, and answers once they
    are on disk.

    Each request becomes a FlowFile in OTLP's JSON, with `resource.type` (`LOGS`, `METRICS` or
    `TRACES`),
    `resource.count`, `client.socket.address` and `mime.type`.

    Args:
        port: The port. With 0, a free one is picked.
        address: The address to bind, in place of the engine's `listen_host`.
        max_request_size: The size of the largest request, once unpacked.
        max_connections: Further connections wait until one has closed.
        idle_connection_timeout: Closes a connection that is silent for this long.
        ssl_context_service: A `PEMEncodedSSLContextProvider`, to speak TLS.
        client_authentication: Whether clients must show a certificate. Unless it is set, they must if
            the service has authorities.

    Relationships:
        success: The requests that hold anything.
    """

    def __init__(
        self,
        port: int | str = 4317,
        *,
        address: str | None = None,
        max_request_size: Size = "20 MB",
        max_connections: int | str = 500,
        idle_connection_timeout: Duration = "5 min",
        ssl_context_service: str | None = None,
        client_authentication: str | None = None,
    ) -> None: ...

class ListenSyslog(Native):
    r"""Takes syslog messages over TCP or UDP, in the forms of RFC 5424 and RFC 3164.

    The content is the message as it came. `docs/listeners.md` lists the `syslog.` attributes.

    Args:
        udp_port: The port for UDP. Set either this or `tcp_port`.
        tcp_port: The port for TCP, where a message starts with its length or ends with a newline or a
            NUL.
        address: The address to bind, in place of the engine's `listen_host`.
        parse_messages: Whether to put each message's fields into attributes.
        time_zone: The zone of timestamps that have none, such as `Europe/Paris`. Without it, this
            machine's.
        character_set: How messages are decoded for their attributes.
        max_batch_size: The most messages of one sender that go into a FlowFile. Only unparsed messages
            can be batched.
        message_delimiter: What is put between the messages of a batch. If it is no newline, it alone
            ends a message over TCP.
        receive_buffer_size: The size of the longest message.
        max_size_of_message_queue: While this many FlowFiles wait in memory for their commit, TCP stops
            reading and UDP drops.
        max_size_of_socket_buffer: For UDP, the buffer to ask the system for, which absorbs bursts.
        max_connections: Further connections wait until one has closed.
        idle_connection_timeout: Closes a connection that is silent for this long. With 0 it stays open.
        ssl_context_service: A `PEMEncodedSSLContextProvider`, to speak TLS over TCP.
        client_auth: With TLS, whether clients must show a certificate. `AUTO` demands one if the
            service has authorities.

    Relationships:
        success: The messages.
        invalid: What could not be parsed, was too long or was cut off, with the reason in
            `error.message`.
    """

    def __init__(
        self,
        *,
        udp_port: int | str | None = None,
        tcp_port: int | str | None = None,
        address: str | None = None,
        parse_messages: bool | str = True,
        time_zone: str | None = None,
        character_set: str = "UTF-8",
        max_batch_size: int | str = 1,
        message_delimiter: str = "\\n",
        receive_buffer_size: Size = "65507 B",
        max_size_of_message_queue: int | str = 10000,
        max_size_of_socket_buffer: Size = "4 MB",
        max_connections: int | str = 500,
        idle_connection_timeout: Duration = "0 sec",
        ssl_context_service: str | None = None,
        client_auth: str = "REQUIRED",
    ) -> None: ...

class ListenTCP(Native):
    r"""Takes delimited messages from TCP connections. Under back pressure it stops reading.

    Sets `tcp.sender` and `tcp.port`, and with a client certificate `client.certificate.subject.dn` and
    `client.certificate.issuer.dn`. A message that is too long or cut off is held in the error queue.

    Args:
        port: The port. With 0, a free one is picked.
        address: The address to bind, in place of the engine's `listen_host`.
        batching_message_delimiter: What ends a message, and what is put between those of a batch.
        max_batch_size: The most messages of one connection that go into a FlowFile.
        receive_buffer_size: The size of the longest message.
        max_size_of_message_queue: Reading stops while this many FlowFiles wait in memory for their
            commit.
        max_connections: Further connections wait until one has closed.
        idle_connection_timeout: Closes a connection that is silent for this long. With 0 it stays open.
        ssl_context_service: A `PEMEncodedSSLContextProvider`, to speak TLS.
        client_auth: With TLS, whether clients must show a certificate. `AUTO` demands one if the
            service has authorities.

    Relationships:
        success: The messages, without their delimiter.
    """

    def __init__(
        self,
        port: int | str,
        *,
        address: str | None = None,
        batching_message_delimiter: str = "\\n",
        max_batch_size: int | str = 1,
        receive_buffer_size: Size = "65507 B",
        max_size_of_message_queue: int | str = 10000,
        max_connections: int | str = 500,
        idle_connection_timeout: Duration = "0 sec",
        ssl_context_service: str | None = None,
        client_auth: str = "REQUIRED",
    ) -> None: ...

class ListenTrapSNMP(Native):
    r"""Makes an empty FlowFile of each SNMP trap, with each variable in an attribute `snmp$<oid>$<type
    number>`.

    An SNMPv2c inform is confirmed once it is on disk. What has the wrong version, community or user is
    counted
    as `refused` in its status, and what there is no room for as `dropped`.

    Args:
        snmp_manager_port: The port. With 0, a free one is picked.
        address: The address to bind, in place of the engine's `listen_host`.
        snmp_version: The only version to take. Unless it is set, that is SNMPv3 if there are users, and
            otherwise both others.
        snmp_community: The community that SNMPv1 and SNMPv2c traps must name. Unless it is set, that is
            `public`.
        snmp_security_level: The least protection for SNMPv3. A user who has passphrases must use them
            in any case.
        usm_users_json_content: A JSON array of users, each with `securityName` and perhaps
            `authProtocol`, `authPassphrase`, `privProtocol` and `privPassphrase`.
        usm_users_json_file_path: A file with such an array, read at each start.
        snmp_users_security_names: Users without passphrases, with commas between them.

    Relationships:
        success: The traps.
        failure: Those with an error status.
    """

    def __init__(
        self,
        snmp_manager_port: int | str,
        *,
        address: str | None = None,
        snmp_version: str | None = None,
        snmp_community: str | Secret | None = None,
        snmp_security_level: str = "noAuthNoPriv",
        usm_users_json_content: str | Secret | None = None,
        usm_users_json_file_path: PathLike | None = None,
        snmp_users_security_names: str | None = None,
    ) -> None: ...

class ListenUDP(Native):
    r"""Takes UDP datagrams. Those that there is no room for are counted as `dropped` in its status.

    Sets `udp.sender` (with a slash in front, as NiFi does), `udp.sender.port` and `udp.port`.

    Args:
        port: The port. With 0, a free one is picked.
        address: The address to bind, in place of the engine's `listen_host`.
        max_batch_size: The most datagrams of one sender that go into a FlowFile.
        batching_message_delimiter: What is put between the datagrams of a batch.
        receive_buffer_size: The size of the largest datagram. The start of a larger one is held in the
            error queue.
        max_size_of_message_queue: Datagrams are dropped while this many FlowFiles wait in memory for
            their commit.
        max_size_of_socket_buffer: The buffer to ask the system for, which absorbs bursts.
        sending_host: Takes datagrams from this host alone.
        sending_host_port: Takes datagrams from this port alone.

    Relationships:
        success: The datagrams.
    """

    def __init__(
        self,
        port: int | str,
        *,
        address: str | None = None,
        max_batch_size: int | str = 1,
        batching_message_delimiter: str = "\\n",
        receive_buffer_size: Size = "65507 B",
        max_size_of_message_queue: int | str = 10000,
        max_size_of_socket_buffer: Size = "4 MB",
        sending_host: str | None = None,
        sending_host_port: int | str | None = None,
    ) -> None: ...

class ListenUDPRecord(Native):
    r"""Reads each UDP datagram as records, and writes those of one sender together into a FlowFile.

    Sets `record.count`, `mime.type` and the attributes of `ListenUDP`, and counts losses as that does.

    Args:
        port: The port. With 0, a free one is picked.
        record_reader: The service that parses each datagram. Without its `schema_text`, a column of CSV
            is typed by that datagram alone.
        record_writer: The service that writes the records.
        address: The address to bind, in place of the engine's `listen_host`.
        batch_size: The most datagrams that go into a FlowFile.
        poll_timeout: How long a batch that is not full waits for its next datagram.
        receive_buffer_size: The size of the largest datagram.
        max_size_of_message_queue: Datagrams are dropped while this many FlowFiles wait in memory for
            their commit.
        max_size_of_socket_buffer: The buffer to ask the system for, which absorbs bursts.
        sending_host: Takes datagrams from this host alone.
        sending_host_port: Takes datagrams from this port alone.

    Relationships:
        success: The records.
        parse.failure: A datagram that has no records, or that could not be read or written, as it came.
    """

    def __init__(
        self,
        port: int | str,
        *,
        record_reader: str,
        record_writer: str,
        address: str | None = None,
        batch_size: int | str = 1000,
        poll_timeout: Duration = "50 ms",
        receive_buffer_size: Size = "65507 B",
        max_size_of_message_queue: int | str = 10000,
        max_size_of_socket_buffer: Size = "4 MB",
        sending_host: str | None = None,
        sending_host_port: int | str | None = None,
    ) -> None: ...

class ListenWebSocket(Native):
    r"""Takes the messages of WebSocket clients at one path of a `WebSocketServer`. Under back pressure it
    stops reading.

    Sets `websocket.` + `session.id`, `endpoint.id`, `controller.service.id`, `local.address`,
    `remote.address`
    and `message.type`.

    Args:
        websocket_server_controller_service: The `WebSocketServer`.
        server_url_path: The path that clients connect to.

    Relationships:
        text message: The text messages.
        binary message: The binary messages.
        connected: An empty FlowFile for each client that comes.
        disconnected: An empty FlowFile for each client that has gone.
    """

    def __init__(self, websocket_server_controller_service: str, *, server_url_path: str = "/") -> None: ...

class LogAttribute(Native):
    r"""Logs the attributes of each FlowFile, to the `headrace` logger.

    Args:
        log_level: `trace`, `debug`, `info`, `warn` or `error`.
        log_payload: Whether to log the first megabyte of the content too.
        attributes_to_log: Logs only these attributes. Put commas between them.
        attributes_to_log_regular_expression: Logs only the attributes whose whole name matches.
        attributes_to_ignore: Leaves out these attributes. Put commas between them.
        attributes_to_ignore_regular_expression: Leaves out the attributes whose whole name matches.
        log_flowfile_properties: Whether to log `entryDate`, `lineageStartDate` and `fileSize`.
        output_format: Whether attributes get lines of their own.
        log_prefix: Marks this processor's records.
        character_set: How the content is read for the log.

    Relationships:
        success: Every FlowFile, unchanged.
    """

    def __init__(
        self,
        *,
        log_level: PathLike | float = "info",
        log_payload: bool | str = False,
        attributes_to_log: str | None = None,
        attributes_to_log_regular_expression: str = ".*",
        attributes_to_ignore: str | None = None,
        attributes_to_ignore_regular_expression: str | None = None,
        log_flowfile_properties: bool | str = True,
        output_format: str = "Line per Attribute",
        log_prefix: PathLike | float | None = None,
        character_set: str = "UTF-8",
    ) -> None: ...

class LogMessage(Native):
    r"""Logs a message for each FlowFile, to the `headrace` logger.

    Args:
        log_message: The message.
        log_level: `trace`, `debug`, `info`, `warn` or `error`.
        log_prefix: Goes in front of the message.

    Relationships:
        success: Every FlowFile, unchanged.
    """

    def __init__(
        self,
        log_message: PathLike | float | None = None,
        *,
        log_level: PathLike | float = "info",
        log_prefix: PathLike | float | None = None,
    ) -> None: ...

class MergeContent(Native):
    r"""Merges FlowFiles into one. Those that wait are parked, so bins survive a restart.

    Sets `filename`, `mime.type`, `merge.count`, `merge.bin.age` and `merge.reason`.

    Args:
        merge_format: How the contents are put together.
        merge_strategy: Whether to fill bins by count and size, or to put together the FlowFiles of one
            `fragment.identifier` in the order of `fragment.index`, once there are `fragment.count` of
            them.
        attribute_strategy: Whether to keep the attributes that all parts share, or all on which no two
            disagree.
        correlation_attribute_name: Only FlowFiles with the same value of this attribute share a bin.
        minimum_number_of_entries: A bin with fewer FlowFiles waits for more.
        maximum_number_of_entries: A bin with this many FlowFiles is full.
        minimum_group_size: A bin with less content waits for more.
        maximum_group_size: The most content in a bin. A larger FlowFile gets a bin to itself.
        bin_termination_check: A FlowFile for which this is true ends its bin.
        flowfile_insertion_strategy: Where the FlowFile that ends a bin goes.
        max_bin_age: After this much running time a bin is merged as it is, and unfinished fragments go
            to failure.
        maximum_number_of_bins: With more bins than this, the oldest is ended as if it had reached its
            age.
        delimiter_strategy: Whether the header, footer and demarcator are text or the paths of files.
        header: What comes before concatenated parts. Expressions read the first part.
        footer: What comes after them.
        demarcator: What comes between them.
        compression_level: For zip: from 1, the quickest, to 9, the smallest.
        keep_path: For zip and tar: whether an entry's name starts with the `path` attribute.
        tar_modified_time: For tar: an entry's time, such as `2020-01-02T03:04:05+0000`. Anything else
            stands for now.

    Relationships:
        merged: One FlowFile for each bin.
        original: The parts, with `merge.uuid`.
        failure: FlowFiles that could not be merged, with the cause in `error.message`.
    """

    def __init__(
        self,
        merge_format: str = "Binary Concatenation",
        *,
        merge_strategy: str = "Bin-Packing Algorithm",
        attribute_strategy: str = "Keep Only Common Attributes",
        correlation_attribute_name: PathLike | float | None = None,
        minimum_number_of_entries: int | str = 1,
        maximum_number_of_entries: int | str = 1000,
        minimum_group_size: Size = "0 B",
        maximum_group_size: Size | None = None,
        bin_termination_check: PathLike | float | None = None,
        flowfile_insertion_strategy: str = "Last in Bin",
        max_bin_age: Duration | None = None,
        maximum_number_of_bins: int | str = 1000,
        delimiter_strategy: str = "Text",
        header: PathLike | float | None = None,
        footer: PathLike | float | None = None,
        demarcator: PathLike | float | None = None,
        compression_level: int | str = 1,
        keep_path: bool | str = False,
        tar_modified_time: PathLike | float = "${file.lastModifiedTime}",
    ) -> None: ...

class MergeRecord(Native):
    r"""Merges the records of many FlowFiles into one, with every field that any of them has.
    Those that wait are parked, so bins survive a restart.

    Sets `record.count`, `mime.type`, `merge.count`, `merge.bin.age` and `merge.completion.reason`.

    Args:
        record_reader: The service that reads the inputs.
        record_writer: The service that writes the merged records.
        merge_strategy: Whether to fill bins by count and size, or to put together the FlowFiles of one
            `fragment.identifier` in the order of `fragment.index`, once there are `fragment.count` of
            them.
        attribute_strategy: Whether to keep the attributes that all parts share, or all on which no two
            disagree.
        correlation_attribute_name: Only FlowFiles with the same value of this attribute share a bin.
        minimum_number_of_records: A bin with fewer records waits for more.
        maximum_number_of_records: A bin with this many records is full. A FlowFile is never cut, so the
            last may take it past this. Unset, it is 1000 or the minimum.
        minimum_bin_size: A bin with less input waits for more.
        maximum_bin_size: The most input in a bin. A larger FlowFile gets a bin to itself.
        max_bin_age: After this much running time a bin is merged as it is, and unfinished fragments go
            to failure.
        maximum_number_of_bins: With more bins than this, the oldest is ended as if it had reached its
            age.

    Relationships:
        merged: One FlowFile for each bin.
        original: The parts, with `merge.uuid`.
        failure: FlowFiles that could not be merged, with the cause in `error.message`.
    """

    def __init__(
        self,
        record_reader: str,
        record_writer: str,
        *,
        merge_strategy: str = "Bin-Packing Algorithm",
        attribute_strategy: str = "Keep Only Common Attributes",
        correlation_attribute_name: PathLike | float | None = None,
        minimum_number_of_records: int | str = 1,
        maximum_number_of_records: int | str | None = None,
        minimum_bin_size: Size = "0 B",
        maximum_bin_size: Size | None = None,
        max_bin_age: Duration | None = None,
        maximum_number_of_bins: int | str = 1000,
    ) -> None: ...

class PartitionRecord(Native):
    r"""Makes one FlowFile of the records that have the same values at some paths.

    Each has those values as attributes, unless they are null, and the attributes that SplitRecord sets.

    Args:
        record_reader: The service that reads the input.
        record_writer: The service that writes the partitions.
        paths: For each attribute, a path such as `/city`, `/address/city`, `/tags[0]` or `/'odd/name'`.

    Relationships:
        success: The partitions, in the order of their first records. Each keeps its records in order.
        original: The input, once it has been partitioned.
        failure: An input that could not be partitioned, unchanged, with the cause in `error.message`.
    """

    def __init__(
        self, record_reader: str, record_writer: str, paths: Mapping[str, PathLike | float] | None = None
    ) -> None: ...

class PublishKafka(Native):
    r"""Sends each FlowFile to a Kafka topic, in order and at least once. While the brokers are away,
    FlowFiles wait. Needs `pip install 'headrace[kafka]'`.

    Args:
        topic_name: The topic.
        kafka_connection_service: A Kafka3ConnectionService.
        kafka_key: The key. By default it is the attribute `kafka.key`.
        kafka_key_attribute_encoding: How the key is written there. `do-not-add` sends none.
        partition: The partition. By default the key decides.
        flowfile_attribute_header_pattern: The attributes whose whole name matches become headers.
        header_encoding: The character set of headers' values.
        message_demarcator: Cuts the content into messages at this text. Empty ones are skipped.
        delivery_guarantee: How many replicas must have a message.
        compression_type: How to compress.
        max_request_size: The largest message.
        transactions_enabled: Sends each batch as a transaction, so that readers see nothing of one that
            failed.
        transactional_id_prefix: What its transactional id starts with.
        failure_strategy: What becomes of a FlowFile that Kafka refuses. With `Rollback` it waits, and
            so do those behind it.

    Relationships:
        success: FlowFiles that were sent, with `msg.count`.
        failure: FlowFiles that Kafka will never take, such as those too large, with `error.message`.
    """

    def __init__(
        self,
        topic_name: PathLike | float,
        *,
        kafka_connection_service: str,
        kafka_key: PathLike | float | None = None,
        kafka_key_attribute_encoding: str = "utf-8",
        partition: PathLike | float | None = None,
        flowfile_attribute_header_pattern: str | None = None,
        header_encoding: str = "UTF-8",
        message_demarcator: PathLike | float | None = None,
        delivery_guarantee: str = "all",
        compression_type: str = "none",
        max_request_size: Size = "1 MB",
        transactions_enabled: bool | str = False,
        transactional_id_prefix: str | None = None,
        failure_strategy: str = "Route to Failure",
    ) -> None: ...

class PutDatabaseRecord(Native):
    r"""Writes each FlowFile's records to a table, in order and exactly once. All of a FlowFile is written,
    or none of it.

    Args:
        table_name: The table.
        exactly_once: Records its progress in the target's table `headrace_progress`, so that a crash
            repeats nothing.
        rollback_on_failure: Has a FlowFile that is refused wait, with those behind it, and not go to
            `failure`.
        record_reader: Reads the records.
        database_connection_pooling_service: A DBCPConnectionPool.
        schema_name: The table's schema.
        statement_type: What to do with each record.
        update_keys: The columns that identify a row, separated by commas. By default those of the
            primary key.
        delete_keys: The same for `DELETE`. By default a row must match every field.
        translate_field_names: Lets a field match a column whatever their letter case, underscores and
            spaces.
        unmatched_field_behavior: What to do about a field that has no column.

    Relationships:
        success: FlowFiles that were written.
        failure: FlowFiles that the database refuses, with `error.message`. Nothing of them is written.
        retry: Nothing, since FlowFiles wait in order while the database is away. NiFi's flows connect
            it.
    """

    def __init__(
        self,
        table_name: PathLike | float,
        *,
        exactly_once: bool | str = True,
        rollback_on_failure: bool | str = False,
        record_reader: str,
        database_connection_pooling_service: str,
        schema_name: PathLike | float | None = None,
        statement_type: str = "INSERT",
        update_keys: PathLike | float | None = None,
        delete_keys: PathLike | float | None = None,
        translate_field_names: bool | str = True,
        unmatched_field_behavior: str = "Fail on Unmatched Fields",
    ) -> None: ...

class PutFile(Native):
    r"""Writes each FlowFile to a file named by its `filename` attribute. Readers never see a partial file.

    Args:
        directory: The directory to write to. What attributes add to it cannot lead out of its fixed
            part.
        conflict_resolution_strategy: What to do if the file exists.
        create_missing_directories: Whether to make the directory if it is missing.
        last_modified_time: The file's modification time, as in `2026-01-31T12:00:00+0000`.
        permissions: The file's permissions, as in `rw-r-----` or `640`.

    Relationships:
        success: FlowFiles that were written, or ignored because the file exists.
        failure: FlowFiles whose file exists, or whose path is not allowed, with the cause in
            `error.message`.
    """

    def __init__(
        self,
        directory: PathLike | float,
        *,
        conflict_resolution_strategy: str = "fail",
        create_missing_directories: bool | str = True,
        last_modified_time: PathLike | float | None = None,
        permissions: PathLike | float | None = None,
    ) -> None: ...

class PutS3Object(Native):
    r"""Writes each FlowFile as an object, in place of any with that key. Large content is streamed in
    parts. While the store is away, FlowFiles wait. Needs `pip install 'headrace[s3]'`.

    Args:
        bucket: The bucket.
        aws_credentials_provider_service: An AWSCredentialsProviderControllerService.
        region: By default that of the AWS environment.
        endpoint_override_url: The address of a store other than AWS.
        communications_timeout: How long to wait for a silent server.
        requester_pays: Accepts the charges of such a bucket.
        object_key: The object's key.
        content_type: The object's media type.
        cache_control: The object's caching directives.
        metadata: The object's own metadata.

    Relationships:
        success: FlowFiles that were written, with `s3.bucket`, `s3.key` and `s3.etag`.
        failure: FlowFiles whose key or metadata can never be written, with `error.message`.
    """

    def __init__(
        self,
        bucket: PathLike | float = "${s3.bucket}",
        *,
        aws_credentials_provider_service: str | None = None,
        region: str | None = None,
        endpoint_override_url: str | None = None,
        communications_timeout: Duration = "30 secs",
        requester_pays: bool | str = False,
        object_key: PathLike | float = "${filename}",
        content_type: PathLike | float = "${mime.type}",
        cache_control: PathLike | float | None = None,
        metadata: Mapping[str, PathLike | float] | None = None,
    ) -> None: ...

class PutSQL(Native):
    r"""Runs a statement for each FlowFile, in order and exactly once. Each `?` is bound to the next of the
    attributes `sql.args.N.value`, and each expression is bound too.

    Args:
        sql_statement: By default it is the FlowFile's content.
        exactly_once: Records its progress in the target's table `headrace_progress`, so that a crash
            repeats nothing.
        rollback_on_failure: Has a FlowFile that is refused wait, with those behind it, and not go to
            `failure`.
        jdbc_connection_pool: A DBCPConnectionPool.
        batch_size: The most FlowFiles in one transaction.

    Relationships:
        success: FlowFiles that were written.
        failure: FlowFiles that the database refuses, with `error.message`. Nothing of them is written.
        retry: Nothing, since FlowFiles wait in order while the database is away. NiFi's flows connect
            it.
    """

    def __init__(
        self,
        sql_statement: PathLike | float | None = None,
        *,
        exactly_once: bool | str = True,
        rollback_on_failure: bool | str = False,
        jdbc_connection_pool: str,
        batch_size: int | str = 1000,
    ) -> None: ...

class QueryRecord(Native):
    r"""Runs SQL over the records of each FlowFile, which are the table `FLOWFILE`, and makes a FlowFile of
    each query's result. The SQL is DuckDB's, and can reach no file or network. Needs `pip install
    'headrace[duckdb]'`.

    Args:
        record_reader: The service that reads the input.
        record_writer: The service that writes the results.
        queries: For each relationship, a `SELECT`. A `${...}` in it is bound as a value.
        include_zero_record_flowfiles: Whether a result without rows makes a FlowFile.

    Relationships:
        original: The input, once it has been queried.
        failure: An input for which any query failed, unchanged, with the cause in `error.message`.
    """

    def __init__(
        self,
        record_reader: str,
        record_writer: str,
        queries: Mapping[str, PathLike | float] | None = None,
        *,
        include_zero_record_flowfiles: bool | str = True,
    ) -> None: ...

class ReplaceText(Native):
    r"""Replaces or adds text in the content, a line at a time or as a whole.

    Args:
        search_value: What `Regex Replace` and `Literal Replace` look for. A line is searched with its
            ending. The value of a `${...}` is plain text. The regular expression `.*` means `Always
            Replace`.
        replacement_value: The new text. For `Regex Replace`, `$1` is a group, a backslash quotes what
            follows it, and expressions can read `${'$1'}`.
        replacement_strategy: What to do. `Substitute Variables` fills in each `${attribute}` that the
            content holds.
        text_to_prepend: What `Surround` puts before the text.
        text_to_append: What `Surround` puts after the text.
        character_set: The encoding of the result, and of input that has no byte order mark.
        maximum_buffer_size: The longest entire text that is to be searched. Without it, that may have
            256 MiB, as a line may.
        evaluation_mode: Whether each line is treated by itself.
        line_by_line_evaluation_mode: Which lines are treated.

    Relationships:
        success: The result, whether or not anything was replaced.
        failure: An input that passes the buffer size, does not fit the character set or fails an
            expression, unchanged.
    """

    def __init__(
        self,
        search_value: PathLike | float = "(?s)(^.*$)",
        replacement_value: PathLike | float = "$1",
        *,
        replacement_strategy: str = "Regex Replace",
        text_to_prepend: PathLike | float | None = None,
        text_to_append: PathLike | float | None = None,
        character_set: str = "UTF-8",
        maximum_buffer_size: Size | None = None,
        evaluation_mode: str = "Line-by-Line",
        line_by_line_evaluation_mode: str = "All",
    ) -> None: ...

class RetryFlowFile(Native):
    r"""Counts how often a FlowFile has come round a loop, and lets it out after a limit.

    Args:
        maximum_retries: How many times a FlowFile goes to `retry`.
        retry_attribute: The attribute that holds the count. This name with `.uuid` says which processor
            is counting.
        penalize_retries: Whether FlowFiles that go to `retry` are penalized.
        fail_on_nonnumerical_overwrite: Whether a count that is not a number is a failure. If not,
            counting starts again.
        reuse_mode: What to do with another RetryFlowFile's count: fail, or start again with or without
            a warning.
        attributes: Attributes to set on FlowFiles that go to `retries_exceeded`, by name.

    Relationships:
        retry: FlowFiles with retries left.
        retries_exceeded: FlowFiles with none left. Their count is removed.
        failure: FlowFiles whose count or limit cannot be used.
    """

    def __init__(
        self,
        maximum_retries: PathLike | float = "3",
        *,
        retry_attribute: PathLike | float = "flowfile.retries",
        penalize_retries: bool | str = True,
        fail_on_nonnumerical_overwrite: bool | str = False,
        reuse_mode: str = "fail",
        attributes: Mapping[str, PathLike | float] | None = None,
    ) -> None: ...

class RouteLines(Native):
    r"""Sorts the lines of each FlowFile by key, into one FlowFile for each key.

    Give it one of `function`, `key` and `pattern`. Each output holds its key's values in input order,
    each
    ended by a newline, and has the attributes `route.key` and `line.count`. Blank lines are skipped.

    Args:
        function: Takes a line and returns `(key, value)`: a callable, `"package.module:name"`, or
            source text that ends in the `def` or `lambda` to call.
        key: Where each line of JSON has its key, such as `$.type`.
        value: Where each line of JSON has its value, which is kept as written. Without it, the whole
            line is kept.
        pattern: A regular expression with the group `key` and, to keep less than the whole line, the
            group `value`.
        binary: Whether the function gets `bytes` and not `str`.
        processes: How many worker processes run the function, so that it can use that many cores. Order
            is kept.
        character_set: The encoding of input that has no byte order mark. Outputs are UTF-8.
        routes: The keys that get a relationship of their own.

    Relationships:
        unmatched: One FlowFile for each key that has no route.
        incompatible: The lines that could not be processed, as they were, with the first error in
            `error.message`.
        failure: An input that could not be read as lines at all, unchanged.
        original: The input, once it has been routed.
    """

    def __init__(
        self,
        function: FunctionLike | None = None,
        *,
        key: str | None = None,
        value: str | None = None,
        pattern: str | None = None,
        binary: bool | str = False,
        processes: int | str | None = None,
        character_set: str = "UTF-8",
        routes: Iterable[str] | None = None,
    ) -> None: ...

class RouteOnAttribute(Native):
    r"""Routes FlowFiles by expressions over their attributes, and sets `RouteOnAttribute.Route`.
    If an expression fails, that FlowFile alone is held in the error queue.

    Args:
        routes: The rules, by name. Each is an expression that gives `true` for a match.
        routing_strategy: By default each rule is a relationship, and a FlowFile that matches several is
            cloned. The other strategies have the one relationship `matched`.

    Relationships:
        unmatched: FlowFiles that did not match.
    """

    def __init__(
        self,
        routes: Mapping[str, PathLike | float] | None = None,
        *,
        routing_strategy: str = "Route to Property name",
    ) -> None: ...

class RouteOnContent(Native):
    r"""Sends a FlowFile to each route whose regular expression its content matches.

    Each gets the name of its route in `RouteOnContent.Route`.

    Args:
        routes: The regular expressions, by the name of their route. The value of a `${...}` in one is
            plain text.
        match_requirement: Whether an expression must match all of the text, or only a part.
        character_set: The encoding of content that has no byte order mark. ISO-8859-1 serves for binary
            content.
        content_buffer_size: Looks at only this much of the start. Without it all the content counts,
            and may have 256 MiB.

    Relationships:
        unmatched: An input that matches no route.
        failure: An input that is not text in the character set, or passes a limit.
    """

    def __init__(
        self,
        routes: Mapping[str, PathLike | float] | None = None,
        *,
        match_requirement: str = "content must match exactly",
        character_set: str = "UTF-8",
        content_buffer_size: Size | None = None,
    ) -> None: ...

class RouteText(Native):
    r"""Sorts the lines of each FlowFile by the conditions that they meet, into one FlowFile for each route.

    Lines keep their order and their endings. Each output has `RouteText.Route` and `RouteText.Group`.

    Args:
        routes: What each line is compared with, by the name of its route.
        matching_strategy: How a line is compared. `Satisfies Expression` can read `${line}` and
            `${lineNo}`.
        routing_strategy: Whether each condition is a route, or they together decide on the one route
            `matched`.
        character_set: The encoding of the outputs, and of input that has no byte order mark.
        ignore_leading_trailing_whitespace: Whether a line is compared and grouped without the white
            space around it. `${line}` keeps it.
        ignore_case: Whether comparisons ignore case, other than those of `Satisfies Expression`.
        grouping_regular_expression: Matches whole lines. Those that differ in what it captures go into
            different FlowFiles.

    Relationships:
        unmatched: The lines that have no route.
        incompatible: The lines that could not be compared, as they were, with the first error in
            `error.message`.
        failure: An input that cannot be decoded, or has a line of over 256 MiB or too many groups,
            unchanged.
        original: The input, once it has been routed.
    """

    def __init__(
        self,
        routes: Mapping[str, PathLike | float] | None = None,
        *,
        matching_strategy: str,
        routing_strategy: str = "Route to each matching Property Name",
        character_set: str = "UTF-8",
        ignore_leading_trailing_whitespace: bool | str = True,
        ignore_case: bool | str = False,
        grouping_regular_expression: str | None = None,
    ) -> None: ...

class SplitJson(Native):
    r"""Makes a FlowFile of each item of a JSON array. Numbers stay as they were written.

    Each has `fragment.identifier`, `fragment.index` (from 0), `fragment.count` and
    `segment.original.filename`. A string loses its quotes, and anything else is compact JSON.

    Args:
        jsonpath_expression: Where the array is. A path of keys alone, such as `$`, `$.items` or
            `$.items[*]`, streams a document of any size, in which each item and each other value may
            have 256 MiB. Any other path loads up to 64 MiB.
        null_value_representation: What an item that is `null` becomes.
        max_string_length: A document with a longer string goes to `failure`.

    Relationships:
        split: The items, in their original order.
        original: The input, once it has been split.
        failure: An input that is not JSON, has no array at the path or passes a limit, unchanged.
    """

    def __init__(
        self,
        jsonpath_expression: str,
        *,
        null_value_representation: str = "empty string",
        max_string_length: Size = "20 MB",
    ) -> None: ...

class SplitRecord(Native):
    r"""Cuts a FlowFile into FlowFiles of so many records.

    Each has `record.count`, `mime.type`, `fragment.identifier`, `fragment.index` (from 0),
    `fragment.count`
    and `segment.original.filename`.

    Args:
        record_reader: The service that reads the input.
        record_writer: The service that writes the splits.
        records_per_split: How many records go into each split but the last.

    Relationships:
        splits: The pieces, in their original order.
        original: The input, once it has been split.
        failure: An input that could not be split, unchanged, with the cause in `error.message`.
    """

    def __init__(
        self, record_reader: str, record_writer: str, records_per_split: PathLike | float
    ) -> None: ...

class SplitText(Native):
    r"""Cuts text into FlowFiles of whole lines, which share the stored bytes of their parent.

    Each has `fragment.identifier`, `fragment.index` (from 1), `fragment.count`, `fragment.size`,
    `segment.original.filename`, and in `text.line.count` the number of its lines that are not empty.
    Text with the byte order mark of UTF-16 becomes UTF-8. Any other bytes are kept as they are.

    Args:
        line_split_count: How many lines go into each split, besides the header. With 0, only the size
            counts.
        maximum_fragment_size: Ends a split early rather than let it pass this size. A longer line is a
            split by itself.
        header_line_count: How many lines at the start are a header, which every split repeats.
        header_line_marker_characters: Where there is no `header_line_count`, the header is the first
            lines that start with this.
        remove_trailing_newlines: Whether a split loses the line endings at its end. If nothing else is
            in it, it is left out.

    Relationships:
        splits: The pieces, in their original order.
        original: The input, once it has been split.
        failure: An input that ends inside its header, or whose header is too large, unchanged.
    """

    def __init__(
        self,
        line_split_count: int | str,
        *,
        maximum_fragment_size: Size | None = None,
        header_line_count: int | str = 0,
        header_line_marker_characters: str | None = None,
        remove_trailing_newlines: bool | str = True,
    ) -> None: ...

class TailFile(Native):
    r"""Reads the lines that are added to a file, each once, through restarts, renaming and truncation.

    An unfinished last line is held until it is complete. Sets `filename`, `mime.type` and
    `tailfile.original.path`. A file in UTF-16 is an error, and one that is replaced is read from its
    start.

    The newest 128 files are held open, so each is read to its end even if it is deleted or moved to
    another folder.
    After a closing or a change of its settings, a rolled file is found only in the folder where it was.

    Args:
        file_to_tail: The file, which need not exist yet. For several, a regular expression for their
            paths below the base.
        tailing_mode: Whether it follows one file or several.
        base_directory: Where several files are looked for.
        recursive_lookup: Whether several files are looked for in subdirectories too.
        maximum_age: Of several files, one that was last written longer ago than this is not begun.
        rolling_filename_pattern: The names of rolled files, with `*`, `?`, and `${filename}` for the
            file's name without its extension. One renaming is followed without it. It is needed for
            rotation by copying, and for several rotations while the processor is stopped.
        post_rollover_tail_period: How long a rolled file must lie unchanged before it counts as
            finished, last line and all.
        initial_start_position: Where to begin the first time: with the rolled files, with the file, or
            at its end.

    Relationships:
        success: The new lines, in order.
    """

    def __init__(
        self,
        file_to_tail: str,
        *,
        tailing_mode: str = "Single file",
        base_directory: PathLike | None = None,
        recursive_lookup: bool | str = False,
        maximum_age: Duration | None = None,
        rolling_filename_pattern: str | None = None,
        post_rollover_tail_period: Duration = "1 min",
        initial_start_position: str = "Beginning of File",
    ) -> None: ...

class UnpackContent(Native):
    r"""Makes a FlowFile of each file in an archive: all of them, or none.

    Sets `filename`, `path`, `file.size`, `file.permissions` and `file.lastModifiedTime`, and the
    `fragment.*`
    attributes with which MergeContent can pack them again. A FlowFile stream restores its own
    attributes.
    A hard link gives a copy of its file, which the filter must take too. Symbolic links,
    folders and devices are passed over.

    Args:
        packaging_format: The format. Going by `mime.type`, a FlowFile that is no archive goes to
            success unchanged.
        file_filter: A regular expression that must be found in the name of a zip or tar entry.
        maximum_expanded_size: An archive whose files add up to more than this goes to failure.
        maximum_number_of_entries: An archive with more files than this goes to failure.

    Relationships:
        success: The files.
        original: The archive, once it has been unpacked.
        failure: An archive that is damaged, too large, without files, or has a name with `..` in it.
    """

    def __init__(
        self,
        packaging_format: str = "use mime.type attribute",
        *,
        file_filter: str = ".*",
        maximum_expanded_size: Size = "4 GB",
        maximum_number_of_entries: int | str = 100000,
    ) -> None: ...

class UpdateAttribute(Native):
    r"""Sets and deletes attributes. Every expression sees the FlowFile as it arrived.
    If one fails, that FlowFile alone is held in the error queue.

    Args:
        attributes: The attributes to set, by name.
        delete_attributes_expression: A regular expression. An attribute that the FlowFile arrives with
            is deleted if its whole name matches.
        store_state: Whether to keep each value that is set, for `${getStateValue('name')}` on the next
            FlowFile.
        stateful_variables_initial_value: What `getStateValue` gives for an attribute that has not been
            set yet. State requires it.

    Relationships:
        success: Every FlowFile.
    """

    def __init__(
        self,
        attributes: Mapping[str, PathLike | float] | None = None,
        *,
        delete_attributes_expression: PathLike | float | None = None,
        store_state: str = "Do not store state",
        stateful_variables_initial_value: str | None = None,
    ) -> None: ...
