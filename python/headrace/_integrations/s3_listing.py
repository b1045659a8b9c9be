"""Listing a bucket whatever its keys are.

The S3 library refuses a whole page for one key that is no path to it, and has no way to ask for a shorter page.
It still signs these requests, so they find their credentials as all others do.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote_plus, urlencode

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from obstore import ObjectMeta

_ANY_KEYS = {"access_key_id": "none", "secret_access_key": "none", "skip_signature": False}


def list_any_keys(
    bucket: str, prefix: str, config: Mapping[str, object], timeout: timedelta
) -> Iterator[ObjectMeta]:
    # Only the library knows the endpoint that its settings and the environment come to.
    address = _signed(bucket, {**config, **_ANY_KEYS}).partition("?")[0].rpartition("/")[0]
    query = {"list-type": "2", "encoding-type": "url", "prefix": prefix}
    while True:
        url = f"{address}?{urlencode(query, quote_via=quote)}"
        if not config.get("skip_signature"):
            # It appends a key to the endpoint, which the `#` keeps out of the request.
            url = _signed(bucket, {**config, "endpoint": f"{url}#", "virtual_hosted_style_request": True})
        page = _fetch(url, timeout, f"s3://{bucket}/{prefix}")
        yield from _objects_of(page)
        if not (token := page.findtext("{*}NextContinuationToken")):
            return
        query["continuation-token"] = token


def _signed(bucket: str, config: Mapping[str, object]) -> str:
    from obstore import sign

    from headrace.s3 import _open_store

    return sign(_open_store(f"s3://{bucket}", config), "GET", "key", timedelta(minutes=15))


def _fetch(url: str, timeout: timedelta, place: str) -> Element:
    from urllib.request import urlopen
    from xml.etree.ElementTree import parse

    try:
        with urlopen(url, timeout=timeout.total_seconds()) as answer:
            page = parse(answer).getroot()
    except OSError as error:
        raise ConnectionError(f"{place}: {error}") from None
    # Taken for an empty listing, it would have every object forgotten.
    if not page.tag.endswith("ListBucketResult"):
        raise ConnectionError(f"{place}: the answer is not a listing")
    return page


def _objects_of(page: Element) -> Iterator[ObjectMeta]:
    decoded = unquote_plus if page.findtext("{*}EncodingType") == "url" else str
    for one in page.iterfind("{*}Contents"):
        key, size = decoded(one.findtext("{*}Key", "")), int(one.findtext("{*}Size", ""))
        # The marker of a folder is no object.
        if size or not key.endswith("/"):
            yield {
                "path": key,
                "last_modified": datetime.fromisoformat(one.findtext("{*}LastModified", "")),
                "size": size,
                "e_tag": one.findtext("{*}ETag"),
                "version": None,
            }
