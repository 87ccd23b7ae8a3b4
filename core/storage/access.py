"""Access by building: temporary views that replace every table with the rows of one user's buildings.

SQLite resolves a table's name in the temporary schema first, so no query needs a filter of its own. Whatever has no
rule here is hidden: such a table is empty, and such a field of `SiteConfig` has its default.
"""

import hashlib
import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..domain.config import SiteConfig
from .serialization import decode_config, decode_table, encode_config, encode_table

_SHARED_CONFIG_FIELDS = (
    "calendar",
    "settings",
    "sensitivity",
    "prices",
    "min_alert_cost",
    "muted_kinds",
    "reduction_target",
    "location",
    "fetch_weather",
    "digest_frequency",
    "dashboard_url",
    "stale_after_days",
    "year_start_month",
)
_ROW_FILTERS = {
    "sites": "has_buildings(id)",
    "weather": "has_buildings(site_id)",
    "evaluation_runs": "has_buildings(site_id)",
    "meters": "has_meter(site_id, name)",
    "billed_meters": "has_meter(site_id, name)",
    "incident_decisions": "incident_id IN (SELECT id FROM temp.incidents)",
    "decisions": "id IN (SELECT decision_id FROM temp.incident_decisions)",
}
"""Any other table is filtered by its column `meter` or `building`."""
_COLUMN_FILTERS = {
    ("sites", "config"): "get_config(id)",
    ("sites", "revision"): "tag_revision(id, revision)",
    ("evaluation_runs", "revision"): "tag_revision(site_id, revision)",
    ("evaluation_runs", "skipped_meters"): "filter_skipped_meters(site_id, skipped_meters)",
    ("incidents", "incident"): "filter_incident(site_id, incident)",
    ("incident_decisions", "incident_snapshot"): (
        "filter_incident((SELECT site_id FROM main.incidents WHERE id = incident_id), incident_snapshot)"
    ),
}


@dataclass(frozen=True)
class _SiteScope:
    """The part of one site that a user may see. Its methods are the SQL functions of the views."""

    config: SiteConfig
    buildings: frozenset[str]

    def has_buildings(self) -> bool:
        return bool(self.buildings)

    def has_meter(self, name: str | None) -> bool:
        return bool(name and self.config.get_building(name).name in self.buildings)

    def get_config(self) -> str:
        return self._config_text

    def tag_revision(self, revision: str) -> str:
        """Return a revision that no user with other buildings has, since caches are keyed on it."""
        return f"{revision}-{self._digest}"

    def filter_skipped_meters(self, text: str) -> str:
        groups = json.loads(text).items()
        return json.dumps({key: {name: each[name] for name in filter(self.has_meter, each)} for key, each in groups})

    def filter_incident(self, text: str) -> str:
        values = json.loads(text)
        values["explained_by"] = [each for each in values["explained_by"] if self.has_meter(each[0])]
        return json.dumps(values)

    def filter_table(self, blob: bytes) -> bytes:
        """Return the visible rows of a Parquet table. Raise if it has no column `meter`."""
        table = decode_table(blob)
        names = table["meter"].cast(pa.string())
        visible = pa.array(filter(self.has_meter, names.unique().to_pylist()), pa.string())
        return encode_table(table.filter(pc.is_in(names, visible)))

    @cached_property
    def _config_text(self) -> str:
        config = self.config
        meter_configs = {
            name: each if self.has_meter(each.main_meter) else replace(each, main_meter=None)
            for name, each in config.meter_configs.items()
            if self.has_meter(name)
        }
        buildings = {name: each for name, each in config.buildings.items() if name in self.buildings}
        calendars = {name: config.calendars[name] for each in buildings.values() if (name := each.calendar_name)}
        projects = {name: each for name, each in config.projects.items() if all(map(self.has_meter, each.meters))}
        shared = {name: getattr(config, name) for name in _SHARED_CONFIG_FIELDS}
        return encode_config(
            SiteConfig(
                **shared, meter_configs=meter_configs, buildings=buildings, calendars=calendars, projects=projects
            )
        )

    @cached_property
    def _digest(self) -> str:
        visibility = {name: self.has_meter(name) for name in self.config.meter_configs}
        return hashlib.sha256(repr((sorted(self.buildings), visibility)).encode()).hexdigest()[:16]


@lru_cache(maxsize=64)
def _get_scope(config_text: str, people: frozenset[str]) -> _SiteScope:
    config = decode_config(config_text)
    names = (name for name, building in config.buildings.items() if any(map(building.has_person, people)))
    return _SiteScope(config, frozenset(names))


def restrict_connection(connection: sqlite3.Connection, people: frozenset[str]) -> None:
    """Hide all but the buildings that list one of `people`, for the rest of the open transaction of `connection`."""
    scopes = {site_id: _get_scope(text, people) for site_id, text in connection.execute("SELECT id, config FROM sites")}

    def call_method(method: Callable[..., Any], site_id: int, *arguments: Any) -> Any:
        return method(scopes[site_id], *arguments)

    for name, method in vars(_SiteScope).items():
        if not name.startswith("_"):
            connection.create_function(name, -1, partial(call_method, method), deterministic=True)
    query = "SELECT name FROM main.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    for (table,) in connection.execute(query).fetchall():
        types = dict(connection.execute("SELECT name, type FROM pragma_table_info(?, 'main')", (table,)).fetchall())
        columns = ", ".join(f'{_select_column(table, name, types[name])} AS "{name}"' for name in types)
        rows = f"main.{table} WHERE {_get_row_filter(table, types)}"
        connection.execute(f"CREATE TEMP VIEW {table} AS SELECT {columns}, rowid AS rowid FROM {rows}")


def _select_column(table: str, column: str, column_type: str) -> str:
    if table == "evaluation_runs" and column_type == "BLOB":
        return f"filter_table(site_id, {column})"
    return _COLUMN_FILTERS.get((table, column), f'"{column}"')


def _get_row_filter(table: str, columns: dict[str, str]) -> str:
    filters = [f"has_{key}(site_id, {key})" for key in ("meter", "building") if columns.keys() >= {"site_id", key}]
    return _ROW_FILTERS.get(table) or " AND ".join(filters) or "FALSE"
