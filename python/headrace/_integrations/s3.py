"""ListS3, FetchS3Object and PutS3Object, for S3 and the stores that speak its protocol."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from itertools import chain, islice, takewhile
from typing import TYPE_CHECKING, Any

from headrace._component import Service
from headrace._core import Expression, FlowFile, Session
from headrace._integrations.declaring import Integration, IntegrationProcessor, Rejected, Setting, fail

if TYPE_CHECKING:
    from obstore import GetResult, ObjectMeta
    from obstore.store import S3Store


_PAGE_COUNT = 1000
_BATCH_COUNT, _BATCH_BYTES = 64, 64 << 20
_PARALLEL_REQUESTS = 8
_CHUNK_BYTES = 1 << 20
_PART_BYTES, _MOST_PARTS = 8 << 20, 10_000
_BUCKET = re.compile(r"[A-Za-z0-9][\w.-]{1,253}[A-Za-z0-9]", re.ASCII)
#: S3's errors that come of one object's name or metadata, and not of the connection or the credentials.
_REJECTIONS = re.compile(
    r"<Code>(EntityTooLarge|Invalid(Argument|BucketName|ObjectState|Range)|KeyTooLongError|MetadataTooLarge"
    r"|MethodNotAllowed|XMinio(InvalidObjectName|ParentIsObject|ObjectExistsAsDirectory))</Code>"
)


class AWSCredentialsProviderControllerService(Integration, Service):
    """The keys that the S3 processors use. Without this service they come from the usual AWS environment."""

    package = "processors.aws.credentials.provider.service"

    access_key_id = Setting(
        str, "Access Key ID", "The access key.", None, sensitive=True, formerly=["Access Key"]
    )
    secret_access_key = Setting(
        str, "Secret Access Key", "Its secret.", None, sensitive=True, formerly=["Secret Key"]
    )
    session_token = Setting(str, "Session Token", "For temporary keys.", None, sensitive=True, extension=True)
    use_anonymous_credentials = Setting(
        bool,
        "Use Anonymous Credentials",
        "Sends requests unsigned.",
        False,
        formerly=["anonymous-credentials"],
    )
    lacks = {
        "Use Default Credentials|default-credentials": "*",
        # These count only with an Assume Role ARN, which is reported.
        "Session Time|Assume Role Session Time|assume-role-sts-region|Assume Role STS Region": "*",
        "assume-role-sts-signer-override|Assume Role STS Signer Override": "*",
    }

    def on_start(self) -> None:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("access_key_id and secret_access_key must be given together")

    def configuration(self) -> dict[str, object]:
        keys = ("access_key_id", "secret_access_key", "session_token")
        return {key: getattr(self, key) for key in keys} | {"skip_signature": self.use_anonymous_credentials}


class _S3Processor(IntegrationProcessor):
    package = "processors.aws.s3"

    aws_credentials_provider_service = Setting(
        AWSCredentialsProviderControllerService,
        "AWS Credentials Provider Service",
        "An AWSCredentialsProviderControllerService.",
        None,
        formerly=["AWS Credentials Provider service"],
    )
    region = Setting(
        str,
        "Region",
        "By default that of the AWS environment.",
        None,
        formerly=["Region", "aws-region"],
        nifi_default="us-west-2",
    )
    endpoint_override_url = Setting(
        str, "Endpoint Override URL", "The address of a store other than AWS.", None
    )
    communications_timeout = Setting(
        timedelta, "Communications Timeout", "How long to wait for a silent server.", "30 secs"
    )
    requester_pays = Setting(
        bool, "Requester Pays", "Accepts the charges of such a bucket.", False, formerly=["requester-pays"]
    )
    lacks = {
        "Access Key|Secret Key|Credentials File|SSL Context Service|Encryption Service|encryption-service": None,
        "Proxy Configuration Service|proxy-configuration-service|Custom Region": None,
        "Proxy Host|Proxy Host Port|proxy-user-name|proxy-user-password": None,
        "Signer Override": "Default Signature",
        "custom-signer-class-name|custom-signer-module-location": "*",
        "Custom Signer Class Name|Custom Signer Module Location": "*",
    }

    def on_start(self) -> None:
        from headrace.s3 import _open_store

        if self.region and not re.fullmatch(r"[\w-]+", self.region):
            raise ValueError(f"region must be the name of a region, not {self.region!r}")
        credentials = self.aws_credentials_provider_service
        given = {
            "region": self.region,
            "endpoint": self.endpoint_override_url,
            "request_payer": self.requester_pays,
        }
        given |= credentials.configuration() if credentials else {}
        config = {key: value for key, value in given.items() if value}

        def open_bucket(name: str) -> S3Store:
            if not _BUCKET.fullmatch(name):
                raise Rejected(f"{name!r} is not a valid name for a bucket")
            # The usual limit is on the whole request, which a large object may rightly pass.
            limits = {"timeout": timedelta(days=7), "read_timeout": self.communications_timeout}
            return _open_store(f"s3://{name}", config, **limits)

        self._store_of = lru_cache(maxsize=16)(open_bucket)

    @contextmanager
    def _judged(self, bucket: str, key: str, *own_faults: str) -> Iterator[None]:
        """Tells what will never work for this object from an outage. `own_faults` are more of S3's codes for that."""
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            said = str(error).partition("\n\nDebug source:")[0]
            is_rejection = _REJECTIONS.search(said) or any(
                f"<Code>{code}</Code>" in said for code in own_faults
            )
            # Without what differs between tries, so that repeats are counted as such.
            brief = re.sub(r" in [\d.]+\w?s\b|<RequestId>.*", "", said, flags=re.DOTALL)
            raise (Rejected if is_rejection else ConnectionError)(f"s3://{bucket}/{key}: {brief}") from None


