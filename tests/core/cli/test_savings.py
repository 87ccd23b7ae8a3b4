import io
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from core import api
from core.cli import app
from core.errors import MeterwatchError
from core.service.workspace import Workspace
from tests.support.buildings import TIMEZONE, make_site
from tests.support.projects import PROJECT, scale_readings, simulate_heated_building, sum_readings

SCHOOL = simulate_heated_building()
METERS = [scale_readings(SCHOOL, 0.8), scale_readings(replace(SCHOOL, name="Gym"), float("nan"), "2023", "2023-06")]
BASELINE, REPORTING = "2023-01-01..2023-12-31", "2024-01-02..2024-12-31"
PERIODS = ["--baseline", BASELINE, "--reporting", REPORTING]


def run_savings(*arguments):
    result = CliRunner().invoke(app, ["savings", *map(str, arguments)], catch_exceptions=False)
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    frames = (
        pd.DataFrame({"meter": each.name, "kwh": each.readings, "temperature_c": each.temperature_c}) for each in METERS
    )
    path = tmp_path_factory.mktemp("files") / "readings.csv"
    pd.concat(frames).dropna().tz_convert(TIMEZONE).to_csv(path, index_label="timestamp")
    return path


def test_files_a_stored_site_a_project_and_python_give_the_same_savings(path, tmp_path):
    rows = run_savings(path, "--timezone", TIMEZONE, *PERIODS, "--meter", "School", "--meter", "Gym")
    assert list(rows.columns[:6]) == ["meter", "savings", "lower", "upper", "unit", "status"]
    assert rows["savings"][0] == pytest.approx(0.2 * sum_readings(SCHOOL), rel=0.05)
    assert rows["status"][0] == "ok"
    assert "too short" in rows["status"][1]
    assert rows.loc[1, ["savings", "lower", "upper"]].isna().all()

    site = make_site(*METERS, projects={PROJECT.name: PROJECT})
    Workspace(tmp_path).add_site(site)
    stored, report = ["--site", "Town", "--workspace", tmp_path], tmp_path / "out" / "report.html"
    for other in (
        run_savings(*stored, *PERIODS, "--meter", "School"),
        run_savings(*stored, "--report", report),
        api.tabulate_savings(api.measure_savings(site, "School", BASELINE, REPORTING)),
    ):
        assert other.loc[0, ["savings", "lower", "upper"]].tolist() == pytest.approx(rows.iloc[0, 1:4].tolist())
    assert "<h1>Boiler</h1>" in report.read_text()


def test_excluded_days_are_not_measured(path):
    rows = run_savings(
        path, "--timezone", TIMEZONE, *PERIODS, "--meter", "School", "--exclude", "2024-03-01..2024-03-10"
    )
    assert rows["measured_days"][0] == 355


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*PERIODS], "--meter NAME"),
        ([*PERIODS, "--meter", "Pool"], "one of Gym, School|one of School, Gym"),
        (
            ["--meter", "School", "--baseline", BASELINE, "--reporting", "2023-12-31..2024-12-31"],
            "starts after 2023-12-31, when the baseline ends, not 2023-12-31",
        ),
        (["--meter", "School", "--baseline", "2023"], "is not a date"),
        ([*PERIODS, "--meter", "School", "--site", "Town"], "give no files"),
    ],
)
def test_invalid_arguments_name_the_cause(path, arguments, message):
    with pytest.raises(MeterwatchError, match=message):
        run_savings(path, "--timezone", TIMEZONE, *arguments)
