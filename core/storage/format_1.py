"""The upgrade from format 1 to format 2. It uses no domain type, so that later changes to those cannot break it."""

import json
import math
import re
import sqlite3
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from ..domain.building import create_default_building, infer_building_name
from ..domain.recipient import derive_recipient_key, stretch_key, strip_mail_password
from .chunks import encode_chunks
from .schema import create_schema
from .secret_store import SecretStore
from .serialization import decode_table, decode_timestamp, encode_table

# Each mapping is from the old name to the new. Columns are renamed after tables.
_TABLES = {
    "overwritten": "import_undo_log",
    "layouts": "read_options",
    "judgings": "evaluation_runs",
    "decided": "incident_decisions",
}
_SITE_ID = {"site": "site_id"}
_COLUMNS = {
    "sites": {"inbox": "inbox_name", "profile": "config"},
    "weather": _SITE_ID | {"hours": "observations"},
    "meters": _SITE_ID,
    "imports": _SITE_ID
    | {"made_at": "created_at", "undone": "is_undone", "meters": "meter_count"}
    | {name: f"{name}_count" for name in ("added", "corrected", "unchanged")},
    "import_undo_log": {"import": "import_id", "readings": "previous_readings"},
    "read_options": _SITE_ID | {"layout": "layout_hash"},
    "inbox_files": _SITE_ID | {"name_size_and_time": "fingerprint"},
    "evaluation_runs": _SITE_ID | {"made_at": "created_at", "left_out": "skipped_meters"},
    "incidents": _SITE_ID | {"withdrawn": "is_withdrawn"},
    "decisions": _SITE_ID | {"made_at": "created_at"},
    "incident_decisions": {"incident": "incident_id", "decision": "decision_id", "as_it_stood": "incident_snapshot"},
    "deliveries": _SITE_ID | {"recipient": "recipient_key"},
}
_CONFIG_KEYS = {
    "meters": "meter_configs",
    "least_cost_to_alert": "min_alert_cost",
    "place": "location",
    "quiet_after_days": "stale_after_days",
}
_PRICED_KEYS = ("cost", "co2_kg", "yearly_cost", "default_prices", "counted_in")
_DAILY_TOTALS_COLUMNS = {"share_read": "coverage", "is_judged": "is_evaluated"}


def remove_recipients(connection: sqlite3.Connection) -> None:
    """Remove the recipients from a format 1 database, in which each is a URL with its password."""
    connection.execute("UPDATE sites SET profile = json_set(profile, '$.recipients', json('[]'))")


def upgrade_format_1(connection: sqlite3.Connection, secrets: SecretStore) -> None:
    """Rename tables, columns and JSON keys, replace each incident's text with facts, and move URLs to `secrets`.

    Ids and delivered topics are kept.
    """
    connection.execute("DROP INDEX decided_by_decision")
    for old, new in _TABLES.items():
        connection.execute(f"ALTER TABLE {old} RENAME TO {new}")
    for table, columns in _COLUMNS.items():
        for old, new in columns.items():
            connection.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    connection.execute("ALTER TABLE meters ADD COLUMN facts TEXT NOT NULL DEFAULT '{}'")
    _split_readings(connection)
    for site_id, timezone, text in connection.execute("SELECT id, timezone, config FROM sites").fetchall():
        config = _rename_keys(json.loads(text), _CONFIG_KEYS)
        config["recipients"] = [_upgrade_recipient(each, site_id, secrets) for each in config["recipients"]]
        _upgrade_floor_areas(config)
        connection.execute("UPDATE sites SET config = ? WHERE id = ?", (json.dumps(config), site_id))
        _upgrade_incidents(connection, site_id, timezone)
    for (key,) in connection.execute("SELECT DISTINCT recipient_key FROM deliveries").fetchall():
        connection.execute("UPDATE deliveries SET recipient_key = ? WHERE recipient_key = ?", (stretch_key(key), key))
    for run in connection.execute("SELECT * FROM evaluation_runs").fetchall():
        skipped_meters = _rename_keys(json.loads(run["skipped_meters"]), {"too_short": "insufficient_history"})
        totals = decode_table(run["daily_totals"]).rename_columns(_DAILY_TOTALS_COLUMNS)
        connection.execute(
            "UPDATE evaluation_runs SET skipped_meters = ?, daily_totals = ? WHERE site_id = ?",
            (json.dumps(skipped_meters), encode_table(totals), run["site_id"]),
        )


def _split_readings(connection: sqlite3.Connection) -> None:
    """Move each meter's readings from one blob to chunks, and start each site's log of changes."""
    create_schema(connection)
    for site_id, name, blob in connection.execute("SELECT site_id, name, readings FROM meters"):
        table = decode_table(blob)
        columns = {column: table[column].to_numpy() for column in table.column_names}
        time_s = columns.pop("time").astype("datetime64[s]").astype("int64")
        rows = ((site_id, name, *each) for each in encode_chunks({"time_s": time_s, **columns}))
        connection.executemany("INSERT INTO reading_chunks VALUES (?, ?, ?, ?)", rows)
    connection.execute("ALTER TABLE meters DROP COLUMN readings")
    connection.execute("INSERT INTO changes SELECT NULL, id, hex(randomblob(8)), 'readings', NULL, 0 FROM sites")