class ListS3(_S3Processor):
    """Makes an empty FlowFile for each object that is new or has changed, for FetchS3Object to fill.
    Needs `pip install 'headrace[s3]'`."""

    input_requirement = "forbidden"
    single_threaded = endless = True

    bucket = Setting(str, "Bucket", "The bucket.", positional=True)
    prefix = Setting(str, "Prefix", "Lists only the keys that start with this.", "", formerly=["prefix"])
    delimiter = Setting(
        str, "Delimiter", "Leaves out the keys that have this after the prefix.", None, formerly=["delimiter"]
    )
    listing_strategy = Setting(
        str,
        "Listing Strategy",
        "`none` lists every object each time. The other two are alike: each object is remembered.",
        "entities",
        choices=["entities", "timestamps", "none"],
        formerly=["listing-strategy"],
    )
    minimum_object_age = Setting(
        timedelta, "Minimum Object Age", "Leaves younger objects for later.", "0 sec", formerly=["min-age"]
    )
    maximum_object_age = Setting(
        timedelta, "Maximum Object Age", "Ignores older objects.", None, formerly=["max-age"]
    )
    polling_interval = Setting(
        timedelta,
        "Polling Interval",
        "The pause between listings, if it has no schedule.",
        "10 sec",
        extension=True,
    )
    outcomes = {
        "success": "With `filename` (the key), `s3.bucket`, `s3.etag`, `s3.length` and `s3.lastModified`."
    }
    lacks = {
        **_S3Processor.lacks,
        "Use Versions|use-versions|Write Object Tags|write-s3-object-tags": "false",
        "Write User Metadata|write-s3-user-metadata": "false",
        "Entity Tracking Initial Listing Target|et-initial-listing-target": "all",
        "Entity Tracking State Cache|et-state-cache|Entity Tracking Time Window|et-time-window": "*",
        "Listing Batch Size|List Type|list-type|Use Path Style Access|use-path-style-access": "*",
    }

    def on_start(self) -> None:
        super().on_start()
        self._store = self._store_of(self.bucket)
        #: The rest of the listing under way. A trigger takes it, and only a commit puts it back.
        self._listing: Iterator[ObjectMeta] | None = None
        self._unseen: set[str] = set()

    def on_trigger(self, session: Session) -> None:
        state, listing, self._listing = session.state, self._listing, None
        limit = min(_PAGE_COUNT, session.room)
        with self._judged(self.bucket, self.prefix):
            if listing is None:
                listing, self._unseen = self._list(), set(state)
            page = {f"{self.bucket}/{one['path']}": one for one in islice(listing, limit)}
            self._unseen -= page.keys()
            changed = {
                name: one
                for name, one in page.items()
                if state.get(name) != _version(one) and self._is_due(one)
            }
            fresh = [one for one in changed.values() if not self._is_folder(one)]
        if self.listing_strategy != "none":
            state.update({name: _version(one) for name, one in changed.items()})
        attributes = {
            "s3.bucket": self.bucket,
            "filename": [one["path"] for one in fresh],
            "s3.etag": [_unquoted(one["e_tag"]) for one in fresh],
            "s3.length": [one["size"] for one in fresh],
            "s3.lastModified": [round(one["last_modified"].timestamp() * 1000) for one in fresh],
        }
        session.emit([None] * len(fresh), attributes)
        if len(page) == limit:
            session.on_durable(partial(setattr, self, "_listing", listing))
            session.expect_more()
            return
        for name in self._unseen:
            del state[name]
        if not session.scheduled:
            session.pause(self.polling_interval)

    def _list(self) -> Iterator[ObjectMeta]:
        # The library takes a prefix to be a folder, so this lists the folder from just before the prefix.
        folder, _, start = self.prefix.rpartition("/")
        before = self.prefix[:-1].rstrip("./") if start else None
        listed = _objects_in(self._store.list(folder or None, offset=before or None, chunk_size=_PAGE_COUNT))
        reached = takewhile(lambda one: one["path"][: len(self.prefix)] <= self.prefix, listed)
        return (one for one in reached if one["path"].startswith(self.prefix))

    def _is_due(self, listed: ObjectMeta) -> bool:
        if self.delimiter and self.delimiter in listed["path"].removeprefix(self.prefix):
            return False
        age = max(datetime.now(UTC) - listed["last_modified"], timedelta())
        return self.minimum_object_age <= age <= (self.maximum_object_age or timedelta.max)

    def _is_folder(self, listed: ObjectMeta) -> bool:
        """The library lists the empty marker `folder/` as `folder`, which does not exist."""
        try:
            return listed["size"] == 0 and not self._store.head(listed["path"])
        except FileNotFoundError:
            return True


