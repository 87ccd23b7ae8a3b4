"""A site's recipients, and the secret URL of each."""

import os
import uuid
from dataclasses import replace
from typing import TYPE_CHECKING

from ..domain.recipient import Recipient, derive_recipient_key, strip_mail_password
from ..errors import MeterwatchError, require
from ..storage import sites
from .site_service import SiteService

if TYPE_CHECKING:
    from apprise import NotifyBase


def add_recipient(service: SiteService, url: str, name: str = "", key: str = "", person: str = "") -> Recipient:
    """Store a recipient. It replaces the one with `key`, or one whose `url` differs at most in its mail password.

    `name` defaults to the mailboxes or the service's name, since the rest of `url` may be secret. An empty
    `person` keeps that of the replaced recipient, so that a new password does not widen its scope.
    """
    service.require_writable()
    notifier = create_notifier(url := url.strip())
    mailboxes = [target[1] for target in notifier.targets] if notifier.service_name == "E-Mail" else []  # type: ignore[attr-defined]
    name = name.strip() or ", ".join(mailboxes) or str(notifier.service_name)
    recipient = Recipient(name, key or derive_recipient_key(url), uuid.uuid4().hex, mail_url=strip_mail_password(url))
    for other in () if key else service.load_config().recipients:
        if (recipient.mail_url and recipient.mail_url == other.mail_url) or find_url(service, other) == url:
            recipient = replace(recipient, key=other.key)
    service.database.secrets.write_secret(recipient.secret_id, url)
    return _store_recipient(service, recipient, person)


def add_variable_recipient(service: SiteService, url_variable: str, name: str = "", person: str = "") -> Recipient:
    """Store a recipient whose URL is read from the environment variable `url_variable` for each message."""
    require(url_variable := url_variable.strip(), "url_variable", "the name of an environment variable", "")
    recipient = Recipient(name.strip() or url_variable, f"${url_variable}", url_variable=url_variable)
    return _store_recipient(service, recipient, person)


def set_person(service: SiteService, recipient: Recipient, person: str) -> None:
    """Limit `recipient` to the buildings that list `person`. An empty `person` removes the limit."""
    with service.begin_write() as transaction:
        config = sites.read_config(transaction)
        updated = (replace(each, person=person) if each.key == recipient.key else each for each in config.recipients)
        sites.write_config(transaction, replace(config, recipients=tuple(updated)))


def set_secret(service: SiteService, recipient: Recipient, secret: str) -> None:
    """Store the password of `recipient` if it has a `mail_url`, and otherwise its URL. Its deliveries are kept."""
    require(secret, "secret", "a password or a URL", secret)
    add_recipient(service, recipient.build_url(secret), recipient.name, recipient.key)


def remove_recipient(service: SiteService, recipient: Recipient) -> None:
    _replace_recipient(service, recipient.key)


def find_url(service: SiteService, recipient: Recipient) -> str | None:
    if recipient.url_variable:
        return os.environ.get(recipient.url_variable, "").strip() or None
    return service.database.secrets.read_secret(recipient.secret_id)


def list_missing_secrets(service: SiteService) -> list[str]:
    """Return a message for each recipient whose URL is not available, as after a restore on another machine."""
    return [format_missing_secret(each) for each in service.load_config().recipients if not find_url(service, each)]


def format_missing_secret(recipient: Recipient) -> str:
    if recipient.url_variable:
        return f"{recipient.name} gets no digest until the environment variable {recipient.url_variable} is set."
    secret = "password" if recipient.mail_url else "address, with its password or token,"
    return f"{recipient.name} gets no digest until its {secret} is entered again in the site's alert settings."


def create_notifier(url: str) -> "NotifyBase":
    from apprise import Apprise

    notifier = Apprise.instantiate(url)
    if notifier is None and url.lower().startswith(("http://", "https://")):
        suffix = "s" * url.lower().startswith("https")
        raise MeterwatchError(
            f"url is not a Slack or Teams webhook. To post JSON to any other, write json{suffix}:// in place of "
            f"http{suffix}://. For Mattermost, write mmost{suffix}://server/token, without /hooks.",
            "url",
        )
    if notifier is None:
        raise MeterwatchError(
            "url is not an address that Apprise supports. Use one such as "
            "mailtos://user:password@smtp.example.org?to=you@example.org, or the URL of a Slack or Teams webhook.",
            "url",
        )
    return notifier


def _store_recipient(service: SiteService, recipient: Recipient, person: str) -> Recipient:
    stored_people = {each.key: each.person for each in service.load_config().recipients}
    recipient = replace(recipient, person=person.strip() or stored_people.get(recipient.key, ""))
    _replace_recipient(service, recipient.key, recipient)
    return recipient


def _replace_recipient(service: SiteService, key: str, replacement: Recipient | None = None) -> None:
    """Replace, add or remove the recipient with `key`. Its previous secret is deleted after the commit."""
    with service.begin_write() as transaction:
        config = sites.read_config(transaction)
        previous = {each.key: each for each in config.recipients}
        recipients = tuple(filter(None, (previous | {key: replacement}).values()))
        sites.write_config(transaction, replace(config, recipients=recipients))
    if key in previous:
        service.database.secrets.delete_secret(previous[key].secret_id)
