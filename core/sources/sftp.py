"""The files of one directory on an SFTP server, which is identified by the host key stored at set-up."""

import base64
import io
import logging
import posixpath
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Timer
from typing import Any

import paramiko
from paramiko.ssh_exception import IncompatiblePeer

from ..errors import MeterwatchError
from . import limits
from .file_names import PATTERNS_FIELD, is_selected, sanitize_file_name
from .protocol import Field, Request, SetUp, SourceFile, TransientError

FIELDS = (
    Field("host", "Host", is_destination=True),
    Field("port", "Port", "port", default="22", is_destination=True),
    Field("user", "User name", is_destination=True),
    Field("password", "Password", help="Or the passphrase of the private key.", is_required=False, is_secret=True),
    Field(
        "private_key", "Private key", "multiline", help="In OpenSSH or PEM format.", is_required=False, is_secret=True
    ),
    Field("directory", "Directory", default=".", help="Absolute, or relative to the user's home directory."),
    PATTERNS_FIELD,
    Field("host_key", "Host key", "pinned", is_destination=True),
)
RECENT_SECONDS = 3600
"""A file modified more recently may still be growing. This allows for a server's clock that is slow."""
SETTLE_SECONDS = 3.0
"""How long the size and modification time of a recent file must stay the same."""
_CHUNK_BYTES = 32_768

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class _Client(paramiko.SFTPClient):
    """Lists names that are not UTF-8. In paramiko, one such name fails the whole listing."""

    def _request(self, *arguments: Any) -> Any:
        response_type, message = super()._request(*arguments)  # type: ignore[misc]
        message.get_text = lambda: message.get_string().decode(errors="surrogateescape")
        return response_type, message


def set_up(request: Request) -> SetUp:
    """Read the host key. No credentials are sent until the user has accepted it."""
    with _open_transport(request) as transport, _limit_handshake(transport):
        key = _exchange_keys(request, transport)
    notes = [f"The server's {key.get_name()} key has the fingerprint {key.fingerprint}. Compare it with its owner's."]
    if request.values.get("host_key") not in (None, "", _format_key(key)):
        notes.append("It differs from the stored key. Save it only if the server's owner confirms the change.")
    return SetUp(notes, pinned={"host_key": _format_key(key)})


def fetch_files(request: Request) -> Iterator[SourceFile]:
    with _open_transport(request) as transport:
        client = _open_client(request, transport)
        files = _list_new_files(request, client)
        listed_at = time.monotonic()
        for name, listed in files:
            request.raise_if_cancelled()
            if (listed.st_mtime or 0) > time.time() - RECENT_SECONDS:
                _wait_until(request, listed_at + SETTLE_SECONDS)
            if file := _download_file(request, client, name, listed):
                yield file


def _wait_until(request: Request, monotonic_time: float) -> None:
    request.cancelled.wait(max(0, monotonic_time - time.monotonic()))


@contextmanager
def _open_transport(request: Request) -> Iterator[paramiko.Transport]:
    address = request.values["host"], int(request.values["port"])
    try:
        with (
            socket.create_connection(address, limits.TIMEOUT_SECONDS) as connection,
            closing(paramiko.Transport(connection)) as transport,
        ):
            transport.set_keepalive(30)  # the connection is idle while a file is imported
            yield transport
    except IncompatiblePeer as error:
        raise MeterwatchError(f"The server offers only obsolete or unknown algorithms ({error}).", "host") from None
    except (paramiko.SSHException, paramiko.SFTPError) as error:
        raise TransientError(f"The SFTP session failed ({error}). Check the host and the port.") from None


@contextmanager
def _limit_handshake(transport: paramiko.Transport) -> Iterator[None]:
    """Close `transport` after the timeout. paramiko has none for some steps, and reports others as a refused login."""
    transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = 2 * limits.TIMEOUT_SECONDS
    deadline = time.monotonic() + limits.TIMEOUT_SECONDS
    timer = Timer(limits.TIMEOUT_SECONDS, transport.close)
    timer.start()
    try:
        yield
    except Exception:
        if time.monotonic() >= deadline:
            raise TimeoutError from None
        raise
    finally:
        timer.cancel()


