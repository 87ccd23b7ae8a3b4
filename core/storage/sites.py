"""The rows of `sites`, and each site's weather."""

import re
import sqlite3
from itertools import chain, count

import pandas as pd

from ..domain.config import SiteConfig
from ..errors import MeterwatchError, require
from ..io.readings.resampling import to_epoch_seconds
from .changes import BEGINNING_S, find_first_difference, record_change
from .chunks import Columns
from .database import SiteTransaction, generate_revision
from .reported_periods import delete_reported_periods
from .serialization import decode_config, decode_time_series, encode_config, encode_time_series


def read_site_names(connection: sqlite3.Connection) -> list[str]:
    """Return the names, oldest first: a link without a site name opens the first, even after sites are added."""
    return [name for (name,) in connection.execute("SELECT name FROM sites ORDER BY id")]


def find_site_row(connection: sqlite3.Connection, key: int | str) -> sqlite3.Row | None:
    """Return the site whose id or case-insensitive name is `key`."""
    column = "id" if isinstance(key, int) else "name"
    row: sqlite3.Row | None = connection.execute(f"SELECT * FROM sites WHERE {column} = ?", (key,)).fetchone()
    return row


def insert_site(connection: sqlite3.Connection, name: str, timezone: str, config: SiteConfig) -> None:
    require_available_name(connection, name)
    slug = re.sub(r"\W+", "-", name.lower()).strip("-")[:50] or "site"
    used_names = {inbox_name for (inbox_name,) in connection.execute("SELECT inbox_name FROM sites")}
    inbox_name = next(each for each in chain([slug], (f"{slug}-{n}" for n in count(2))) if each not in used_names)
    connection.execute(
        "INSERT INTO sites (name, timezone, inbox_name, config, revision) VALUES (?, ?, ?, ?, ?)",
        (name, timezone, inbox_name, encode_config(config), generate_revision()),
    )


def require_available_name(connection: sqlite3.Connection, name: str, own_id: int | None = None) -> None:
    require(0 < len(name) <= 100 and name.isprintable(), "site_name", "one line of 1 to 100 characters", name)
    if (row := find_site_row(connection, name)) and row["id"] != own_id:
        raise MeterwatchError(f"There is already a site named {name}; choose another name.")


def delete_site(transaction: SiteTransaction) -> None:
    transaction.execute("DELETE FROM sites WHERE id = :site_id")


def read_config(transaction: SiteTransaction) -> SiteConfig:
    return decode_config(transaction.site_row["config"])


def write_config(transaction: SiteTransaction, config: SiteConfig) -> SiteConfig:
    """Store `config`, and return it as it will be read back."""
    text = encode_config(config)
    saved = decode_config(text)  # first, so that an unreadable value is never stored
    transaction.update_site(config=text)
    previous = read_config(transaction)
    if not (has_same_inputs := saved.has_same_model_inputs(previous)):
        transaction.renew_revision()
    if not has_same_inputs or saved.sensitivity != previous.sensitivity:
        delete_reported_periods(transaction)
    return saved


def read_weather(transaction: SiteTransaction) -> pd.DataFrame | None:
    row = transaction.execute("SELECT observations FROM weather WHERE site_id = :site_id").fetchone()
    return decode_time_series(row[0]) if row else None


def merge_weather(transaction: SiteTransaction, weather: pd.DataFrame) -> None:
    stored = read_weather(transaction)
    merged = weather if stored is None else weather.combine_first(stored).asfreq("h")
    if stored is None or set(merged) != set(stored):
        start_s: int | None = BEGINNING_S
    else:
        start_s = find_first_difference(_get_columns(stored), _get_columns(merged))
    if start_s is not None:
        transaction.insert_row("weather", "REPLACE", observations=encode_time_series(merged))
        record_change(transaction, "weather", start_s=start_s)
    if stored is None or weather.index.min() < stored.index.min():  # not a routine extension
        delete_reported_periods(transaction)


def _get_columns(weather: pd.DataFrame) -> Columns:
    return {"time_s": to_epoch_seconds(weather.index), **{str(name): weather[name].to_numpy(float) for name in weather}}


def delete_weather(transaction: SiteTransaction) -> None:
    transaction.execute("DELETE FROM weather WHERE site_id = :site_id")
    delete_reported_periods(transaction)
    record_change(transaction, "weather")
