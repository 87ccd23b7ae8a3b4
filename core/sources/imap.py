"""The attachments that named senders mail to an IMAP mailbox. No message is changed, moved or marked as read."""

import email
import email.policy
import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from email.message import Message
from email.utils import getaddresses

from imapclient import IMAPClient, exceptions

from ..errors import MeterwatchError
from ..formatting import format_count
from . import limits
from .file_names import PATTERNS_FIELD, is_selected, sanitize_file_name
from .protocol import CA_FIELD, Field, Request, SetUp, SourceFile, TransientError
from .tls import create_ssl_context

FIELDS = (
    Field("host", "Host", is_destination=True),
    Field("port", "Port", "port", default="993", help="A port for IMAP over TLS.", is_destination=True),
    Field("user", "User name", is_destination=True),
    Field("password", "Password", help="Gmail needs an app password.", is_secret=True),
    Field("senders", "Senders", "list", help="One email address a line. Mail from anyone else is ignored."),
    Field("folder", "Folder", default="INBOX"),
    PATTERNS_FIELD,
    CA_FIELD,
)
PAGE_SIZE = 200
"""The number of messages whose headers are requested at once."""
_HEADERS = "BODY.PEEK[HEADER.FIELDS (FROM AUTHENTICATION-RESULTS)]"
_ADDRESS_PATTERN = re.compile(r"[\w.!#$%&'+/=?^`{|}~-]+@[\w.-]+", re.ASCII)

# At the debug level, IMAPClient logs the traffic.
logging.getLogger("imapclient").setLevel(logging.CRITICAL)


def set_up(request: Request) -> SetUp:
    senders = _parse_senders(request)
    with _open_folder(request) as (client, _):
        message_count = format_count(len(_search_messages(request, client, senders)), "message")
    return SetUp([f"Signed in. {request.values['folder']} has {message_count} to check for attachments."])


def fetch_files(request: Request) -> Iterator[SourceFile]:
    """A key is `<message key> <attachment index>/<attachment count>`, so a finished message needs no download."""
    senders = _parse_senders(request)
    # A message must be read again when the selection changes.
    selection = hashlib.sha256(repr((sorted(senders), request.values[PATTERNS_FIELD.name])).encode()).hexdigest()[:8]
    imported_counts = Counter((key.partition(" ")[0], key.rpartition("/")[2]) for key in request.imported_keys)
    finished = {message_key for (message_key, total), count in imported_counts.items() if total == str(count)}
    with _open_folder(request) as (client, uid_validity):
        keys = {uid: f"{selection}:{uid_validity}:{uid}" for uid in _search_messages(request, client, senders)}
        uids = [uid for uid, key in keys.items() if key not in finished]
        for offset in range(0, len(uids), PAGE_SIZE):
            page = uids[offset : offset + PAGE_SIZE]
            summaries = client.fetch(page, [_HEADERS, "RFC822.SIZE"])
            for uid in filter(summaries.__contains__, page):  # another client may have deleted a message
                request.raise_if_cancelled()
                files = _fetch_attachments(request, client, uid, summaries[uid], senders)
                for index, (name, content, error) in enumerate(files):
                    if (key := f"{keys[uid]} {index}/{len(files)}") not in request.imported_keys:
                        yield SourceFile(name, content, key, error=error)


def _parse_senders(request: Request) -> set[str]:
    senders = set()
    for line in request.get_list("senders"):
        addresses = _parse_addresses([line.replace(";", ",")])
        if not (addresses and all(map(_ADDRESS_PATTERN.fullmatch, addresses))):
            raise MeterwatchError(f"A sender must be an address such as data@example.org, not {line!r}.", "senders")
        senders |= addresses
    return senders


def _parse_addresses(headers: list[str]) -> set[str]:
    return {address.lower() for _, address in getaddresses(headers) if "@" in address}


