"""The key figures at the top of the Overview and Meter pages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ..analytics.baseload import compute_baseload
from ..analytics.excess import sum_last_week
from ..analytics.ledger import Ledger
from ..analytics.load_profiles import compute_monthly_peaks, compute_usage_by_period, get_highest_peak, sum_out_of_hours
from ..analytics.monthly import select_evaluated_days
from ..analytics.overview import RECENT_DAYS, Triage, find_stale_meters, get_read_until
from ..analytics.usage import Usage
from ..domain.time import WEEK
from ..formatting import format_amount
from ..models.prediction import Prediction
from .sentences import describe_difference, format_cost, format_saving_range


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    detail: str
    help: str


def build_site_figures(triage: Triage, ledger: Ledger, daily_totals: pd.DataFrame) -> Iterator[KeyFigure]:
    """Yield the figures of the Overview. `daily_totals` must cover the month of the last reading and the one before."""
    config, meters, format_money = ledger.config, ledger.meters, ledger.config.prices.format_money
    open_count = sum(group.is_open for group in triage.groups)
    yield KeyFigure(
        "Needs a look",
        f"{len(triage.groups):,}",
        f"{open_count:,} still going on" if open_count else "None going on",
        f"Incidents that are going on or ended in the last {RECENT_DAYS} days of readings, and are not settled.",
    )
    month = (get_read_until(meters) - pd.Timedelta(seconds=1)).tz_localize(None).to_period("M")
    waste, previous_month = ledger.sum_monthly_waste(month), month - 1
    cost, previous_cost = waste.cost, ledger.sum_monthly_waste(previous_month).cost

    def is_known(month: pd.Period, cost: float) -> bool:
        return cost > 0 or not select_evaluated_days(daily_totals, month).empty

    detail = f"{format_money(previous_cost)} in {previous_month.strftime('%B')}"
    yield KeyFigure(
        f"Waste in {month.strftime('%B')}",
        format_money(cost) if is_known(month, cost) else "Not known",
        detail if is_known(previous_month, previous_cost) else "Too few earlier readings",
        "The cost of too much use and of lost output in incidents that are not explained or dismissed, with "
        f"{format_amount(waste.co2_kg, 'kg')} of CO₂.",
    )
    stale_count = len(find_stale_meters(meters, config.stale_after_days))
    yield KeyFigure(
        "Meters reporting",
        f"{len(meters) - stale_count:,} of {len(meters):,}",
        f"{stale_count:,} gone quiet" if stale_count else "None behind the others",
        f"A meter has gone quiet when it lags the newest reading by more than {config.stale_after_days * 24} hours.",
    )
    savings, held_count = ledger.sum_savings(), sum(fix.state == "confirmed" for fix in ledger.fixes)
    likely = format_saving_range(savings.cost_lower, savings.cost_upper, config.prices)
    held = f"{held_count:,} confirmed" if held_count else "None confirmed yet"
    yield KeyFigure(
        "Saved by fixes",
        format_money(savings.cost),
        f"Likely {likely}" if likely else held,
        f"{held}. What persistent faults would have cost since their fix, for at most three times as long as they "
        "had lasted, once a week of readings shows that the fix held.",
    )


def build_meter_figures(usage: Usage, prediction: Prediction | None, capacity_kw: float | None) -> Iterator[KeyFigure]:
    """Yield the figures for which `usage` has enough readings and resolution."""

    def format_yearly_cost(cost: float) -> str:
        return f"{format_cost(cost, usage.site.prices, 3)} a year" if cost > 0 else ""

    if usage.is_output:
        yield from _build_output_figures(usage)
        return
    if prediction:
        observed, predicted = sum_last_week(prediction)
        yield KeyFigure(
            "Last 7 days",
            format_amount(observed, usage.meter.unit),
            describe_difference(observed, predicted, "predicted").capitalize() if predicted > 0 else "",
            "Up to this meter's last reading.",
        )
    out_of_hours = sum_out_of_hours(compute_usage_by_period(usage))
    if not math.isnan(out_of_hours["fraction"]):
        yield KeyFigure(
            "Out of hours",
            f"{out_of_hours['fraction']:.0%}",
            format_yearly_cost(out_of_hours["yearly_cost"]),
            "The share of the last year's use that fell outside the opening hours and the community hours.",
        )
    if not usage.has_intraday_resolution:
        return
    if not math.isnan((baseload := compute_baseload(usage)).current):
        yield KeyFigure(
            "Baseload",
            format_amount(baseload.current, usage.rate_unit),
            format_yearly_cost(baseload.yearly_cost),
            "What the building draws at rest, over the latest four weeks without heating or cooling.",
        )
    peak, timestamp = get_highest_peak(compute_monthly_peaks(usage))
    yield KeyFigure(
        "Peak",
        format_amount(peak, usage.rate_unit),
        f"{peak / capacity_kw:.0%} of capacity" if capacity_kw and usage.rate_unit == "kW" else f"in {timestamp:%B %Y}",
        "The highest reading of the last twelve months.",
    )


def _build_output_figures(usage: Usage) -> Iterator[KeyFigure]:
    last_year = usage.last_year
    last_week = last_year[last_year.index > last_year.index[-1] - WEEK]
    for label, rows in {"Last 7 days": last_week, f"Last {last_year['date'].nunique()} days": last_year}.items():
        quantity, value = rows[["quantity", "cost"]].sum().abs()
        worth = f"Worth {format_cost(value, usage.site.prices, 3)}" if value else ""
        yield KeyFigure(label, format_amount(quantity, usage.meter.unit), worth, "Output up to the last reading.")
