import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from core.cli import app
from core.errors import MeterwatchError
from core.service.demo import DATA_DIRECTORY
from tests.support.ics import make_event, make_ics


def run_calendar(*arguments, timezone="America/New_York"):
    return CliRunner().invoke(app, ["calendar", *map(str, arguments), "--timezone", timezone], catch_exceptions=False)


@pytest.fixture
def ics_path(tmp_path):
    path = tmp_path / "school.ics"
    path.write_bytes(
        make_ics(make_event("=1+1 no school", "2026-03-05"), make_event("Science fair", "2026-03-07")).content
    )
    return path


def test_every_date_is_printed_and_titles_stay_text(ics_path):
    result = run_calendar(ics_path)
    assert result.stdout.splitlines() == [
        "date,day_type,reason",
        "2026-03-05,closed,'=1+1 no school",
        "2026-03-06,open,Weekday",
        "2026-03-07,closed,Weekend",
    ]
    assert "1 of 2 events" in result.stderr


def test_holds_and_dates_options(ics_path):
    lines = run_calendar(ics_path, "--holds", "half-days", "--dates", "2026-03-04..2026-03-05").stdout.splitlines()
    assert [line.split(",")[1] for line in lines[1:]] == ["open", "half"]


def test_inferring_needs_no_unit(tmp_path):
    readings = pd.read_csv(DATA_DIRECTORY / "electricity.csv").iloc[-24 * 60 :, :2].set_axis(["time", "load"], axis=1)
    readings.to_csv(tmp_path / "load.csv", index=False)
    days = pd.read_csv(io.StringIO(run_calendar("--infer", tmp_path / "load.csv").stdout), index_col="date")["day_type"]
    assert list(days["2026-11-24":"2026-11-28"]) == ["open", "half", "closed", "closed", "closed"]
    assert (days["2026-12-09"], days.index[-1]) == ("closed", "2026-12-18")


def test_missing_input_and_invalid_timezone_raise(ics_path):
    with pytest.raises(MeterwatchError, match="Give a calendar file"):
        run_calendar()
    with pytest.raises(MeterwatchError, match="timezone must be"):
        run_calendar(ics_path, timezone="Boston")
