"""Certificate verification, for every connector that uses TLS."""

import ssl

from ..errors import MeterwatchError
from ..io.http import create_default_ssl_context
from .protocol import CA_FIELD, Request


def create_ssl_context(request: Request) -> ssl.SSLContext:
    """Return a context that trusts only the authority in `CA_FIELD`, or else the system's and the public ones."""
    if not (ca_certificate := request.values.get(CA_FIELD.name)):
        return create_default_ssl_context()
    try:
        return ssl.create_default_context(cadata=ca_certificate)
    except (ssl.SSLError, TypeError, ValueError):
        message = f"{CA_FIELD.label} must be a PEM certificate, which starts with -----BEGIN CERTIFICATE-----."
        raise MeterwatchError(message, CA_FIELD.name) from None
