"""Tasks in S3, or in any store that speaks it. boto3's own settings give endpoint and keys."""

import mimetypes
import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, Self

from botocore import exceptions

from expertbank import progress
from expertbank.data import limits
from expertbank.data.sources import archives
from expertbank.errors import OutageError, UsageError
from expertbank.parallel import ahead

SCHEME = "s3://"
TRANSFERS = 16
LARGE = 32 * 2**20
ATTEMPTS = 5
BROKEN_OFF = (exceptions.HTTPClientError, exceptions.IncompleteReadError)


@dataclass(frozen=True)
class Location:
    bucket: str
    key: str

    @classmethod
    def parse(cls, uri: str) -> Self:
        """Not by `urlparse`: `#` and `?` are ordinary characters in a key."""
        bucket, _, key = uri.removeprefix(SCHEME).partition("/")
        return cls(bucket, key)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    @property
    def prefix(self) -> str:
        """As a folder, so that `task-1` does not take in `task-10`."""
        return self.key.rstrip("/") + "/" if self.key else ""


def names(place: str) -> bool:
    return place.startswith(SCHEME)


def endpoint() -> str | None:
    """None for Amazon's own."""
    url: str = connect().meta.endpoint_url
    return None if url.endswith(".amazonaws.com") else url


def connect() -> Any:
    return _client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=1)
def _client(environment: frozenset[tuple[str, str]]) -> Any:
    """Kept while the settings stay the same, as one takes a tenth of a second to make."""
    import boto3
    from botocore.config import Config

    attempts = int(dict(environment).get("AWS_MAX_ATTEMPTS", ATTEMPTS))
    retries = {"mode": "standard", "total_max_attempts": attempts}
    config = Config(retries=retries, max_pool_connections=2 * TRANSFERS, connect_timeout=10)
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError as error:
        raise UsageError("AWS_ENDPOINT_URL must have the form https://HOST:PORT.") from error


@contextmanager
def explained(location: Location) -> Iterator[None]:
    """Turns boto3's failures into messages that name the cause."""
    from boto3.exceptions import RetriesExceededError
    from s3transfer.exceptions import S3DownloadFailedError

    try:
        yield
    except exceptions.ClientError as error:
        code = error.response["Error"].get("Code")
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
        if status >= 500 or status == 429:
            raise OutageError(f"The store of {location} is failing ({code}).") from error
        raise UsageError(
            f"Cannot use {location} ({code}). Check its name and your keys."
        ) from error
    except (exceptions.ConnectionError, RetriesExceededError, *BROKEN_OFF) as error:
        raise OutageError(
            f"Cannot reach the store of {location}. Check the connection and AWS_ENDPOINT_URL."
        ) from error
    except S3DownloadFailedError as error:
        raise OutageError(f"An object of {location} changed while it was read.") from error
    except exceptions.BotoCoreError as error:
        raise UsageError(f"Cannot use {location}: {error}.") from error


def objects(location: Location) -> Iterator[dict[str, Any]]:
    """Every object below a prefix, each with its `Name` relative to that prefix."""
    for page in _pages(location):
        for each in page.get("Contents", []):
            yield each | {"Name": each["Key"].removeprefix(location.prefix)}


def subfolders(location: Location) -> list[str]:
    pages = _pages(location, Delimiter="/")
    prefixes = (each["Prefix"] for page in pages for each in page.get("CommonPrefixes", []))
    return [prefix.removeprefix(location.prefix).removesuffix("/") for prefix in prefixes]


def find(location: Location) -> dict[str, Any] | None:
    """The object with exactly this key. Unlike a HEAD request, a listing says why it fails."""
    with explained(location):
        page = connect().list_objects_v2(Bucket=location.bucket, Prefix=location.key, MaxKeys=1)
    return next((each for each in page.get("Contents", []) if each["Key"] == location.key), None)


def get(location: Location) -> bytes | None:
    with explained(location), suppress(connect().exceptions.NoSuchKey):
        return bytes(connect().get_object(Bucket=location.bucket, Key=location.key)["Body"].read())
    return None


def put(location: Location, data: bytes) -> None:
    kind = mimetypes.guess_type(location.key)[0] or "text/plain"
    with explained(location):
        connect().put_object(Bucket=location.bucket, Key=location.key, Body=data, ContentType=kind)


def delete(location: Location) -> None:
    with explained(location):
        connect().delete_object(Bucket=location.bucket, Key=location.key)


def download_object(location: Location, folder: Path) -> Path | None:
    """None if no object has exactly that key."""
    name = location.key.rpartition("/")[2]
    if not name or (found := find(location)) is None:
        return None
    limits.require_room(folder, found["Size"])
    _download(location, folder, found | {"Name": name})
    return folder / name


def download_prefix(location: Location, folder: Path, only: Collection[str] | None = None) -> int:
    """Returns the number of objects."""
    wanted = [each for each in objects(location) if only is None or each["Name"] in only]
    # Some tools mark a folder by an empty object of its name.
    parents = {str(parent) for each in wanted for parent in PurePosixPath(each["Name"]).parents}
    wanted = [each for each in wanted if each["Size"] or each["Name"] not in parents]
    limits.require_room(folder, sum(each["Size"] for each in wanted))
    done = ahead(partial(_download, location, folder), wanted, ThreadPoolExecutor(TRANSFERS))
    return sum(1 for _ in progress.track(done, "Downloading", len(wanted)))


def _pages(location: Location, **options: str) -> Iterator[dict[str, Any]]:
    with explained(location):
        pages = connect().get_paginator("list_objects_v2")
        yield from pages.paginate(Bucket=location.bucket, Prefix=location.prefix, **options)


def _download(location: Location, folder: Path, item: dict[str, Any]) -> None:
    from boto3.s3.transfer import TransferConfig

    if target := archives.destination(folder, item["Name"], str(location)):
        config = TransferConfig(multipart_threshold=LARGE, use_threads=item["Size"] > LARGE)
        with explained(location):
            connect().download_file(location.bucket, item["Key"], str(target), Config=config)
