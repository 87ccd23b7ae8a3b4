"""Turning any exception of a connector into a message that contains no secret."""

import re
import socket
import ssl
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote

from ..errors import MeterwatchError
from . import limits
from .protocol import CA_FIELD, TransientError

_MAX_MESSAGE_LENGTH = 600
_MIN_TOKEN_LENGTH = 12
_MIN_EMBEDDED_LENGTH = 6
"""A shorter secret is redacted only as a whole word, since the gaps in other words would reveal it."""


def convert_error(error: BaseException) -> MeterwatchError:
    """Return `error` as a `MeterwatchError`. A library's own text is not used, since it may contain a URL."""
    if isinstance(error, MeterwatchError):
        return error
    if isinstance(error, ssl.SSLCertVerificationError):
        problem = f"The server's certificate is not trusted ({error.verify_message.rstrip('.')})"
        return MeterwatchError(f"{problem}. If a private authority issued it, enter that.", CA_FIELD.name)
    if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
        return MeterwatchError(f"The TLS connection failed ({error.reason}); check that the port is one for TLS.")
    if isinstance(error, TimeoutError):
        return TransientError(f"The server did not respond within {limits.TIMEOUT_SECONDS:g} seconds.")
    if isinstance(error, socket.gaierror):
        return TransientError("The server's name was not found; check its spelling and the network.")
    if isinstance(error, OSError | EOFError):
        reason = getattr(error, "strerror", None) or type(error).__name__
        return TransientError(f"The connection failed ({reason}); check the address, and that the server is running.")
    return MeterwatchError(f"The connector failed with an unexpected {type(error).__name__}.")


def redact_secrets(text: str, secrets: Iterable[str]) -> str:
    """Return `text` on one line, without any of `secrets`, their URL-encoded forms, or the tokens in a secret URL."""
    parts = set()
    for secret in secrets:
        tokens = re.split(r"[\s/?&=#@:]+", secret.split("://", 1)[-1].partition("/")[2] if "://" in secret else secret)
        parts |= {secret, secret.strip(), *(token for token in tokens if len(token) >= _MIN_TOKEN_LENGTH)}
    forms = {form for part in parts for form in (part, quote(part, ""), quote_plus(part), unquote(part)) if form}
    for form in sorted(forms, key=len, reverse=True):
        pattern = re.escape(form)
        text = re.sub(pattern if len(form) >= _MIN_EMBEDDED_LENGTH else rf"(?<!\w){pattern}(?!\w)", "***", text)
    return " ".join(text.split())[:_MAX_MESSAGE_LENGTH]
