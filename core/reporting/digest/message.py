"""The structure of a digest, and its rendering as HTML and plain text."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..templating import render_template


@dataclass(frozen=True)
class Item:
    title: str
    text: str
    link: str
    topics: frozenset[str] = frozenset()
    """Keys that are stored for each recipient on delivery, to prevent repeats. Their format must not change."""


@dataclass(frozen=True)
class Section:
    heading: str
    items: Sequence[Item]
    headline: str = ""
    """Its part of the subject line. A section without one does not trigger a digest."""
    max_items: int = 6
    """Further items are only counted, so that the message fits a phone."""
    is_urgent: bool = False
    """It precedes the other sections."""


@dataclass(frozen=True)
class Message:
    subject: str
    html: str
    text: str
    topics: frozenset[str]


def render_message(site_name: str, sections: Sequence[Section], overview_link: str, footnote: str) -> Message | None:
    """Return None unless one of `sections` has items and a headline."""
    sections = sorted((each for each in sections if each.items), key=lambda each: not each.is_urgent)
    headlines = [section.headline for section in sections if section.headline]
    if not headlines:
        return None
    html, text = (
        render_template(name, sections=sections, overview_link=overview_link, footnote=footnote)
        for name in ("digest.html", "digest.txt")
    )
    topics = frozenset(topic for section in sections for item in section.items for topic in item.topics)
    return Message(" ".join(f"{site_name}: {'; '.join(headlines)}".split()), html, text, topics)
