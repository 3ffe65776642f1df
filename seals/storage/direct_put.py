"""Sends the small pack that comes with a posted run, through libcurl in place of boto3's client.

A call of the client works out the endpoint, the headers and the answer's fields from the model of the whole S3 API,
and then signs and speaks HTTP in Python. For a few kilobytes that takes longer than the store does, and each posted
run would pay for it.
"""

import base64
import hashlib
from queue import Empty, LifoQueue
from typing import Any, NamedTuple
from urllib.parse import quote

import boto3
import pycurl
from botocore.httpsession import get_cert_path
from botocore.utils import get_environ_proxies

_MAX_BYTES = 256 << 10


class _Bucket(NamedTuple):
    """Where the client sends the bucket's objects, and for which region it signs them."""

    url: str
    region: str


class DirectPut:
    """Makes one attempt. Retries, proxies, another region and the wording of an error are left to the client.

    The bucket's address depends on the endpoint, the region and its name, so the first object goes by the client too.
    """

    def __init__(self, session: boto3.Session, client: Any, encryption: str, kms_key: str) -> None:
        self._credentials = session.get_credentials()
        self._client = client
        self._bucket: _Bucket | None = None
        self._idle: LifoQueue[pycurl.Curl] = LifoQueue()
        """Each handle keeps its connection open, and serves one thread at a time."""
        asked = {"x-amz-server-side-encryption": encryption, "x-amz-server-side-encryption-aws-kms-key-id": kms_key}
        self._headers = [f"{name}: {value}" for name, value in asked.items() if value]
        # Without a value, this keeps libcurl from calling the body a form.
        self._headers.append("Content-Type:")
        client.meta.events.register("before-parameter-build.s3.PutObject", _note_key)
        client.meta.events.register("before-call.s3.PutObject", self._learn_address)

    def put(self, key: str, data: bytes) -> bool:
        """Returns whether the store has taken the object."""
        if len(data) > _MAX_BYTES or self._bucket is None or self._credentials is None:
            return False
        credentials = self._credentials.get_frozen_credentials()
        md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        headers = [*self._headers, f"Content-MD5: {md5}"]
        if credentials.token:
            headers.append(f"x-amz-security-token: {credentials.token}")

        curl = self._take_handle()
        try:
            curl.setopt(pycurl.URL, self._bucket.url + quote(key))
            curl.setopt(pycurl.AWS_SIGV4, f"aws:amz:{self._bucket.region}:s3")
            curl.setopt(pycurl.USERNAME, credentials.access_key)
            curl.setopt(pycurl.PASSWORD, credentials.secret_key)
            curl.setopt(pycurl.HTTPHEADER, headers)
            curl.setopt(pycurl.POSTFIELDS, data)
            curl.perform_rb()
            return bool(curl.getinfo(pycurl.RESPONSE_CODE) == 200)
        except (pycurl.error, UnicodeError):
            return False
        finally:
            self._idle.put(curl)

    def _take_handle(self) -> pycurl.Curl:
        try:
            return self._idle.get_nowait()
        except Empty:
            return self._new_handle()

    def _new_handle(self) -> pycurl.Curl:
        curl = pycurl.Curl()
        curl.setopt(pycurl.CUSTOMREQUEST, "PUT")
        curl.setopt(pycurl.CONNECTTIMEOUT, self._client.meta.config.connect_timeout)
        curl.setopt(pycurl.TIMEOUT, self._client.meta.config.read_timeout)
        # Evidence goes only where the client would send it: by no proxy of libcurl's, and under the same authorities.
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.CAINFO, get_cert_path(self._client._endpoint.http_session._verify))
        curl.unsetopt(pycurl.CAPATH)
        return curl

    def _learn_address(self, params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
        url, path = params["url"], quote(context["sealcase_key"])
        has_proxy = url.partition(":")[0] in get_environ_proxies(url)
        if url.endswith(path) and not has_proxy:
            region = context.get("signing", {}).get("region") or self._client.meta.region_name
            self._bucket = _Bucket(url.removesuffix(path), region)


def _note_key(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    context["sealcase_key"] = params["Key"]
