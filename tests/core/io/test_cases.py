"""One small input for each kind of layout that is easy to misread, through the command line."""

import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from core.cli import app
from core.errors import MeterwatchError

CASE_DIRECTORY = Path(__file__).parents[2] / "cases"
CASES = json.loads((CASE_DIRECTORY / "expected.json").read_text("utf-8"))
# What the `message` of a case describes, as a pattern for the command's output.
MESSAGE_PATTERNS = {
    "tank-level.csv": "keep falling.*level of a tank",
    "short-register-with-zero.csv": "1 reading out of line",
    "nem12-288-under-15.csv": r"row 3(?=.*288)(?=.*96)",
    "eloverblik-quarter-rows.csv": "1 row.*left out",
    "engie-electricity-and-gas.csv": "gas was read in m3",
    "slimmemeter-temperature-and-tariffs.csv": 'Not read as meters: "buitentemperatuur"',
    "register-starts-at-zero.csv": "running total",
    "daily-gap-then-catch-up.csv": r"Incidents: 1\.",
    "french-summer-markers.ics": r"07-03,open.*07-04,closed(?:(?!,open).)*08-31,closed[^\n]*\n2026-09-01,open",
}
REFUSED_CASES = {"nem12-288-under-15.csv"}


def summarize_output(text):
    """Return the meters in the output of `read`, with the keys of expected.json."""
    rows = pd.read_csv(io.StringIO(text), dtype={"meter": str})
    return [
        {
            "meter": name,
            "total": pytest.approx(group["value"].sum(), abs=2e-3),
            "unit": group["unit"].iloc[0],
            "first": group["timestamp"].iloc[0],
            "interval_min": pd.to_datetime(group["timestamp"], utc=True).diff().median() / pd.Timedelta(minutes=1),
        }
        for name, group in rows.groupby("meter", sort=False)
    ]


@pytest.mark.parametrize("name", CASES)
def test_case_gives_the_expected_result(name, tmp_path):
    case = CASES[name]
    options = [str(tmp_path) if option == "DIR" else option for option in case["options"]]
    result = CliRunner().invoke(app, [case["command"], str(CASE_DIRECTORY / name), *options])
    messages = f"{result.stderr}{result.exception or ''}"
    assert isinstance(result.exception, MeterwatchError) if name in REFUSED_CASES else result.exit_code == 0, messages
    if "message" in case["expected"]:
        assert re.search(MESSAGE_PATTERNS[name], messages + result.stdout, re.DOTALL), messages
    if expected := case["expected"].get("meters"):
        assert [{key: meter[key] for key in expected[0]} for meter in summarize_output(result.stdout)] == expected
    if name == "tank-level.csv":
        assert summarize_output(result.stdout)[0]["total"] == 400 - 170.4 + 410 - 276.4
    if case["command"] == "check":
        (incident,) = pd.read_csv(tmp_path / "incidents.csv").itertuples()
        assert (incident.kind, incident.cost) == ("zero then catch-up", 0)
        assert (incident.start[:10], incident.end[:10]) == ("2023-06-30", "2023-07-04")
