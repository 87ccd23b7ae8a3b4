"""Decode Streamlit's identity cookie. This is the only module that imports private Streamlit names.

`st.user` exists only during a script run, and Streamlit has no public API for the user of a download or an upload.
So requirements.txt bounds Streamlit's version, and tests/pages/test_auth_cookie.py checks these names.
"""

import json
from collections.abc import Mapping
from typing import Any

import streamlit as st
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME


def read_claims(cookies: Mapping[str, str]) -> Mapping[str, Any]:
    """Return the claims in `cookies`. They are empty if the identity cookie is absent, expired or wrongly signed."""

    def decode_cookie(name: str) -> bytes | None:
        return decode_signed_value(st.secrets["auth"]["cookie_secret"], name, cookies.get(name, ""))

    return dict(json.loads(get_cookie_with_chunks(decode_cookie, USER_COOKIE_NAME) or "{}"))
