from dataclasses import replace
from datetime import date

import pytest

from core.domain.building import Building
from core.domain.config_merge import EditConflictError
from core.domain.project import NonRoutineEvent
from core.errors import MeterwatchError
from core.reporting.savings_report import render_savings_report
from core.savings.project_savings import measure_project
from core.service import projects
from core.service.anonymization import create_anonymous_copy
from core.service.workspace import Workspace
from tests.support.buildings import make_site
from tests.support.projects import PROJECT, WORKS_DATE, scale_readings, simulate_heated_building

STORED = replace(
    PROJECT, cost=900, events=(NonRoutineEvent("School", date(2024, 3, 1), date(2024, 3, 2), "Secret gala"),)
)
GYM_PROJECT = replace(PROJECT, name="Lights", meters=("Gym 0", "Gym 1"))


@pytest.fixture
def service(tmp_path):
    names = ["School", *(f"Gym {number}" for number in range(7))]
    site = make_site(*(scale_readings(simulate_heated_building(name, seed), 0.8) for seed, name in enumerate(names)))
    service = Workspace(tmp_path).add_site(site.with_building(Building("School", people=("kim",)), ["School"]))
    projects.save_project(service, STORED)
    return service


def test_stored_savings_equal_those_of_the_whole_site_and_follow_other_projects(service):
    [result] = projects.measure_projects(service)
    assert list(result.site.meters) == ["School"]
    assert result.sum_savings("cost") == measure_project(service.load_site(), STORED).sum_savings("cost")
    assert projects.load_verified_savings(service, date(2024, 1, 1), date(2024, 12, 31)).cost == result.sum_savings(
        "cost"
    )
    assert len(result.meters["School"].placebo_ratios) == 7
    projects.save_project(service, GYM_PROJECT)
    assert len(projects.measure_projects(service, [STORED])[0].meters["School"].placebo_ratios) == 5


def test_projects_are_in_backups(service, tmp_path):
    Workspace(tmp_path).write_backup(tmp_path / "backup.sqlite")
    restored = Workspace(tmp_path / "restored")
    restored.restore_backup(tmp_path / "backup.sqlite")
    assert projects.list_projects(restored.get_site("Town")) == [STORED]


def test_a_stale_edit_a_duplicate_name_and_an_unknown_meter_change_nothing(service):
    renamed = replace(STORED, name="Heating")
    projects.save_project(service, renamed, replacing=STORED)
    with pytest.raises(EditConflictError):
        projects.save_project(service, replace(STORED, cost=1), replacing=STORED)
    with pytest.raises(MeterwatchError, match="already a project"):
        projects.save_project(service, replace(GYM_PROJECT, name="Heating"))
    with pytest.raises(MeterwatchError, match="'Pool'"):
        projects.save_project(service, replace(PROJECT, meters=("Pool",)))
    assert projects.list_projects(service) == [renamed]
    projects.delete_project(service, renamed)
    assert projects.measure_projects(service) == []


def test_deleting_a_meter_removes_it_from_its_projects(service):
    projects.save_project(service, GYM_PROJECT)
    service.delete_meter("School")
    service.delete_meter("Gym 0")
    assert projects.list_projects(service) == [replace(GYM_PROJECT, meters=("Gym 1",))]


def test_a_viewer_can_measure_but_not_save(service, tmp_path):
    viewer = Workspace(tmp_path, read_only=True).get_site("Town")
    assert projects.measure_projects(viewer)[0].sum_savings("kWh").value > 0
    with pytest.raises(MeterwatchError):
        projects.delete_project(viewer, STORED)


def test_a_restricted_user_sees_and_changes_only_their_projects_with_the_same_figures(service, tmp_path):
    projects.save_project(service, GYM_PROJECT)
    restricted = Workspace(tmp_path, people=frozenset(["kim"])).get_site("Town")
    [result] = projects.measure_projects(restricted)
    assert result.sum_savings("kWh") == projects.measure_projects(service, [STORED])[0].sum_savings("kWh")
    assert "Gym" not in render_savings_report(result)
    with pytest.raises(MeterwatchError, match="not yours"):
        projects.delete_project(restricted, GYM_PROJECT)
    projects.delete_project(restricted, STORED)
    assert projects.list_projects(service) == [GYM_PROJECT]


def test_an_anonymous_copy_has_the_same_savings_and_no_names(service):
    [result] = projects.measure_projects(create_anonymous_copy(service, "Site 1"))
    report = render_savings_report(result)
    assert result.sum_savings("kWh") == projects.measure_projects(service)[0].sum_savings("kWh")
    assert [name for name in ("School", "Boiler", "Secret", "Town", "Gym") if name in report] == []


def test_finished_works_become_a_project_with_an_unused_name(service):
    assert projects.find_project_for_works(service, ["Gym 0"], WORKS_DATE) is None
    project = projects.create_project_for_works(service, "Boiler", ("Gym 0",), WORKS_DATE, 5000, "kWh")
    assert project.name == "Boiler (2)"
    assert projects.find_project_for_works(service, ["Gym 0"], WORKS_DATE) == project


def test_the_latest_year_gives_the_smallest_provable_saving(service):
    [result] = projects.measure_latest_baselines(service, ["School"])
    assert result.baseline.last == date(2024, 12, 31)
    assert 0.1 < result.min_provable_fraction < 0.15
