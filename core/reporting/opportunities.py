"""Opportunities as text: their amounts and totals, and the report's section."""

from collections.abc import Sequence

from ..domain.config import SiteConfig
from ..domain.opportunity import Opportunity
from ..domain.tariff import Prices
from ..formatting import format_amount, format_count, format_date, format_range, round_significant
from ..service.opportunities import list_opportunities
from ..service.site_service import SiteService
from .key_figures import KeyFigure
from .panels import ListItem, Panel

DEFAULT_PRICES_NOTE = "Costs and CO₂ use round default figures, not those on the bill."


def format_title(opportunity: Opportunity, config: SiteConfig) -> str:
    return f"{config.get_display_name(opportunity.meter)}: {opportunity.headline[0].lower()}{opportunity.headline[1:]}"


def format_yearly_cost(cost: float | None, prices: Prices) -> str:
    return "No price" if cost is None else prices.format_money(cost)


def build_amount_figures(opportunities: Sequence[Opportunity], prices: Prices) -> list[KeyFigure]:
    """Return the total cost and CO2 of `opportunities`, each with the sum of their ranges."""

    def sum_with_range(amounts: Sequence[float | None]) -> list[float]:
        pairs = zip(opportunities, amounts, strict=True)
        rows = [(amount, *each.scale_to_range(amount)) for each, amount in pairs if amount is not None]
        return [sum(column) for column in zip(*rows, strict=True)]

    figures, explanation = [], "The range runs from a cautious to an ambitious view of what can be reached."
    if costs := sum_with_range([each.yearly_cost for each in opportunities]):
        bounds = " to ".join(prices.format_money(round_significant(bound, 2)) for bound in costs[1:])
        figures.append(KeyFigure("Avoidable a year", prices.format_money(costs[0]), bounds, explanation))
    if (co2 := sum_with_range([each.co2_kg for each in opportunities])) and co2[0]:
        unit, scale = ("t", 1000) if co2[0] >= 2000 else ("kg", 1)
        total, lower, upper = (each / scale for each in co2)
        figures.append(
            KeyFigure("CO₂ a year", format_amount(total, unit), format_range(lower, upper, unit), explanation)
        )
    return figures


def describe_period(opportunities: Sequence[Opportunity]) -> str:
    """Return the days that `opportunities` cover, such as "the 365 days to 30 Nov 2026"."""
    return f"the 365 days to {format_date(max(each.last_date for each in opportunities))}"


def build_quantity_figure(opportunity: Opportunity) -> KeyFigure:
    amount, unit = opportunity.avoidable, opportunity.unit
    bounds = format_range(opportunity.avoidable_lower, opportunity.avoidable_upper, unit)
    label = "Demand" if unit == "kW" else f"{opportunity.commodity.capitalize()} a year"
    return KeyFigure(label, format_amount(amount, unit), bounds, f"From {describe_period([opportunity])}.")


def build_opportunities_panel(service: SiteService, limit: int = 10) -> Panel | None:
    """Return the `limit` costliest opportunities that are not closed, with the total of all, or None without any."""
    config = service.load_config()
    opportunities = [each for each in list_opportunities(service) if not each.progress.is_closed]
    if not opportunities:
        return None
    items = []
    for each in opportunities[:limit]:
        figures = [build_quantity_figure(each), *build_amount_figures([each], config.prices)]
        amounts = " ".join(f"{figure.label}: {figure.value} ({figure.detail})." for figure in figures)
        owner = f" Owner: {each.progress.owner}." if each.progress.owner else ""
        status = " In progress." if each.progress.status == "in progress" else ""
        detail = f"{each.sentence} {amounts} {each.checks[0]}{owner}{status}"
        items.append(ListItem(format_title(each, config), detail, format_yearly_cost(each.yearly_cost, config.prices)))
    count = format_count(len(opportunities), "opportunity", "opportunities")
    return Panel(
        "Opportunities",
        "What is worth fixing",
        f"In {describe_period(opportunities)}, the readings show {count}, apart from incidents."
        + f" These are the {limit} costliest." * (len(opportunities) > limit),
        [(each.value, f"{each.label} ({each.detail})") for each in build_amount_figures(opportunities, config.prices)],
        items=items,
        note=DEFAULT_PRICES_NOTE * any(each.uses_default_prices for each in opportunities),
    )
