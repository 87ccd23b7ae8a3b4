"""Sending a message through Apprise, in the markup that each service renders."""

import re

from ...service.recipients import create_notifier
from .message import Message

# Teams accepts 28 KB a message, and Apprise would split at 1,000 characters. The margin is for JSON escapes.
_TEAMS_MAX_LENGTH = 12_000
_MATTERMOST_MENTION = re.compile(r"(?<!\w)@(?=\w)")


def send_to_url(message: Message, url: str) -> bool:
    """Return whether the service at the Apprise `url` accepted `message`."""
    from apprise import Apprise, NotifyFormat, OverflowMode
    from apprise.conversion import commonmark_headings_to_bold, html_to_markdown, text_to_markdown
    from apprise.plugins.mattermost import NotifyMattermost
    from apprise.plugins.slack import NotifySlack
    from apprise.plugins.workflows import NotifyWorkflows

    notifier = create_notifier(url)
    notifier.overflow_mode = OverflowMode.SPLIT
    title, body, body_format = message.subject, message.html, NotifyFormat.HTML
    if isinstance(notifier, NotifyMattermost):
        # It renders Markdown, though Apprise lists it as plain text. A word joiner stops "@all" from notifying anyone.
        notifier.notify_format = NotifyFormat.MARKDOWN
        title, body = (_MATTERMOST_MENTION.sub("@\u2060", text) for text in (title, body))
    elif isinstance(notifier, NotifyWorkflows):
        # An Adaptive Card renders Markdown in its title too, and has no headings.
        notifier.body_maxlen = _TEAMS_MAX_LENGTH
        title = text_to_markdown(title)  # type: ignore[no-untyped-call]
        body = commonmark_headings_to_bold(html_to_markdown(body))  # type: ignore[no-untyped-call]
        body_format = NotifyFormat.MARKDOWN
    elif isinstance(notifier, NotifySlack) or notifier.resolve_format(None) == NotifyFormat.TEXT:
        # Slack's markup has no escape character, and Apprise's conversion of HTML to plain text drops the links.
        body, body_format = message.text, NotifyFormat.TEXT
    return bool(Apprise(notifier).notify(body, title, body_format=body_format))
