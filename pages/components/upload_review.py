"""Uploading meter files, and correcting how they are read. The Data and Model pages share this."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args
from zoneinfo import available_timezones

import streamlit as st

from core.analytics.bills.matching import apply_bill_matches, find_bill_matches
from core.domain.bill import BilledMeter, tabulate_bills
from core.domain.meter import COMMODITIES, ROLES, Meter
from core.domain.site import Site
from core.errors import MeterwatchError
from core.formatting import format_count
from core.io.files import Upload
from core.io.read_options import AmbiguousInputError, MeterOverride, ReadOptions, ValueType
from core.io.read_result import Finding, ReadResult
from core.io.read_summary import summarize_findings, summarize_meters
from core.io.site_files import classify_file
from core.io.units import UNITS
from core.reporting.charts.bills import plot_bills
from core.reporting.charts.prediction import plot_readings
from core.service.file_import import ImportPreview, preview_import
from pages import session
from pages.components import context
from pages.components.charts import show_chart, show_zoomable_chart
from pages.components.messages import catch_errors, show_error
from pages.components.site_files import show_site_file_import
from pages.components.text import escape_markdown, format_axis_title

# parameter: (label, {value: its label}). All but `timezone` are fields of ReadOptions.
_SELECTORS: dict[str, tuple[str, dict[str, str]]] = {
    "timezone": ("Time zone", {name: name for name in sorted(available_timezones())}),
    "unit": ("Unit, where none is stated", {name: name for name in UNITS}),
    "stamps": ("A time marks", {"start": "The start of its interval", "end": "The end of its interval"}),
    "clock": ("Clock", {"local": "Local time", "standard": "Winter time all year", "utc": "UTC"}),
    "date_order": ("Dates", {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}),
    "decimal": ("Decimal mark", {"point": "Point: 1,234.5", "comma": "Comma: 1.234,5"}),
}
READ_PARAMETERS = tuple(parameter for parameter in _SELECTORS if parameter != "timezone")
_FIELDS = {parameter: label for parameter, (label, _) in _SELECTORS.items()} | {"values": "Values"}
_OPTION_HINT = re.compile(r'set the (\w+) option to "\w+"(?: or "\w+")?')
_UPLOADER = session.InputGroup("meter files")
_METER_EDITOR = session.InputGroup("meter corrections")


@dataclass
class UploadReview:
    """One set of uploaded files, and the user's options for reading them."""

    key: str
    files: list[Upload]
    timezone: str
    """Empty until it is selected."""
    site_name: str = ""
    """The site that the files would go to. It may not exist yet."""
    options: ReadOptions = field(default_factory=ReadOptions)
    _cached: tuple[object, ImportPreview] | None = None

    @property
    def title(self) -> str:
        return Path(self.files[0].name.removesuffix(".gz")).stem[:80]

    def get_preview(self) -> ImportPreview:
        service = context.get_workspace().find_site(self.site_name) if self.site_name else None
        service = service if service and service.timezone == self.timezone else None
        cache_key = self.timezone, self.options, service and service.get_revision()
        if self._cached is None or self._cached[0] != cache_key:
            with st.spinner("Reading"):
                self._cached = cache_key, preview_import(service, self.timezone, self.files, self.options)
        return self._cached[1]

    def get_meters(self) -> dict[str, Meter]:
        return self.get_preview().kept_meters

    def set_corrections(self, corrections: dict[str, MeterOverride]) -> None:
        self.options = replace(self.options, corrections=corrections)
        _METER_EDITOR.reset()


@dataclass
class _ReviewState:
    key: str = ""
    review: UploadReview | None = None
    site_files: list[Upload] = field(default_factory=list)
    """The calendars and weather files among the uploads."""


@dataclass
class FindingsState:
    findings: tuple[Finding, ...] = ()
    """Of the files that a temporary site was read from."""


def show_upload_review(*, accepts_site_files: bool = False) -> UploadReview | None:
    """Return the review, or None until there are files that can be read."""
    uploads = st.file_uploader(
        "Meter readings or bills: CSV, Excel, Parquet, Green Button XML or NEM12, zipped or not",
        accept_multiple_files=True,
        help="Zip a file that is over 200 MB, or bring it in with `meterwatch import`.",
        key=_UPLOADER.get_key("uploader"),
    )
    state, key = session.get_state(_ReviewState), " ".join(upload.file_id for upload in uploads)
    if state.key != key:
        files = [Upload(upload.name, upload.getvalue()) for upload in uploads]
        state.site_files = [file for file in files if accepts_site_files and classify_file(file)]
        files = [file for file in files if file not in state.site_files]
        state.key, state.review = key, _create_review(key, files, state.review) if files else None
    if state.site_files:
        show_site_file_import(state.site_files)
    if (review := state.review) is None:
        return None
    return show_review(review, ("timezone", *READ_PARAMETERS))


def show_review(review: UploadReview, parameters: Sequence[str]) -> UploadReview | None:
    """Show a selector for each of `parameters`, then the meters. Return `review` if its files can be read."""
    _show_selectors(review, parameters)
    if not review.timezone:
        st.info("Choose the time zone of the building.", icon=":material/schedule:")
        return None
    try:
        result = review.get_preview().result
    except AmbiguousInputError as error:
        label = _FIELDS[str(error.parameter)]
        st.warning(f"{escape_markdown(error.problem)}. Choose above, under **{label}**.", icon=":material/help:")
        return None
    except MeterwatchError as error:
        show_error(error, _FIELDS)
        _show_undo_button(review)
        return None
    if result.meters or result.bills:  # a single register reading gives none by itself
        _show_meter_editor(review, result)
        _show_chart(result, review.timezone)
    _show_findings(result)
    return review