class _ObjectProcessor(_S3Processor):
    input_requirement = "required"

    bucket = Setting(Expression, "Bucket", "The bucket.", "${s3.bucket}", positional=True)
    object_key = Setting(Expression, "Object Key", "The object's key.", "${filename}")

    def on_start(self) -> None:
        super().on_start()
        if self.bucket.is_constant:
            # A name that can never work is no FlowFile's fault.
            self._store_of(self.bucket.evaluate(None))

    def _locate(self, flowfile: FlowFile) -> tuple[str, str]:
        bucket, key = self.bucket.evaluate(flowfile), self.object_key.evaluate(flowfile)
        if {"", ".", ".."} & set(key.split("/")):
            raise Rejected(f'{key!r} cannot be a key: a part of it is empty, "." or ".."')
        return bucket, key

    def _in_parallel[T](
        self, request: Callable[[FlowFile], T], flowfiles: list[FlowFile], threads: int = _PARALLEL_REQUESTS
    ) -> list[T | Exception]:
        """The answer for each FlowFile, or why it is rejected. An outage raises."""

        def attempt(flowfile: FlowFile) -> T | Exception:
            try:
                return request(flowfile)
            except (Rejected, ValueError) as error:
                return error

        with ThreadPoolExecutor(threads, "headrace-s3") as pool:
            return list(pool.map(attempt, flowfiles))