@contextmanager
def _open_folder(request: Request) -> Iterator[tuple[IMAPClient, int]]:
    """Yield a client that has the folder open read-only, and the folder's UIDVALIDITY."""
    host, port, context = request.values["host"], int(request.values["port"]), create_ssl_context(request)
    try:
        client = IMAPClient(host, port, ssl_context=context, timeout=limits.TIMEOUT_SECONDS)
        try:
            _log_in(client, request.values["user"], request.values["password"])
            yield client, _select_folder(client, request.values["folder"])
        finally:
            with suppress(OSError):
                client.shutdown()  # LOGOUT would wait for a server that has stopped responding
    except exceptions.IMAPClientError as error:
        raise TransientError(f"The IMAP session failed ({error}).") from None


def _log_in(client: IMAPClient, user: str, password: str) -> None:
    try:
        # LOGIN is the more widely supported, but takes only ASCII.
        (client.login if (user + password).isascii() else client.plain_login)(user, password)
    except exceptions.LoginError as error:
        if isinstance(error.__context__, exceptions.IMAPClientAbortError) or "[UNAVAILABLE]" in str(error):
            raise TransientError("The mail server is unavailable, or closed the connection during the login.") from None
        message = (
            "The mail server refused the user name or the password. Gmail needs an app password, and Microsoft 365 "
            "accepts no password: forward its mail to another mailbox."
        )
        raise MeterwatchError(message, "password") from None


def _select_folder(client: IMAPClient, folder: str) -> int:
    try:
        return int(client.select_folder(folder, readonly=True)[b"UIDVALIDITY"])
    except exceptions.IMAPClientAbortError:
        raise
    except exceptions.IMAPClientError:
        names = ", ".join(sorted(name for _, _, name in client.list_folders())[:20])
        raise MeterwatchError(f"The folder {folder} cannot be opened. The mailbox has: {names}.", "folder") from None


def _search_messages(request: Request, client: IMAPClient, senders: set[str]) -> list[int]:
    """Return UIDs in order of arrival. FROM matches any substring, and SINCE ignores the time zone."""
    first_day = (request.start - timedelta(days=1)).date()
    return sorted(
        {uid for sender in senders for uid in client.search(["UNDELETED", "SINCE", first_day, "FROM", sender])}
    )


def _fetch_attachments(
    request: Request, client: IMAPClient, uid: int, summary: dict[bytes, bytes], senders: set[str]
) -> list[tuple[str, bytes, str]]:
    """Return the name, content and error of each selected attachment, or one entry without content."""
    header_bytes = next((value for item, value in summary.items() if item.startswith(b"BODY[")), None)
    headers = email.message_from_bytes(header_bytes or b"")
    authors = _parse_addresses([str(each) for each in headers.get_all("From", [])])
    name = f"Message {uid}"
    if not (authors and authors <= senders):
        return [(name, b"", "")]
    name += f" from {min(authors)}"
    # The receiving server prepends its result, so any later one may be the sender's own.
    if re.search(r"\bdmarc\s*=\s*fail\b", str(headers.get("Authentication-Results", "")), re.IGNORECASE):
        return [(name, b"", f"{name} failed the DMARC check, so its sender may be forged. Delete or move it.")]
    try:
        limits.validate_size(name, int(summary[b"RFC822.SIZE"]))
    except MeterwatchError as error:
        return [(name, b"", str(error))]
    content = client.fetch([uid], ["BODY.PEEK[]"]).get(uid, {}).get(b"BODY[]")
    if content is None:
        return []
    try:
        attachments = list(_iter_attachments(request, email.message_from_bytes(content, policy=email.policy.default)))
    except Exception:  # the header parser raises several types for malformed input
        return [(name, b"", f"{name} is malformed. Ask for it to be sent again, and delete or move it.")]
    return attachments or [(name, b"", "")]


def _iter_attachments(request: Request, message: Message) -> Iterator[tuple[str, bytes, str]]:
    for part in message.walk():
        name = sanitize_file_name(part.get_filename() or "")
        if name and is_selected(request, name) and isinstance(content := part.get_payload(decode=True), bytes):
            yield name, content, ""
