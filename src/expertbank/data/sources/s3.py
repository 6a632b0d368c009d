"""Tasks in S3, or in any store that speaks it. boto3's own settings give endpoint and keys."""

import mimetypes
import os
from collections.abc import Collection, Iterator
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
from expertbank.parallel import map_ahead

SCHEME = "s3://"
TRANSFERS = 16
LARGE = 32 * 2**20
ATTEMPTS = 5
BROKEN_OFF = (exceptions.HTTPClientError, exceptions.IncompleteReadError)


@dataclass(frozen=True)
class Address:
    """A bucket, and a key or a prefix in it."""

    bucket: str
    key: str

    @classmethod
    def parse(cls, uri: str) -> Self:
        """Split an `s3://` address. `urlparse` would cut a key at `#` or `?`."""
        bucket, _, key = uri.removeprefix(SCHEME).partition("/")
        return cls(bucket, key)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    @property
    def prefix(self) -> str:
        """The key with a closing slash, so that `task-1` does not match `task-10`."""
        return self.key.rstrip("/") + "/" if self.key else ""


def is_s3_uri(location: str) -> bool:
    return location.startswith(SCHEME)


def endpoint() -> str | None:
    """Return the store's address, or None if it is Amazon's own."""
    url: str = connect().meta.endpoint_url
    return None if url.endswith(".amazonaws.com") else url


def connect() -> Any:
    return _client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=1)
def _client(environment: frozenset[tuple[str, str]]) -> Any:
    """Make a client. That takes a tenth of a second, so it is kept until the settings change."""
    import boto3
    from botocore.config import Config

    attempts = int(dict(environment).get("AWS_MAX_ATTEMPTS", ATTEMPTS))
    retries = {"mode": "standard", "total_max_attempts": attempts}
    config = Config(retries=retries, max_pool_connections=2 * TRANSFERS, connect_timeout=10)
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError as error:
        raise UsageError(
            "AWS_ENDPOINT_URL must have the form https://HOST:PORT.", anonymous=True
        ) from error


@contextmanager
def explain_errors(address: Address) -> Iterator[None]:
    """Turn boto3's failures into messages that name the cause.

    `address` is a source, a report or a lock. It is never the key of one image, so the messages
    are fit for logs.
    """
    from boto3.exceptions import RetriesExceededError
    from s3transfer.exceptions import S3DownloadFailedError

    try:
        yield
    except exceptions.ClientError as error:
        code = error.response["Error"].get("Code")
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
        if status >= 500 or status == 429:
            raise OutageError(
                f"The store of {address} is failing ({code}).", anonymous=True
            ) from error
        raise UsageError(
            f"Cannot use {address} ({code}). Check its name and your keys.", anonymous=True
        ) from error
    except (exceptions.ConnectionError, RetriesExceededError, *BROKEN_OFF) as error:
        raise OutageError(
            f"Cannot reach the store of {address}. Check the connection and AWS_ENDPOINT_URL.",
            anonymous=True,
        ) from error
    except S3DownloadFailedError as error:
        raise OutageError(
            f"An object of {address} changed while it was read.", anonymous=True
        ) from error
    except exceptions.BotoCoreError as error:
        raise UsageError(
            f"Cannot use {address}: {error}.",
            anonymous=f"Cannot use {address} ({type(error).__name__}).",
        ) from error


def objects(address: Address) -> Iterator[dict[str, Any]]:
    """Yield every object below a prefix, each with its `Name` relative to that prefix."""
    for page in _pages(address):
        for each in page.get("Contents", []):
            yield each | {"Name": each["Key"].removeprefix(address.prefix)}


def subfolders(address: Address) -> list[str]:
    pages = _pages(address, Delimiter="/")
    prefixes = (each["Prefix"] for page in pages for each in page.get("CommonPrefixes", []))
    return [prefix.removeprefix(address.prefix).removesuffix("/") for prefix in prefixes]


def find(address: Address) -> dict[str, Any] | None:
    """Return the object with exactly this key. A listing, unlike HEAD, says why it fails."""
    with explain_errors(address):
        page = connect().list_objects_v2(Bucket=address.bucket, Prefix=address.key, MaxKeys=1)
    return next((each for each in page.get("Contents", []) if each["Key"] == address.key), None)


def get(address: Address) -> bytes | None:
    with explain_errors(address), suppress(connect().exceptions.NoSuchKey):
        return bytes(connect().get_object(Bucket=address.bucket, Key=address.key)["Body"].read())
    return None


def put(address: Address, data: bytes) -> None:
    kind = mimetypes.guess_type(address.key)[0] or "text/plain"
    with explain_errors(address):
        connect().put_object(Bucket=address.bucket, Key=address.key, Body=data, ContentType=kind)


def delete(address: Address) -> None:
    with explain_errors(address):
        connect().delete_object(Bucket=address.bucket, Key=address.key)


def download_object(address: Address, folder: Path) -> Path | None:
    """Download one object into `folder`. Return None if no object has exactly that key."""
    name = address.key.rpartition("/")[2]
    if not name or (found := find(address)) is None:
        return None
    limits.require_room(folder, found["Size"])
    _download(address, folder, found | {"Name": name})
    return folder / name


def download(address: Address, folder: Path, wanted: Collection[dict[str, Any]]) -> int:
    """Download some of the `objects` below a prefix, and return their number."""
    # Some tools mark a folder by an empty object of its name.
    parents = {str(parent) for each in wanted for parent in PurePosixPath(each["Name"]).parents}
    wanted = [each for each in wanted if each["Size"] or each["Name"] not in parents]
    limits.require_room(folder, sum(each["Size"] for each in wanted))
    done = map_ahead(partial(_download, address, folder), wanted, workers=TRANSFERS)
    return sum(1 for _ in progress.track(done, "Downloading", len(wanted)))


def _pages(address: Address, **options: str) -> Iterator[dict[str, Any]]:
    with explain_errors(address):
        pages = connect().get_paginator("list_objects_v2")
        yield from pages.paginate(Bucket=address.bucket, Prefix=address.prefix, **options)


def _download(address: Address, folder: Path, item: dict[str, Any]) -> None:
    from boto3.s3.transfer import TransferConfig

    if target := archives.destination(folder, item["Name"], str(address)):
        config = TransferConfig(multipart_threshold=LARGE, use_threads=item["Size"] > LARGE)
        with explain_errors(address):
            connect().download_file(address.bucket, item["Key"], str(target), Config=config)
