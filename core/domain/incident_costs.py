"""The cost of incidents by day, from their quantities and the tariffs in force."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from .config import SiteConfig
from .excess_profile import spread_excess
from .incident import Incident
from .meter import Role
from .meter_tree import count_once, list_ancestors
from .pricing import compute_rates
from .tariff import Tariff

AMOUNTS = ["quantity", "cost", "co2_kg"]


def price_incidents(incidents: Sequence[Incident], config: SiteConfig) -> list[Incident]:
    """Return `incidents` with their costs, and the part of each that a main meter's among them includes."""
    return count_incidents(incidents, config)[0]


def count_incidents(incidents: Sequence[Incident], config: SiteConfig) -> tuple[list[Incident], pd.DataFrame]:
    """Return `price_incidents`, and the rows of `tabulate_days` without what a main meter's row includes."""
    days, main_meters = tabulate_days(incidents, config), config.main_meters
    counted = count_days_once(days, incidents, config)
    totals, counted_totals = (
        each.groupby("position")[AMOUNTS].sum().reindex(range(len(incidents)), fill_value=0.0).to_numpy().tolist()
        for each in (days, counted)
    )
    by_meter = defaultdict(list)
    for incident in incidents:
        by_meter[incident.meter, incident.category].append(incident)
    prices, priced = {name: config.get_prices(name) for name, _ in by_meter}, []
    for incident, (quantity, cost, co2_kg), remainder in zip(incidents, totals, counted_totals, strict=True):
        counted_in = None
        if 2 * remainder[0] < quantity or 2 * remainder[1] < cost:
            ancestors = list_ancestors(incident.meter, main_meters)
            mains = (main for name in reversed(ancestors) for main in by_meter.get((name, incident.category), ()))
            counted_in = next((main.meter for main in mains if main.shares_day(incident)), None)
        commodity = config.get_meter_config(incident.meter).commodity or incident.commodity
        sign = {"waste": 1, "low use": -1}.get(incident.category, 0)
        priced.append(
            replace(
                incident,
                cost=sign * cost + 0.0,  # adding 0.0 turns -0.0 into 0.0
                co2_kg=sign * co2_kg + 0.0,
                yearly_cost=_price_year(incident, cost, prices[incident.meter].get_tariff(commodity, incident.unit)),
                currency=config.prices.currency,
                uses_default_prices=prices[incident.meter].is_default(commodity, incident.unit),
                counted_in=counted_in,
                duplicate_cost=sign * (cost - remainder[1]),
                duplicate_co2_kg=sign * (co2_kg - remainder[2]),
            )
        )
    return priced, counted


def tabulate_days(incidents: Sequence[Incident], config: SiteConfig) -> pd.DataFrame:
    """Return `position` in `incidents`, `meter`, `date` and the magnitudes of `AMOUNTS`, for each day with excess.

    The cost and the CO2 of a quantity that has no tariff are 0.
    """
    prices = {name: config.get_prices(name) for name in {incident.meter for incident in incidents}}
    positions_by_tariff = defaultdict(list)
    for position, incident in enumerate(incidents):
        commodity = config.get_meter_config(incident.meter).commodity or incident.commodity
        if incident.category != "no cost":
            tariff = prices[incident.meter].get_tariff(commodity, incident.unit) or Tariff(0, 0)
            positions_by_tariff[tariff, incident.role].append(position)
    parts = [(np.zeros(0, int), np.zeros(0, "datetime64[D]"), np.zeros((0, len(AMOUNTS))))]
    for (tariff, role), positions in positions_by_tariff.items():
        owners, dates, quantities = _stack_days([incidents[position] for position in positions])
        parts.append((np.array(positions)[owners], dates, _price_days(tariff, role, dates, quantities)))
    position_column, date_column, amounts = map(np.concatenate, zip(*parts, strict=True))
    meters = pd.Categorical([incident.meter for incident in incidents])[position_column]
    columns = {"position": position_column, "meter": meters, "date": date_column.astype("datetime64[s]")}
    return pd.DataFrame(columns | dict(zip(AMOUNTS, amounts.T, strict=True)))


def count_days_once(days: pd.DataFrame, incidents: Sequence[Incident], config: SiteConfig) -> pd.DataFrame:
    """Reduce each amount of `days`, a result of `tabulate_days`, by what a main meter's row of that date includes."""

    def count_columns(columns: list[str], labels: list[str]) -> pd.DataFrame:
        codes, distinct = pd.factorize(np.array(labels, object))
        keys = pd.factorize(days["date"])[0] * len(distinct) + codes[days["position"]]
        return pd.DataFrame(
            count_once(days["meter"], keys, days[columns].to_numpy(), config.main_meters), None, columns
        )

    priced_columns = list(days.columns.drop(["position", "meter", "date", "quantity"]))
    quantities = count_columns(["quantity"], [f"{each.category} {each.unit}" for each in incidents])
    amounts = count_columns(priced_columns, [str(each.category) for each in incidents])
    return pd.concat([days[["position", "meter", "date"]], quantities, amounts], axis="columns")


def _stack_days(incidents: Sequence[Incident]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the index in `incidents`, the date and the 24 hourly magnitudes of each day that has excess."""
    first_days, fractions = zip(*(spread_excess(each.profile, each.start, each.end) for each in incidents), strict=True)
    lengths = np.array([len(each) for each in fractions])
    owners = np.repeat(np.arange(len(incidents)), lengths)
    dates = (np.array(first_days, "datetime64[D]") - (lengths.cumsum() - lengths))[owners] + np.arange(len(owners))
    quantities = np.concatenate(fractions) * np.abs([each.excess for each in incidents])[owners, None]
    has_excess = quantities.any(axis=1)
    return owners[has_excess], dates[has_excess], quantities[has_excess]


def _price_days(
    tariff: Tariff, role: Role, dates: np.ndarray, quantities: np.ndarray, tariff_date: date | None = None
) -> np.ndarray:
    """Return `AMOUNTS` for each row of the hourly `quantities`."""
    distinct_dates, indices = np.unique(dates, return_inverse=True)
    hours = (distinct_dates.astype("datetime64[h]")[:, None] + np.arange(24)).ravel()
    rates = compute_rates(tariff, role, hours, hours + 1, tariff_date).T.reshape(2, -1, 24)
    return np.column_stack([quantities.sum(1), *(np.einsum("dh,dh->d", quantities, each[indices]) for each in rates)])


def _price_year(incident: Incident, cost: float, tariff: Tariff | None) -> float | None:
    """Return the cost of `yearly_excess` in the incident's hours, at the version of `tariff` in force at its end."""
    if not (tariff and incident.yearly_excess and incident.category == "waste"):
        return None
    last_day = (incident.end - timedelta(seconds=1)).date() if tariff.changes else date.min
    if any(incident.start.date() < change.valid_from <= last_day for change in tariff.changes):
        cost = float(_price_days(tariff, incident.role, *_stack_days([incident])[1:], last_day)[:, 1].sum())
    return cost / abs(incident.excess) * incident.yearly_excess