class FetchS3Object(_ObjectProcessor):
    """Streams an object into each FlowFile's content. While the store is away, FlowFiles wait.
    Needs `pip install 'headrace[s3]'`."""

    # Not for what it does outside, but so that an outage blocks and sets nothing aside.
    external_effects = True

    version = Setting(Expression, "Version", "The object's version. By default the latest.", None)
    outcomes = {
        "success": "With the content, `s3.etag`, `mime.type` and the object's own metadata.",
        "failure": "FlowFiles whose object is missing or forbidden, with `error.message`.",
    }

    def on_trigger(self, session: Session) -> None:
        flowfiles: list[FlowFile] = []
        expected_bytes = 0
        while len(flowfiles) < _BATCH_COUNT and expected_bytes < _BATCH_BYTES and (taken := session.get(1)):
            length = taken[0].attributes.get("s3.length", "")
            expected_bytes += int(length) if length.isdecimal() else _BATCH_BYTES // _PARALLEL_REQUESTS
            flowfiles += taken
        for flowfile, small in zip(
            flowfiles, self._in_parallel(self._fetch_if_small, flowfiles), strict=True
        ):
            if isinstance(small, Exception):
                fail(session, flowfile, small)
                continue
            bucket, key = self._locate(flowfile)
            try:
                with self._judged(bucket, key):
                    content, attributes = small or self._stream(self._get(flowfile))
                    session.write(flowfile, content)
            except Rejected as error:
                fail(session, flowfile, error)
                continue
            folder, name = posixpath.split(key)
            place = {"filename": name, "path": folder or "./", "absolute.path": key}
            session.put_attributes(flowfile, attributes | place | {"s3.bucket": bucket, "s3.key": key})
            session.transfer(session.note(flowfile, "FETCH", f"s3://{bucket}/{key}"))

    def _get(self, flowfile: FlowFile) -> GetResult:
        bucket, key = self._locate(flowfile)
        version = self.version and self.version.evaluate(flowfile)
        chosen = () if self.bucket.is_constant else ("NoSuchBucket",)
        with self._judged(bucket, key, "AccessDenied", "NoSuchKey", "NoSuchVersion", *chosen):
            return self._store_of(bucket).get(key, options={"version": version} if version else {})

    def _fetch_if_small(self, flowfile: FlowFile) -> tuple[Any, dict[str, str | None]] | None:
        """A large one is asked for again in its turn, since its answer would go stale while it waited."""
        answer = self._get(flowfile)
        if answer.meta["size"] > _CHUNK_BYTES:
            return None
        with self._judged(*self._locate(flowfile)):
            chunks, attributes = self._stream(answer)
            return b"".join(chunks), attributes

    @staticmethod
    def _stream(answer: GetResult) -> tuple[Any, dict[str, str | None]]:
        own: dict[str, Any] = dict(answer.attributes)
        attributes = {name: value for name, value in own.items() if name.islower()} | {
            "mime.type": own.get("Content-Type"),
            "s3.etag": _unquoted(answer.meta["e_tag"]),
            "s3.version": answer.meta["version"],
        }
        return map(bytes, answer.stream(_CHUNK_BYTES)), attributes


