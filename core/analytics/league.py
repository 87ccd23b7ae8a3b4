"""The league table: each building's use, cost and CO2 in a period."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from ..domain.config import SiteConfig
from ..domain.meter import OUTPUT_ROLES, MeterLike
from ..domain.pricing import price_rows
from .incident_groups import IncidentGroup
from .period_usage import MIN_COVERAGE

_KWH_PER_GAS_UNIT = {"kWh": 1.0, "therm": 29.3071, "CCF": 30.36, "m3": 10.72}
"""A volume of gas is taken to hold 1,036 Btu per cubic foot."""
M3_PER_UNIT = {"m3": 1.0, "CCF": 2.83168, "gal": 0.00378541}
_TOTALS = ["energy_kwh", "cost", "co2_kg", "water_m3"]
_FUELS = ["electricity_kwh", "gas_kwh", "heat_kwh"]
COLUMNS = [
    *("building", "type", "floor_area_m2"),
    *(column for total in _TOTALS for column in (total, f"{total}_per_m2")),
    *_FUELS,
    *("generation_kwh", "change", "is_weather_adjusted", "open_incidents", "avoidable_cost", "coverage"),
]


@dataclass(frozen=True, eq=False)
class LeagueTable:
    first: date
    last: date
    """Local dates, inclusive."""
    buildings: pd.DataFrame
    """`COLUMNS`, by type and then from the highest energy per m². An unknown value is NaN."""
    meters: pd.DataFrame
    """By the name of each meter that is counted: its part of its building, in the meter's unit."""


def build_league_table(
    config: SiteConfig,
    meters: Mapping[str, MeterLike],
    usage: pd.DataFrame,
    open_incidents: Mapping[str, int],
    avoidable_costs: Mapping[str, float],
) -> LeagueTable:
    """Price `usage`, from `compute_period_usage`. `open_incidents` is by building, and `avoidable_costs` by meter."""
    totals = _sum_by_meter(config, meters, usage)
    buildings = config.list_buildings(meters)
    table = pd.DataFrame(
        {
            "building": list(buildings),
            "type": [each.type for each in buildings.values()],
            "floor_area_m2": np.array([each.floor_area_m2 for each in buildings.values()], float),
        },
        list(buildings),
    )
    used = totals[~totals["role"].isin(OUTPUT_ROLES)]
    table[[*_TOTALS, *_FUELS]] = used.groupby("building")[[*_TOTALS, *_FUELS]].sum(min_count=1)
    table["generation_kwh"] = totals[totals["role"] == "generation"].groupby("building")["energy_kwh"].sum(min_count=1)
    table["coverage"] = used.groupby(["building", "commodity"])["coverage"].first().groupby("building").mean()
    is_water, is_priced = used["commodity"] == "water", used["commodity"] != "count"
    for column, rows in zip(_TOTALS, (is_priced & ~is_water, is_priced, is_priced, is_water), strict=True):
        table[f"{column}_per_m2"] = _scale_to_period(used[rows], column) / table["floor_area_m2"]
    table[["change", "is_weather_adjusted"]] = _compute_change(used[used["kwh_per_unit"].notna()])
    table["open_incidents"] = pd.Series(open_incidents, dtype="Int64")
    table["avoidable_cost"] = _sum_by_building(config, avoidable_costs.items())
    table = table.astype({"is_weather_adjusted": "boolean"}).assign(has_no_type=table["type"] == "")
    table = table.sort_values(
        ["has_no_type", "type", "energy_kwh_per_m2", "energy_kwh"], ascending=[True, True, False, False]
    )
    first, last = (usage[column].max().date() for column in ("first", "last"))
    meter_columns = ["building", "commodity", "role", "quantity", "cost", "co2_kg", "observed", "expected"]
    return LeagueTable(first, last, table[COLUMNS].reset_index(drop=True), totals[meter_columns])


def get_kwh_per_unit(meter: MeterLike) -> float:
    """Return NaN for water and counts, and for heat by volume, such as oil or propane, whose content is unknown."""
    is_energy = meter.commodity == "gas" or meter.unit in ("kWh", "therm")
    return _KWH_PER_GAS_UNIT.get(meter.unit, np.nan) if is_energy else np.nan


def count_events(config: SiteConfig, events: Iterable[IncidentGroup], monitored: Iterable[str]) -> dict[str, int]:
    """Return the count of `events` by building. Only a building with a `monitored` meter can have a count of 0."""
    counts = Counter(dict.fromkeys(config.group_by_building(monitored), 0))
    for event in events:
        counts.update({config.get_building(incident.meter).name for incident in event.incidents})
    return dict(counts)


def _sum_by_meter(config: SiteConfig, meters: Mapping[str, MeterLike], usage: pd.DataFrame) -> pd.DataFrame:
    rows = price_rows(config, meters, usage)
    groups = rows.assign(cost=rows["billed_cost"].fillna(rows["cost"])).groupby("meter", sort=False)
    totals = groups[["quantity", "cost", "co2_kg"]].sum(min_count=1)
    totals = totals.join(groups[["coverage", "observed", "expected", "has_weather"]].first())
    counted = [meters[name] for name in totals.index]
    totals["building"] = [config.get_building(each.name).name for each in counted]
    totals["commodity"] = [each.commodity for each in counted]
    totals["role"] = [each.role for each in counted]
    is_water = totals["commodity"] == "water"
    units = pd.Series([each.unit for each in counted], totals.index, "str")
    totals["kwh_per_unit"] = np.array([*map(get_kwh_per_unit, counted)], float)
    totals["energy_kwh"] = totals["quantity"] * totals["kwh_per_unit"]
    totals["water_m3"] = totals["quantity"] * units.map(M3_PER_UNIT).where(is_water)
    for column in _FUELS:
        totals[column] = totals["energy_kwh"].where(totals["commodity"] == column.removesuffix("_kwh"))
    return totals


def _scale_to_period(totals: pd.DataFrame, column: str) -> pd.Series:
    """Return each building's sum over the whole period, so that a gap does not make it look efficient."""
    scaled = (totals[column] / totals["coverage"]).groupby(totals["building"]).sum(min_count=1)
    coverage = totals["coverage"].mask(totals["quantity"].notna() & totals[column].isna(), 0)  # no conversion factor
    return scaled.where(coverage.groupby(totals["building"]).min() >= MIN_COVERAGE)


def _compute_change(totals: pd.DataFrame) -> pd.DataFrame:
    """Return the change in energy of each building in which most of it can be compared with last year."""
    is_compared = totals["expected"].notna()
    parts = totals[["observed", "expected"]].mul(totals["kwh_per_unit"], axis=0)
    parts["energy"], parts["compared"] = totals["energy_kwh"].abs(), totals["energy_kwh"].abs() * is_compared
    parts["unadjusted_count"] = (is_compared & ~totals["has_weather"]).astype(int)
    sums = parts.groupby(totals["building"]).sum()
    sums = sums[(sums["expected"] > 0) & (sums["compared"] >= MIN_COVERAGE * sums["energy"])]
    change = sums["observed"] / sums["expected"] - 1
    return pd.DataFrame({"change": change, "is_weather_adjusted": sums["unadjusted_count"] == 0})


def _sum_by_building(config: SiteConfig, values: Iterable[tuple[str, float]]) -> pd.Series:
    rows = pd.DataFrame(
        [(config.get_building(meter).name, value) for meter, value in values], columns=["name", "value"]
    )
    return rows.groupby("name")["value"].sum().astype(float)
