"""A site's buildings as a table of text, which the Settings page edits and a spreadsheet replaces."""

from collections.abc import Mapping
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from ...domain.building import Building
from ...domain.config import SiteConfig
from ...domain.meter import MeterLike
from ...domain.tariff import DEFAULT_TARIFFS
from .cells import format_opening_hours

NAME, TYPE, AREA, METERS = "Building", "Type", "Floor area (m²)", "Meters"
HOURS, CALENDAR, PEOPLE = "Opening hours", "Calendar", "People"
PRICE_COLUMNS = {f"{key.split()[0].title()} price per {key.split()[1]}": key for key in DEFAULT_TARIFFS}
"""The key in `Building.tariffs` of each column."""


def build_building_table(config: SiteConfig, meters: Mapping[str, MeterLike]) -> pd.DataFrame:
    """Return a row for each building, with a price column for each tariff that is in use."""
    buildings, groups = config.list_buildings(meters).values(), config.group_by_building(meters)
    keys = {f"{each.commodity} {each.unit}" for each in meters.values()}.union(*(each.tariffs for each in buildings))
    columns = [NAME, TYPE, AREA, METERS, HOURS, CALENDAR, PEOPLE, *(c for c, k in PRICE_COLUMNS.items() if k in keys)]
    rows = [format_building_cells(each) | {METERS: "; ".join(groups.get(each.name, ()))} for each in buildings]
    return pd.DataFrame(rows, columns=columns, dtype="str")


def format_building_cells(building: Building) -> dict[str, str]:
    format_number = partial(np.format_float_positional, trim="-")
    tariffs = {column: building.tariffs.get(key) for column, key in PRICE_COLUMNS.items()}
    return {
        NAME: building.name,
        TYPE: building.type,
        AREA: format_number(building.floor_area_m2, 2) if building.floor_area_m2 else "",
        HOURS: format_opening_hours(building.opening_hours) if building.opening_hours else "",
        CALENDAR: building.calendar_name,
        PEOPLE: "; ".join(building.people),
    } | {
        column: format_number(each.get_version(date.today()).price_per_unit) if each else ""
        for column, each in tariffs.items()
    }


def list_changes(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of two results of `build_building_table` that differ, with what changed in a first column."""
    old_rows, new_rows = ({row[NAME]: row for row in each.to_dict("records")} for each in (before, after))
    changes = []
    for name, row in new_rows.items():
        old = old_rows.get(name, {})
        if columns := [str(column) for column in {**old, **row} if row.get(column, "") != old.get(column, "")]:
            changes.append(
                {"Change": ", ".join(columns) if old else "New", **{str(c): each for c, each in row.items()}}
            )
    changes += [{"Change": "Removed", NAME: name} for name in old_rows if name not in new_rows]
    return pd.DataFrame(changes, columns=["Change", *after.columns]).fillna("")