def _rename_keys(values: Mapping[str, Any], new_keys: Mapping[str, str]) -> dict[str, Any]:
    return {new_keys.get(key, key): value for key, value in values.items()}


def _upgrade_floor_areas(config: dict[str, Any]) -> None:
    """Give each building the largest floor area of its main meters. A meter with another area keeps it as served."""
    meters, buildings = config["meter_configs"], config.setdefault("buildings", {})
    areas = {name: area for name, each in meters.items() if (area := each.pop("floor_area_m2", None) or 0) > 0}
    for name in sorted(areas, key=areas.__getitem__, reverse=True):
        meter = meters[name]
        if not meter.get("main_meter"):
            building = meter["building"] = infer_building_name(meter.get("display_name") or name)
            values = {"name": building, "floor_area_m2": areas[name], "type": create_default_building(building).type}
            if buildings.setdefault(building, values)["floor_area_m2"] == areas[name]:
                continue
        meter["served_area_m2"] = areas[name]


def _upgrade_recipient(old: Mapping[str, str], site_id: int, secrets: SecretStore) -> dict[str, str]:
    key = derive_recipient_key(old["url"])
    secret_id = f"{key}{site_id:x}"  # not random, so that repeating a killed migration leaves no orphaned secret
    secrets.write_secret(secret_id, old["url"])
    return {"name": old["name"], "key": key, "secret_id": secret_id, "mail_url": strip_mail_password(old["url"])}


def _upgrade_incidents(connection: sqlite3.Connection, site_id: int, timezone: str) -> None:
    commodities = dict(connection.execute("SELECT name, commodity FROM meters WHERE site_id = ?", (site_id,)))
    for table, id_column, column in (
        ("incidents", "id", "incident"),
        ("incident_decisions", "incident_id", "incident_snapshot"),
    ):
        query = f"SELECT rowid, {column} FROM {table} WHERE {id_column} IN (SELECT id FROM incidents WHERE site_id = ?)"
        for rowid, text in connection.execute(query, (site_id,)).fetchall():
            old = json.loads(text)
            incident = upgrade_incident(old, timezone, commodities.get(old["meter"], "electricity"))
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (json.dumps(incident), rowid))


def upgrade_incident(old: Mapping[str, Any], timezone: str, commodity: str) -> dict[str, Any]:
    """Return the incident `old` with its `sentence` and `checks` replaced by facts, and its costs by quantities.

    The text takes precedence over `commodity`, since the meter may have changed. It gets no `profile`, so its excess
    is spread evenly over its period.
    """
    incident = {key: value for key, value in old.items() if key not in _PRICED_KEYS}
    text = incident.pop("sentence").removeprefix(f"{old['meter']}: ").partition(" Seen on ")[0]
    has_water_checks = any("running toilet" in check for check in incident.pop("checks"))
    occasions = re.search(r" on (\d+) occasions ", text)
    start, end = (decode_timestamp(old[key], timezone) for key in ("start", "end"))
    return incident | {
        "duration_hours": _recover_duration_hours(text, abs(old["excess"]), start, end),
        "occasion_count": int(occasions[1]) if occasions else 1,
        "commodity": "water" if has_water_checks else commodity,
        "yearly_excess": old["excess"] * old["yearly_cost"] / old["cost"] if old["yearly_cost"] else None,
    }


def _recover_duration_hours(text: str, excess: float, start: datetime, end: datetime) -> float:
    """Return a duration that reproduces the rounded rate and the headline in `text`. The exact one was not stored."""
    span_hours = max(math.ceil((end - start) / timedelta(hours=1)), 1)
    match = re.match(r"(?P<headline>[^.]+)\. (?P<rate>\S+) ", text)
    if not match or not (rate := float(match["rate"].replace(",", ""))):  # a meter fault has no rate
        return float(span_hours)
    estimate = excess / rate
    # Rounding changes the rate by up to 5%, which is 4 hours at the longest duration that affects the headline.
    nearby_hours = sorted(range(max(round(estimate) - 5, 1), round(estimate) + 6), key=lambda n: abs(n - estimate))
    candidates = [hours for hours in (span_hours, *nearby_hours) if _round_rate(excess / hours) == rate] + [estimate]
    matching = (hours for hours in candidates if _select_left_on_headline(hours, start, end) == match["headline"])
    return float(next(matching, candidates[0]))


def _round_rate(rate: float) -> float:
    return round(float(f"{rate:.3g}")) if rate >= 10 else float(f"{rate:.2g}")


def _select_left_on_headline(hours: float, start: datetime, end: datetime) -> str:
    """Return format 1's headline for a single occasion, in the only kind where it depends on the duration."""
    if 14 < hours < 80 and (start + (end - start) / 2).weekday() >= 5:
        return "left on over the weekend"
    is_overnight = hours < 18 and (start.date() != end.date() or start.hour < 2)
    return "left on overnight" if is_overnight else "left on out of hours"