class PutS3Object(_ObjectProcessor):
    """Writes each FlowFile as an object, in place of any with that key. Large content is streamed in parts.
    While the store is away, FlowFiles wait. Needs `pip install 'headrace[s3]'`."""

    external_effects = True
    ends_by_default = ("success",)

    content_type = Setting(Expression, "Content Type", "The object's media type.", "${mime.type}")
    cache_control = Setting(Expression, "Cache Control", "The object's caching directives.", None)
    dynamic = {"keyword": "metadata", "kind": "expression", "description": "The object's own metadata."}
    outcomes = {
        "success": "FlowFiles that were written, with `s3.bucket`, `s3.key` and `s3.etag`.",
        "failure": "FlowFiles whose key or metadata can never be written, with `error.message`.",
    }
    lacks = {
        **_S3Processor.lacks,
        "Storage Class": "Standard",
        "Resource Transfer Source": "FLOWFILE_CONTENT",
        "Server Side Encryption|server-side-encryption": "None",
        "Content Disposition|Expiration Time Rule|File Resource Service": None,
        "Object Tags Prefix|s3-object-tags-prefix": None,
        "FullControl User List": "${s3.permissions.full.users}",
        "Read Permission User List": "${s3.permissions.read.users}",
        "Write Permission User List": "${s3.permissions.write.users}",
        "Read ACL User List": "${s3.permissions.readacl.users}",
        "Write ACL User List": "${s3.permissions.writeacl.users}",
        "Canned ACL|canned-acl": "${s3.permissions.cannedacl}",
        "Owner": "${s3.owner}",
        "Remove Tag Prefix|s3-object-remove-tags-prefix|Multipart Threshold|Multipart Part Size": "*",
        "Multipart Upload AgeOff Interval|Multipart Upload Max Age Threshold": "*",
        "Temporary Directory Multipart State|s3-temporary-directory-multipart": "*",
        "Use Chunked Encoding|use-chunked-encoding|Use Path Style Access|use-path-style-access": "*",
    }

    def on_start(self) -> None:
        super().on_start()
        headers = {name.lower(): Expression(text) for name, text in self.dynamic_properties.items()}
        self._headers = headers | {"Content-Type": self.content_type, "Cache-Control": self.cache_control}

    def on_trigger(self, session: Session) -> None:
        flowfiles = session.get(_BATCH_COUNT, _BATCH_BYTES)
        places = self._in_parallel(self._locate, flowfiles, threads=1)
        # Of several FlowFiles with one key, the last must win.
        threads = _PARALLEL_REQUESTS if len(set(places)) == len(places) else 1
        for flowfile, written in zip(
            flowfiles, self._in_parallel(self._put, flowfiles, threads), strict=True
        ):
            if isinstance(written, Exception):
                fail(session, flowfile, written)
            else:
                address = f"s3://{written['s3.bucket']}/{written['s3.key']}"
                session.transfer(flowfile, attributes=written, sent_to=address)

    def _put(self, flowfile: FlowFile) -> dict[str, str | None]:
        bucket, key = self._locate(flowfile)
        headers: Any = {
            name: text for name, one in self._headers.items() if one and (text := one.evaluate(flowfile))
        }
        for name, text in headers.items():
            if not (text.isascii() and text.isprintable()):
                raise Rejected(f"the {name} of an object must be printable ASCII, unlike {text!r}")
        part_bytes = max(_PART_BYTES, flowfile.size // _MOST_PARTS + 1)
        is_large = flowfile.size > part_bytes
        with self._judged(bucket, key, *() if self.bucket.is_constant else ("AccessDenied", "NoSuchBucket")):
            written = self._store_of(bucket).put(
                key,
                flowfile.open() if is_large else flowfile.read(),
                attributes=headers,
                use_multipart=is_large,
                chunk_size=part_bytes,
                max_concurrency=4,
            )
        return {
            "s3.bucket": bucket,
            "s3.key": key,
            "s3.etag": _unquoted(written["e_tag"]),
            "s3.version": written["version"],
        }


def _objects_in(pages: Iterable[Sequence[ObjectMeta]]) -> Iterator[ObjectMeta]:
    from obstore.exceptions import InvalidPathError

    try:
        yield from chain.from_iterable(pages)
    except InvalidPathError as error:
        # The library drops the whole page that has such a key, so going on after it would miss other objects.
        named = re.search(r'^ *path: (".*"),$', str(error), re.MULTILINE)
        raise ValueError(
            f"the listing stops at the key {named[1] if named else error}, which has a control character or a "
            'part that is empty, "." or "..". Rename that object, or give a prefix that ends in "/" and leaves it out'
        ) from None


def _unquoted(e_tag: str | None) -> str | None:
    return e_tag and e_tag.strip('"')


def _version(listed: ObjectMeta) -> str:
    """A time alone would miss an object whose upload began before the last listing and ended after it."""
    return f"{listed['last_modified'].timestamp():.3f} {_unquoted(listed['e_tag'])}"
