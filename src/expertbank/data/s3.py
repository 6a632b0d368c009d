"""Tasks in S3, or in any store that speaks it. boto3's own settings give endpoint and keys."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import boto3
from boto3.exceptions import RetriesExceededError
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from expertbank import progress
from expertbank.data import archives, limits
from expertbank.errors import OutageError, UsageError
from expertbank.parallel import ahead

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
        bucket, _, key = uri.removeprefix("s3://").partition("/")
        return cls(bucket, key)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    @property
    def prefix(self) -> str:
        """As a folder, so that `task-1` does not take in `task-10`."""
        return self.key.rstrip("/") + "/" if self.key else ""


def connect() -> Any:
    retries = {"mode": "standard", "total_max_attempts": ATTEMPTS}
    config = Config(retries=retries, max_pool_connections=2 * TRANSFERS, connect_timeout=10)
    return boto3.Session().client("s3", config=config)


@contextmanager
def explained(location: Location) -> Iterator[None]:
    """Turns boto3's failures into messages that name the cause."""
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
    except exceptions.BotoCoreError as error:
        raise UsageError(f"Cannot use {location}: {error}.") from error


def objects(client: Any, location: Location) -> Iterator[dict[str, Any]]:
    """Every object below a prefix, each with its `Name` relative to that prefix."""
    pages = client.get_paginator("list_objects_v2")
    for page in pages.paginate(Bucket=location.bucket, Prefix=location.prefix):
        for each in page.get("Contents", []):
            yield each | {"Name": each["Key"].removeprefix(location.prefix)}


def download_object(location: Location, folder: Path) -> Path | None:
    """None if no object has exactly that key."""
    name = location.key.rpartition("/")[2]
    with explained(location):
        client = connect()
        page = client.list_objects_v2(Bucket=location.bucket, Prefix=location.key, MaxKeys=1)
        found = [each for each in page.get("Contents", []) if each["Key"] == location.key]
        if not name or not found:
            return None
        limits.require_room(folder, found[0]["Size"])
        _download(client, location, folder, found[0] | {"Name": name})
    return folder / name


def download_prefix(location: Location, folder: Path, only: Collection[str] | None = None) -> int:
    """Returns the number of objects."""
    with explained(location):
        client = connect()
        wanted = [
            each for each in objects(client, location) if only is None or each["Name"] in only
        ]
        limits.require_room(folder, sum(each["Size"] for each in wanted))
        done = ahead(
            partial(_download, client, location, folder), wanted, ThreadPoolExecutor(TRANSFERS)
        )
        return sum(1 for _ in progress.track(done, "Downloading", len(wanted)))


def _download(client: Any, location: Location, folder: Path, item: dict[str, Any]) -> None:
    if target := archives.destination(folder, item["Name"], str(location)):
        config = TransferConfig(multipart_threshold=LARGE, use_threads=item["Size"] > LARGE)
        client.download_file(location.bucket, item["Key"], str(target), Config=config)