def _format_key(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {base64.b64encode(key.asbytes()).decode()}"


def _exchange_keys(request: Request, transport: paramiko.Transport) -> paramiko.PKey:
    """Return the host key. The stored key's type is preferred, so that a server may add a key of another."""
    key_type = request.values.get("host_key", "").partition(" ")[0].replace("ssh-rsa", "rsa-sha2")
    options = transport.get_security_options()
    options.key_types = sorted(options.key_types, key=lambda each: not each.startswith(key_type))
    transport.start_client()
    return transport.get_remote_server_key()


def _open_client(request: Request, transport: paramiko.Transport) -> _Client:
    with _limit_handshake(transport):
        key = _exchange_keys(request, transport)
        if _format_key(key) != request.values["host_key"]:
            message = (
                f"The server's host key has changed to {key.fingerprint}, so no credentials were sent. If its owner "
                "confirms that fingerprint, edit the source and connect again."
            )
            raise MeterwatchError(message, "host_key")
        _authenticate(request, transport)
        channel = transport.open_session()
        channel.settimeout(limits.TIMEOUT_SECONDS)
        channel.invoke_subsystem("sftp")
        return _Client(channel)


def _authenticate(request: Request, transport: paramiko.Transport) -> None:
    """Use only the source's own credentials, never an SSH agent or this machine's keys."""
    user, password, private_key = (request.values[name] for name in ("user", "password", "private_key"))
    if not (password or private_key):
        raise MeterwatchError("Enter a password or a private key.", "password")
    with suppress(paramiko.AuthenticationException):
        if private_key:
            transport.auth_publickey(user, _parse_private_key(private_key, password))
        if password and not transport.is_authenticated():  # a server may require both
            transport.auth_password(user, password)
    if not transport.is_active():
        raise TransientError("The server closed the connection during the login.")
    if not transport.is_authenticated():
        parameter = "private_key" if private_key else "password"
        raise MeterwatchError(f"The server refused the user name or the {parameter.replace('_', ' ')}.", parameter)


def _parse_private_key(text: str, passphrase: str) -> paramiko.PKey:
    for key_class in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(Exception):  # a key of another type raises any of several
            return key_class.from_private_key(io.StringIO(text.strip() + "\n"), passphrase or None)
    message = (
        "The private key cannot be read. Paste a whole Ed25519, ECDSA or RSA key in OpenSSH format, and enter its "
        "passphrase, if it has one, as the password."
    )
    raise MeterwatchError(message, "private_key")


def _build_path(request: Request, name: str = "") -> bytes:
    directory = request.values["directory"]
    relative = "." + directory[1:] if directory.partition("/")[0] == "~" else directory  # SFTP does not expand ~
    return posixpath.join(relative, name).encode(errors="surrogateescape")


def _build_key(name: str, attributes: paramiko.SFTPAttributes) -> str:
    return f"{name!a} {attributes.st_size} {attributes.st_mtime}"


def _list_new_files(request: Request, client: _Client) -> list[tuple[str, paramiko.SFTPAttributes]]:
    """Return the selected files that were modified since the start of the backfill and not imported, oldest first."""
    try:
        entries = client.listdir_attr(_build_path(request))  # type: ignore[arg-type]
    except (FileNotFoundError, PermissionError) as error:
        problem = "does not exist" if isinstance(error, FileNotFoundError) else "is not readable by this user"
        raise MeterwatchError(f"The directory {request.values['directory']} {problem}.", "directory") from None
    files = []
    for attributes in entries:
        if not is_selected(request, name := attributes.filename):
            continue
        if stat.S_ISLNK(attributes.st_mode or 0):
            with suppress(FileNotFoundError, PermissionError):
                attributes = client.stat(_build_path(request, name))
        is_file = stat.S_IFMT(attributes.st_mode or 0) in (0, stat.S_IFREG) and attributes.st_size != 0
        is_recent = not attributes.st_mtime or attributes.st_mtime >= request.start.timestamp()
        if is_file and is_recent and _build_key(name, attributes) not in request.imported_keys:
            files.append((name, attributes))
    return sorted(files, key=lambda file: (file[1].st_mtime or 0, file[0]))


def _download_file(request: Request, client: _Client, name: str, listed: paramiko.SFTPAttributes) -> SourceFile | None:
    """Return None if the file has changed or gone since it was listed. The next fetch lists it again."""
    path, key, safe_name = _build_path(request, name), _build_key(name, listed), sanitize_file_name(name)
    try:
        limits.validate_size(safe_name, listed.st_size or 0)
        with client.open(path, "rb") as file:
            file.prefetch(listed.st_size or 0)
            content = limits.join_chunks(request, safe_name, iter(lambda: file.read(_CHUNK_BYTES), b""))
        is_complete = listed.st_size in (None, len(content)) and _build_key(name, client.stat(path)) == key
    except FileNotFoundError:
        return None
    except PermissionError:
        return SourceFile(safe_name, key=key, error=f"{safe_name} is not readable by this user.")
    except MeterwatchError as error:
        return SourceFile(safe_name, key=key, error=str(error))
    except TimeoutError:
        raise
    except OSError as error:
        client.stat(".")  # raises if the connection failed, not just this file
        return SourceFile(safe_name, key=key, error=f"The server could not read {safe_name} ({error}).")
    return SourceFile(safe_name, content, key) if is_complete else None
