"""The table that a browser tab has open, with its experiment."""

from dataclasses import astuple, dataclass, replace

from core.errors import MeterwatchError
from core.evaluation.experiment import DEFAULT_TABLE_SETTINGS, Experiment, FileReference, TableChoices
from core.evaluation.table_study import TableStudy
from core.features.dataset import Dataset, infer_temperature_column, infer_time_column
from core.io.calendars.build import parse_day_ranges
from core.io.files import Upload
from core.io.readers.tabular.table import Table
from core.io.readers.tabular.table_detection import load_table
from core.service.demo import RIDERSHIP_PATH
from core.service.experiments import DEMO_TABLE, get_link_store
from pages import session
from pages.components import context
from pages.components.cache import compute_cached

INPUTS = session.InputGroup("table")
_LOADING_LABEL = "Reading the table"
_DEMO_SETTINGS = replace(
    DEFAULT_TABLE_SETTINGS,
    features=DEFAULT_TABLE_SETTINGS.features | {"station", "rain"},
    closed=tuple(parse_day_ranges(["2026-05-25"], "closed")),
)
DEMO_EXPERIMENT = Experiment(
    table=TableChoices("entries", "time", "station", "temperature_c", settings=_DEMO_SETTINGS), file=DEMO_TABLE
)


@dataclass
class _TableState:
    experiment: Experiment = DEMO_EXPERIMENT


def get_experiment() -> Experiment:
    return session.get_state(_TableState).experiment


def set_experiment(experiment: Experiment) -> None:
    session.get_state(_TableState).experiment = experiment


def open_experiment(experiment: Experiment) -> None:
    """Store `experiment`, and reset the inputs to its values."""
    file = experiment.file
    if file and file != DEMO_TABLE and not get_link_store(context.get_workspace(), "tables").touch_file(file.digest):
        raise MeterwatchError("The table in this link has expired or was deleted.")
    set_experiment(experiment)
    INPUTS.reset()


def get_choices() -> TableChoices:
    return get_experiment().table


def set_choices(choices: TableChoices) -> None:
    set_experiment(replace(get_experiment(), table=choices))


def has_upload() -> bool:
    return get_experiment().file not in (None, DEMO_TABLE)


def open_upload(upload: Upload) -> None:
    """Open `upload`. It is stored only if it can be read."""
    table = load_table(upload)
    file = FileReference(upload.name, get_link_store(context.get_workspace(), "tables").write_file(upload.content))
    compute_cached(("table", file), lambda _: table, _LOADING_LABEL)
    choices = TableChoices(time=infer_time_column(table), temperature=infer_temperature_column(table))
    open_experiment(Experiment(table=choices, file=file))


def delete_upload() -> None:
    get_link_store(context.get_workspace(), "tables").delete_file(get_file().digest)
    open_experiment(DEMO_EXPERIMENT)


def get_file() -> FileReference:
    if file := get_experiment().file:
        return file
    raise MeterwatchError("No table is open. Choose a file under Open a table, on the Any table page.")


def get_data_key() -> str:
    """Return a cache key for the file and the roles of its columns, independent of the settings."""
    return f"{get_file()} {astuple(get_choices())[:-1]}"


def load_current_table() -> Table:
    file, store = get_file(), get_link_store(context.get_workspace(), "tables")

    def read_table(_: object) -> Table:
        content = RIDERSHIP_PATH.read_bytes() if file == DEMO_TABLE else store.read_file(file.digest)
        return load_table(Upload(file.name, content))

    return compute_cached(("table", file), read_table, _LOADING_LABEL)


def load_dataset() -> Dataset:
    table, choices = load_current_table(), get_choices()
    roles = choices.target or "", choices.time, choices.series, choices.date_order
    return compute_cached(("dataset", get_data_key()), lambda _: Dataset.from_table(table, *roles), _LOADING_LABEL)


def load_study() -> TableStudy:
    """Return a shared study, so that its cached features and model outlive the script run."""
    study = TableStudy(load_dataset(), get_choices().settings, get_choices().temperature)
    return compute_cached(("study", get_data_key(), study.settings), lambda _: study, _LOADING_LABEL)
