"""A year's review as text, for the Budget view and the annual report."""

import math

import pandas as pd

from ..analytics.annual.review import CAUSES, YearReview
from ..domain.tariff import Prices
from ..formatting import format_count, format_date, round_significant
from .key_figures import KeyFigure

CAUSE_LABELS = {
    "weather": "Weather",
    "price": "Prices",
    "calendar": "Calendar",
    "own_use": "The buildings' own use",
    "coverage": "Missing data and new meters",
}
MISSING = "–"


def format_change(fraction: float, decimals: int = 0) -> str:
    if pd.isna(fraction):
        return MISSING
    text = f"{fraction:+.{decimals}%}".replace("-", "−")
    return text if round(100 * fraction, decimals) else text[1:]


def get_rounding_step(total: float, measure: str) -> int:
    """Return the precision at which `total` is shown: a currency unit, or a whole or a tenth of a MWh or a tonne."""
    return 1 if measure == "cost" else 1000 if abs(total) >= 100_000 else 100


def format_total(value: float, measure: str, prices: Prices, *, signed: bool = False, step: int | None = None) -> str:
    """Format `value` of a `measure` of `YearReview.changes`, rounded to a multiple of `step`."""
    if pd.isna(value):
        return MISSING
    step = step or get_rounding_step(value, measure)
    value = step * round(value / step)
    if measure == "cost":
        text = prices.format_money(abs(value))
    else:
        text = f"{abs(value) / 1000:,.{int(step < 1000)}f} {'t' if measure == 'co2_kg' else 'MWh'}"
    return ("−" if value < 0 else "+" * (signed and value > 0)) + text


def round_causes(totals: pd.Series, step: int = 1) -> dict[str, int]:
    """Round the `CAUSES` in `totals` to multiples of `step` that add up to the difference of the rounded years."""
    totals = totals / step
    parts = {cause: round(totals[cause]) for cause in CAUSES}
    last_year, actual = totals[["last_year", "actual"]].fillna(0)
    parts[max(parts, key=lambda cause: abs(parts[cause]))] += round(actual) - round(last_year) - sum(parts.values())
    return {cause: step * value for cause, value in parts.items()}


def has_weather(changes: pd.DataFrame) -> bool:
    """Return whether any of `changes`, from `YearReview.sum_changes`, is adjusted for weather."""
    return bool((changes["unadjusted"] < 0.995 * changes["expected"]).any())


def describe_period(review: YearReview) -> str:
    last = review.last if review.month_count else review.year.last
    return f"{format_date(review.year.first)} to {format_date(last)}"


def describe_budget(review: YearReview, prices: Prices) -> str:
    totals, table = review.sum_budgets(), review.tabulate_budgets()
    if math.isnan(totals["budget"]):
        return f"No budget is set for {'the whole of ' * bool(review.months['budget'].count())}{review.year}."
    if math.isnan(variance := totals["variance"]):
        return "A year-end figure needs nine months of data, so the budget cannot be judged yet."
    amount, budget = prices.format_money(abs(variance)), prices.format_money(totals["budget"])
    fraction = f" ({abs(variance) / totals['budget']:.1%})" if totals["budget"] else ""
    verb = "ended" if review.is_complete else "is forecast to end"
    text = f"The year {verb} {amount}{fraction} {'over' if variance > 0 else 'under'} its budget of {budget}."
    if not review.is_complete and abs(variance) < totals["half_width"]:
        text += " That difference is within the forecast's range."
    if count := table["variance"].isna().sum():
        text += f" That omits {count:,} of {len(table):,} supplies, which lack a budget or enough data."
    estimated = review.months["estimated"].to_numpy().reshape(len(table), -1)
    if (missing := estimated[table["variance"].notna(), : review.month_count].sum()) >= 1:
        text += f" It includes an estimated {prices.format_money(missing)} for missing data."
    return text


def describe_own_use(review: YearReview) -> str:
    """Return the change in energy use after weather and calendar, or in cost for a site without energy."""
    changes = review.sum_changes()
    measure = "energy_kwh" if changes["actual"].notna()["energy_kwh"] else "cost"
    totals = changes.loc[measure].to_dict()
    if math.isnan(change := totals["own_change"]):
        return "There is too little data from the year before to compare with."
    noun = "energy" if measure == "energy_kwh" else "water"
    amount = f"{abs(change):.1%} {'more' if change > 0 else 'less'} {noun} than the year before"
    if not has_weather(changes.loc[[measure]]):
        return f"The buildings used {amount}. There are no temperatures, so this is not adjusted for weather."
    unadjusted = totals["unadjusted"] / totals["expected"]
    note = f" {unadjusted:.0%} of that use has no temperatures, and is not adjusted." * (unadjusted > 0.005)
    return f"Allowing for weather and the calendar, the buildings used {amount}.{note}"


def format_forecast_range(totals: pd.Series, prices: Prices) -> str:
    lower, upper = (totals["forecast"] + sign * totals["half_width"] for sign in (-1, 1))
    return " to ".join(prices.format_money(round_significant(bound)) for bound in (lower, upper))


def build_budget_figures(review: YearReview, prices: Prices) -> list[KeyFigure]:
    totals, table = review.sum_budgets(), review.tabulate_budgets()
    budget, actual, forecast = (format_total(totals[key], "cost", prices) for key in ("budget", "actual", "forecast"))
    detail = "" if review.is_complete or forecast == MISSING else format_forecast_range(totals, prices)
    if 0 < (count := table["forecast"].count()) < len(table):
        detail += f" for {count:,} of {len(table):,} supplies"
    variance = format_total(totals["variance"], "cost", prices, signed=True)
    over = f"{(table['variance'] >= 0.5).sum():,} of {table['variance'].count():,} over" * (variance != MISSING)
    tooltip = "Spend so far, an estimate for missing data, and the other months at normal weather. The range is 90%."
    return [
        KeyFigure("Budget", budget, "", "For the whole year."),
        KeyFigure("Spent", actual, f"in {format_count(review.month_count, 'month')}", "In the months that have ended."),
        KeyFigure("Year end" if review.is_complete else "Year-end forecast", forecast, detail, tooltip),
        KeyFigure("Against budget", variance, over, "The year-end figure minus the budget."),
    ]
