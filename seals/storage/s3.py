"""Keeps objects in an S3-compatible bucket, using only what all such stores agree on."""

import base64
import ctypes
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.handlers import add_expect_header

from sealcase.store.source import CHUNK
from seals.storage.direct_put import DirectPut
from seals.storage.interface import ObjectMissing

_PART = 8 << 20
_PARTS = TransferConfig(multipart_threshold=_PART, multipart_chunksize=_PART, max_concurrency=4)


class S3Store:
    """An `ObjectStore` in a bucket.

    `sync_folder` is the folder of a store on this machine that answers before its writes are on disk.
    """

    def __init__(self, bucket: str, endpoint: str, encryption: str, kms_key: str, sync_folder: str = "") -> None:
        config = Config(
            signature_version="s3v4",
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            s3={"addressing_style": "path" if endpoint else "auto"},
            retries={"mode": "standard", "total_max_attempts": 3},
            connect_timeout=5,
            max_pool_connections=32,
            # Our calls always have the same few parameters, and checking them is a part of each posted run's time.
            parameter_validation=False,
        )
        self._bucket = bucket
        self._sync_folder = sync_folder
        asked = {"ServerSideEncryption": encryption, "SSEKMSKeyId": kms_key}
        self._encryption: dict[str, Any] = {name: value for name, value in asked.items() if value}
        with self._translating_errors():
            session = boto3.Session()
            self._client = session.client("s3", endpoint_url=endpoint or None, config=config)
            self._direct = DirectPut(session, self._client, encryption, kms_key)
        # Asking leave to send each body costs a round trip, and most bodies are small.
        self._client.meta.events.unregister("before-call.s3", add_expect_header)
        for operation in ("PutObject", "UploadPart"):
            self._client.meta.events.register(f"before-call.s3.{operation}", _add_content_md5)

    def put(self, key: str, data: bytes) -> None:
        with self._translating_errors():
            # With KMS, SeaweedFS 4.18 answers a range past 8 MiB with wrong bytes unless the object came in parts.
            if self._encryption and len(data) >= _PART:
                self._client.upload_fileobj(io.BytesIO(data), self._bucket, key, dict(self._encryption), Config=_PARTS)
            elif not self._direct.put(key, data):
                self._client.put_object(Bucket=self._bucket, Key=key, Body=data, **self._encryption)
        self._make_durable()

    def put_file(self, key: str, path: Path) -> None:
        with self._translating_errors():
            self._client.upload_file(str(path), self._bucket, key, dict(self._encryption), Config=_PARTS)
        self._make_durable()

    def stream(self, key: str) -> Iterator[bytes]:
        with self._translating_errors(), closing(self._client.get_object(Bucket=self._bucket, Key=key)["Body"]) as body:
            yield from body.iter_chunks(CHUNK)

    def read_range(self, key: str, start: int, length: int) -> bytes:
        with self._translating_errors():
            try:
                answer = self._client.get_object(
                    Bucket=self._bucket, Key=key, Range=f"bytes={start}-{start + length - 1}"
                )
            except ClientError as error:
                if _code(error) == "InvalidRange":
                    return b""
                raise
            with closing(answer["Body"]) as body:
                return body.read()

    def delete(self, key: str) -> None:
        with suppress(ObjectMissing), self._translating_errors():
            self._client.delete_object(Bucket=self._bucket, Key=key)

    def prepare(self) -> None:
        with self._translating_errors():
            try:
                self._client.head_bucket(Bucket=self._bucket)
            except ClientError as error:
                if _code(error) not in ("404", "NoSuchBucket"):
                    raise
                self._create_bucket()
        self._make_durable()

    def check(self) -> None:
        with self._translating_errors():
            self._client.head_bucket(Bucket=self._bucket)

    def _make_durable(self) -> None:
        """Flushes the file system under `sync_folder`. SeaweedFS has no setting that makes it fsync an S3 write."""
        if not self._sync_folder:
            return
        folder = os.open(self._sync_folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(folder) != 0:
                number = ctypes.get_errno()
                raise OSError(number, os.strerror(number), self._sync_folder)
        finally:
            os.close(folder)

    def _create_bucket(self) -> None:
        region = self._client.meta.region_name
        options: dict[str, Any] = {}
        # S3 refuses to be told its default region.
        if region not in ("us-east-1", "aws-global"):
            options["CreateBucketConfiguration"] = {"LocationConstraint": region}
        try:
            self._client.create_bucket(Bucket=self._bucket, **options)
        except ClientError as error:
            if _code(error) != "BucketAlreadyOwnedByYou":
                raise

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns boto3's errors into `ObjectMissing` or `OSError`."""
        try:
            yield
        except (ClientError, BotoCoreError, Boto3Error) as error:
            # Only `NoSuchKey` speaks of the evidence. A missing bucket or a refused key is a fault of the set-up.
            if isinstance(error, ClientError) and _code(error) == "NoSuchKey":
                raise ObjectMissing from None
            raise OSError(f"S3 bucket {self._bucket}: {error}") from error


def _add_content_md5(params: dict[str, Any], **_: Any) -> None:
    """A bucket with Object Lock refuses an upload without a checksum, and MD5 is the one that every store takes."""
    body = params["body"]
    start = body.tell()
    md5 = hashlib.md5(usedforsecurity=False)
    for chunk in iter(lambda: body.read(CHUNK), b""):
        md5.update(chunk)
    body.seek(start)
    params["headers"]["Content-MD5"] = base64.b64encode(md5.digest()).decode()


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")
