import pytest

from sealcase.recording.calls import Reply
from sealcase.recording.storage.credentials import in_headers, in_reply

VALUE = "h7Gk2mQp9xWv4ZtLr8Bn"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Location", "https://shop.test/back#access_token={}&state=1"),
        ("Location", "https://shop.test/back?code={}&state=1"),
        ("Location", "/files?private_token={}"),
        ("Link", '<https://shop.test/orders?page=2&access_token={}>; rel="next"'),
    ],
)
def test_a_token_in_a_stored_header_is_learnt(name, value):
    assert list(in_headers(((name, value.format(VALUE)),))) == [VALUE]


@pytest.mark.parametrize("field", ["csrfToken", "client_token", "authentication_token", "sessionId", "access_key"])
def test_a_token_in_a_reply_is_learnt(field):
    assert list(in_reply(Reply(body=f'{{"{field}": "{VALUE}"}}'.encode()))) == [VALUE]


@pytest.mark.parametrize("field", ["nextPageToken", "next_token", "continuationToken", "js-tokens", "code"])
def test_a_place_in_a_list_is_no_secret(field):
    assert in_reply(Reply(body=f'{{"{field}": "{VALUE}"}}'.encode())) == {}
