"""Assembling a `Site` from its stored rows."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd

from ..domain.config import SiteConfig
from ..domain.meter import MeterSummary
from ..domain.settings import Settings
from ..domain.site import Site
from ..errors import MeterwatchError
from ..features.training_period import MIN_HISTORY_DAYS
from ..storage.bills import read_billed_meters
from ..storage.database import SiteTransaction
from ..storage.incidents import read_records
from ..storage.meters import read_meter, read_meter_summaries
from ..storage.sites import read_config, read_weather
from .feedback import build_feedback

# A week more than a model needs, for meters whose readings start a few days after the first meter's.
_MIN_TRAINING_PERIOD = timedelta(MIN_HISTORY_DAYS + 6)


def read_site(
    transaction: SiteTransaction,
    meter_names: Iterable[str] | None = None,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
) -> Site:
    """Return the site with `meter_names`, by default all. `start` and `end` limit only the readings."""
    site_name, summaries = transaction.site_row["name"], read_meter_summaries(transaction)
    names = list(summaries if meter_names is None else meter_names)
    bills = read_billed_meters(transaction, None if meter_names is None else names)
    if unknown := [name for name in names if name not in summaries and name not in bills]:
        raise MeterwatchError(f"{site_name} has no meter named {unknown[0]}.", "meter")
    meters = {name: meter for name in names if (meter := read_meter(transaction, name, start, end))}
    config = fill_learn_until(read_config(transaction), resolve_learn_until(transaction, summaries.values()))
    feedback = build_feedback(read_records(transaction, decided_only=True), summaries, config.main_meters)
    return Site(site_name, transaction.timezone, meters, read_weather(transaction), feedback, bills).with_config(config)


def resolve_learn_until(transaction: SiteTransaction, meters: Collection[MeterSummary]) -> date | None:
    """Return the default `learn_until`: three quarters through the readings, as of the site's first evaluation."""
    if not meters:
        return None
    first = min(meter.first_reading for meter in meters).date()
    last = (max(meter.read_until for meter in meters) - timedelta(seconds=1)).date()
    stored = transaction.site_row["learn_until"]
    if stored and first + _MIN_TRAINING_PERIOD <= date.fromisoformat(stored) <= last:
        return date.fromisoformat(stored)
    return first + max(timedelta(((last - first).days + 1) * 3 // 4 - 1), _MIN_TRAINING_PERIOD)


def fill_learn_until(config: SiteConfig, default: date | None) -> SiteConfig:
    """Return `config` with `default` as `learn_until` in the site's and the meters' settings that have none."""

    def fill_settings(settings: Settings) -> Settings:
        if settings.learn_until or not default:
            return settings
        return replace(settings, learn_until=max(default, (settings.learn_from or date.min) + _MIN_TRAINING_PERIOD))

    meter_configs = {
        name: replace(each, settings=each.settings and fill_settings(each.settings))
        for name, each in config.meter_configs.items()
    }
    return replace(config, settings=fill_settings(config.settings), meter_configs=meter_configs)
