"""Composition of digests, and their delivery through Apprise."""

from collections.abc import Callable, Sequence, Set

import pandas as pd

from ...domain.recipient import Recipient
from ...errors import MeterwatchError
from ...service.recipients import find_url, format_missing_secret
from ...service.site_service import SiteService
from .bills import build_bills_section
from .channels import send_to_url
from .context import DigestContext, join_names, load_digest_context
from .holiday import build_holiday_section
from .incidents import build_fixes_section, build_incident_sections
from .message import Item, Message, Section, render_message
from .missing_data import (
    build_problems_section,
    build_sources_section,
    build_stale_feed_section,
    build_stale_meters_section,
)

_INTERVAL_DAYS = {"daily": 1, "weekly": 7}


def preview_digest(service: SiteService, now: pd.Timestamp | None = None, person: str = "") -> Message | None:
    """Return a digest of what any recipient with `person` has not been sent, or None if there is nothing."""
    context = load_digest_context(service, now)
    topic_sets = [service.get_delivered_topics(each) for each in context.config.recipients if each.person == person]
    return _compose_digest(context.restrict_to(person), set.intersection(*topic_sets) if topic_sets else set())


def send_digests(
    service: SiteService,
    on_failure: Callable[[str], None],
    now: pd.Timestamp | None = None,
    problems: Sequence[str] = (),
) -> list[Recipient]:
    """Send a digest to each recipient who is due one and has undelivered topics. Return those who received it.

    Topics are recorded only after delivery, so a failed digest is retried by the next run.
    """
    context, notified = load_digest_context(service, now, problems), []
    interval_days = _INTERVAL_DAYS[context.config.digest_frequency]
    for recipient in context.config.recipients:
        if not (url := find_url(service, recipient)):
            on_failure(format_missing_secret(recipient))
            continue
        last_sent_at = service.get_last_delivery_time(recipient)
        if last_sent_at and 0 <= (context.now.date() - last_sent_at.date()).days < interval_days:
            continue
        try:
            recipient_context = context.restrict_to(recipient.person)
        except MeterwatchError as error:
            on_failure(f"{recipient.name} gets no digest. {error}")
            continue
        if message := _compose_digest(recipient_context, service.get_delivered_topics(recipient)):
            try:
                _send_message(message, recipient, url)
            except MeterwatchError as error:
                on_failure(f"{error} The next run will try again.")
                continue
            service.record_delivery(recipient, message.topics, context.now)
            notified.append(recipient)
    return notified


def send_test_message(service: SiteService, recipient: Recipient) -> None:
    service.require_writable()
    if not (url := find_url(service, recipient)):
        raise MeterwatchError(format_missing_secret(recipient))
    context = load_digest_context(service, None)
    link, frequency = context.build_link(), context.config.digest_frequency
    text = f"The digest of {service.name} will arrive here, {frequency} at most, when there is news."
    section = Section("Test", [Item("It works", text, link)], "test message")
    if message := render_message(service.name, [section], link, "Sent by Meterwatch."):
        _send_message(message, recipient, url)


def _compose_digest(context: DigestContext, delivered_topics: Set[str]) -> Message | None:
    sections = [
        build_sources_section(context, delivered_topics),
        build_stale_feed_section(context, delivered_topics),
        *build_incident_sections(context, delivered_topics),
        build_bills_section(context, delivered_topics),
        build_fixes_section(context, delivered_topics),
        build_stale_meters_section(context, delivered_topics),
        build_problems_section(context, delivered_topics),
        build_holiday_section(context, delivered_topics),
    ]
    read_until = context.read_until
    footnote = f"Readings up to {context.format_date(read_until)}, {read_until:%H:%M}." if context.meters else ""
    config = context.config
    if any(config.get_prices(name).is_default(each.commodity, each.unit) for name, each in context.meters.items()):
        footnote += " Costs use default prices."
    if context.service.is_restricted:
        footnote += f" This covers {join_names(list(config.buildings))}."
    return render_message(context.service.name, sections, context.build_link(), footnote.strip())


def _send_message(message: Message, recipient: Recipient, url: str) -> None:
    # Apprise's error details may contain the URL, so they are not passed on.
    if not send_to_url(message, url):
        raise MeterwatchError(
            f"The message to {recipient.name} could not be sent; check its address and password, and that its server "
            "can be reached."
        )
