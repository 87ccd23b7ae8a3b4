"""The digest's sections on readings that did not arrive."""

import hashlib
from collections.abc import Set
from itertools import groupby

import pandas as pd

from ...analytics.overview import find_stale_meters
from ...domain.incident_kind import Kind
from ...formatting import format_count
from .context import DigestContext
from .message import Item, Section


def build_stale_feed_section(context: DigestContext, delivered_topics: Set[str]) -> Section:
    """Report that all readings have stopped. The topic changes weekly, since nothing else can trigger a digest."""
    read_until = context.read_until
    age = context.now - read_until
    overdue = age - pd.Timedelta(days=context.config.stale_after_days)
    topic = f"silent since {read_until.isoformat()}, week {overdue.days // 7}"
    headline = f"no readings for {format_count(age.days, 'day')}"
    text = (
        f"The readings stop on {context.format_date(read_until)} at {read_until:%H:%M}, so nothing since has been "
        "checked. See whether the source, or the export that fills the inbox, still runs."
    )
    item = Item(headline.capitalize(), text, context.build_link("data"), frozenset({topic}))
    is_explained = any(
        each.read_until == read_until for name, each in context.meters.items() if name in context.interrupted_meters
    )
    is_due = overdue > pd.Timedelta(0) and topic not in delivered_topics and not is_explained
    return Section("The feed has gone silent", [item] if is_due else [], headline)


def build_stale_meters_section(context: DigestContext, delivered_topics: Set[str]) -> Section:
    """Report stale meters that have no open "no data" incident, such as those too new to be evaluated."""
    incidents = (record.incident for record in context.ledger.records)
    reported_meters = {incident.meter for incident in incidents if incident.kind == Kind.NO_DATA and incident.is_open}
    reported_meters |= context.interrupted_meters
    is_enabled = context.meters and Kind.NO_DATA not in context.config.muted_kinds
    stale = {
        topic: meter
        for meter in (find_stale_meters(context.meters, context.config.stale_after_days) if is_enabled else [])
        if meter.name not in reported_meters
        and (topic := f"quiet since {meter.read_until.isoformat()}: {meter.name}") not in delivered_topics
    }
    items = []
    for day, group in groupby(stale, lambda topic: stale[topic].read_until.date()):
        topics, since = list(group), context.format_date(day)
        title = context.join_meter_names([stale[topic].name for topic in topics])
        text = f"No readings since {since}. Check the meter's connection, and that it is still in the export."
        items.append(Item(title, text, context.build_link(), frozenset(topics)))
    return Section("Gone quiet", items, f"{format_count(len(stale), 'meter')} gone quiet")


def build_sources_section(context: DigestContext, delivered_topics: Set[str]) -> Section:
    """Report each failing source once until it has recovered, even if its error changes."""
    link = context.build_link("settings", section="Sources")
    items = [
        Item(source.name, source.state.error, link, frozenset({topic}))
        for source in context.failing_sources
        if (topic := f"source {source.id} failing since {source.state.failing_since}") not in delivered_topics
    ]
    return Section("Failing sources", items, f"{format_count(len(items), 'source')} failing")


def build_problems_section(context: DigestContext, delivered_topics: Set[str]) -> Section:
    """Report the errors of the daily run, whose output is unattended."""
    source_problems = {source.problem for source in context.failing_sources}
    texts = (text for text in context.problems if text not in source_problems)
    problems = {f"problem {hashlib.sha256(text.encode()).hexdigest()[:16]}": text for text in texts}
    items = [
        Item("Left out of this run", text, context.build_link("data"), frozenset({topic}))
        for topic, text in problems.items()
        if topic not in delivered_topics
    ]
    return Section("Problems with the data", items, f"{format_count(len(items), 'problem')} with the data")
