"""Conversion between the Settings page's form values and the parts of a `SiteConfig`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import time
from typing import Any
from urllib.parse import quote, urlencode

import pandas as pd

from core.domain.calendar import WeeklyHours
from core.domain.config import MeterConfig, SiteConfig
from core.domain.meter import MeterSummary
from core.domain.tariff import TimeOfUse
from core.errors import MeterwatchError

_METER_COLUMNS: dict[str, Any] = {
    "display_name": "str",
    "commodity": "str",
    "role": "str",
    "main_meter": "str",
    "served_area_m2": float,
    "supply_capacity_kw": float,
    "alert_limit_kw": float,
    "demand_charge_per_kw_month": float,
    "capacity_charge_per_kw_month": float,
}


def build_meter_table(config: SiteConfig, meters: Mapping[str, MeterSummary]) -> pd.DataFrame:
    """Return a row for each of `meters`. `commodity` and `role` are the effective ones, configured or inferred."""
    rows = {}
    for name, meter in meters.items():
        values = replace(config.get_meter_config(name), commodity=meter.commodity, role=meter.role)
        if values.main_meter not in meters:  # its import was undone
            values = replace(values, main_meter=None)
        rows[name] = [getattr(values, column) or None for column in _METER_COLUMNS]
    return pd.DataFrame(rows.values(), list(rows), list(_METER_COLUMNS)).astype(_METER_COLUMNS)


def apply_meter_table(config: SiteConfig, meters: Mapping[str, MeterSummary], table: pd.DataFrame) -> SiteConfig:
    """Return `config` with an edited `build_meter_table`. An unedited commodity or role stays inferred."""
    rows: list[Any] = table.astype(object).where(table.notna(), None).to_dict("records")
    for name, row in zip(table.index, rows, strict=True):
        meter, row = meters[name], {column: value or None for column, value in row.items()}
        if row["alert_limit_kw"] and meter.unit != "kWh":
            label = config.get_display_name(name)
            raise MeterwatchError(f"A limit in kW needs readings in kWh, and those of {label} are in {meter.unit}.")
        changes = {each: value for each in ("commodity", "role") if (value := row.pop(each)) != getattr(meter, each)}
        row["display_name"] = " ".join((row["display_name"] or "").split())
        if (previous := config.get_meter_config(name).main_meter) != row["main_meter"]:
            row["main_meter_status"] = "rejected" if previous in meters and not row["main_meter"] else None
        config = config.with_meter_type(meter, **changes).with_meter_config(name, **row)
    meter_configs = {name: each for name, each in config.meter_configs.items() if each != MeterConfig()}
    edited = replace(config, meter_configs=meter_configs)
    names = pd.Index([edited.get_display_name(name) for name in table.index])
    if names.has_duplicates:
        raise MeterwatchError(f"Two meters would be called {names[names.duplicated()][0]}; give each its own name.")
    return edited


def parse_weekly_hours(weekdays: Iterable[int], start: time, end: time) -> WeeklyHours:
    if not (days := tuple(sorted(weekdays))):
        raise MeterwatchError("Pick at least one day.")
    return WeeklyHours(days, to_decimal_hour(start), to_decimal_hour(end))


def to_decimal_hour(clock_time: time) -> float:
    return clock_time.hour + clock_time.minute / 60


def format_hour_range(hours: WeeklyHours | TimeOfUse) -> str:
    """Return text such as "22:00 to 06:30"."""
    minutes = (round(edge * 60) for edge in (hours.from_hour, hours.to_hour))
    return " to ".join(f"{each // 60:02}:{each % 60:02}" for each in minutes)


def build_mail_url(to: str, server: str, user: str, password: str) -> str:
    """Return an Apprise URL that always uses TLS, with `user` and `password` percent-encoded."""
    to, server, user = to.strip(), server.strip(), user.strip()
    if not ("@" in to and "@" in user and re.fullmatch(r"[\w.-]+(:\d+)?", server)):
        raise MeterwatchError(
            "Give two e-mail addresses, and a mail server such as smtp.example.org or smtp.example.org:465."
        )
    mode = "ssl" if server.endswith(":465") else "starttls"
    query = urlencode({"to": to, "from": user, "smtp": server.split(":")[0], "mode": mode}, quote_via=quote)
    return f"mailtos://{quote(user, safe='')}:{quote(password, safe='')}@{server}?{query}"
