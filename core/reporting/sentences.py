"""Sentences for staff that state incidents, fixes and the figures of `analytics`."""

import math
from collections.abc import Callable
from datetime import date, timedelta

import pandas as pd

from ..analytics.baseload import Baseload
from ..analytics.fixes import FixCheck
from ..analytics.holidays import HolidayUsage, compute_holiday_weather_effect
from ..analytics.incident_groups import IncidentGroup
from ..analytics.load_profiles import get_highest_peak, sum_out_of_hours
from ..analytics.usage import Usage
from ..domain.incident import Incident
from ..domain.meter import OUTPUT_ROLES
from ..domain.tariff import Prices
from ..domain.time import HOUR, YEAR
from ..evaluation.fault_injection import FaultInjection
from ..formatting import format_amount, format_count, format_date, format_money, round_significant

ONGOING, ENDED, WITHDRAWN = "Still going on", "Ended", "No longer found"
PROVISIONAL_NOTE = "Provisional: with so few readings, only some faults can be seen."
_NEGLIGIBLE_FRACTION = 0.02
_NO_SAVING_REASONS = {
    "not waste": "it was not waste",
    "not persistent": "it had not lasted or recurred for a week, so it might have ended by itself",
    "ended earlier": "it had already ended before the fix",
    "no change in use": "the daily totals show no improvement after the fix",
}


def format_cost(cost: float, prices: Prices, digits: int = 2) -> str:
    """Return the `cost` of habitual use to significant `digits`. The ledger's amounts are shown in whole units."""
    return prices.format_money(round_significant(cost, digits))


def format_duration(duration: pd.Timedelta) -> str:
    """Return `duration` rounded to hours or, from 48 hours, to days."""
    hours = max(round(duration / HOUR), 1)
    return format_count(hours, "hour") if hours < 48 else format_count(round(hours / 24), "day")


def _format_cost_clause(cost: float, prices: Prices, suffix: str = "") -> str:
    return f", about {format_cost(cost, prices, 3)}{suffix}" if cost > 0 else ""


def describe_difference(value: float, reference: float, reference_name: str) -> str:
    if abs(value - reference) <= _NEGLIGIBLE_FRACTION * abs(reference):
        return f"about the same as {reference_name}"
    percentage = f"{abs(value / reference - 1):.0%} " if reference > 0 else ""
    return f"{percentage}{'more' if value > reference else 'less'} than {reference_name}"


def describe_signed_amount(value: float, unit: str) -> str:
    return f"{format_amount(abs(value), unit)} {'more' if value > 0 else 'less'}"


def describe_incident(incident: Incident, get_display_name: Callable[[str], str]) -> tuple[str, str]:
    """Return a title that names the meter, and a detail text."""
    headline, detail = incident.describe(get_display_name)
    return f"{get_display_name(incident.meter)}: {headline}", detail


def describe_group(group: IncidentGroup, get_display_name: Callable[[str], str]) -> tuple[str, str]:
    """Return a title and a detail text, from the primary incident of `group`."""
    incident = group.primary.incident
    if len(group.meters) < 2:
        title, detail = describe_incident(incident, get_display_name)
        if incident.cost > 0 and round(group.cost) != round(incident.cost):
            detail += f" On all its meters, this event cost {format_money(group.cost, incident.currency)}."
        return title, detail
    headline, detail = incident.describe(get_display_name)
    return f"{len(group.meters):,} meters together: {headline}", f"Most at {get_display_name(incident.meter)}: {detail}"


def describe_status(group: IncidentGroup) -> str:
    if decision := group.primary.verdict_decision:
        return decision.summary
    if group.primary.is_withdrawn:
        return WITHDRAWN
    return (ONGOING if group.is_open else ENDED) + ", urgent" * (group.is_urgent and group.is_open)


def describe_replay_status(incident: Incident, day: date) -> str:
    """Return the status at the end of `day`. An incident raised at midnight is new on the day that has just ended."""
    if (incident.raised - timedelta(seconds=1)).date() == day:
        return "New"
    return ONGOING if incident.is_open else ENDED


def format_saving_range(lower: float, upper: float, prices: Prices) -> str:
    """Return a range such as "$700 to $1,900", or "" if both bounds round to the same amount."""
    low, high = map(prices.format_money, (lower, upper))
    return "" if low == high else f"{low} to {high}"


def describe_saving(saving: float, lower: float, upper: float, prices: Prices) -> str:
    likely = format_saving_range(lower, upper, prices)
    return prices.format_money(saving) + (f" (likely {likely})" if likely else "")


def describe_fix(check: FixCheck, prices: Prices) -> str:
    """Return the state of one of `Ledger.fixes`, and its saving or the reason that it has none."""
    text = {
        "waiting": "A week of readings after the fix will show whether it worked.",
        "confirmed": f"{'Output' if check.record.incident.role in OUTPUT_ROLES else 'Use'} is back to normal.",
        "not fixed": "Marked as fixed, but the fault still shows in the readings.",
    }[check.state]
    if check.recurred_after_days:
        text = f"The fix held for {check.recurred_after_days} days, then the fault came back."
    if check.saving >= 0.5:
        return f"{text} It has saved {describe_saving(check.saving, check.saving_lower, check.saving_upper, prices)}."
    return text + (
        f" No saving is claimed: {_NO_SAVING_REASONS[reason]}." if (reason := check.no_saving_reason) else ""
    )


