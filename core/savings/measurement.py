"""Measuring one meter by its plan: selecting its periods, applying its events, and fitting the frozen baseline."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..baseline.periods import get_billed_periods, get_daily_conditions, select_periods, sum_by_period, sum_daily_usage
from ..domain.meter import OUTPUT_ROLES
from ..domain.site import Site
from ..domain.time import DAY
from .frozen_baseline import RefusalError, fit_frozen_baseline, list_dates, smooth_temperature
from .meter_savings import OK, MeterSavings
from .plan import Plan

NO_REPORTING_DATA = "The reporting period has no usable day or bill yet."
MAX_ZERO_FRACTION = 0.02
"""If fewer baseline periods of an electricity meter are zero, a zero is a failed meter and not a saving."""


def measure_meter(site: Site, plan: Plan) -> MeterSavings:
    """Measure from the readings, or from the bills where those succeed and the readings do not."""
    result = _measure_source(site, plan, is_billed=plan.meter not in site.meters)
    if result.status == OK or result.is_billed or plan.meter not in site.bills:
        return result
    billed = _measure_source(site, plan, is_billed=True)
    return billed if billed.status == OK or (billed.baseline and not result.baseline) else result


def _measure_source(site: Site, plan: Plan, *, is_billed: bool) -> MeterSavings:
    meter = site.all_meters[plan.meter]
    if is_billed:
        usage = _trim_overlaps(get_billed_periods(site.bills[plan.meter]))
    else:
        usage = sum_daily_usage(site.meters[plan.meter], site.timezone)
    periods = _select_phases(usage, plan)
    first, end = (
        (periods["start"].min(), periods["end"].max()) if len(periods) else [pd.Timestamp(plan.reporting_first)] * 2
    )
    days = get_daily_conditions(site, plan.meter, first.date(), max(end - DAY, first).date())
    days = days.assign(outdoor_c=days["temperature_c"], temperature_c=smooth_temperature(days["temperature_c"]))
    periods = _apply_exclusions(periods, days, plan, is_electricity=meter.commodity == "electricity")

    is_counted, is_baseline = periods["exclusion"] == "", periods["phase"] == "baseline"
    result = MeterSavings(site, plan, OK, is_billed, periods, days)
    try:
        if meter.role in OUTPUT_ROLES:
            raise RefusalError(f"The meter measures {meter.role}, and savings are measured on use.")
        fitted = periods[is_counted & is_baseline]
        baseline = fit_frozen_baseline(fitted.assign(quantity=fitted["metered"] - fitted["adjustment"]), days)
        periods = periods.assign(regression=baseline.regression.predict_periods(periods, days))
        result = replace(result, periods=periods, baseline=baseline)
        if not len(reporting := periods[is_counted & ~is_baseline]):
            lacks_weather = (periods["exclusion"][~is_baseline] == "no temperature").any()
            raise RefusalError(
                "The reporting period has no outdoor temperature." if lacks_weather else NO_REPORTING_DATA
            )
        baseline.require_temperature_coverage(days["temperature_c"].reindex(list_dates(reporting)).to_numpy())
    except RefusalError as error:
        is_cut = plan.is_limited_by_earlier_project and result.baseline is None
        hint = " It starts after the works of an earlier project on this meter; record both as one project."
        return replace(result, status=str(error) + hint * is_cut)
    return result


def _trim_overlaps(bills: pd.DataFrame) -> pd.DataFrame:
    """End each bill where the next starts, and reduce its quantity in proportion, so that no date counts twice."""
    ends = bills["end"].mask(bills["end"] > bills["start"].shift(-1), bills["start"].shift(-1))
    fractions = (ends - bills["start"]) / (bills["end"] - bills["start"])
    return bills.assign(end=ends, quantity=bills["quantity"] * fractions)[fractions > 0]


def _select_phases(usage: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    baseline = select_periods(usage, plan.baseline_first, plan.baseline_last)
    if plan.max_baseline_days:
        end = baseline["end"][baseline["quantity"].notna()].max()
        midpoints = baseline["start"] + (baseline["end"] - baseline["start"]) / 2
        baseline = baseline[(midpoints > end - plan.max_baseline_days * DAY) & (midpoints < end)]
    reporting = select_periods(usage, plan.reporting_first, plan.reporting_last)
    periods = pd.concat([baseline, reporting], ignore_index=True).rename(columns={"quantity": "metered"})
    return periods.assign(phase=np.repeat(["baseline", "reporting"], [len(baseline), len(reporting)]))


def _apply_exclusions(periods: pd.DataFrame, days: pd.DataFrame, plan: Plan, *, is_electricity: bool) -> pd.DataFrame:
    """Add `adjustment` and `exclusion`. A bill is excluded whole if any of its days is."""
    adjustments, excluded = np.zeros((2, len(days)))
    for event in plan.events:
        rows = days.index.slice_indexer(pd.Timestamp(event.first), event.last and pd.Timestamp(event.last))
        if event.daily_change is None:
            excluded[rows] = 1
        else:
            adjustments[rows] += event.daily_change
    daily_values = np.column_stack([adjustments, excluded, days["temperature_c"].isna()])
    adjustment, excluded_days, days_without_temperature = sum_by_period(daily_values, periods, days).T

    metered, is_baseline = periods["metered"].to_numpy(), (periods["phase"] == "baseline").to_numpy()
    is_zero, is_missing = metered == 0, np.isnan(metered)
    is_zero_invalid = is_electricity and is_zero[is_baseline].sum() < MAX_ZERO_FRACTION * is_baseline.sum()
    is_fitted = is_baseline & ~is_missing & (excluded_days == 0) & ~(is_zero & is_zero_invalid)
    has_weather = 2 * (is_fitted & (days_without_temperature == 0)).sum() > is_fitted.sum()
    masks = {
        "non-routine event": excluded_days > 0,
        "no reading": is_missing,
        "zero reading": is_zero & is_zero_invalid,
        "no temperature": (days_without_temperature > 0) & has_weather,
    }
    exclusion = np.select(list(masks.values()), list(masks), "")
    return periods.assign(adjustment=adjustment, regression=np.nan, exclusion=exclusion)
