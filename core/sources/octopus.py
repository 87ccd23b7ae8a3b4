"""Half-hourly consumption from Octopus Energy: https://developer.octopus.energy/rest/guides/endpoints."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ..errors import MeterwatchError
from .http_client import HttpClient, NotFoundError, build_basic_authorization
from .paging import split_period
from .protocol import CA_FIELD, Field, Request, SetUp, SourceFile
from .readings_file import Reading, build_readings_file

FIELDS = (
    Field("account", "Account number", help="As on your bill, such as A-1234ABCD."),
    Field("api_key", "API key", help="From the developer settings of your online account.", is_secret=True),
    Field("meters", "Meters", "list", is_listed=True),
    Field(
        "gas_unit",
        "Unit of gas readings",
        "choice",
        help="Octopus does not state it: m3 for a SMETS2 meter, and kWh for SMETS1. Check a total against a bill.",
        choices=("m3", "kWh"),
        is_required=False,
    ),
    Field("url", "API address", default="https://api.octopus.energy", is_destination=True, is_advanced=True),
    CA_FIELD,
)

_PERIOD_LENGTH = timedelta(days=90)
_PAGE_SIZE = 25_000
_MAX_PAGE_COUNT = 100
"""For one meter and period. That suffices even if the server applies its default of 100 rows a page."""


@dataclass(frozen=True)
class _MeterPoint:
    name: str
    is_gas: bool
    address: str
    paths: tuple[str, ...]
    """The consumption endpoint of each meter that the point has had."""


def set_up(request: Request) -> SetUp:
    points = _Api(request).list_meter_points()
    if not points:
        raise MeterwatchError("The account has no meters.", "account")
    labels = {number: ", ".join(filter(None, (point.name, point.address))) for number, point in points.items()}
    return SetUp(["The API key is accepted."], choices={"meters": labels})


def fetch_files(request: Request) -> Iterator[SourceFile]:
    """The account is read each time, so that the readings continue when a meter is exchanged."""
    api, gas_unit = _Api(request), request.values["gas_unit"]
    all_points, numbers = api.list_meter_points(), request.get_list("meters")
    points = [all_points[number] for number in numbers if number in all_points]
    if not gas_unit and any(point.is_gas for point in points):
        raise MeterwatchError("Select the unit of gas readings: m3 for a SMETS2 meter, or kWh for SMETS1.", "gas_unit")
    for number in numbers:
        if number not in all_points:
            yield SourceFile(number, error=f"The account no longer has the meter {number}; deselect it.")
    for start, end in split_period(request.since, _PERIOD_LENGTH):
        readings = (
            Reading(point.name, *interval, value, gas_unit if point.is_gas else "kWh")
            for point in points
            for interval, value in api.fetch_consumption(point, start, end)
        )
        yield build_readings_file(f"{request.name}.csv", readings, end)


class _Api:
    def __init__(self, request: Request) -> None:
        self.values = request.values
        self.client = HttpClient(request, build_basic_authorization(request.values["api_key"].strip(), ""))

    def list_meter_points(self) -> dict[str, _MeterPoint]:
        """Return the account's points by MPAN or MPRN."""
        points = {}
        with _convert_parse_errors():
            try:
                account = self._get_json(f"accounts/{quote(self.values['account'].upper(), '')}", {})
            except NotFoundError:
                raise MeterwatchError("Octopus has no such account for this API key.", "account") from None
            for premises in account["properties"]:
                for fuel, number_key in (("electricity", "mpan"), ("gas", "mprn")):
                    for point in premises.get(f"{fuel}_meter_points", []):
                        number = str(point[number_key])
                        serials = filter(None, (meter["serial_number"] for meter in point["meters"]))
                        prefix = f"{fuel}-meter-points/{quote(number, '')}/meters"
                        points[number] = _MeterPoint(
                            f"{'Export' if point.get('is_export') else fuel.capitalize()} {number}",
                            fuel == "gas",
                            premises.get("address_line_1") or "",
                            tuple(f"{prefix}/{quote(serial, '')}/consumption" for serial in serials),
                        )
        return points

    def fetch_consumption(
        self, point: _MeterPoint, start: datetime, end: datetime
    ) -> list[tuple[tuple[datetime, datetime], float]]:
        """Return the value of each interval. Of two meters' values the larger counts, so that none counts twice."""
        values: dict[tuple[datetime, datetime], float] = {}
        query = {"period_from": f"{start:%Y-%m-%dT%H:%M:%SZ}", "period_to": f"{end:%Y-%m-%dT%H:%M:%SZ}"}
        for path in point.paths:
            with _convert_parse_errors(), suppress(NotFoundError):  # a meter without readings, such as a removed one
                for row in self._list_rows(path, query | {"order_by": "period", "page_size": str(_PAGE_SIZE)}):
                    if row["consumption"] is not None:
                        first, last = (datetime.fromisoformat(row[key]) for key in ("interval_start", "interval_end"))
                        value = float(row["consumption"])
                        values[first, last] = max(value, values.get((first, last), value))
        return sorted(values.items())

    def _list_rows(self, path: str, query: dict[str, str]) -> Iterator[Any]:
        """Only the query of a `next` link is used, so that the API key cannot be sent to another address."""
        for page_index in range(_MAX_PAGE_COUNT):
            try:
                page = self._get_json(path, query)
            except NotFoundError as error:
                raise MeterwatchError("Octopus lacks a page that it linked to.") if page_index else error from None
            yield from page["results"]
            if not page["next"]:
                return
            query = query | dict(parse_qsl(urlsplit(page["next"]).query))
        raise MeterwatchError(f"Octopus returned more than {_MAX_PAGE_COUNT} pages for one meter and period.")

    def _get_json(self, path: str, query: dict[str, str]) -> Any:
        base_url = self.values["url"].rstrip("/").removesuffix("/v1")
        return json.loads(self.client.download(f"{base_url}/v1/{path}/?{urlencode(query)}"))


@contextmanager
def _convert_parse_errors() -> Iterator[None]:
    try:
        yield
    except OSError:  # a certificate error is also a ValueError
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise MeterwatchError("The response is not in the format of the Octopus API.") from None
