"""A meter's daily savings in one measure: a unit of quantity, money or CO2."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..domain.plausibility import get_plausible_readings
from ..domain.pricing import get_meter_tariff, price_quantities
from ..domain.time import DAY, to_wall_clock
from .meter_savings import MeterSavings

COST, CO2 = "cost", "co2_kg"


@dataclass(frozen=True, eq=False)
class Valuation:
    """Each series has the measured dates."""

    savings: pd.Series
    baseline: pd.Series
    half_widths: pd.Series
    """Of the cumulative savings."""
    typical_baseline: pd.Series
    """The baseline at typical weather, by which a yearly figure is shared between dates."""
    typical_year: float
    """Its total in the 365 days from the meter's first measured date."""


def value_savings(result: MeterSavings, measure: str, dates: slice = slice(None)) -> Valuation | None:
    """Value the savings on `dates`. Return None if there are none, or `measure` is another unit or needs a tariff."""
    is_priced = measure in (COST, CO2)
    has_measure = get_meter_tariff(result.site, result.meter) if is_priced else measure == result.meter.unit
    if not has_measure or (daily := result.daily.loc[dates]).empty:
        return None

    def convert(quantities: pd.Series) -> pd.Series:
        return price_quantities(result.site, result.meter, quantities, DAY)[measure] if is_priced else quantities

    savings, baseline, typical = map(convert, (daily["savings"], daily["baseline"], result.typical_baseline))
    if measure == COST:
        savings = savings + compute_load_shift_savings(result).reindex(daily.index, fill_value=0)
    mean_rates = (baseline.cumsum() / daily["baseline"].cumsum()).fillna(convert(daily["baseline"] * 0 + 1))
    half_widths = mean_rates * result.accumulate_half_widths(daily["baseline"])
    return Valuation(savings, baseline, half_widths, typical.reindex(daily.index), float(typical.iloc[:365].sum()))


def compute_load_shift_savings(result: MeterSavings) -> pd.Series:
    """Return what times of use add to each day's avoided cost, beyond pricing its savings at the day's mean price.

    The baseline takes the load profile of its own open or closed days, and the metered use keeps its own.
    """
    site, tariff = result.site, get_meter_tariff(result.site, result.meter)
    versions = [tariff, *(change.tariff for change in tariff.changes)] if tariff else []
    if result.is_billed or not result.baseline or not any(version.times_of_use for version in versions):
        return pd.Series(0.0, result.daily.index)
    meter, daily = site.meters[result.plan.meter], result.daily
    readings = get_plausible_readings(meter).dropna()
    times = to_wall_clock(readings.index, site.timezone)
    dates = times.normalize()
    is_baseline = (dates >= pd.Timestamp(result.baseline.first)) & (dates <= pd.Timestamp(result.baseline.last))
    keys = [result.days["closed"].reindex(dates).to_numpy() == 1, (times - dates).to_numpy()]
    profile = readings.where(is_baseline).groupby(keys).transform("mean")
    prices = price_quantities(site, meter, pd.Series(1.0, times), meter.interval)[COST].to_numpy()
    mean_prices = price_quantities(site, meter, pd.Series(1.0, daily.index), DAY)[COST]

    def compute_premiums(weights: pd.Series) -> pd.Series:
        """Return each day's mean price under the absolute `weights`, less its unweighted mean price."""
        magnitudes = np.abs(weights.to_numpy())
        sums = (
            pd.DataFrame({"cost": magnitudes * prices, "weight": magnitudes}).groupby(dates).sum().reindex(daily.index)
        )
        return (sums["cost"] / sums["weight"] - mean_prices).fillna(0)

    return daily["baseline"] * compute_premiums(profile) - (daily["metered"] - daily["adjustment"]) * compute_premiums(
        readings
    )