def clear_uploads() -> None:
    _UPLOADER.reset()


def open_as_temporary_site(review: UploadReview) -> None:
    bills, meter_configs = review.get_preview().kept_bills, review.get_preview().result.meter_configs
    site = Site(review.title, review.timezone, review.get_meters(), bills=bills, meter_configs=meter_configs)
    name = context.open_temporary_site(apply_bill_matches(site, find_bill_matches(site)))
    session.get_site_state(FindingsState, name).findings = review.get_preview().result.findings
    clear_uploads()


def _create_review(key: str, files: list[Upload], previous: UploadReview | None) -> UploadReview:
    if previous:
        return UploadReview(key, files, previous.timezone, previous.site_name, previous.options)
    if not context.is_stored():
        return UploadReview(key, files, _SELECTORS["timezone"][1].get(st.context.timezone or "", ""))
    service = context.get_service()
    return UploadReview(key, files, service.timezone, service.name)


def _show_selectors(review: UploadReview, parameters: Sequence[str]) -> None:
    def apply_selection(parameter: str, key: session.WidgetKey[Any]) -> None:
        if parameter == "timezone":
            review.timezone = key.value or ""
        else:
            with catch_errors():
                review.options = replace(review.options, **{parameter: key.value})

    with st.grid(3, min_column_width=200):
        for parameter in parameters:
            label, labels = _SELECTORS[parameter]
            is_timezone, key = parameter == "timezone", session.WidgetKey[Any](f"{parameter} of {review.key}")
            value = getattr(review if is_timezone else review.options, parameter)
            labels = {**labels, value: labels.get(value, value)} if value else labels  # a typed unit: "kWh,gas=m3"
            key.set(value or None)
            options: dict[str, Any] = {"on_change": apply_selection, "args": (parameter, key)}
            options["accept_new_options"] = parameter == "unit"
            placeholder = "Of the building" if is_timezone else "Automatic"
            st.selectbox(label, list(labels), None, labels.__getitem__, key, placeholder=placeholder, **options)


def _show_meter_editor(review: UploadReview, result: ReadResult) -> None:
    table = summarize_meters(result, review.timezone)
    table.insert(0, "keep", table["name"].isin([*review.get_meters(), *review.get_preview().kept_bills]))
    origin_names = table.index.tolist()  # a meter's readings and its bills have a row each
    key = session.WidgetKey[Any](_METER_EDITOR.get_key(review.key))

    def apply_edits() -> None:
        corrections = dict(review.options.corrections)
        for row, cells in key.value["edited_rows"].items():
            name = origin_names[int(row)]
            override = {**corrections.get(name, {}), **cells}
            override = {column: value for column, value in override.items() if value is not None}  # a cleared cell
            if "keep" in override:
                override["skip"] = not override.pop("keep")
            corrections[name] = cast(MeterOverride, override)
        review.set_corrections(corrections)

    columns, read_only_columns = st.column_config, ["interval", "first", "last", "total"]
    select_column = partial(columns.SelectboxColumn, required=True)
    st.header(f"{format_count(len(table), 'meter')} found", anchor=False)
    st.data_editor(
        table.reset_index(drop=True),
        hide_index=True,
        key=key,
        on_change=apply_edits,
        disabled=read_only_columns,
        column_config={
            "keep": columns.CheckboxColumn("Keep"),
            "name": columns.TextColumn("Meter", help="Give two meters the same name to join them.", required=True),
            "commodity": select_column("Measures", options=COMMODITIES),
            "role": select_column("Role", options=ROLES),
            "unit": select_column("Unit in file", options=list(dict.fromkeys([*UNITS, *table["unit"]]))),
            "values": select_column("Values", options=get_args(ValueType), help="A register is a running total."),
            **{name: columns.Column(name.capitalize()) for name in read_only_columns},
        },
        alt="Meters found",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Check a total against a bill. Double-click a name, kind or unit to correct it.", width="content")
        _show_undo_button(review)


def _show_undo_button(review: UploadReview) -> None:
    if review.options.corrections and st.button("Undo corrections", icon=":material/undo:", size="small"):
        review.set_corrections({})
        st.rerun()


def _show_chart(result: ReadResult, timezone: str) -> None:
    meters = result.meters | {f"{name} (bills)": each for name, each in result.bills.items()}
    meter = meters[st.selectbox("Meter to draw", meters, width=320) if len(meters) > 1 else next(iter(meters))]
    if isinstance(meter, BilledMeter):
        show_chart(plot_bills(tabulate_bills(meter.bills), meter.unit), "Bills")
        return
    plot = partial(plot_readings, timezone=timezone, y_title=format_axis_title(meter))
    show_zoomable_chart(meter.readings.to_frame("observed"), plot, timezone, "Readings", "uploaded readings")


def _replace_option_hint(text: str) -> str:
    """Return `text` with this page's field in place of the name of a read option."""
    return _OPTION_HINT.sub(lambda match: f'change "{_FIELDS.get(match[1], match[1])}" above', text)


def _show_findings(result: ReadResult) -> None:
    if not result.findings:
        st.caption(":material/check: No gaps, duplicates, frozen runs or impossible values were found.")
        return
    table = summarize_findings(result).map(_replace_option_hint)
    st.header(format_count(len(table), "finding"), anchor=False)
    if len(table) <= 12:
        st.table(table.map(escape_markdown), hide_index=True, border="horizontal")
    else:
        st.dataframe(table, hide_index=True)
