"""An experiment: every choice made on the Explore pages for one site or one table, and its JSON form."""

import base64
import json
from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter, ValidationError

from ..errors import MeterwatchError
from ..features.dataset import TableSettings
from ..io.read_options import DateOrder
from .overrides import CalendarOverrides, ModelOverrides
from .runs import Run

DEFAULT_TABLE_SETTINGS = TableSettings(frozenset({"time_of_day", "day_of_week", "closed_day"}))


@dataclass(frozen=True)
class FileReference:
    """A file in the link store."""

    name: str
    digest: str


@dataclass(frozen=True)
class TableChoices:
    """The roles of a table's columns, and its model settings."""

    target: str | None = None
    time: str | None = None
    series: str | None = None
    temperature: str | None = None
    date_order: DateOrder | None = None
    settings: TableSettings = DEFAULT_TABLE_SETTINGS


@dataclass(frozen=True)
class Experiment:
    __pydantic_config__ = {"val_json_bytes": "base64"}  # noqa: RUF012
    overrides: ModelOverrides = ModelOverrides()  # noqa: RUF009
    """Applies only to a site."""
    table: TableChoices = TableChoices()
    """Applies only to a table."""
    file: FileReference | None = None
    """The uploaded table, or the database of a site that is not in the workspace."""
    pinned_runs: tuple[Run, ...] = ()
    """Without `Run.calendar`, which follows from the site's current calendar."""
    sweep: str | None = None
    """The key in `SWEEPS` of the list that is compared, or None for `pinned_runs`."""
    reference: str | None = None
    """The name of the run that the others are compared with. By default, the first."""


_ADAPTER = TypeAdapter(Experiment)


def encode_experiment(experiment: Experiment) -> bytes:
    """Return JSON that is the same in every process, so that its digest identifies `experiment`."""
    return json.dumps(asdict(experiment), default=_encode_value).encode()


def decode_experiment(content: bytes) -> Experiment:
    try:
        return _ADAPTER.validate_json(content)
    except ValidationError as error:
        raise MeterwatchError("These choices are damaged, or were saved by another version of Meterwatch.") from error


def remove_names(experiment: Experiment) -> Experiment:
    """Return `experiment` with numbers in place of the names of its runs and calendar files."""

    def number_files(calendar: CalendarOverrides) -> CalendarOverrides:
        files = (replace(file, name=f"Calendar {number}.ics") for number, file in enumerate(calendar.files, 1))
        return replace(calendar, files=tuple(files))

    runs = {
        run.name: replace(run, name=f"Run {number}", overrides=number_files(run.overrides))
        for number, run in enumerate(experiment.pinned_runs, 1)
    }
    reference = runs[experiment.reference].name if experiment.reference in runs else experiment.reference
    overrides = replace(experiment.overrides, calendar=number_files(experiment.overrides.calendar))
    return replace(experiment, overrides=overrides, pinned_runs=tuple(runs.values()), reference=reference)


def _encode_value(value: object) -> object:
    if isinstance(value, bytes):
        return base64.urlsafe_b64encode(value).decode()
    return sorted(value) if isinstance(value, frozenset) else str(value)
