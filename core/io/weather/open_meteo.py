"""Client for Open-Meteo's geocoding, historical weather and forecast APIs: https://open-meteo.com/en/docs."""

import json
import os
import re
import ssl
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from ...domain.config import Location
from ...errors import MeterwatchError, require_number
from ..http import create_default_ssl_context, iter_body, open_url

ATTRIBUTION = "Weather data by Open-Meteo.com, under CC BY 4.0"
TERMS_URL = "https://open-meteo.com/en/terms"
SERVER_VARIABLE = "METERWATCH_OPEN_METEO_URL"
KEY_VARIABLE = "METERWATCH_OPEN_METEO_KEY"

TIMEOUT_SECONDS = 30.0
"""For the connection, for each read, and for the whole body of a response."""
RETRY_DELAYS_SECONDS: tuple[float, ...] = (0.5, 1.0)
RETRY_STATUSES = (500, 502, 503, 504)
"""Status 429 is not retried, since a rate limit may last a day."""
MAX_RESPONSE_BYTES = 10_000_000
"""A year of hourly weather is about 200 kB."""
FIRST_YEAR = 1940
ARCHIVE_DELAY = timedelta(days=6)
"""The archive's slowest source lags by five days. The forecast API supplies the days since."""
FORECAST_DAY_COUNTS = {"past_days": 14, "forecast_days": 16}
FORECAST_CACHE_TTL = timedelta(hours=1)
CURRENT_YEAR_CACHE_TTL = timedelta(days=3)

_HOSTS = {"search": "geocoding-api", "archive": "archive-api", "forecast": "api"}
_REMEDY = "Try again later, or upload a weather file."
_INVALID_RESPONSE = f"Open-Meteo returned an invalid response. {_REMEDY}"


def search_locations(text: str) -> list[Location]:
    """Return the towns that match `text`, a name or postal code. Those that match a suffix (", Ohio") sort first."""
    name, _, region = (part.strip() for part in text.partition(","))
    body = _request_json("search", name=name, count=20) if len(name) > 1 else {}
    try:
        locations = [_parse_location(result) for result in body.get("results", [])]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise MeterwatchError(_INVALID_RESPONSE) from error
    if not locations:
        raise MeterwatchError(f'Open-Meteo has no location named "{text}". Try the nearest town, or a postal code.')
    return sorted(locations, key=lambda location: region.casefold() not in location.name.casefold())


def _parse_location(result: dict[str, Any]) -> Location:
    # The API omits empty fields.
    names = dict.fromkeys(str(result[key]) for key in ("name", "admin1", "country") if result.get(key))
    return Location(", ".join(names), float(result["latitude"]), float(result["longitude"]))


def fetch_weather(location: Location, since: date, cache_directory: Path) -> pd.DataFrame:
    """Return the weather at `location` from `since` to the end of the forecast, in the format of `Site.weather`.

    Each year is requested and cached separately, so that a fetch can resume after a rate limit.
    """
    require_number("latitude", location.latitude, -90, 90)
    require_number("longitude", location.longitude, -180, 180)
    # Two decimals are about 1 km: finer than the API's grid, and too coarse to identify a building.
    position = {"latitude": f"{location.latitude:.2f}", "longitude": f"{location.longitude:.2f}"}
    stem, now = "_".join(position.values()), datetime.now(UTC)
    since -= timedelta(days=1)  # the API's dates are UTC
    archive_end = now.date() - ARCHIVE_DELAY

    years = []
    for year in range(max(since.year, FIRST_YEAR), archive_end.year + 1):
        dates = {"start_date": date(year, 1, 1), "end_date": min(date(year, 12, 31), archive_end)}
        finalized_at = datetime(year + 1, 1, 1, tzinfo=UTC) + 2 * ARCHIVE_DELAY
        min_mtime = min(finalized_at, now - CURRENT_YEAR_CACHE_TTL)
        years.append(_fetch_hourly("archive", cache_directory / f"{stem}_{year}.json", min_mtime, **position, **dates))
    forecast_path = cache_directory / f"{stem}_forecast.json"
    forecast = _fetch_hourly("forecast", forecast_path, now - FORECAST_CACHE_TTL, **position, **FORECAST_DAY_COUNTS)

    weather = (pd.concat(years).combine_first(forecast) if years else forecast).asfreq("h")
    # The API reports the mean irradiance of the hour before each timestamp.
    weather["sunshine_w_m2"] = weather["sunshine_w_m2"].shift(-1)
    weather = weather[weather.index >= pd.Timestamp(since, tz="UTC")]
    if weather["temperature_c"].isna().all():
        raise MeterwatchError(f"Open-Meteo has no weather for {location.name}. Try a nearby town, or upload a file.")
    return weather