def describe_usage_by_period(periods: pd.DataFrame, usage: Usage) -> str:
    total = sum_out_of_hours(periods)
    if math.isnan(total["fraction"]):
        return "Nothing was used out of hours."
    period = "out of hours" if usage.has_intraday_resolution else "on closed days"
    quantity = format_amount(total["yearly_quantity"], usage.meter.unit)
    cost = _format_cost_clause(total["yearly_cost"], usage.site.prices)
    sentence = f"{total['fraction']:.0%} is used {period}: {quantity} a year{cost}."
    if (day_count := usage.last_year["date"].nunique()) < 0.9 * YEAR.days:
        sentence += f" That is scaled up from {format_count(day_count, 'day')} of readings."
    return sentence


def describe_baseload(baseload: Baseload, usage: Usage) -> str:
    if math.isnan(baseload.current):
        return "The last four weeks have no whole day of readings."
    cost = _format_cost_clause(baseload.yearly_cost, usage.site.prices, " a year")
    sentence = f"At rest it draws {format_amount(baseload.current, usage.rate_unit)}{cost}."
    if not math.isnan(baseload.previous_year):
        difference = describe_difference(baseload.current, baseload.previous_year, "a year ago")
        sentence += f" That is {difference}, both in the mild season."
    return sentence


def describe_excess(excess: pd.Series, unit: str) -> str:
    amount, since = describe_signed_amount(excess.iloc[-1], unit), format_date(excess.index[0])
    return f"It has used {amount} than normal since {since}. The line climbs where use ran high."


def describe_peaks(peaks: pd.DataFrame, usage: Usage, capacity_kw: float | None) -> str:
    peak, timestamp = get_highest_peak(peaks)
    amount = format_amount(peak, usage.rate_unit)
    sentence = f"The highest was {amount} on {format_date(timestamp)} at {timestamp:%H:%M}"
    sentence += f", {peak / capacity_kw:.0%} of the supply's capacity." if capacity_kw else "."
    if peaks["charge"].notna().any():
        charge = usage.site.prices.format_money(peaks["charge"].sum())
        sentence += f" These {len(peaks)} peaks cost {charge} in demand charges."
    return sentence


def describe_holiday(latest: HolidayUsage, reference: HolidayUsage | None, usage: Usage) -> str:
    daily_amount = format_amount(latest.daily_quantity, usage.meter.unit)
    sentence = f"{latest.name}, from {format_date(latest.first)}, used {daily_amount} a day"
    if reference:
        reference_name = f"{reference.name} {reference.first.year}"
        effect = compute_holiday_weather_effect(usage.site, usage.meter.name, reference.date_range, latest.date_range)
        difference = describe_difference(
            latest.daily_quantity, reference.daily_quantity + (effect or 0), reference_name
        )
        sentence += f", {difference}{_describe_adjustment(effect is not None)}"
    if not latest.above_baseload:
        return f"{sentence}. It stayed within the baseload of the weeks before."
    excess = format_amount(latest.above_baseload, usage.meter.unit)
    cost = _format_cost_clause(latest.above_baseload_cost, usage.site.prices)
    return f"{sentence}. In all it used {excess} above its baseload{cost}."


def describe_target_progress(totals: pd.DataFrame, percent: float, deadline: date | None) -> str:
    latest, since = totals.iloc[-1], format_date(totals.index[0])
    status = "On target" if latest["observed"] <= latest["target"] else "Behind the target"
    target = f"{percent:g}% less" + (f" by {format_date(deadline)}" if deadline else "")
    difference = describe_difference(latest["observed"], latest["baseline"], "on the same days of the baseline year")
    adjustment = _describe_adjustment(latest["is_weather_adjusted"])
    return f"{status} of {target}. Since {since} it has used {difference}{adjustment}."


def _describe_adjustment(is_weather_adjusted: bool) -> str:
    return ", allowing for weather" if is_weather_adjusted else ", not adjusted for weather for lack of temperatures"


def describe_usage_per_area(per_m2: pd.Series, meter: str, unit: str) -> str:
    value, peers = per_m2[meter], per_m2.drop(meter)
    sentence = f"It uses {format_amount(value, unit)} a year for each square metre"
    if peers.empty:
        return f"{sentence}. Give other buildings a floor area to compare them."
    rank = f"Highest first, it is number {(peers > value).sum() + 1} of {len(per_m2)}"
    return f"{sentence}, {describe_difference(value, peers.median(), 'is typical of the others')}. {rank}."


def describe_injection(injection: FaultInjection) -> tuple[str, str]:
    """Return a headline with the detection delay, and a description of the injected fault."""
    start, incident = injection.start, injection.incident
    meter = injection.site.meters[injection.prediction.meter]
    amount = describe_signed_amount(injection.excess, meter.unit)
    effect = f"the meter's output was {amount}" if meter.role in OUTPUT_ROLES else f"used {amount}"
    return (
        f"Caught after {format_duration(incident.raised - start)}" if incident else "Not caught",
        f"The fault began on {format_date(start, weekday=True)} at {start:%H:%M}, and {effect} in all.",
    )
