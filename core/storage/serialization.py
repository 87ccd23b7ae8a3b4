"""Values to and from SQLite's types, in open formats that do not depend on a library's version."""

import json
import zlib
from base64 import b64decode, b64encode
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from ..domain.config import SiteConfig
from ..domain.excess_profile import ExcessProfile
from ..domain.incident import PRICED_FIELDS, Incident
from ..domain.incident_kind import Kind

_CONFIG_ADAPTER = TypeAdapter(SiteConfig)


def encode_config(config: SiteConfig) -> str:
    return _CONFIG_ADAPTER.dump_json(config, warnings=False).decode()


@lru_cache(maxsize=16)  # a page reads the config many times
def decode_config(text: str) -> SiteConfig:
    return _CONFIG_ADAPTER.validate_json(text)


def encode_timestamp(timestamp: datetime | None = None) -> str:
    """Return `timestamp`, by default the current time, as text that sorts chronologically."""
    return (timestamp or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="seconds")


@lru_cache(maxsize=16_384)  # the meters and incidents of a site have few distinct timestamps
def decode_timestamp(text: str, timezone: str) -> pd.Timestamp:
    return pd.Timestamp(datetime.fromisoformat(text).astimezone(ZoneInfo(timezone)))


def encode_incident(incident: Incident) -> str:
    """Encode the quantities of `incident`, and none of its costs."""
    values = {name: value for name, value in vars(incident).items() if name not in PRICED_FIELDS}
    if profile := incident.profile:
        values["profile"] = [profile.first_day.isoformat(), b64encode(zlib.compress(profile.data)).decode()]
    return json.dumps(
        values, default=lambda value: encode_timestamp(value) if isinstance(value, datetime) else value.item()
    )


def decode_incident(text: str, timezone: str) -> Incident:
    values = json.loads(text)
    values |= {key: decode_timestamp(values[key], timezone) for key in ("start", "end", "raised")}
    values |= {"kind": Kind(values["kind"]), "explained_by": tuple(map(tuple, values["explained_by"]))}
    if profile := values.get("profile"):
        values["profile"] = ExcessProfile(date.fromisoformat(profile[0]), zlib.decompress(b64decode(profile[1])))
    return Incident(**values)


def encode_table(table: pa.Table, **options: Any) -> bytes:
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, compression="zstd", store_schema=False, write_statistics=False, **options)
    return bytes(stream.getvalue())


def decode_table(blob: bytes, **options: Any) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(blob), **options).read(use_threads=False)


def encode_time_series(frame: pd.DataFrame) -> bytes:
    """Encode float columns on a UTC index. Delta encoding reduces a regular index to a few bytes."""
    timestamps = pd.DatetimeIndex(frame.index).as_unit("ns").to_numpy("datetime64[ns]")
    table = pa.table({"time": timestamps, **{str(name): frame[name].to_numpy(float) for name in frame}})
    return encode_table(table, use_dictionary=False, column_encoding={"time": "DELTA_BINARY_PACKED"})


def decode_time_series(blob: bytes) -> pd.DataFrame:
    table = decode_table(blob)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    index = pd.DatetimeIndex(columns.pop("time"), tz="UTC")
    return pd.DataFrame(columns, index)