def _fetch_hourly(endpoint: str, cache_path: Path, min_mtime: datetime, **query: object) -> pd.DataFrame:
    """Return the response cached in `cache_path`. Request it if the file is corrupt or older than `min_mtime`."""
    with suppress(OSError, ValueError, MeterwatchError):
        if cache_path.stat().st_mtime >= min_mtime.timestamp():
            return _parse_hourly(json.loads(cache_path.read_bytes()))
    body = _request_json(endpoint, **query, hourly="temperature_2m,shortwave_radiation", timeformat="unixtime")
    frame = _parse_hourly(body)
    with suppress(OSError):
        cache_path.parent.mkdir(0o700, parents=True, exist_ok=True)  # the file names contain the coordinates
        cache_path.write_text(json.dumps(body), "utf-8")
    return frame


def _parse_hourly(body: dict[str, Any]) -> pd.DataFrame:
    try:
        hourly = body["hourly"]
        index = pd.DatetimeIndex(pd.to_datetime(hourly["time"], unit="s", utc=True)).as_unit("ns")
        columns = {"temperature_c": hourly["temperature_2m"], "sunshine_w_m2": hourly["shortwave_radiation"]}
        return pd.DataFrame(columns, index, dtype=float)
    except (KeyError, TypeError, ValueError) as error:
        raise MeterwatchError(_INVALID_RESPONSE) from error


def build_url(endpoint: str, **query: object) -> str:
    """Return the URL of `endpoint` on the configured server, or else on the paid API with a key, or the free API."""
    key = os.environ.get(KEY_VARIABLE)
    server = os.environ.get(SERVER_VARIABLE) or f"https://{'customer-' * bool(key)}{_HOSTS[endpoint]}.open-meteo.com"
    if not server.startswith(("http://", "https://")):
        raise MeterwatchError(f"{SERVER_VARIABLE} must start with http:// or https://.")
    return f"{server.rstrip('/')}/v1/{endpoint}?{urlencode(query | ({'apikey': key} if key else {}))}"


def _download(url: str) -> tuple[int, bytes]:
    """Return the status and the body of one attempt."""
    with open_url(url, create_default_ssl_context(), TIMEOUT_SECONDS) as response:
        content, deadline = bytearray(), time.monotonic() + TIMEOUT_SECONDS
        for chunk in iter_body(response):
            content += chunk
            if len(content) > MAX_RESPONSE_BYTES:
                raise MeterwatchError(f"Open-Meteo's response exceeds {MAX_RESPONSE_BYTES / 1e6:g} MB. {_REMEDY}")
            if time.monotonic() > deadline:
                raise TimeoutError
        return response.status, bytes(content)


def _download_with_retries(url: str) -> tuple[int, bytes]:
    for delay_seconds in RETRY_DELAYS_SECONDS:
        try:
            if (response := _download(url))[0] not in RETRY_STATUSES:
                return response
        except ssl.SSLCertVerificationError:
            raise
        except (OSError, HTTPException):
            pass
        time.sleep(delay_seconds)
    return _download(url)


def _request_json(endpoint: str, **query: object) -> dict[str, Any]:
    try:
        status, content = _download_with_retries(build_url(endpoint, **query))
    except (OSError, HTTPException, ValueError) as error:
        # The cause is suppressed because its message may contain the URL, and so the API key.
        problem = f"Open-Meteo could not be reached ({_describe_failure(error)})."
        raise MeterwatchError(f"{problem} Check the internet connection, or upload a weather file.") from None
    try:
        body = dict(json.loads(content))
    except (TypeError, ValueError):
        body = {}
    reason = _redact_api_key(str(body.get("reason", f"status {status}")))[:200].rstrip(".")
    if status == 429:
        raise MeterwatchError(f"Open-Meteo's rate limit was reached ({reason}). Try again later to resume the fetch.")
    if status != 200 or body.get("error"):
        remedy = _choose_remedy(endpoint, status, reason)
        raise MeterwatchError(f"Open-Meteo refused the request ({reason}). {remedy}")
    if not body:
        raise MeterwatchError(_INVALID_RESPONSE)
    return body


def _describe_failure(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is not trusted"
    if isinstance(error, TimeoutError):
        return f"no response within {TIMEOUT_SECONDS:g} seconds"
    return getattr(error, "strerror", None) or type(error).__name__


def _choose_remedy(endpoint: str, status_code: int, reason: str) -> str:
    """The paid API answers 403 for an endpoint outside the key's plan, 401 for no key, and 400 for an invalid one."""
    if status_code == 403 and endpoint == "archive" and os.environ.get(KEY_VARIABLE):
        return (
            "Weather history needs a Professional or Enterprise key, not a Standard one. Upgrade the plan, upload a "
            f"weather file or, for non-commercial use, unset {KEY_VARIABLE}."
        )
    if status_code in (400, 401) and "api key" in reason.lower():
        return f"Check {KEY_VARIABLE}, or upload a weather file."
    return _REMEDY


def _redact_api_key(text: str) -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    return re.sub(r"(?<=apikey=)[^&\s]+", "***", text.replace(key, "***") if key else text)
