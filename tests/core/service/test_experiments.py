import os
from dataclasses import replace
from datetime import date

import pytest

from core.domain.settings import Settings, Windows
from core.errors import MeterwatchError
from core.evaluation.experiment import (
    Experiment,
    FileReference,
    TableChoices,
    decode_experiment,
    encode_experiment,
    remove_names,
)
from core.evaluation.overrides import CalendarOverrides, ModelOverrides
from core.evaluation.runs import Run
from core.features.dataset import TableSettings
from core.io.calendars.build import parse_day_ranges
from core.io.files import Upload
from core.service.experiments import ExperimentLibrary, get_link_store
from core.service.workspace import Workspace
from core.storage.experiments import ExperimentScope
from core.storage.link_store import LinkStore

CALENDAR = CalendarOverrides(("NO", None), (Upload("Oak school.ics", bytes(range(256))),), "2024-03-01")
SETTINGS = Settings.of("classic", windows=Windows(48, 168), learn_from=date(2024, 1, 8))
EXPERIMENT = Experiment(
    ModelOverrides(SETTINGS, CALENDAR), pinned_runs=(Run("Oak gym", SETTINGS, overrides=CALENDAR),), reference="Oak gym"
)
TABLE_SETTINGS = TableSettings(frozenset({"month"}), closed=tuple(parse_day_ranges(["2024-03-01"], "closed")))
TABLE_EXPERIMENT = Experiment(table=TableChoices("y", settings=TABLE_SETTINGS), pinned_runs=(Run("a", TABLE_SETTINGS),))


@pytest.mark.parametrize("experiment", [Experiment(), EXPERIMENT, TABLE_EXPERIMENT])
def test_experiment_survives_encoding(experiment):
    decoded = decode_experiment(encode_experiment(experiment))
    assert decoded == experiment
    assert encode_experiment(decoded) == encode_experiment(experiment)


def test_removing_names_keeps_the_choices():
    anonymous = remove_names(EXPERIMENT)
    assert b"Oak" not in encode_experiment(anonymous)
    assert (anonymous.pinned_runs[0].settings, anonymous.reference) == (SETTINGS, "Run 1")


@pytest.mark.parametrize("limit", [{"max_bytes": 25}, {"max_file_count": 2}, {"max_idle_seconds": 3600}])
def test_link_store_evicts_the_least_recently_used_file(tmp_path, limit):
    store = LinkStore(tmp_path, **limit)
    first, second = (store.write_file(letter * 10) for letter in (b"a", b"b"))
    for used_at, digest in enumerate((first, second)):
        os.utime(tmp_path / digest, (used_at, used_at))
    assert store.read_file(first) == b"a" * 10
    third = store.write_file(b"c" * 10)
    assert {path.name for path in tmp_path.iterdir()} == {first, third}


@pytest.mark.parametrize("digest", ["", "0" * 24, "../notes.txt"])
def test_link_store_reads_only_its_own_files(tmp_path, digest):
    (tmp_path / "notes.txt").write_text("private")
    (tmp_path / "links").mkdir()
    with pytest.raises(MeterwatchError, match="expired"):
        LinkStore(tmp_path / "links").read_file(digest)


def test_named_experiment_leaves_its_site_unchanged_and_is_deleted_with_it(tmp_path):
    workspace = Workspace(tmp_path)
    service = workspace.create_site("Town", "UTC")
    library, before = (
        ExperimentLibrary(workspace, ExperimentScope(service.id)),
        (service.load_config(), service.get_revision()),
    )
    library.save_experiment(" Long  gap ", EXPERIMENT)
    assert library.load_experiment("Long gap") == EXPERIMENT
    assert (service.load_config(), service.get_revision()) == before
    with pytest.raises(MeterwatchError, match="already named"):
        library.save_experiment("Long gap", Experiment())
    with pytest.raises(MeterwatchError, match="read-only"):
        replace(library, workspace=Workspace(tmp_path, read_only=True)).delete_experiment("Long gap")
    workspace.delete_site("Town")
    assert library.list_names() == []


def test_table_experiment_is_private_and_a_backup_restores_its_table(tmp_path):
    workspace, restored = Workspace(tmp_path / "first"), Workspace(tmp_path / "second")
    file = FileReference("riders.csv", get_link_store(workspace, "tables").write_file(b"y\n1\n"))
    scope = ExperimentScope(subject="table", owner="ann@example.org")
    ExperimentLibrary(workspace, scope).save_experiment("Mine", replace(TABLE_EXPERIMENT, file=file))
    assert ExperimentLibrary(workspace, scope._replace(owner="bo@example.org")).list_names() == []
    restored.restore_backup(Upload("backup", workspace.create_backup_bytes()))
    assert ExperimentLibrary(restored, scope).load_experiment("Mine").file == file
    assert get_link_store(restored, "tables").read_file(file.digest) == b"y\n1\n"
