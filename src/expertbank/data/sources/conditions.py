"""Conditional writes to S3, on which a lock depends. Stores differ, so each must prove itself."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from botocore.exceptions import ClientError

from expertbank.data.sources import s3
from expertbank.errors import ExpertbankError, UsageError

CONDITION_FAILED, NOT_IMPLEMENTED = (409, 412), 501

Spelling = Callable[[str], str]
SPELLINGS: tuple[Spelling, ...] = (lambda tag: tag, lambda tag: tag.strip('"'))
"""An ETag comes in quotes, and some stores take it back only without them."""


def put_if_unchanged(address: s3.Address, body: str, seen: str | None) -> bool:
    """Write an object if it still has the ETag `seen` or, for None, if it does not exist."""
    spelling = prove(s3.Address(address.bucket, address.key.rpartition("/")[0]))
    return _put(address, body, seen and spelling(seen)) is not None


def prove(folder: s3.Address) -> Spelling:
    """Refuse a store that does not keep to conditions, and return how it wants an ETag spelled."""
    return _prove(s3.endpoint(), folder)


@cache
def _prove(endpoint: str | None, folder: s3.Address) -> Spelling:
    probe = s3.Address(folder.bucket, f"{folder.prefix}.probe-{uuid.uuid4().hex}")
    try:
        if (first := _put(probe, "1", None)) is None:
            raise _refusal(folder, "refuses a write with If-None-Match")
        if _put(probe, "2", None):
            raise _refusal(folder, "ignores If-None-Match")
        spelling = next((each for each in SPELLINGS if _put(probe, "3", each(first))), None)
        if spelling is None:
            raise _refusal(folder, "refuses a write with If-Match")
        if _put(probe, "4", spelling(first)):
            raise _refusal(folder, "ignores If-Match")
        return spelling
    finally:
        with suppress(ExpertbankError):  # The keys need not allow deleting.
            s3.delete(probe)


def _put(address: s3.Address, body: str, tag: str | None) -> str | None:
    """Return the new ETag, or None if the store did not accept the condition."""
    condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
    with s3.explain_errors(address):
        try:
            put = s3.connect().put_object
            return str(put(Bucket=address.bucket, Key=address.key, Body=body, **condition)["ETag"])
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status not in (*CONDITION_FAILED, NOT_IMPLEMENTED):
                raise
    # If boto3 sent the write again, its own first attempt may be what stood in the way.
    found = s3.find(address) if s3.get(address) == body.encode() else None
    return str(found["ETag"]) if found else None


def _refusal(folder: s3.Address, fault: str) -> UsageError:
    return UsageError(
        f"The store of {folder} cannot hold a lock, as it {fault}. Upgrade it, or use a store with "
        "conditional writes, such as Amazon S3, SeaweedFS or MinIO.",
        anonymous=True,
    )
