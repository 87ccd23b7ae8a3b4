"""A recipient of the digest."""

import hashlib
import re
from dataclasses import dataclass
from urllib.parse import quote

from ..errors import MeterwatchError

# Only a URL in which every part is recognized can be split, since any other part might be a secret.
_MAIL_URL = re.compile(
    r"(?P<account>mailtos?://[\w.%+~-]+):[^@/?#]*(?P<server>@[\w.-]+(:\d+)?/?([?&](to|from|smtp|mode)=[\w.%+~@,-]*)*)"
)


@dataclass(frozen=True)
class Recipient:
    """It holds no secret. Its Apprise URL is in the secret store or in an environment variable."""

    name: str
    key: str
    """Identifies its deliveries, and stays the same when its password changes."""
    secret_id: str = ""
    """The URL's id in the secret store."""
    url_variable: str = ""
    """The environment variable that holds the URL, in place of the secret store."""
    mail_url: str = ""
    """The URL of an e-mail recipient without its password, so that only the password has to be entered again."""
    person: str = ""
    """If set, it receives only what concerns the buildings whose `people` include this."""

    def __post_init__(self) -> None:
        # The values are not shown, since a secret may have been entered by mistake.
        if not re.fullmatch("[0-9a-f]*", self.secret_id):
            raise MeterwatchError("secret_id must be hexadecimal.", "secret_id")
        if not re.fullmatch("([A-Z_][A-Z0-9_]*)?", self.url_variable):
            raise MeterwatchError(
                "url_variable must be the name of an environment variable in upper case, such as DIGEST_URL.",
                "url_variable",
            )

    def build_url(self, secret: str) -> str:
        """Return the URL for `secret`, which is the password if there is a `mail_url`, and otherwise the whole URL."""
        return self.mail_url.replace("@", f":{quote(secret, safe='')}@", 1) if self.mail_url else secret


def strip_mail_password(url: str) -> str:
    """Return an e-mail `url` without its password, or "" for any other URL."""
    return match["account"] + match["server"] if (match := _MAIL_URL.fullmatch(url)) else ""


def derive_recipient_key(url: str) -> str:
    return stretch_key(hashlib.sha256(url.encode()).hexdigest()[:16])


def stretch_key(format_1_key: str) -> str:
    """Return a slow hash of `format_1_key`, a fast hash against which a backup's reader could test passwords."""
    return hashlib.scrypt(format_1_key.encode(), salt=b"meterwatch recipient", n=2**14, r=8, p=1, dklen=8).hex()
