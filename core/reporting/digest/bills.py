"""The digest's section on bills that need a look."""

from collections.abc import Set

from ...analytics.bills.review import BillStatus
from ...formatting import format_count
from ...service.bill_flags import load_flagged_bills
from ...service.bills import list_billed_meters
from ..bills import describe_flags
from .context import DigestContext
from .message import Item, Section


def build_bills_section(context: DigestContext, delivered_topics: Set[str]) -> Section:
    """Report each recent flag once, the costliest first. An overcharge below `min_alert_cost` is left out."""
    if not list_billed_meters(context.service):
        return Section("Bills to check", [])
    config, flagged, items = context.config, load_flagged_bills(context.service), []
    is_minor = (flagged["excess_cost"].abs() < config.min_alert_cost) & (flagged["status"] != BillStatus.GAP)
    flagged = flagged[flagged["is_recent"] & ~is_minor].sort_values("excess_cost", ascending=False)
    for flag in describe_flags(flagged, config):
        if (topic := f"bill {flag.key}") not in delivered_topics:
            text = flag.text + (f" About {config.prices.format_money(flag.cost)} is at stake." if flag.cost else "")
            link = context.build_link("buildings", view="Bills", meter=config.get_display_name(flag.meter))
            items.append(Item(flag.title, text, link, frozenset({topic})))
    return Section("Bills to check", items, f"{format_count(len(items), 'bill')} to check")
