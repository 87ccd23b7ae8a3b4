"""The private Streamlit names in auth_cookie.py, against cookies that Streamlit's own code writes."""

import random
import time
from functools import partial
from unittest.mock import patch

import pytest
from streamlit.auth_util import set_cookie_with_chunks
from streamlit.web.server.starlette.starlette_app_utils import create_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from pages.components.auth_cookie import read_claims

SECRET = "hunter2" * 5
CLAIMS = {"is_logged_in": True, "email": "kim@school.example"}
LARGE_CLAIMS = CLAIMS | {"groups": random.Random(0).randbytes(4000).hex()}


@pytest.fixture(autouse=True)
def _set_cookie_secret(monkeypatch):
    monkeypatch.setattr("streamlit.secrets", {"auth": {"cookie_secret": SECRET}})


def make_cookies(claims, secret=SECRET):
    values, sign = {}, partial(create_signed_value, secret)
    set_cookie_with_chunks(
        values.__setitem__, sign, USER_COOKIE_NAME, claims, cookie_attr_size=50, max_header_bytes=10**5
    )
    return {name: sign(name, value).decode() for name, value in values.items()}


@pytest.mark.parametrize(("claims", "is_chunked"), [(CLAIMS, False), (LARGE_CLAIMS, True)])
def test_signed_cookie_round_trips(claims, is_chunked):
    cookies = make_cookies(claims)
    assert (len(cookies) > 1) == is_chunked
    assert read_claims(cookies) == claims


def test_absent_unsigned_or_wrongly_signed_cookie_has_no_claims():
    assert read_claims({}) == {}
    assert read_claims({USER_COOKIE_NAME: '{"is_logged_in": true}'}) == {}
    assert read_claims(make_cookies(CLAIMS, "previous secret")) == {}


def test_expired_cookie_has_no_claims():
    with patch("time.time", return_value=time.time() - 32 * 86400):
        cookies = make_cookies(CLAIMS)
    assert read_claims(cookies) == {}
