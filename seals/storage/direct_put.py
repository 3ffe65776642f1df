"""Sends the small pack that comes with a posted run, with botocore's signer and connections but without its client.

A call of the client works out the endpoint, the headers and the answer's fields from the model of the whole S3 API.
For a few kilobytes that takes longer than the request itself, and each posted run would pay for it.
"""

import base64
import hashlib
from typing import Any
from urllib.parse import quote

import boto3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError

_MAX_BYTES = 256 << 10


class DirectPut:
    """Makes one attempt. Retries, another region and the wording of an error are left to the client.

    The bucket's address depends on the endpoint, the region and its name, so the first object goes by the client too.
    """

    def __init__(self, session: boto3.Session, client: Any, encryption: str, kms_key: str) -> None:
        self._credentials = session.get_credentials()
        self._client = client
        self._bucket_url = ""
        asked = {"x-amz-server-side-encryption": encryption, "x-amz-server-side-encryption-aws-kms-key-id": kms_key}
        self._headers = {name: value for name, value in asked.items() if value}
        client.meta.events.register("before-parameter-build.s3.PutObject", _note_key)
        client.meta.events.register("before-call.s3.PutObject", self._learn_address)

    def put(self, key: str, data: bytes) -> bool:
        """Returns whether the store has taken the object."""
        if len(data) > _MAX_BYTES or not self._bucket_url or self._credentials is None:
            return False
        md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        request = AWSRequest("PUT", self._bucket_url + quote(key), {**self._headers, "Content-MD5": md5}, data)
        S3SigV4Auth(self._credentials.get_frozen_credentials(), "s3", self._client.meta.region_name).add_auth(request)
        try:
            # The client's own connections, so that its proxy and certificate authority apply.
            answer = self._client._endpoint.http_session.send(request.prepare())
        except BotoCoreError:
            return False
        return bool(answer.status_code == 200)

    def _learn_address(self, params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
        url, path = params["url"], quote(context["sealcase_key"])
        if url.endswith(path):
            self._bucket_url = url.removesuffix(path)


def _note_key(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    context["sealcase_key"] = params["Key"]
