"""The annual report: one self-contained HTML file of at most four printed pages."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..analytics.annual.review import CAUSES, YearReview
from ..analytics.league import LeagueTable
from ..domain.tariff import Prices
from ..domain.year import Year
from ..errors import require
from ..formatting import format_count
from ..savings.project_savings import VerifiedSavings
from ..service.bills import list_billed_meters
from ..service.budgets import find_current_year, list_years, load_year_review
from ..service.league import load_league_table
from ..service.opportunities import list_opportunities
from ..service.projects import load_verified_savings
from ..service.site_service import SiteService
from ..service.sub_meters import list_unconfirmed_sub_meters
from . import budgets
from .budgets import CAUSE_LABELS, MISSING, format_change, format_total, round_causes
from .opportunities import build_amount_figures, format_title, format_yearly_cost
from .panels import ListItem
from .savings import format_estimate, format_interval, format_measure, get_main_measure
from .templating import render_template

MAX_BUILDINGS = 32
MAX_LIST_ITEMS = 5
"""These limits keep each section on its page."""
MIN_DEFAULT_MONTHS = 9
NOTABLE_CHANGE = 0.1
_MEASURE_LABELS = {"cost": "Spend", "energy_kwh": "Energy", "co2_kg": "CO₂"}


def find_default_year(years: Mapping[Year, int]) -> Year:
    """Return the newest of `years` with `MIN_DEFAULT_MONTHS`, unless it is the oldest, whose data may start late."""
    ended = (year for year in list(years)[:-1] if years[year] >= MIN_DEFAULT_MONTHS)
    return next(ended, find_current_year(years))


def get_annual_report_filename(year: Year) -> str:
    return f"annual-report-{str(year).replace('/', '-')}.html"


def render_annual_report(service: SiteService, year: Year) -> str:
    years = [each for each, month_count in list_years(service, year.start_month).items() if month_count]
    rule = f"from {years[-1]} to {years[0]}" if years else "one in which a month of data has ended"
    require(year in years, "year", rule, year.start_year)
    if service.list_meters():
        service.refresh_evaluation()
    config, review = service.load_config(), load_year_review(service, year)
    prices, changes = config.prices, review.sum_changes()
    # A currency code in every cell would make the tables wider than the page.
    table_prices = prices if len(prices.currency) == 1 else replace(prices, currency="")
    league = load_league_table(service, (year.first, review.last))
    savings = load_verified_savings(service, year.first, review.last)
    opportunities = [each for each in list_opportunities(service) if not each.progress.is_closed]
    meters = list_billed_meters(service) | service.list_meters()
    return render_template(
        "annual_report.html",
        site_name=service.name,
        review=review,
        period=budgets.describe_period(review),
        spend=_describe_spend(review, prices),
        own_use=budgets.describe_own_use(review),
        budget=budgets.describe_budget(review, prices),
        largest_change=_describe_largest_change(review, prices),
        has_weather=budgets.has_weather(changes),
        currency_note=f"Amounts are in {prices.currency}. " * (table_prices is not prices),
        figures=_build_figures(review, prices),
        chart=_build_month_chart(review, table_prices),
        commodity_rows=list(_format_commodity_rows(review, table_prices)),
        causes=_build_causes(changes, prices),
        variance_rows=_format_variance_rows(review, prices),
        league_rows=list(_format_league_rows(league, review, table_prices)),
        building_count=len(league.buildings),
        savings=_describe_savings(savings, prices),
        projects=_list_projects(savings, review, prices),
        opportunity_count=format_count(len(opportunities), "open opportunity", "open opportunities"),
        avoidable=next(iter(build_amount_figures(opportunities, prices)), None),
        opportunities=[
            ListItem(format_title(each, config), each.sentence, format_yearly_cost(each.yearly_cost, prices))
            for each in opportunities[:MAX_LIST_ITEMS]
        ],
        max_list_items=MAX_LIST_ITEMS,
        max_buildings=MAX_BUILDINGS,
        has_default_prices=any(
            config.get_prices(name).is_default(meters[name].commodity, meters[name].unit)
            for name in league.meters.index[league.meters["co2_kg"].notna()]
        ),
        unconfirmed_count=len(list_unconfirmed_sub_meters(service)),
    )


def _describe_difference(amount: float, prices: Prices) -> str:
    return f"{prices.format_money(abs(amount))} {'more' if amount > 0 else 'less'}"


def _describe_spend(review: YearReview, prices: Prices) -> str:
    totals = review.sum_changes().loc["cost"].to_dict()
    text = f"Spend{'' if review.is_complete else ' so far'} was {format_total(totals['actual'], 'cost', prices)}"
    if pd.isna(totals["own_change"]):
        ended = review.months[review.months.index.get_level_values("month") <= str(review.last)]
        return f"{text}." + " Data is missing for part of the period." * bool(ended["actual"].isna().any())
    change = round(totals["actual"]) - round(totals["last_year"])
    cause = max(CAUSES, key=lambda each: totals[each] * change)
    comparison = f"{_describe_difference(change, prices)} than the year before"
    amount = _describe_difference(round_causes(pd.Series(totals))[cause], prices)
    return f"{text}, {comparison}. The largest cause was {CAUSE_LABELS[cause].lower()} ({amount})."


def _describe_largest_change(review: YearReview, prices: Prices) -> str:
    amounts = review.changes["own_use"].xs("cost", level="measure").groupby("building").sum()
    if len(amounts) < 2 or amounts.abs().max() < 1:
        return ""
    name = str(amounts.abs().idxmax())
    return f"The largest change was at {name} ({_describe_difference(amounts[name], prices)})."


def _build_figures(review: YearReview, prices: Prices) -> list[tuple[str, str, list[str]]]:
    """Return the label, value and detail lines of each headline figure."""
    figures, changes = [], review.sum_changes()
    basis = "like for like" if budgets.has_weather(changes) else "with weather left in"
    for measure, totals in changes.iterrows():
        details = []
        if pd.notna(totals["own_change"]):
            details = [f"{format_change(totals['change'], 1)} on last year"]
            details.append(f"{format_change(totals['own_change'], 1)} {basis}")
        figures.append((_MEASURE_LABELS[str(measure)], format_total(totals["actual"], str(measure), prices), details))
    totals = review.sum_budgets()
    details = [] if review.is_complete or pd.isna(totals["forecast"]) else ["Year-end forecast"]
    details += [budgets.format_forecast_range(totals, prices)] if details else []
    if pd.notna(totals["variance"]):
        label = f"{'' if review.is_complete else 'Heading '}{'over' if totals['variance'] > 0 else 'under'} budget"
        details = details or [f"of {prices.format_money(totals['budget'])}"]
        figures.append((label.capitalize(), prices.format_money(abs(totals["variance"])), details))
    elif details:
        figures.append((details[0], prices.format_money(totals["forecast"]), details[1:]))
    return figures


def _build_month_chart(review: YearReview, prices: Prices) -> dict[str, Any]:
    """Return the axis labels, and each month's amounts as percentages of the axis."""
    months = review.sum_months().drop(columns="proposed").clip(lower=0)
    peak = max(months.assign(actual=months[["actual", "estimated"]].sum(axis=1)).max().max(), 10)
    magnitude = 10 ** (len(f"{peak / 5:.0f}") - 1)
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if 5 * magnitude * factor >= peak)
    tick_count = int(-(-peak // step))
    heights = (100 * months / (step * tick_count)).round(1).fillna(0)
    return {
        "ticks": [(100 * index / tick_count, prices.format_money(index * step)) for index in range(tick_count + 1)],
        "months": [(f"{month:%b}", row) for month, row in heights.iterrows()],
        "series": list(heights.columns[heights.max() >= 1]),
    }


def _format_commodity_rows(review: YearReview, prices: Prices) -> Iterator[list[str]]:
    for commodity in sorted(review.months.index.unique("commodity")):
        selection = review.select("commodity", commodity)
        changes, totals = selection.sum_changes(), selection.sum_budgets()
        actual, cost = changes["actual"], changes.loc["cost"].to_dict()
        yield [
            commodity.capitalize(),
            *(format_total(actual[measure], measure, prices) for measure in ("energy_kwh", "co2_kg", "cost")),
            format_total(cost["last_year"], "cost", prices) if pd.notna(cost["own_change"]) else MISSING,
            format_change(cost["own_change"], 1),
            format_total(totals["budget"], "cost", prices),
            format_total(totals["variance"], "cost", prices, signed=True),
        ]


def _build_causes(changes: pd.DataFrame, prices: Prices) -> list[dict[str, Any]]:
    """Return the rows from last year's totals to this year's. `bar` is a percentage of the largest cause."""
    if changes["own_change"].isna().all():
        return []
    steps = {measure: budgets.get_rounding_step(total, str(measure)) for measure, total in changes["actual"].items()}
    parts = {str(key): round_causes(row, steps[key]) for key, row in changes.dropna(subset="own_use").iterrows()}
    largest, rows = max(1, *map(abs, parts["cost"].values())), []
    for key, label in {"last_year": "The year before", **CAUSE_LABELS, "actual": "This year"}.items():
        is_cause = key in CAUSES
        values = changes[key].to_dict() | {measure: causes[key] for measure, causes in parts.items() if is_cause}
        if key != "coverage" or any(causes[key] for causes in parts.values()):
            cells = [
                format_total(values[each], each, prices, signed=is_cause, step=steps[each]) for each in changes.index
            ]
            if key == "weather" and not budgets.has_weather(changes):
                cells = [MISSING] * len(cells)
            bar = 100 * parts["cost"][key] / largest if is_cause else None
            rows.append({"key": key, "label": label, "cells": cells, "bar": bar})
    return rows


def _format_variance_rows(review: YearReview, prices: Prices) -> list[list[str]]:
    """Return the supplies that are furthest over their budget, then those that are furthest under it."""
    table = review.tabulate_budgets().dropna(subset="variance").sort_values("variance", ascending=False)
    over, under = table[table["variance"] > 0], table[table["variance"] <= 0]
    return [
        [
            row["building"],
            row["commodity"].capitalize(),
            *(prices.format_money(row[column]) for column in ("budget", "forecast")),
            format_total(row["variance"], "cost", prices, signed=True),
            format_change(row["variance"] / row["budget"]) if row["budget"] else MISSING,
        ]
        for _, row in pd.concat([over.head(MAX_LIST_ITEMS), under.tail(MAX_LIST_ITEMS)]).reset_index().iterrows()
    ]


def _format_league_rows(league: LeagueTable, review: YearReview, prices: Prices) -> Iterator[dict[str, Any]]:
    """Yield the `MAX_BUILDINGS` costliest buildings in the league table's order, then the sum of the others."""
    table = league.buildings
    variances = review.tabulate_budgets()["variance"].groupby("building").sum(min_count=1)
    table = table.assign(variance=table["building"].map(variances).astype(float))
    is_listed = table["cost"].rank(method="first", ascending=False, na_option="bottom") <= MAX_BUILDINGS
    is_listed &= table["coverage"].notna() | (len(table) <= MAX_BUILDINGS)  # a long table omits those without a meter
    rows = table[is_listed].to_dict("records")
    if len(others := table[~is_listed]):
        sums = others[["energy_kwh", "cost", "co2_kg", "variance"]].sum(min_count=1).to_dict()
        name = format_count(len(others), "other building")
        rows.append(dict.fromkeys(table.columns, float("nan")) | sums | {"building": name, "type": ""})
    for row in rows:
        is_unadjusted = pd.notna(row["change"]) and not row["is_weather_adjusted"]
        yield {
            "name": row["building"],
            "type": row["type"],
            "is_partial": row["coverage"] < 0.95,
            "intensity": row["energy_kwh_per_m2"],
            "bar": 100 * row["energy_kwh_per_m2"] / table["energy_kwh_per_m2"][is_listed].max(),
            "totals": [
                *(format_total(row[key], key, prices, step=100).partition(" ")[0] for key in ("energy_kwh", "co2_kg")),
                format_total(row["cost"], "cost", prices),
            ],
            "change": format_change(row["change"]) + "*" * is_unadjusted,
            "is_unadjusted": is_unadjusted,
            "highlight": "rise" if row["change"] >= NOTABLE_CHANGE else "fall" * (row["change"] <= -NOTABLE_CHANGE),
            "variance": format_total(row["variance"], "cost", prices, signed=True),
        }


def _describe_savings(savings: VerifiedSavings, prices: Prices) -> str:
    if not savings.projects:
        return "No project has measured savings in this period."
    count = format_count(len(savings.projects), "project")
    if not savings.cost:
        return f"{count} had measured savings, which have no price."
    amount, interval = format_measure(savings.cost.value, "cost", prices), format_interval(savings.cost, "cost", prices)
    co2 = f" and {format_measure(savings.co2_kg.value, 'co2_kg', prices)} of CO₂" if savings.co2_kg else ""
    caveat = " The range includes 0, so a saving is not proven." * (savings.cost.lower <= 0 <= savings.cost.upper)
    if savings.cost.upper < 0:
        return f"After {count}, use rose: the measured saving is {amount} (90% range: {interval})."
    return f"{count} avoided {amount} (90% range: {interval}){co2} in this period.{caveat}"


def _list_projects(savings: VerifiedSavings, review: YearReview, prices: Prices) -> list[ListItem]:
    items = []
    for each in savings.projects:
        measure = get_main_measure(each)
        if measure and (estimate := each.sum_savings(measure, review.year.first, review.last)):
            promised = each.accumulate_savings(measure, review.year.first, review.last)["promised"].iloc[-1]
            detail = f"Avoided {format_estimate(estimate, measure, prices)}"
            detail += f", against {format_measure(promised, measure, prices)} promised." if pd.notna(promised) else "."
            cost = each.sum_savings("cost", review.year.first, review.last)
            value = format_measure(cost.value, "cost", prices) if cost else ""
            items.append((cost.value if cost else 0, ListItem(each.project.name, detail, value)))
    return [item for _, item in sorted(items, key=lambda pair: -pair[0])[:MAX_LIST_ITEMS]]
