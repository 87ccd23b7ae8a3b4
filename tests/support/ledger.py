"""Random meter trees, faults and tariffs, for the properties of the ledger."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from core.analytics.ledger import Ledger
from core.domain.config import MeterConfig, SiteConfig
from core.domain.excess_profile import ExcessProfile
from core.domain.incident import Incident
from core.domain.incident_kind import Kind
from core.domain.incident_record import Decision, IncidentRecord
from core.domain.meter import MeterSummary
from core.domain.meter_tree import list_ancestors
from core.domain.tariff import Prices, Tariff, TimeOfUse
from core.domain.time import DAY, HOUR

DATES = pd.date_range("2024-01-01", periods=120)
HOURS = pd.date_range(DATES[0], periods=24 * len(DATES), freq="h")


def draw_tree(rng, meter_count):
    """Return the names of the meters, and the main meter of each sub-meter."""
    names = [f"Meter {letter}" for letter in rng.permutation(list("ABCDEFGHIJ"[:meter_count]))]
    parents = [rng.integers(max(index - 2, 0), index + 1) for index in range(meter_count)]
    return names, {names[index]: names[parent] for index, parent in enumerate(parents) if parent < index}


def draw_tariff(rng, change_dates=DATES):
    """Return a tariff with up to two times of use, and up to two changes among `change_dates`."""

    def draw_version():
        hours = [rng.choice(24, 2, replace=False).tolist() for _ in range(rng.integers(3))]
        periods = tuple(TimeOfUse(*each, rng.uniform(0.05, 0.5), rng.random() < 0.5) for each in hours)
        return Tariff(rng.uniform(0.1, 0.4), rng.uniform(0.1, 0.5), periods)

    tariff = draw_version()
    for index in rng.choice(len(change_dates), rng.integers(3), replace=False):
        tariff = tariff.with_version(change_dates[index].date(), draw_version())
    return tariff


def make_config(main_meters, tariff, currency="$"):
    meter_configs = {name: MeterConfig(main_meter=main) for name, main in main_meters.items()}
    return SiteConfig(meter_configs=meter_configs, prices=Prices(currency, {"electricity kWh": tariff}))


def look_up_prices(tariff):
    """Return the price of each of `HOURS`, without the product's pricing."""
    prices = np.empty(len(HOURS))
    for first, version in [(date.min, tariff), *((each.valid_from, each.tariff) for each in tariff.changes)]:
        is_valid = HOURS.date >= first
        prices[is_valid] = version.price_per_unit
        for period in version.times_of_use:
            applies = (HOURS.hour - period.from_hour) % 24 < (period.to_hour - period.from_hour) % 24
            prices[is_valid & applies & ((HOURS.day_of_week < 5) | (not period.weekdays_only))] = period.price_per_unit
    return prices


def make_record(meter, excess, record_id, **fields):
    """Return the record of `excess`, which has one value for each of `HOURS`."""
    start, last = HOURS[np.flatnonzero(excess)[[0, -1]]].tz_localize("UTC")
    total, profile = float(excess.sum()), ExcessProfile.from_intervals(HOURS.to_numpy(), HOUR, excess)
    facts = {"excess_lower": 0.8 * total, "excess_upper": 1.3 * total, "profile": profile}
    facts["yearly_excess"] = total / np.ceil((last + HOUR - start) / DAY) * 365
    incident = Incident(meter, start, last + HOUR, start + HOUR, Kind.BASELOAD_RISE, 2.0, total, **facts)
    return IncidentRecord(record_id, replace(incident, **fields))


def add_verdict(record, verdict, day=None):
    decision = Decision(record.id, verdict, record.incident, record.incident.end, day)
    return replace(record, history=(*record.history, decision))


def make_load(kw, first_day, day_count, from_hour=0, to_hour=24):
    days = np.arange(len(HOURS)) // 24
    return kw * ((days >= first_day) & (days < first_day + day_count) & np.isin(HOURS.hour, range(from_hour, to_hour)))


def make_ledger(records, config, readings):
    """`readings` has each meter's values for `HOURS`."""
    span = DATES[0].tz_localize("UTC"), (DATES[-1] + timedelta(1)).tz_localize("UTC")
    meters = {name: MeterSummary(name, "kWh", "electricity", HOUR, *span) for name in readings}
    totals = pd.concat(
        pd.DataFrame({"meter": name, "date": DATES, "observed": values.reshape(-1, 24).sum(1)})
        for name, values in readings.items()
    )
    return Ledger(records, config, meters, lambda: totals.assign(coverage=totals["observed"].notna() * 1.0))


@dataclass
class RandomEstate:
    """Faults that each meter on their path reports exactly, as one or several incidents, or misses altogether."""

    main_meters: dict
    tariff: Tariff
    readings: dict
    records: list
    true_excess: np.ndarray

    def build_ledger(self, records=None, tariff=None, currency="$"):
        config = make_config(self.main_meters, tariff or self.tariff, currency)
        return make_ledger(self.records if records is None else records, config, self.readings)


def draw_estate(rng, noise=0.0):
    """With `noise`, each meter misjudges each hour's excess, and may miss any of its incidents."""
    names, main_meters = draw_tree(rng, rng.integers(2, 9))
    paths = {name: [name, *list_ancestors(name, main_meters)] for name in names}
    excess, readings = ({name: np.zeros(len(HOURS)) for name in names} for _ in range(2))
    for name in names:
        base = rng.uniform(1, 20)
        for each in paths[name]:
            readings[each] += base
    for name in rng.choice(names, rng.integers(1, 6)):
        hours = sorted(rng.choice(25, 2, replace=False))
        load = make_load(rng.uniform(1, 40), rng.integers(10, 60), rng.integers(1, 30), *hours)
        for each in paths[name]:
            excess[each] += load
            readings[each] += load
    true_excess, records = sum(excess[name] for name in names if name not in main_meters), []
    for name in names:
        if name in main_meters and rng.random() < 0.3:
            continue
        fragments = np.searchsorted(np.sort(rng.integers(240, 2000, rng.integers(4))), np.arange(len(HOURS)))
        for fragment in np.unique(fragments[excess[name] > 0]):
            values = excess[name] * (fragments == fragment) * rng.uniform(1 - noise, 1, len(HOURS))
            if rng.random() >= noise / 2:
                records.append(make_record(name, values, len(records) + 1))
    return RandomEstate(main_meters, draw_tariff(rng), readings, records, true_excess)
